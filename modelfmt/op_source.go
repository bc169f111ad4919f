package modelfmt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Input is node 0: the preprocessed pixels, as Uint8 with scale 1 and zero point 0.
type Input struct{ sameSize }

func (*Input) visit(visitor) {}

func (*Input) validate(inputs []*Tensor, output *Tensor) error {
	switch {
	case output.Channels != 1 && output.Channels != 3:
		return fmt.Errorf("it has pixels of %d channels; use 1 (gray) or 3 (RGB)", output.Channels)
	case !slices.Equal(output.Scales, []float32{1}) || output.ZeroPoints[0] != 0:
		return errors.New("its pixels are not uint8 with scale 1 and zero point 0" + exportAgain)
	}
	return validateInputCount(inputs, 0, 0)
}

// Constant is a tensor of fixed values.
type Constant struct {
	sameSize
	Size Size
	// Values holds real values as [row][column][channel].
	Values []float32
}

func (c *Constant) visit(v visitor) {
	visitSizes(v, &c.Size)
	v.float32s(&c.Values)
}

func (c *Constant) validate(inputs []*Tensor, output *Tensor) error {
	if !c.Size.isWithin(MaxSide) {
		return fmt.Errorf("its size is %s; use sides from 1 to %d", c.Size, MaxSide)
	}
	return cmp.Or(validateInputCount(inputs, 0, 0), validateLength("values", len(c.Values), c.Size.countValues(output.Channels)),
		validateMagnitudes("value", c.Values))
}

func (c *Constant) inferSize([]Size) (Size, error) { return c.Size, nil }
