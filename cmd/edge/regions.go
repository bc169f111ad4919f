package main

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/imaging/transform"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// regionFlags select the parts of an image that give results.
type regionFlags struct {
	Rotate float64
	// Regions holds each --crop. One without a name is named by its geometry.
	Regions []pipeline.Region
	isNamed bool
}

func (f *regionFlags) Declare(flags cli.Flags) {
	flags.Add(f.parseRotation, "--rotate DEGREES", "Rotate clockwise, before cropping.")
	flags.Add(f.parseCrop, "--crop [NAME=]WxH+X+Y", "Keep this rectangle; X and Y are its top left corner. Repeat it to get a result for each region.")
}

func (f *regionFlags) parseRotation(text string) (err error) {
	f.Rotate, err = strconv.ParseFloat(text, 64)
	if err != nil {
		return errors.New("must be a number")
	}
	return transform.ValidateDegrees(f.Rotate)
}

func (f *regionFlags) parseCrop(text string) error {
	name, geometry, isNamed := strings.CutLast(text, "=")
	if !isNamed {
		geometry = text
	}
	area, err := modelfmt.ParseCrop(geometry)
	switch {
	case err != nil:
		return err
	case area.Empty() || name == "":
		return fmt.Errorf("%q has an empty name or rectangle", text)
	case slices.ContainsFunc(f.Regions, func(r pipeline.Region) bool { return r.Name == name }):
		return fmt.Errorf("two regions have the name %q", name)
	}
	f.Regions, f.isNamed = append(f.Regions, pipeline.Region{Name: name, Area: area}), f.isNamed || isNamed
	return nil
}

// hasRegions reports whether the output names regions. One crop without a name is only an option of the encoder.
func (f *regionFlags) hasRegions() bool { return len(f.Regions) > 1 || f.isNamed }

func (f *regionFlags) listRegions() []pipeline.Region {
	if !f.hasRegions() {
		return nil
	}
	return f.Regions
}

func (f *regionFlags) getSingleCrop() image.Rectangle {
	if f.hasRegions() || len(f.Regions) == 0 {
		return image.Rectangle{}
	}
	return f.Regions[0].Area
}

func (f *regionFlags) rejectRegions(command string) error {
	if f.hasRegions() {
		return cli.Usagef("%s takes one region: give at most one --crop, without a name", command)
	}
	return nil
}

// configureTask returns the options of a task in config. With regions, the pipeline rotates each image once for all of them.
func (f *regionFlags) configureTask(config *pipeline.Config) task.Options {
	if !f.hasRegions() {
		return task.Options{Options: config.Options, Rotate: f.Rotate}
	}
	config.Rotate, config.Regions = f.Rotate, f.Regions
	return task.Options{Options: config.Options}
}
