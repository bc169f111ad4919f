package glyph

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Converter extends pixels.Converter with modelfmt.ResizeDigit, so it implements every resize mode.
type Converter struct {
	pixels.Converter

	framer Framer
	framed pixels.Plane
	// output gives the framed plane the channel count of the Converter.
	output pixels.Converter
}

// NewConverter returns a converter that applies the crop and resize of preprocessing.
func NewConverter(channels int, preprocessing modelfmt.Preprocessing) Converter {
	return Converter{Converter: pixels.NewConverter(channels, preprocessing)}
}

// Plane converts img, as pixels.Converter.Plane does. With modelfmt.ResizeDigit, the error is ErrNoInk if img holds no symbol.
func (c *Converter) Plane(img image.Image) (_ pixels.Plane, err error) {
	if c.ResizeMode != modelfmt.ResizeDigit {
		return c.Converter.Plane(img)
	}
	if err := pixels.CheckSize(c.Resize); err != nil {
		return pixels.Plane{}, err
	}
	c.framer.Size, c.framer.Crop, c.framer.Background, c.framer.BitDepth = c.Resize, c.Crop, c.Background, c.BitDepth
	c.framed, err = c.framer.Frame(img)
	if err != nil {
		return pixels.Plane{}, err
	}
	c.output.Channels = c.Channels
	return c.output.Plane(&c.framed)
}
