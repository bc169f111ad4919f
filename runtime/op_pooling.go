package runtime

import (
	"fmt"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// poolingOperator runs a Pooling node.
type poolingOperator struct {
	rowOperator
	kind          modelfmt.PoolKind
	rows, columns modelfmt.PoolAxis
	// keepsBytes is set for a maximum whose output is quantized as its input is.
	keepsBytes bool
	// toReal holds the input's scales and negated zero points.
	toReal asm.Affine
	// columnWindows has one element for each output column.
	columnWindows []poolWindow
}

type poolWindow struct {
	indexRange
	divisor int
	// runLen counts this window and those that follow it at equal steps with the same length and divisor.
	runLen int
}

func (c *compiler) addPooling(node *modelfmt.Node, spec *modelfmt.Pooling) *tensor {
	input := c.getInput(node.Inputs[0])
	o := &poolingOperator{kind: spec.Kind}
	o.inputs, o.output, o.compute, o.prepare = []*tensor{input}, c.newResult(node), o.poolRun, o.listWindows
	o.rows, o.columns = spec.Axes()
	o.keepsBytes = spec.Kind == modelfmt.MaxPool && !input.isFloat && input.hasQuantization(node.Quantization) &&
		asm.AlignChannels(node.Channels) >= asm.MinByteMaxPoolWidth
	o.toReal = asm.NewAffine(node.Channels, func(channel int) (float32, float32) {
		scale, zeroPoint := input.quantization.At(channel)
		return scale, -float32(zeroPoint)
	})
	return c.addRowOperator(&o.rowOperator, 1)
}

func (o *poolingOperator) listWindows() error {
	input := o.inputs[0]
	windows := resizeSlice(o.columnWindows, o.output.size.Width)
	maxWidth, maxHeight := 0, 0
	for x := len(windows) - 1; x >= 0; x-- {
		window := poolWindow{runLen: 1}
		window.first, window.end, window.divisor = o.columns.Window(x, input.size.Width)
		if next := windows[x+1:]; len(next) > 0 && next[0].len() == window.len() && next[0].divisor == window.divisor {
			window.runLen = 2
			if next[0].runLen > 1 && next[1].first-next[0].first == next[0].first-window.first {
				window.runLen = next[0].runLen + 1
			}
		}
		windows[x], maxWidth = window, max(maxWidth, window.len())
	}
	for y := o.output.rowRange.first; y < o.output.rowRange.end; y++ {
		first, end, _ := o.rows.Window(y, input.size.Height)
		maxHeight = max(maxHeight, end-first)
	}
	if o.kind == modelfmt.MeanPool && !input.isFloat && maxWidth*maxHeight > asm.MaxUint8WindowLen {
		return fmt.Errorf("the model averages %d positions of this image, over the limit of %d: resize it", maxWidth*maxHeight, asm.MaxUint8WindowLen)
	}
	o.columnWindows, o.pixelCost = windows, min(maxWidth*maxHeight+4, 1<<12)*asm.AlignChannels(input.channelCount)/4
	if o.keepsBytes {
		o.pixelCost /= 4
	}
	return nil
}

func (o *poolingOperator) poolRun(w *worker, run pixelRun, _ *outputBuffer) {
	input, output := o.inputs[0], o.output
	top, bottom, rowDivisor := o.rows.Window(run.y, input.size.Height)
	for end := run.x + run.count; run.x < end; run.x += run.count {
		columns := &o.columnWindows[run.x]
		run.count = min(columns.runLen, end-run.x)
		window := asm.Window{Height: bottom - top, Width: columns.len(), RowStride: input.rowStride, ColumnStride: input.pixelStride}
		source := input.getPixels(run.image, top, columns.first)
		if run.count > 1 {
			source.Stride *= o.columnWindows[run.x+1].first - columns.first
		}
		if o.keepsBytes {
			w.graph.MaxPoolBytes(output.getRun(run), source, run.count, asm.AlignChannels(output.channelCount), window)
			continue
		}
		result := w.beginRun(output, run, 0)
		if o.kind == modelfmt.MaxPool {
			w.graph.MaxPool(result, source, run.count, window, &o.toReal)
		} else {
			w.graph.SumPool(result, source, run.count, window, &o.toReal, 1/float32(rowDivisor*columns.divisor))
		}
		w.endRun(output, run, result)
	}
}
