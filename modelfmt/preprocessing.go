package modelfmt

import (
	"fmt"
	"image"
)

// Preprocessing lists what is done to a whole image before the graph reads it, in the order of its fields.
type Preprocessing struct {
	// Crop is relative to the image's top left corner. Empty means the whole image.
	Crop image.Rectangle
	// Resize is the size after resizing. Zero means Model.InputSize if ResizeMode is set, and otherwise no resizing.
	Resize     Size
	ResizeMode ResizeMode
	Invert     bool
	Normalize  Normalization
}

// ResizeMode selects how an image of any size and aspect ratio reaches the size that a model takes.
type ResizeMode uint8

// The resize modes.
const (
	// ResizeNone resizes only if Preprocessing.Resize is set, and then stretches.
	ResizeNone ResizeMode = iota
	// ResizeStretch scales each axis separately.
	ResizeStretch
	// ResizeCrop keeps the largest centered region that has the target's aspect ratio.
	ResizeCrop
	// ResizePad fits the whole image in the center of a black target.
	ResizePad
	// ResizeDigit frames one handwritten symbol as MNIST frames its digits.
	ResizeDigit
)

// Normalization maps a frame's pixels to Mean + (pixel - frame mean) * Std / max(frame std, Floor).
// The zero value leaves the frame unchanged.
type Normalization struct{ Mean, Std, Floor float32 }

// DefaultNormalization gives every frame the contrast of a well-lit photograph. Its floor keeps the
// sensor noise of a black frame from being amplified into features.
func DefaultNormalization() Normalization { return Normalization{Mean: 128, Std: 50, Floor: 8} }

// ResolvePreprocessing returns the model's preprocessing with Resize set wherever ResizeMode implies it.
func (m *Model) ResolvePreprocessing() Preprocessing {
	p := m.Preprocessing
	if p.ResizeMode != ResizeNone && p.Resize == (Size{}) {
		p.Resize = m.InputSize
	}
	return p
}

func (p Preprocessing) validate() error {
	n := p.Normalize
	switch {
	case p.Crop != image.Rectangle{} && (p.Crop.Empty() || !p.Crop.In(image.Rect(0, 0, MaxSide, MaxSide))):
		return fmt.Errorf("the crop is %v; use a rectangle of at least one pixel with corners from 0 to %d", p.Crop, MaxSide)
	case p.Resize != Size{} && !p.Resize.isWithin(MaxSide):
		return fmt.Errorf("the resize is %s; use sides from 1 to %d", p.Resize, MaxSide)
	case p.Resize == Size{} && p.ResizeMode != ResizeNone:
		return fmt.Errorf("the resize mode is %s but there is no target size; set a resize or a fixed input size", p.ResizeMode)
	case n != Normalization{} && !(isBounded(n.Mean) && isBetween(n.Std, MinDivisor, MaxMagnitude) && isBetween(n.Floor, MinDivisor, MaxMagnitude)):
		return fmt.Errorf("the normalization has mean %g, std %g and floor %g; use a positive std and floor, and magnitudes up to %g",
			n.Mean, n.Std, n.Floor, MaxMagnitude)
	}
	return resizeModes.validate(p.ResizeMode)
}
