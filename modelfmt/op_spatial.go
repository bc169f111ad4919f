package modelfmt

import (
	"cmp"
	"fmt"
)

// PadMode selects what a Pad adds.
type PadMode uint8

// The pad modes.
const (
	PadConstant PadMode = iota + 1
	// PadEdge repeats the nearest position.
	PadEdge
	// PadReflect mirrors the input about its first and last positions, which are not repeated.
	PadReflect
)

// Pad adds rows and columns around its input.
type Pad struct {
	Padding Padding
	Mode    PadMode
	// Value is the real value that PadConstant adds.
	Value float32
}

func (p *Pad) visit(v visitor) {
	p.Padding.visit(v)
	padModes.visit(v, &p.Mode)
	v.float32(&p.Value)
}

func (p *Pad) validate(inputs []*Tensor, output *Tensor) error {
	return cmp.Or(validateElementwise(inputs, output), p.Padding.validate(), padModes.validate(p.Mode),
		validateMagnitudes("pad value", []float32{p.Value}))
}

func (p *Pad) inferSize(inputs []Size) (Size, error) {
	size, pad := inputs[0], p.Padding
	if smallest := p.minInputSize(Square(1)); size.Height < smallest.Height || size.Width < smallest.Width {
		return Size{}, nil
	}
	return Size{size.Height + pad.Top + pad.Bottom, size.Width + pad.Left + pad.Right}, nil
}

func (p *Pad) minInputSize(output Size) Size {
	pad, smallest := p.Padding, Square(1)
	if p.Mode == PadReflect {
		smallest = Size{max(pad.Top, pad.Bottom) + 1, max(pad.Left, pad.Right) + 1}
	}
	return Size{max(output.Height-pad.Top-pad.Bottom, smallest.Height), max(output.Width-pad.Left-pad.Right, smallest.Width)}
}

// Interpolation selects how a Resize reads a fractional position.
type Interpolation uint8

// The interpolations. Positions are clamped to the input.
const (
	// NearestFloor rounds the position down.
	NearestFloor Interpolation = iota + 1
	// NearestHalfUp and NearestHalfDown round to the nearest position, and differ at ties.
	NearestHalfUp
	NearestHalfDown
	Bilinear
)

// Coordinates selects the input position of output position i, for n inputs and m outputs.
type Coordinates uint8

// The coordinate transformations.
const (
	// Asymmetric is i * n / m.
	Asymmetric Coordinates = iota + 1
	// HalfPixel is (i + 1/2) * n / m - 1/2.
	HalfPixel
	// AlignCorners is i * (n - 1) / (m - 1), or 0 where m is 1.
	AlignCorners
)

// Resize resamples its input without anti-aliasing.
type Resize struct {
	// One of the two is set: the output's size, or the integer factor that multiplies the input's.
	Size, Factor  Size
	Interpolation Interpolation
	Coordinates   Coordinates
}

func (r *Resize) visit(v visitor) {
	visitSizes(v, &r.Size, &r.Factor)
	interpolations.visit(v, &r.Interpolation)
	coordinates.visit(v, &r.Coordinates)
}

func (r *Resize) validate(inputs []*Tensor, output *Tensor) error {
	isValid := r.Factor == Size{} && r.Size.isWithin(MaxSide) || r.Size == Size{} && r.Factor.isWithin(MaxPoolSide)
	if !isValid {
		return fmt.Errorf("it resizes to %s or by %s; set either sides up to %d or factors up to %d", r.Size, r.Factor, MaxSide, MaxPoolSide)
	}
	return cmp.Or(validateElementwise(inputs, output), interpolations.validate(r.Interpolation), coordinates.validate(r.Coordinates))
}

func (r *Resize) inferSize(inputs []Size) (Size, error) {
	return cmp.Or(r.Size, Size{inputs[0].Height * r.Factor.Height, inputs[0].Width * r.Factor.Width}), nil
}

func (r *Resize) minInputSize(output Size) Size {
	if r.Factor == (Size{}) {
		return Square(1)
	}
	return Size{(output.Height-1)/r.Factor.Height + 1, (output.Width-1)/r.Factor.Width + 1}
}

// Reshape keeps its input's values in NHWC order and gives them another size and channel count.
type Reshape struct{ InputSize, OutputSize Size }

func (r *Reshape) visit(v visitor) { visitSizes(v, &r.InputSize, &r.OutputSize) }

func (r *Reshape) validate(inputs []*Tensor, output *Tensor) error {
	if err := validateInputCount(inputs, 1, 1); err != nil {
		return err
	}
	if !r.InputSize.isWithin(MaxSide) || !r.OutputSize.isWithin(MaxSide) ||
		r.InputSize.countValues(inputs[0].Channels) != r.OutputSize.countValues(output.Channels) {
		return fmt.Errorf("it reshapes %sx%d to %sx%d; use equal value counts and sides from 1 to %d",
			r.InputSize, inputs[0].Channels, r.OutputSize, output.Channels, MaxSide)
	}
	return nil
}

func (r *Reshape) inferSize(inputs []Size) (Size, error) {
	if inputs[0] != r.InputSize {
		return Size{}, fmt.Errorf("its input is %s and not %s", inputs[0], r.InputSize)
	}
	return r.OutputSize, nil
}

func (r *Reshape) minInputSize(Size) Size { return r.InputSize }
