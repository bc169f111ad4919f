package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// indexRange is the half-open range [first, end).
type indexRange struct{ first, end int }

func (r indexRange) len() int { return r.end - r.first }

// union returns the smallest range that contains r and other. r may be empty.
func (r indexRange) union(other indexRange) indexRange {
	if r.len() == 0 {
		return other
	}
	return indexRange{min(r.first, other.first), max(r.end, other.end)}
}

// dimension selects rows or columns.
type dimension bool

const vertical, horizontal dimension = false, true

func selectDimension[T any](d dimension, rows, columns T) T {
	if d == vertical {
		return rows
	}
	return columns
}

func (d dimension) getLen(size modelfmt.Size) int { return selectDimension(d, size.Height, size.Width) }

// propagateRanges extends ranges, which is indexed by node and holds what is required of the outputs, to the
// positions that are required of every node. ranges[0] becomes the receptive field.
func propagateRanges(g *modelfmt.Graph, sizes []modelfmt.Size, d dimension, ranges []indexRange) {
	for index := len(g.Nodes) - 1; index > 0; index-- {
		node := &g.Nodes[index]
		for position, input := range node.Inputs {
			inputLen, required := d.getLen(sizes[input]), ranges[index]
			if position == 0 {
				required = computeInputRange(node.Operator, d, inputLen, d.getLen(sizes[index]), required)
			}
			// A range that lies in the padding, or beyond a broadcast input, takes the nearest position.
			required.first = min(max(required.first, 0), inputLen-1)
			required.end = min(max(required.end, required.first+1), inputLen)
			ranges[input] = ranges[input].union(required)
		}
	}
}

// computeInputRange returns the positions of an operator's first input that a range of its output depends on.
func computeInputRange(operator modelfmt.Operator, d dimension, inputLen, outputLen int, output indexRange) (input indexRange) {
	switch operator := operator.(type) {
	case interface {
		Axes() (rows, columns modelfmt.Axis)
	}:
		rows, columns := operator.Axes()
		axis := selectDimension(d, rows, columns)
		firstPatch, _ := axis.PoolRange(output.first, axis.ConvOutputLen(inputLen))
		_, endPatch := axis.PoolRange(output.end-1, axis.ConvOutputLen(inputLen))
		input.first, input.end = axis.InputRange(firstPatch, endPatch)
	case *modelfmt.Pooling:
		rows, columns := operator.Axes()
		input.first, _, _ = selectDimension(d, rows, columns).Window(output.first, inputLen)
		_, input.end, _ = selectDimension(d, rows, columns).Window(output.end-1, inputLen)
	case *modelfmt.Pad:
		before := selectDimension(d, operator.Padding.Top, operator.Padding.Left)
		input = indexRange{output.first - before, output.end - before}
		if operator.Mode == modelfmt.PadReflect {
			input = indexRange{min(input.first, 2*inputLen-1-input.end), max(input.end, 1-input.first)}
		}
	case *modelfmt.Resize:
		input.first, _ = locateResizeSource(operator, output.first, inputLen, outputLen)
		last, fraction := locateResizeSource(operator, output.end-1, inputLen, outputLen)
		input.end = last + 1
		if fraction > 0 {
			input.end++
		}
	case *modelfmt.Reshape:
		input.end = inputLen
	default:
		input = output
	}
	return input
}

// computeReceptiveField returns the input positions that one position of the default output depends on.
func computeReceptiveField(g *modelfmt.Graph, sizes []modelfmt.Size, d dimension, position int) indexRange {
	cut, newIndexes := g.Cut(g.Outputs[0])
	cutSizes := slices.Clone(sizes)
	for index, newIndex := range newIndexes {
		if newIndex >= 0 {
			cutSizes[newIndex] = sizes[index]
		}
	}
	ranges := make([]indexRange, len(cut.Nodes))
	ranges[cut.Outputs[0]] = indexRange{position, position + 1}
	propagateRanges(&cut, cutSizes, d, ranges)
	return ranges[0]
}
