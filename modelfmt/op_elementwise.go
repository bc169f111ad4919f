package modelfmt

import (
	"cmp"
	"fmt"
)

// sameSize supplies the geometry of an operator whose inputs and output all have one size.
type sameSize struct{}

func (sameSize) minInputSize(output Size) Size { return output }

func (sameSize) inferSize(inputs []Size) (Size, error) {
	for _, size := range inputs {
		if size != inputs[0] {
			return size, fmt.Errorf("its inputs are %s and %s", inputs[0], size)
		}
	}
	return inputs[0], nil
}

// Unary computes Function(Gains[c] * x + Offsets[c]). With Identity it is a batch normalization, or
// without gains and offsets a conversion between tensor types.
type Unary struct {
	sameSize
	// Each is empty, or has one value, or has one for each channel.
	Gains, Offsets []float32
	Function
}

func (u *Unary) visit(v visitor) {
	v.float32s(&u.Gains)
	v.float32s(&u.Offsets)
	u.Function.visit(v)
}

func (u *Unary) validate(inputs []*Tensor, output *Tensor) error {
	return cmp.Or(
		validateElementwise(inputs, output), u.Function.validate(output.Channels),
		validatePerChannel("gain", u.Gains, output.Channels), validatePerChannel("offset", u.Offsets, output.Channels),
	)
}

// BinaryKind selects the arithmetic of a Binary.
type BinaryKind uint8

// The kinds of binary arithmetic.
const (
	Add BinaryKind = iota + 1
	Subtract
	Multiply
	Divide
	Maximum
	Minimum
)

// Binary combines two tensors element by element. An input whose height, width or channel count is 1 is
// broadcast along that axis.
type Binary struct{ Kind BinaryKind }

func (b *Binary) visit(v visitor) { binaryKinds.visit(v, &b.Kind) }

func (b *Binary) validate(inputs []*Tensor, output *Tensor) error {
	if err := validateInputCount(inputs, 2, 2); err != nil {
		return err
	}
	if left, right := inputs[0].Channels, inputs[1].Channels; broadcast(left, right) != output.Channels {
		return fmt.Errorf("it combines %d and %d channels into %d; use equal counts, or one input of 1 channel", left, right, output.Channels)
	}
	return binaryKinds.validate(b.Kind)
}

// broadcast returns the common length of two axes, or 0 if they have none.
func broadcast(a, b int) int {
	if a != b && min(a, b) != 1 {
		return 0
	}
	return max(a, b)
}

func (*Binary) inferSize(inputs []Size) (Size, error) {
	size := Size{broadcast(inputs[0].Height, inputs[1].Height), broadcast(inputs[0].Width, inputs[1].Width)}
	if size.Height == 0 || size.Width == 0 {
		return size, fmt.Errorf("its inputs are %s and %s", inputs[0], inputs[1])
	}
	return size, nil
}

func (*Binary) minInputSize(output Size) Size { return output }
