package asm

import "math"

// RowReduction selects the arithmetic of ReduceRows.
type RowReduction int

// The reductions of a row.
const (
	RowSum RowReduction = iota
	RowSumOfSquares
	RowMax
	rowReductionCount
)

// laneBlockLen is the most rows whose lanes a Workspace holds.
const laneBlockLen = 128

// ReduceRows writes one float32 to each output row: the reduction of the width elements of its input row, for any
// width. Whole groups of ChannelAlignment elements go to that many lanes, a tree combines the lanes, and the
// remaining elements follow in order. output must not overlap input.
func (w *Workspace) ReduceRows(reduction RowReduction, output, input Rows, rowCount, width int) {
	var initial float32
	if reduction == RowMax {
		initial = float32(math.Inf(-1))
	}
	groupedLen := width &^ (ChannelAlignment - 1)
	lanes := Rows{Data: Reinterpret[uint8](w.lanes[:]), Stride: 4 * ChannelAlignment, IsFloat: true}
	input.check(rowCount, width)
	results, values := Reinterpret[float32](output.Data), Reinterpret[float32](input.Data)
	for first := 0; groupedLen > 0 && first < rowCount; first += laneBlockLen {
		count := min(laneBlockLen, rowCount-first)
		a := w.setRows(lanes, input.Skip(first, 0), count, groupedLen)
		a.gain = initial
		w.kernel.graph.laneReductions[reduction](a)
		w.combineLanes(reduction, lanes, count)
		for i, target, stride := 0, results[first*output.Stride/4:], output.Stride/4; i < count; i++ {
			target[i*stride] = w.lanes[i*ChannelAlignment]
		}
	}
	for row := 0; groupedLen < width && row < rowCount; row++ {
		result := &results[row*output.Stride/4]
		if groupedLen == 0 {
			*result = initial
		}
		*result = reduceInOrder(reduction, *result, values[row*input.Stride/4:][groupedLen:width])
	}
}

// combineLanes leaves the reduction of each group of ChannelAlignment lanes in its first. Each level of the tree is one
// operation on all groups, whose second operand is the same memory, distance lanes later.
func (w *Workspace) combineLanes(reduction RowReduction, lanes Rows, groupCount int) {
	operation := Add
	if reduction == RowMax {
		operation = Maximum
	}
	for distance := ChannelAlignment / 2; distance > 0; distance /= 2 {
		w.ApplyBinary(operation, lanes, lanes, lanes.Skip(0, distance), 1, groupCount*ChannelAlignment)
	}
}

func reduceInOrder(reduction RowReduction, result float32, values []float32) float32 {
	for _, x := range values {
		switch reduction {
		case RowMax:
			result = max(result, x)
		case RowSumOfSquares:
			result += float32(x * x)
		default:
			result += x
		}
	}
	return result
}

// BroadcastRows fills width elements of each float32 output row, a multiple of ChannelAlignment, with the first
// element of its input row. output may be input.
func (w *Workspace) BroadcastRows(output, input Rows, rowCount, width int) {
	_, _ = output.check(rowCount, width), input.check(rowCount, 1)
	w.kernel.graph.broadcast(w.setRows(output, input, rowCount, width))
}

// ApplyScalars is ApplyBinary with the first element of each row of scalars instead of the whole row.
func (w *Workspace) ApplyScalars(operation BinaryOp, output, left, scalars Rows, rowCount, width int) {
	a := w.setRows(output, left, rowCount, width)
	a.operand, a.operandStride = scalars.Data, scalars.Stride
	_, _, _ = output.check(rowCount, width), left.check(rowCount, width), scalars.check(rowCount, 1)
	w.kernel.graph.scalarBinary[operation](a)
}

func reduceLanesGeneric(a *rowArgs, reduction RowReduction) {
	for row := range a.rowCount {
		lanes := Reinterpret[float32](a.output[row*a.outputStride:])[:ChannelAlignment]
		for i := range lanes {
			lanes[i] = a.gain
		}
		for i, x := range Reinterpret[float32](a.input[row*a.inputStride:])[:a.width] {
			lane := &lanes[i%ChannelAlignment]
			switch reduction {
			case RowMax:
				*lane = max(*lane, x)
			case RowSumOfSquares:
				*lane = fma(x, x, *lane)
			default:
				*lane += x
			}
		}
	}
}

func broadcastGeneric(a *rowArgs) {
	for row := range a.rowCount {
		output, value := Reinterpret[float32](a.output[row*a.outputStride:])[:a.width], Reinterpret[float32](a.input[row*a.inputStride:])[0]
		for i := range output {
			output[i] = value
		}
	}
}
