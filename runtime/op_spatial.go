package runtime

import (
	"github.com/sparsedge/sparsedge/modelfmt"
)

// addRemap adds an operator that copies each output pixel from the input position that locate returns along each
// dimension, or from constantPixel where either is negative.
func (c *compiler) addRemap(output, input *tensor, constantPixel []uint8, locate func(d dimension, position, inputLen, outputLen int) int) *tensor {
	var columns []int
	o := &rowOperator{inputs: []*tensor{input}, output: output}
	o.prepare = func() error {
		columns = resizeSlice(columns, output.size.Width)
		for x := range columns {
			columns[x] = locate(horizontal, x, input.size.Width, output.size.Width)
		}
		return nil
	}
	o.compute = func(_ *worker, run pixelRun, _ *outputBuffer) {
		to, pixelBytes := output.getRun(run), output.channelCount*output.getElementBytes()
		y := locate(vertical, run.y, input.size.Height, output.size.Height)
		for i, x := range columns[run.x:][:run.count] {
			source := constantPixel
			if min(y, x) >= 0 {
				source = input.data[input.getOffset(run.image, y, x):]
			}
			copy(to.Data[i*to.Stride:], source[:pixelBytes])
		}
	}
	return c.addRowOperator(o, 2)
}

func (c *compiler) addPad(node *modelfmt.Node, spec *modelfmt.Pad) *tensor {
	input := c.requantize(c.getInput(node.Inputs[0]), node.Quantization)
	output := c.newResult(node)
	constantPixel := output.encodePixel(func(channel int) float32 {
		if output.isFloat {
			return spec.Value
		}
		inverseScale, zeroPoint := output.getQuantization(channel)
		return roundToUint8(float32(spec.Value*inverseScale) + zeroPoint)
	})
	return c.addRemap(output, input, constantPixel, func(d dimension, position, inputLen, _ int) int {
		position -= selectDimension(d, spec.Padding.Top, spec.Padding.Left)
		switch nearest := min(max(position, 0), inputLen-1); {
		case nearest == position || spec.Mode == modelfmt.PadEdge:
			return nearest
		case spec.Mode == modelfmt.PadReflect:
			return 2*nearest - position
		}
		return -1
	})
}

// locateResizeSource returns the input position that an output position reads, and for bilinear interpolation the
// weight of the next one. The arithmetic is exact, on the fraction numerator/denominator.
func locateResizeSource(spec *modelfmt.Resize, position, inputLen, outputLen int) (source int, fraction float32) {
	i, n, m := int64(position), int64(inputLen), int64(outputLen)
	numerator, denominator := 2*i*n, 2*m
	switch spec.Coordinates {
	case modelfmt.HalfPixel:
		numerator += n - m
	case modelfmt.AlignCorners:
		numerator, denominator = 2*i*(n-1), 2*max(m-1, 1)
	}
	numerator = min(max(numerator, 0), (n-1)*denominator)
	switch spec.Interpolation {
	case modelfmt.NearestHalfUp:
		numerator += denominator / 2
	case modelfmt.NearestHalfDown:
		numerator += denominator/2 - 1
	case modelfmt.Bilinear:
		fraction = float32(numerator%denominator) / float32(denominator)
	}
	return int(numerator / denominator), fraction
}

func (c *compiler) addResize(node *modelfmt.Node, spec *modelfmt.Resize) *tensor {
	if spec.Interpolation == modelfmt.Bilinear {
		return c.addBilinearResize(node, spec)
	}
	input := c.requantize(c.getInput(node.Inputs[0]), node.Quantization)
	return c.addRemap(c.newResult(node), input, nil, func(_ dimension, position, inputLen, outputLen int) int {
		source, _ := locateResizeSource(spec, position, inputLen, outputLen)
		return source
	})
}

func (c *compiler) addBilinearResize(node *modelfmt.Node, spec *modelfmt.Resize) *tensor {
	input := c.requantize(c.getInput(node.Inputs[0]), modelfmt.Quantization{})
	output := c.newResult(node)
	locate := func(position, inputLen, outputLen int) (first, second int, fraction float32) {
		first, fraction = locateResizeSource(spec, position, inputLen, outputLen)
		if fraction == 0 {
			return first, first, 0
		}
		return first, first + 1, fraction
	}
	return c.addRowOperator(&rowOperator{inputs: []*tensor{input}, output: output, compute: func(w *worker, run pixelRun, _ *outputBuffer) {
		result, upper, lower := w.beginRun(output, run, 0), w.getScratch(1, node.Channels), w.getScratch(2, node.Channels)
		top, bottom, down := locate(run.y, input.size.Height, output.size.Height)
		for i := range run.count {
			left, right, across := locate(run.x+i, input.size.Width, output.size.Width)
			w.graph.Interpolate(upper.Skip(i, 0), input.getPixels(run.image, top, left), input.getPixels(run.image, top, right), 1, node.Channels, across)
			w.graph.Interpolate(lower.Skip(i, 0), input.getPixels(run.image, bottom, left), input.getPixels(run.image, bottom, right), 1, node.Channels, across)
		}
		w.graph.Interpolate(result, upper, lower, run.count, node.Channels, down)
		w.endRun(output, run, result)
	}}, 8)
}
