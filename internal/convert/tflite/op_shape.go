package tflite

import (
	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

// translateIdentity serves the operators whose only effect is their output's type.
func translateIdentity(c *nodeContext) *ir.Tensor { return c.getInput(0) }

func translateReshape(c *nodeContext) *ir.Tensor {
	t, target := c.getInput(0), c.options.getInts(0, ir.MaxRank)
	if shape := c.getOptionalInput(1); shape != nil && len(shape.Shape()) == 1 {
		target = shape.Ints("shape")
	}
	return c.Reshape(t, ir.ResolveShape(t.Shape(), target))
}

func translateSqueeze(c *nodeContext) *ir.Tensor {
	return c.Reshape(c.getInput(0), ir.SqueezeShape(c.inputs[0].Shape(), c.options.getInts(0, ir.MaxRank)))
}

func translateExpandDims(c *nodeContext) *ir.Tensor {
	return c.Reshape(c.getInput(0), ir.UnsqueezeShape(c.inputs[0].Shape(), c.getInput(1).Ints("axis")))
}

func translateTranspose(c *nodeContext) *ir.Tensor {
	return c.Transpose(c.getInput(0), c.getInput(1).Ints("permutation"))
}

func translateConcatenation(c *nodeContext) *ir.Tensor {
	const axis, activation = 0, 1
	return c.applyFusedActivation(c.Concat(c.inputs, c.options.getInt(axis, 0)), activation)
}

func translatePack(c *nodeContext) *ir.Tensor {
	axis := c.options.getInt(1, 0)
	var parts []*ir.Tensor
	for i := range c.inputs {
		parts = append(parts, c.Reshape(c.getInput(i), ir.UnsqueezeShape(c.inputs[i].Shape(), []int{axis})))
	}
	return c.Concat(parts, axis)
}

func (c *nodeContext) split(t, axis *ir.Tensor, lengths []int) *ir.Tensor {
	parts := c.Split(t, ir.ToInt(axis.Scalar("axis")), lengths, c.outputCount)
	c.furtherResults = parts[1:]
	return parts[0]
}

func translateSplit(c *nodeContext) *ir.Tensor { return c.split(c.getInput(1), c.getInput(0), nil) }

func translateSplitV(c *nodeContext) *ir.Tensor {
	shape, lengths := c.getInput(0).Shape(), c.getInput(1).Ints("lengths")
	remaining := shape[ir.ResolveAxis(len(shape), ir.ToInt(c.getInput(2).Scalar("axis")))]
	for _, length := range lengths {
		remaining -= max(length, 0)
	}
	for i, length := range lengths {
		if length == -1 {
			lengths[i] = remaining
		}
	}
	return c.split(c.inputs[0], c.inputs[2], lengths)
}

func translateGather(c *nodeContext) *ir.Tensor {
	const axis, batchAxes = 0, 1
	if c.options.getInt(batchAxes, 0) != 0 {
		ir.Failf("batch_dims is not supported")
	}
	return c.Gather(c.getInput(0), c.options.getInt(axis, 0), c.getInput(1))
}

// getAxisLists returns count inputs after the first, each with as many numbers as the first of them, one an axis.
func (c *nodeContext) getAxisLists(count int) (lists [][]int) {
	for i := range count {
		lists = append(lists, c.getInput(1+i).Ints("bounds"))
		if len(lists[i]) != len(lists[0]) || len(lists[i]) > len(c.getInput(0).Shape()) {
			ir.Failf("it has %d bounds for the shape %v", len(lists[i]), c.inputs[0].Shape())
		}
	}
	return lists
}

func translateSlice(c *nodeContext) *ir.Tensor {
	t, lists := c.getInput(0), c.getAxisLists(2)
	for axis, start := range lists[0] {
		end := start + lists[1][axis]
		if lists[1][axis] == -1 {
			end = t.Shape()[axis]
		}
		t = c.Select(t, axis, ir.ListSliceIndices(t.Shape()[axis], start, end, 1))
	}
	return t
}

func translateStridedSlice(c *nodeContext) *ir.Tensor {
	const beginMask, endMask, ellipsisMask, newAxisMask, shrinkMask, hasOffset = 0, 1, 2, 3, 4, 5
	if c.options.getInt(ellipsisMask, 0) != 0 || c.options.getInt(newAxisMask, 0) != 0 || c.options.getByte(hasOffset) != 0 {
		ir.Failf("ellipsis_mask, new_axis_mask and offset are not supported")
	}
	t, lists := c.getInput(0), c.getAxisLists(3)
	var removed []int
	for axis, start := range lists[0] {
		isSet := func(mask int) bool { return c.options.getInt(mask, 0)>>axis&1 != 0 }
		length, end, step := t.Shape()[axis], lists[1][axis], lists[2][axis]
		// These lie beyond the ends of the axis, in the direction of the step.
		first, last := -length-1, length
		if step < 0 {
			first, last = last, first
		}
		if isSet(beginMask) {
			start = first
		}
		if isSet(endMask) {
			end = last
		}
		indices := ir.ListSliceIndices(length, start, end, step)
		if isSet(shrinkMask) {
			indices, removed = []int{max(start, -length)}, append(removed, axis)
		}
		t = c.Select(t, axis, indices)
	}
	if len(removed) == 0 {
		return t
	}
	return c.Reshape(t, ir.SqueezeShape(t.Shape(), removed))
}
