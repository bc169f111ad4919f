package modelfmt

import (
	"cmp"
	"fmt"
	"slices"
)

// Convolution is the convolution of deep networks. An optional second input of the output's shape, the
// residual, is added before the activation.
type Convolution struct {
	Filter
	// Groups divides the input and output channels into equal, independent parts. It is 1 for an ordinary
	// convolution, and the number of input channels for a depthwise one.
	Groups int
	// Dilation is the step between the kernel's taps: 1x1 for adjacent ones.
	Dilation Size
	// Function is Identity, ReLU, Clip or, without a residual, HardSwish.
	Function
}

// Axes returns the vertical and horizontal geometry.
func (c *Convolution) Axes() (rows, columns Axis) { return c.computeAxes(c.Dilation, Pool{}) }

func (c *Convolution) visit(v visitor) {
	c.visitGeometry(v)
	visitInts(v, &c.Groups)
	visitSizes(v, &c.Dilation)
	c.Function.visit(v)
	c.visitWeights(v)
}

func (c *Convolution) validate(inputs []*Tensor, output *Tensor) error {
	if err := validateInputCount(inputs, 1, 2); err != nil {
		return err
	}
	switch hasResidual := len(inputs) == 2; {
	case c.Groups < 1 || output.Channels%c.Groups != 0:
		return fmt.Errorf("it has %d groups for %d output channels; use a divisor", c.Groups, output.Channels)
	case !c.Dilation.isWithin(MaxPadding):
		return fmt.Errorf("its dilation is %s; use 1 to %d", c.Dilation, MaxPadding)
	case !slices.Contains([]Activation{Identity, ReLU, Clip, HardSwish}, c.Activation) || hasResidual && c.Activation == HardSwish:
		return fmt.Errorf("it has %d inputs and the activation %s; move the activation to a unary node", len(inputs), c.Activation)
	case hasResidual && inputs[1].Channels != output.Channels:
		return fmt.Errorf("its residual has %d channels and its output %d"+exportAgain, inputs[1].Channels, output.Channels)
	}
	return cmp.Or(c.validateFilter(inputs[0], output, c.Groups), c.Function.validate(output.Channels))
}

func (c *Convolution) inferSize(inputs []Size) (Size, error) {
	rows, columns := c.Axes()
	size := Size{rows.ConvOutputLen(inputs[0].Height), columns.ConvOutputLen(inputs[0].Width)}
	if len(inputs) == 2 && inputs[1] != size {
		return size, fmt.Errorf("its residual is %s and its output %s", inputs[1], size)
	}
	return size, nil
}

func (c *Convolution) minInputSize(output Size) Size {
	rows, columns := c.Axes()
	return Size{rows.minInputLen(output.Height), columns.minInputLen(output.Width)}
}
