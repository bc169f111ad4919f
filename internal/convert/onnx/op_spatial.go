package onnx

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// takeWindow returns the geometry that Conv and the pools share.
func (c *nodeContext) takeWindow(kernel []int) ir.Window {
	toSize := func(name string, values []int) modelfmt.Size {
		if len(values) != 2 || !ir.AreAtLeast(1, values) || slices.Max(values) > modelfmt.MaxSide {
			ir.Failf("%s %v does not describe a two-dimensional window", name, values)
		}
		return modelfmt.Size{Height: values[0], Width: values[1]}
	}
	w := ir.Window{
		Layout: ir.ChannelsFirst, KernelSize: toSize("kernel_shape", kernel),
		Stride: toSize("strides", c.takeInts("strides", 1, 1)), Dilation: toSize("dilations", c.takeInts("dilations", 1, 1)),
	}
	pads := c.takeInts("pads", 0, 0, 0, 0)
	if len(pads) != 4 {
		ir.Failf("pads %v does not describe a two-dimensional window", pads)
	}
	w.Padding = modelfmt.Padding{Top: pads[0], Left: pads[1], Bottom: pads[2], Right: pads[3]}
	switch mode := c.takeString("auto_pad", "NOTSET"); {
	case mode == "NOTSET":
	case w.Padding != modelfmt.Padding{}:
		ir.Failf("auto_pad %q cannot be combined with pads", mode)
	case mode == "SAME_UPPER" || mode == "SAME_LOWER":
		w.AutoPad = map[string]ir.AutoPad{"SAME_UPPER": ir.SameUpper, "SAME_LOWER": ir.SameLower}[mode]
		if extent := w.GetExtent(); w.Stride.Height > extent.Height || w.Stride.Width > extent.Width {
			ir.Failf("auto_pad %s with a stride of %s, larger than the %s kernel, is ambiguous: runtimes disagree on where the first window starts; state the pads",
				mode, w.Stride, extent)
		}
	case mode != "VALID":
		ir.Failf("auto_pad %q is not supported", mode)
	}
	return w
}

func newPool(kind modelfmt.PoolKind) operator {
	return operator{1, 1, func(c *nodeContext) *ir.Tensor {
		pool := modelfmt.Pooling{Kind: kind, CeilMode: c.takeBool("ceil_mode")}
		if pool.CeilMode && string(c.attributes["auto_pad"].bytes) == "VALID" {
			ir.Failf("ceil_mode with auto_pad VALID is not supported, as runtimes disagree on its size; state the pads")
		}
		window := c.takeWindow(c.takeInts("kernel_shape"))
		if kind == modelfmt.MaxPool {
			c.takeInt("storage_order", 0) // It orders the Indices output, which cannot be used.
		} else {
			pool.CountPadding = c.takeBool("count_include_pad")
		}
		result := c.Pool(c.getInput(0), pool, window)
		if pool.CountPadding && pool.CeilMode && c.opset < 19 {
			// In those opsets ONNX Runtime divides a short window by the whole kernel's size, and PyTorch by its own.
			pool.CeilMode = false
			if whole := c.Pool(c.getInput(0), pool, window).Shape(); !slices.Equal(whole, result.Shape()) || slices.Contains(whole, ir.Unknown) {
				ir.Failf("count_include_pad with ceil_mode is ambiguous before opset 19; export with a later opset")
			}
		}
		return result
	}}
}

func newGlobalPool(kind modelfmt.PoolKind) operator {
	return operator{1, 1, func(c *nodeContext) *ir.Tensor {
		return c.PoolAdaptive(c.getInput(0), kind, modelfmt.Square(1), ir.ChannelsFirst)
	}}
}

func newReduce(reduction ir.Reduction, squares bool) operator {
	return operator{1, 2, func(c *nodeContext) *ir.Tensor {
		t, axes, isNoOp := c.getInput(0), c.takeList("axes", 1), c.takeBool("noop_with_empty_axes")
		if squares {
			t = c.Activate(t, modelfmt.Squared)
		}
		if len(axes) == 0 && !isNoOp {
			axes = ir.Sequence(0, len(t.Shape()))
		}
		return c.Reduce(t, reduction, axes, c.takeInt("keepdims", 1) != 0)
	}}
}

func translateReduceL2(c *nodeContext) *ir.Tensor {
	return c.Activate(newReduce(ir.Sum, true).translate(c), modelfmt.Sqrt)
}

// takeAxisValues returns one value for each axis of the first input: those given for the listed axes, which are all
// of them if there are none, and otherwise getDefault's.
func (c *nodeContext) takeAxisValues(axes, given []int, getDefault func(axis int) int) (values []int) {
	rank := len(c.getInput(0).Shape())
	if len(axes) == 0 {
		axes = ir.Sequence(0, rank)
	}
	if len(given) != len(axes) {
		ir.Failf("the values %v do not fit the axes %v", given, axes)
	}
	for axis := range rank {
		values = append(values, getDefault(axis))
	}
	for i, axis := range axes {
		values[ir.ResolveAxis(rank, axis)] = given[i]
	}
	return values
}

func translatePad(c *nodeContext) *ir.Tensor {
	pads, axes, name := c.takeList("pads", 1), c.takeList("axes", 3), c.takeString("mode", "constant")
	mode, ok := map[string]modelfmt.PadMode{"constant": modelfmt.PadConstant, "edge": modelfmt.PadEdge, "reflect": modelfmt.PadReflect}[name]
	if !ok {
		ir.Failf("mode %q is not supported", name)
	}
	getZero := func(int) int { return 0 }
	before, after := c.takeAxisValues(axes, pads[:len(pads)/2], getZero), c.takeAxisValues(axes, pads[len(pads)/2:], getZero)
	return c.Pad(c.getInput(0), before, after, mode, c.takeNumber("value", 2, 0))
}

func translateResize(c *nodeContext) *ir.Tensor {
	resize, axes, shape := c.takeResizeModes(), c.takeInts("axes"), c.getInput(0).Shape()
	scales := c.inputs[1]
	if c.node.operator == "Resize" && c.opset >= 11 {
		scales = c.inputs[2]
		if sizes := c.inputs[3]; sizes != nil && len(sizes.Ints("sizes")) > 0 {
			lengths := c.takeAxisValues(axes, sizes.Ints("sizes"), func(axis int) int { return shape[axis] })
			for axis, length := range lengths {
				if length == 1 && shape[axis] != 1 && string(c.node.attributes["coordinate_transformation_mode"].bytes) == "pytorch_half_pixel" {
					ir.Failf("pytorch_half_pixel is not supported for an output length of 1")
				}
			}
			return c.Resize(c.inputs[0], resize, lengths, false)
		}
	}
	if scales == nil {
		scales = ir.NewVector(c.takeFloats("scales"))
	}
	if slices.ContainsFunc(ir.RequireConstant(scales, "scales").Values, func(v float64) bool { return v != math.Trunc(v) }) {
		ir.Failf("the scales %v are not integers; export with the output's size instead", scales.Values[:min(len(scales.Values), ir.MaxRank)])
	}
	return c.Resize(c.inputs[0], resize, c.takeAxisValues(axes, scales.Ints("scales"), func(int) int { return 1 }), true)
}

func (c *nodeContext) takeResizeModes() (resize modelfmt.Resize) {
	// These concern only the cubic mode and cropping, which are rejected.
	c.takeFloat("cubic_coeff_a", 0)
	c.takeFloat("extrapolation_value", 0)
	c.takeBool("exclude_outside")
	transformation, rounding := "asymmetric", "floor"
	if c.node.operator == "Resize" && c.opset >= 11 {
		transformation, rounding = c.takeString("coordinate_transformation_mode", "half_pixel"), c.takeString("nearest_mode", "round_prefer_floor")
	}
	mode, policy := c.takeString("mode", "nearest"), c.takeString("keep_aspect_ratio_policy", "stretch")
	resize.Coordinates = map[string]modelfmt.Coordinates{
		"asymmetric": modelfmt.Asymmetric, "half_pixel": modelfmt.HalfPixel, "pytorch_half_pixel": modelfmt.HalfPixel, "align_corners": modelfmt.AlignCorners,
	}[transformation]
	resize.Interpolation = map[string]modelfmt.Interpolation{"linear": modelfmt.Bilinear, "nearest": map[string]modelfmt.Interpolation{
		"floor": modelfmt.NearestFloor, "round_prefer_floor": modelfmt.NearestHalfDown, "round_prefer_ceil": modelfmt.NearestHalfUp,
	}[rounding]}[mode]
	if resize.Coordinates == 0 || resize.Interpolation == 0 || policy != "stretch" || c.takeBool("antialias") {
		ir.Failf("mode %q with %q coordinates, nearest_mode %q and policy %q, or antialias, is not supported", mode, transformation, rounding, policy)
	}
	return resize
}
