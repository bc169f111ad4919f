package onnx

import (
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

func translateIdentity(c *nodeContext) *ir.Tensor { return c.getInput(0) }

// reshapeInput reshapes the first input. While probing, the first reshape of the flat image ends the run.
func (c *nodeContext) reshapeInput(shape []int) *ir.Tensor {
	t := c.getInput(0)
	if c.importer.isProbingShape && !t.IsConstant() && len(c.Weights) == 0 && (len(shape) == 3 || len(shape) == 4) && slices.Max(shape[1:]) < ir.Product(shape[1:]...) {
		ir.Check(unflattenedShape{shape[1:]})
	}
	return c.Reshape(t, shape)
}

func translateFlatten(c *nodeContext) *ir.Tensor {
	shape, axis := c.getInput(0).Shape(), c.takeInt("axis", 1)
	if axis != len(shape) {
		axis = ir.ResolveAxis(len(shape), axis)
	}
	return c.reshapeInput(ir.ResolveShape(shape, []int{ir.Product(shape[:axis]...), ir.Product(shape[axis:]...)}))
}

func translateReshape(c *nodeContext) *ir.Tensor {
	shape, target, allowsZero := c.getInput(0).Shape(), c.takeList("shape", 1), c.takeBool("allowzero")
	for i, length := range target {
		if length == 0 && !allowsZero && i < len(shape) {
			target[i] = shape[i]
		}
	}
	if len(target) > ir.MaxRank {
		ir.Failf("its shape has %d axes; the limit is %d", len(target), ir.MaxRank)
	}
	return c.reshapeInput(ir.ResolveShape(shape, target))
}

func translateSqueeze(c *nodeContext) *ir.Tensor {
	return c.reshapeInput(ir.SqueezeShape(c.getInput(0).Shape(), c.takeList("axes", 1)))
}

func translateUnsqueeze(c *nodeContext) *ir.Tensor {
	return c.reshapeInput(ir.UnsqueezeShape(c.getInput(0).Shape(), c.takeList("axes", 1)))
}

func translateTranspose(c *nodeContext) *ir.Tensor {
	reversed := ir.Sequence(0, len(c.getInput(0).Shape()))
	slices.Reverse(reversed)
	return c.Transpose(c.inputs[0], c.takeInts("perm", reversed...))
}

func translateExpand(c *nodeContext) *ir.Tensor {
	return c.Expand(c.getInput(0), c.takeList("shape", 1))
}
func translateConcat(c *nodeContext) *ir.Tensor { return c.Concat(c.inputs, c.takeInt("axis", 0)) }

func translateGather(c *nodeContext) *ir.Tensor {
	return c.Gather(c.getInput(0), c.takeInt("axis", 0), c.getInput(1))
}

func translateSlice(c *nodeContext) *ir.Tensor {
	t, starts, ends, axes, steps := c.getInput(0), c.takeList("starts", 1), c.takeList("ends", 2), c.takeList("axes", 3), c.takeList("steps", 4)
	if len(axes) == 0 {
		axes = ir.Sequence(0, len(starts))
	}
	if len(steps) == 0 {
		steps = slices.Repeat([]int{1}, len(starts))
	}
	if len(starts) > ir.MaxRank || len(ends) != len(starts) || len(axes) != len(starts) || len(steps) != len(starts) {
		ir.Failf("it has %d starts, %d ends, %d axes and %d steps", len(starts), len(ends), len(axes), len(steps))
	}
	for i, axis := range axes {
		t = c.Select(t, axis, ir.ListSliceIndices(t.Shape()[ir.ResolveAxis(len(t.Shape()), axis)], starts[i], ends[i], steps[i]))
	}
	return t
}

func translateSplit(c *nodeContext) *ir.Tensor {
	c.takeInt("num_outputs", 0) // The node's outputs give it too.
	parts := c.Split(c.getInput(0), c.takeInt("axis", 0), c.takeList("split", 1), len(c.node.outputs))
	c.furtherResults = parts[1:]
	return parts[0]
}

func translateShape(c *nodeContext) *ir.Tensor {
	shape := ir.GetShapeConstant(c.getInput(0))
	rank := len(shape.Values)
	return c.Select(shape, 0, ir.ListSliceIndices(rank, c.takeInt("start", 0), c.takeInt("end", rank), 1))
}

func translateConstant(c *nodeContext) *ir.Tensor {
	if value, ok := c.take("value", tensorAttribute); ok {
		return c.importer.decodeTensor(c.Builder, value.bytes)
	}
	var result *ir.Tensor
	for name, kind := range map[string]attributeType{
		"value_float": floatAttribute, "value_int": intAttribute, "value_floats": floatsAttribute, "value_ints": intsAttribute,
	} {
		if value, ok := c.take(name, kind); ok {
			result = ir.NewVector(value.numbers)
			if kind == floatAttribute || kind == intAttribute {
				result = ir.NewScalar(value.getScalar())
			}
			result.IsInteger = kind == intAttribute || kind == intsAttribute
		}
	}
	c.rejectUnusedAttributes()
	return ir.RequireConstant(result, "value")
}

func translateConstantOfShape(c *nodeContext) *ir.Tensor {
	value := ir.NewScalar(0)
	if given, ok := c.take("value", tensorAttribute); ok {
		value = c.Reshape(c.importer.decodeTensor(c.Builder, given.bytes), nil)
	}
	return c.Expand(value, c.takeList("input", 0))
}

func (c *nodeContext) ignoreFloat8Attributes() {
	c.takeInt("saturate", 0)
	c.takeString("round_mode", "")
}

func translateCast(c *nodeContext) *ir.Tensor {
	c.ignoreFloat8Attributes()
	return c.castInput(dataType(c.takeInt("to", 0)))
}

func translateCastLike(c *nodeContext) *ir.Tensor {
	c.ignoreFloat8Attributes()
	if c.getInput(1).IsInteger {
		return c.castInput(int64Type)
	}
	return c.castInput(float32Type)
}

func (c *nodeContext) castInput(to dataType) *ir.Tensor {
	t := c.getInput(0)
	if !t.IsConstant() {
		if !to.isFloat() {
			ir.Failf("casting the image to %v is not supported", to)
		}
		return c.Reshape(t, t.Shape())
	}
	round, ok := map[dataType]func(float64) float64{
		float64Type: func(v float64) float64 { return v },
		float32Type: func(v float64) float64 { return float64(float32(v)) },
		float16Type: func(v float64) float64 { return float64(float16.Fromfloat32(float32(v)).Float32()) },
		int32Type:   math.Trunc,
		int64Type:   math.Trunc,
	}[to]
	if !ok {
		ir.Failf("casting a constant to %v is not supported", to)
	}
	result := c.MapConstant(t, round)
	result.IsInteger = !to.isFloat()
	return result
}
