package onnx

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// A quantized activation stays a view of its real values, so dequantizing it changes nothing.

// getParameters returns the scales at an input index, and the zero points after them.
func (c *nodeContext) getParameters(index int) (scales, zeroPoints []float64) {
	scales = ir.RequireConstant(c.getInput(index), "scale").Values
	if zero := c.inputs[index+1]; zero != nil {
		zeroPoints = ir.RequireConstant(zero, "zero point").Values
	}
	return scales, zeroPoints
}

// getIntegerType returns the type of the zero point at an input index, which is that of the quantized values.
func (c *nodeContext) getIntegerType(index int) dataType {
	kind := uint8Type
	if c.inputs[index] != nil {
		kind = c.importer.constantTypes[c.inputs[index]]
	}
	if kind != uint8Type && kind != int8Type {
		ir.Failf("quantization to %v is not supported; use INT8 or UINT8", kind)
	}
	return kind
}

// quantize rounds an activation with the scale at an input index and the zero point after it.
func (c *nodeContext) quantize(t *ir.Tensor, index int) *ir.Tensor {
	zeroPoint := 0.0
	if c.inputs[index+1] != nil {
		zeroPoint = c.inputs[index+1].Scalar("zero point")
	}
	if c.getIntegerType(index+1) == int8Type {
		zeroPoint += 128
	}
	return c.Quantize(t, c.getInput(index).Scalar("scale"), zeroPoint)
}

// dequantize returns the real values of the input at an index, whose scale and zero point follow it.
func (c *nodeContext) dequantize(index, axis int) *ir.Tensor {
	t := c.getInput(index)
	scales, zeroPoints := c.getParameters(index + 1)
	switch {
	case t.IsConstant():
		return c.Dequantize(t, scales, zeroPoints, axis)
	case c.importer.rawInput[t]:
		t = c.Binary(modelfmt.Subtract, t, ir.NewScalar(append(zeroPoints, 0)[0]))
		return c.multiply(t, c.inputs[index+1].Scalar("scale"))
	}
	return t
}

func (c *nodeContext) takeQuantizationAxis() int {
	c.ignoreFloat8Attributes()
	if c.takeInt("block_size", 0) != 0 {
		ir.Failf("blocked quantization is not supported")
	}
	return c.takeInt("axis", 1)
}

func translateDequantizeLinear(c *nodeContext) *ir.Tensor {
	return c.dequantize(0, c.takeQuantizationAxis())
}

func translateQuantizeLinear(c *nodeContext) *ir.Tensor {
	t, axis := c.getInput(0), c.takeQuantizationAxis()
	if !t.IsConstant() {
		return c.quantize(t, 1)
	}
	// Quantization-aware training leaves float weights in front of this node.
	low, shape := map[dataType]float64{int8Type: math.MinInt8}[c.getIntegerType(2)], slices.Repeat([]int{1}, len(t.Shape()))
	scales, zeroPoints := c.getParameters(1)
	if len(scales) > 1 {
		shape[ir.ResolveAxis(len(shape), axis)] = len(scales)
	}
	t = c.CombineConstants(t, ir.NewConstant(shape, scales), func(value, scale float64) float64 { return math.RoundToEven(float64(float32(value / scale))) })
	if zeroPoints != nil {
		t = c.Binary(modelfmt.Add, t, ir.NewConstant(shape, zeroPoints))
	}
	return c.Clip(t, low, low+math.MaxUint8)
}

// newQLinear returns an operator that takes inputCount triples of values, scale and zero point, then the output's
// scale and zero point.
func newQLinear(inputCount int, translate func(*nodeContext) *ir.Tensor) operator {
	return operator{3*inputCount + 1, 3*inputCount + 2, func(c *nodeContext) *ir.Tensor {
		if c.takeBool("channels_last") {
			ir.Failf("channels_last is not supported; quantize the model without layout optimization")
		}
		plain := *c
		plain.inputs, plain.opset = nil, int64(c.takeInt("opset", int(c.opset)))
		for i := range inputCount {
			plain.inputs = append(plain.inputs, c.dequantize(3*i, -1))
		}
		return c.quantize(translate(&plain), 3*inputCount)
	}}
}

// translateLinear runs a float operator on the dequantized input, weights and int32 biases, which may be nil.
func (c *nodeContext) translateLinear(translate func(*nodeContext) *ir.Tensor, weightAxis int, biases *ir.Tensor) *ir.Tensor {
	plain := *c
	plain.inputs = []*ir.Tensor{c.dequantize(0, 0), c.dequantize(3, weightAxis), nil}
	if biases != nil {
		weightScales, _ := c.getParameters(4)
		plain.inputs[2] = c.multiply(c.Dequantize(ir.RequireConstant(biases, "biases"), weightScales, nil, -1), c.inputs[1].Scalar("scale"))
	}
	return translate(&plain)
}

func translateQLinearConv(c *nodeContext) *ir.Tensor {
	return c.quantize(c.translateLinear(translateConv, 0, c.inputs[8]), 6)
}

func translateQGemm(c *nodeContext) *ir.Tensor {
	weightAxis := 1
	if c.attributes["transB"].getScalar() != 0 {
		weightAxis = 0
	}
	alpha := c.takeFloat("alpha", 1) // It multiplies the biases too.
	result := c.multiply(c.translateLinear(translateGemm, weightAxis, c.inputs[6]), alpha)
	if c.inputs[7] == nil {
		return result
	}
	return c.quantize(result, 7)
}

func translateQLinearConcat(c *nodeContext) *ir.Tensor {
	var parts []*ir.Tensor
	for index := 2; index+2 < len(c.inputs); index += 3 {
		parts = append(parts, c.dequantize(index, 0))
	}
	return c.quantize(c.Concat(parts, c.takeInt("axis", 0)), 0)
}
