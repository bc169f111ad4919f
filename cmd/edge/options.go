package main

import (
	"encoding/hex"
	"fmt"
	"image/color"
	"strings"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// imageFlags are the encoder's options that suit any model.
type imageFlags struct {
	cli.PreprocessingFlags
	regionFlags
	Background colorFlag
	Threads    cli.Count
	Kernel     string
}

func (f *imageFlags) Declare(flags cli.Flags) {
	f.regionFlags.Declare(flags.Group("Image flags"))
	f.DeclareWithoutCrop(flags.Group("Image flags"))
	flags.Group("Image flags").Add(&f.Background, "--background COLOUR", "The colour behind transparent pixels: white (the default), black or RRGGBB.")
	flags.Add(&f.Threads, "--threads N", "Threads to encode on (default: all cores).")
	flags.RegisterCompletions(flags.Add(&f.Kernel, "--kernel NAME", "One of the kernels that 'edge check' lists (default: the fastest)."), runtime.Kernels()...)
}

func (f *imageFlags) options() runtime.Options {
	return runtime.Options{
		Crop: f.getSingleCrop(), Resize: f.Resize.Point(), Invert: f.Invert, Normalize: f.Normalize != "",
		Background: f.Background.Color, Threads: int(f.Threads), Kernel: f.Kernel,
	}
}

// featureFlags add the options that choose which codes an encoder gives.
type featureFlags struct {
	imageFlags
	cli.GeometryFlags
	Layer  cli.Count
	Tensor string
}

func (f *featureFlags) Declare(flags cli.Flags) {
	f.imageFlags.Declare(flags)
	f.GeometryFlags.Declare(flags.Group("Code flags"))
	flags.Group("Code flags").Add(&f.Layer, "--layer N", "Take the codes of this layer of a multi-layer model, counted from 1 (default: the last).")
	flags.Group("Code flags").Add(&f.Tensor, "--tensor NAME", "Take the codes of this output or inner tensor, as 'edge info' names it (default: the first output).")
}

var poolings = map[modelfmt.PoolKind]runtime.Pooling{
	modelfmt.NoPool: runtime.NoPool, modelfmt.MaxPool: runtime.MaxPool, modelfmt.MeanPool: runtime.MeanPool,
}

func (f *featureFlags) options() (runtime.Options, error) {
	options := f.imageFlags.options()
	options.Stride, options.Layer, options.Tensor = int(f.Stride), int(f.Layer), f.Tensor
	pool, err := f.Pooling()
	if pool != nil {
		options.Pool, options.PoolSize = poolings[pool.Kind], pool.KernelSize.Height
		options.GridRows, options.GridColumns = pool.AdaptiveSize.Height, pool.AdaptiveSize.Width
	}
	return options, err
}

// newEncoder returns a usage error for options that the model or the processor does not support.
func newEncoder(model *runtime.Model, options runtime.Options) (*runtime.Encoder, error) {
	encoder, err := model.NewEncoder(options)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return encoder, nil
}

// colorFlag is a flag that takes white, black or RRGGBB.
type colorFlag struct{ color.Color }

// UnmarshalText parses the flag.
func (c *colorFlag) UnmarshalText(text []byte) error {
	digits := strings.NewReplacer("white", "ffffff", "black", "000000", "#", "").Replace(string(text))
	rgb, err := hex.DecodeString(digits)
	if err != nil || len(rgb) != 3 {
		return fmt.Errorf("%q is not white, black or six hexadecimal digits", text)
	}
	c.Color = color.RGBA{rgb[0], rgb[1], rgb[2], 255}
	return nil
}
