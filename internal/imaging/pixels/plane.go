// Package pixels turns any image into the gray or RGB bytes that a model reads.
// All of its arithmetic is on integers, so every processor gives the same bytes.
package pixels

import (
	"errors"
	"fmt"
	"image"
	"image/color"
)

// The largest image that is read, or made by resizing.
const (
	MaxSide   = 1<<16 - 1
	MaxPixels = 1 << 28
)

// ErrTooLarge marks a size over those limits.
var ErrTooLarge = errors.New("over the limit")

// CheckSize rejects an empty size and one over the limits.
func CheckSize(size image.Point) error {
	if size.X <= 0 || size.Y <= 0 {
		return fmt.Errorf("a size of %dx%d holds no pixels", size.X, size.Y)
	}
	if size.X > MaxSide || size.Y > MaxSide || size.X > MaxPixels/size.Y {
		return fmt.Errorf("a size of %dx%d is %w of %d pixels a side and %d in all: use a smaller image",
			size.X, size.Y, ErrTooLarge, MaxSide, MaxPixels)
	}
	return nil
}

// Plane is rows of opaque 8-bit pixels. A *Plane is an image.Image whose origin is (0, 0).
type Plane struct {
	Pix      []uint8
	Stride   int // bytes from one row to the next; the last row may stop at its last pixel
	Width    int
	Height   int
	Channels int // 1 for gray, 3 for interleaved R, G, B
}

// Row returns the pixels of row y, without padding.
func (p *Plane) Row(y int) []uint8 {
	return p.Pix[y*p.Stride:][:p.Width*p.Channels]
}

// Reshape makes p a packed plane of the given size, reusing its memory if that is large enough.
func (p *Plane) Reshape(size image.Point, channels int) {
	length := size.X * size.Y * channels
	if cap(p.Pix) < length {
		p.Pix = make([]uint8, length)
	}
	*p = Plane{Pix: p.Pix[:length], Stride: size.X * channels, Width: size.X, Height: size.Y, Channels: channels}
}

// Bounds implements image.Image.
func (p *Plane) Bounds() image.Rectangle { return image.Rect(0, 0, p.Width, p.Height) }

// ColorModel implements image.Image.
func (p *Plane) ColorModel() color.Model {
	if p.Channels == 1 {
		return color.GrayModel
	}
	return color.RGBAModel
}

// At implements image.Image.
func (p *Plane) At(x, y int) color.Color {
	if !image.Pt(x, y).In(p.Bounds()) {
		return p.ColorModel().Convert(color.RGBA{})
	}
	pixel := p.Row(y)[x*p.Channels:]
	if p.Channels == 1 {
		return color.Gray{Y: pixel[0]}
	}
	return color.RGBA{R: pixel[0], G: pixel[1], B: pixel[2], A: 255}
}
