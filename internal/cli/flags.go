package cli

import (
	"errors"
	"fmt"
	"image"
	"strconv"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// GeometryFlags say where patches are taken and how their codes are pooled. Embed them in a command.
type GeometryFlags struct {
	Stride Count
	Pool   Pool
	Grid   Grid
}

// Declare adds the flags to a command.
func (g *GeometryFlags) Declare(flags Flags) {
	flags.Add(&g.Stride, "--stride N", "Step between patches, in pixels.")
	flags.RegisterCompletions(flags.Add(&g.Pool, "--pool HOW", "none; max or mean over the whole image; max:N or mean:N over N x N blocks of codes."), "none", "max", "mean")
	flags.Add(&g.Grid, "--grid RxC", "Pool into this many rows and columns of cells, by --pool max or mean (the default).")
}

// Pooling returns the pooling that --pool and --grid ask for, or nil if neither was given.
func (g *GeometryFlags) Pooling() (*modelfmt.Pool, error) {
	pool, err := modelfmt.CombinePoolAndGrid(g.Pool.value, modelfmt.Size(g.Grid))
	if err != nil {
		return nil, Usagef("%w", err)
	}
	return pool, nil
}

// Apply records the flags that were given in a layer.
func (g *GeometryFlags) Apply(layer *modelfmt.ConvPool) error {
	if g.Stride != 0 {
		layer.Stride = modelfmt.Square(int(g.Stride))
	}
	pool, err := g.Pooling()
	if pool != nil {
		layer.Pool = *pool
	}
	return err
}

// PreprocessingFlags say what is done to each image before it is encoded. Embed them in a command.
type PreprocessingFlags struct {
	Crop      Crop
	Resize    Size
	Invert    bool
	Normalize string
}

// Declare adds the flags to a command.
func (f *PreprocessingFlags) Declare(flags Flags) {
	flags.Add(&f.Crop, "--crop WxH+X+Y", "Keep this rectangle; X and Y are its top left corner.")
	f.DeclareWithoutCrop(flags)
}

// DeclareWithoutCrop adds the flags to a command that declares its own --crop.
func (f *PreprocessingFlags) DeclareWithoutCrop(flags Flags) {
	flags.Add(&f.Resize, "--resize WxH", "Scale to this size, after cropping.")
	flags.Add(&f.Invert, "--invert", "Swap dark and light, as for dark ink on white paper.")
	Choice(flags, &f.Normalize, "--normalize frame", "Give every frame the same brightness and contrast.", "frame")
}

// Apply records the flags that were given in a model's preprocessing.
func (f *PreprocessingFlags) Apply(frame *modelfmt.Preprocessing) {
	if f.Crop != (Crop{}) {
		frame.Crop = image.Rectangle(f.Crop)
	}
	if f.Resize != (Size{}) {
		frame.Resize = modelfmt.Size(f.Resize)
	}
	frame.Invert = frame.Invert || f.Invert
	if f.Normalize != "" {
		frame.Normalize = modelfmt.DefaultNormalization()
	}
}

// Pool is a flag in the form of modelfmt.ParsePool.
type Pool struct{ value *modelfmt.Pool }

// UnmarshalText parses the flag.
func (p *Pool) UnmarshalText(text []byte) error {
	pool, err := modelfmt.ParsePool(string(text))
	p.value = &pool
	return err
}

// Count is a flag that takes a positive number, so that zero means that it was not given.
type Count int

// UnmarshalText parses the flag.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number from 1 up", text)
	}
	*c = Count(n)
	return nil
}

// Size is a flag of the form WIDTHxHEIGHT.
type Size modelfmt.Size

// UnmarshalText parses the flag.
func (s *Size) UnmarshalText(text []byte) error {
	if err := (*modelfmt.Size)(s).UnmarshalText(text); err != nil || *s != (Size{}) {
		return err
	}
	return fmt.Errorf("%q holds no pixels", text)
}

// Point returns the size as the image package states sizes.
func (s Size) Point() image.Point { return image.Pt(s.Width, s.Height) }

// Grid is a flag of the form ROWSxCOLUMNS.
type Grid modelfmt.Size

// UnmarshalText parses the flag.
func (g *Grid) UnmarshalText(text []byte) error {
	size, err := modelfmt.ParseGrid(string(text))
	*g = Grid(size)
	return err
}

// Crop is a flag of the form WIDTHxHEIGHT+X+Y.
type Crop image.Rectangle

// UnmarshalText parses the flag.
func (c *Crop) UnmarshalText(text []byte) error {
	if *c != (Crop{}) {
		return errors.New("the flag is given twice, but a model records one crop")
	}
	rectangle, err := modelfmt.ParseCrop(string(text))
	*c = Crop(rectangle)
	return err
}
