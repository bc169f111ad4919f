package tflite

import (
	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// getSize reads a width from a field of the options, and a height from the next.
func (c *nodeContext) getSize(widthField, fallback int) modelfmt.Size {
	return modelfmt.Size{Width: c.options.getInt(widthField, fallback), Height: c.options.getInt(widthField+1, fallback)}
}

// getWindow reads the padding and strides, which are the first three fields of a convolution's or pool's options.
func (c *nodeContext) getWindow(dilation modelfmt.Size) ir.Window {
	const padding, same, strides = 0, 0, 1
	window := ir.Window{Layout: ir.ChannelsLast, Stride: c.getSize(strides, 0), Dilation: dilation}
	if c.options.getByte(padding) == same {
		window.AutoPad = ir.SameUpper
	}
	return window
}

func translateConv(c *nodeContext) *ir.Tensor {
	const activation, dilations = 3, 4
	t := c.Convolve(c.getInput(0), c.getInput(1), c.getOptionalInput(2), c.getWindow(c.getSize(dilations, 1)))
	return c.applyFusedActivation(t, activation)
}

// translateDepthwiseConv takes the depth multiplier from the weights, [1, rows, columns, outputs], as TensorFlow Lite does.
func translateDepthwiseConv(c *nodeContext) *ir.Tensor {
	const activation, dilations = 4, 5
	weights := c.Transpose(ir.RequireConstant(c.getInput(1), "weights"), []int{3, 1, 2, 0})
	t := c.Convolve(c.getInput(0), weights, c.getOptionalInput(2), c.getWindow(c.getSize(dilations, 1)))
	return c.applyFusedActivation(t, activation)
}

func newPool(kind modelfmt.PoolKind) translator {
	return func(c *nodeContext) *ir.Tensor {
		const kernelSize, activation = 3, 5
		window := c.getWindow(modelfmt.Square(1))
		window.KernelSize = c.getSize(kernelSize, 0)
		return c.applyFusedActivation(c.Pool(c.getInput(0), modelfmt.Pooling{Kind: kind}, window), activation)
	}
}

func (c *nodeContext) padInput(mode modelfmt.PadMode, value float64) *ir.Tensor {
	var ends [2][]int
	for i, count := range c.getInput(1).Ints("paddings") {
		ends[i%2] = append(ends[i%2], count)
	}
	return c.Pad(c.getInput(0), ends[0], ends[1], mode, value)
}

func translatePad(c *nodeContext) *ir.Tensor {
	if value := c.getOptionalInput(2); value != nil {
		return c.padInput(modelfmt.PadConstant, value.Scalar("constant"))
	}
	return c.padInput(modelfmt.PadConstant, 0)
}

func translateMirrorPad(c *nodeContext) *ir.Tensor {
	if c.options.getByte(0) != 0 {
		ir.Failf("the SYMMETRIC mode is not supported")
	}
	return c.padInput(modelfmt.PadReflect, 0)
}

// resizeInput reads align_corners from a field of the options, and half_pixel_centers from the next.
func (c *nodeContext) resizeInput(field int, isBilinear bool) *ir.Tensor {
	resize := modelfmt.Resize{Interpolation: modelfmt.NearestHalfUp}
	switch alignsCorners, hasHalfPixels := c.options.getByte(field) != 0, c.options.getByte(field+1) != 0; {
	case alignsCorners && hasHalfPixels:
		ir.Failf("align_corners and half_pixel_centers are both set")
	case alignsCorners:
		resize.Coordinates = modelfmt.AlignCorners
	case hasHalfPixels:
		resize.Coordinates = modelfmt.HalfPixel
	default:
		resize.Coordinates, resize.Interpolation = modelfmt.Asymmetric, modelfmt.NearestFloor
	}
	if isBilinear {
		resize.Interpolation = modelfmt.Bilinear
	}
	shape, size := c.getInput(0).Shape(), c.getInput(1).Ints("size")
	if len(shape) != 4 || len(size) != 2 {
		ir.Failf("the size %v does not fit the shape %v", size, shape)
	}
	return c.Resize(c.inputs[0], resize, []int{shape[0], size[0], size[1], shape[3]}, false)
}

func translateBilinearResize(c *nodeContext) *ir.Tensor { return c.resizeInput(2, true) }
func translateNearestResize(c *nodeContext) *ir.Tensor  { return c.resizeInput(0, false) }
