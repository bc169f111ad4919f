package ir

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	// Unknown is the length of an axis that the graph leaves open.
	Unknown = math.MinInt32
	// saturatedLen is where lengths and their products saturate. It is past every limit, and a few of it can
	// be added without overflow on a 32-bit processor.
	saturatedLen = 1 << 28
	// MaxRank bounds the axes of a tensor.
	MaxRank = 8
)

// ErrSizeNeeded marks an operation that needs a length that the graph leaves open.
var ErrSizeNeeded = errors.New("it depends on the input's height and width, which the graph leaves open; give --input WxH")

// ToInt converts a length or an index, saturating it. NaN stands for Unknown.
func ToInt(v float64) int {
	if math.IsNaN(v) {
		return Unknown
	}
	return int(max(-saturatedLen, min(v, saturatedLen)))
}

// ToInts applies ToInt to each value.
func ToInts(values []float64) []int {
	ints := make([]int, len(values))
	for i, v := range values {
		ints[i] = ToInt(v)
	}
	return ints
}

// Product returns the saturated number of elements in a shape, or Unknown.
func Product(shape ...int) int {
	count := int64(1)
	for _, length := range shape {
		if length == Unknown {
			return Unknown
		}
		count = min(count*int64(length), saturatedLen)
	}
	return int(count)
}

// AreAtLeast reports whether no value is below minValue.
func AreAtLeast(minValue int, values []int) bool {
	return !slices.ContainsFunc(values, func(v int) bool { return v < minValue })
}

// FormatShape formats a shape for a message.
func FormatShape(shape []int) string {
	lengths := make([]any, len(shape))
	for i, length := range shape {
		lengths[i] = length
		if length == Unknown {
			lengths[i] = "?"
		}
	}
	return fmt.Sprint(lengths)
}

func checkShape(shape []int) {
	if len(shape) > MaxRank {
		Failf("a tensor has %d axes; the limit is %d", len(shape), MaxRank)
	}
	if slices.ContainsFunc(shape, func(length int) bool { return length < 0 && length != Unknown }) {
		Failf("the shape %s has a negative length", FormatShape(shape))
	}
}

// ResolveAxis returns the index of an axis, which counts from the end if it is negative.
func ResolveAxis(rank, axis int) int {
	if axis < -rank || axis >= rank {
		Failf("axis %d does not fit a tensor of %d axes", axis, rank)
	}
	return (axis + rank) % rank
}

// markAxes reports which of rank axes are listed.
func markAxes(rank int, axes []int) []bool {
	marked := make([]bool, rank)
	for _, axis := range axes {
		if marked[ResolveAxis(rank, axis)] {
			Failf("axes %v repeat an axis", axes)
		}
		marked[ResolveAxis(rank, axis)] = true
	}
	return marked
}

// Sequence returns the integers from first to just before end.
func Sequence(first, end int) (values []int) {
	for i := first; i < end; i++ {
		values = append(values, i)
	}
	return values
}

// ResolveShape replaces the -1 of a reshape's target by the length that keeps the elements of shape.
func ResolveShape(shape, target []int) []int {
	if Product(shape...) == Unknown || slices.Contains(target, Unknown) {
		Check(ErrSizeNeeded)
	}
	result := slices.Clone(target)
	if open := slices.Index(result, -1); open >= 0 {
		result[open] = 1
		if AreAtLeast(1, result) {
			result[open] = Product(shape...) / Product(result...)
		}
	}
	if !AreAtLeast(0, result) || Product(result...) != Product(shape...) {
		Failf("the shape %v cannot become %v", shape, target)
	}
	return result
}

// SqueezeShape removes the listed axes or, if there are none, all those of length 1.
func SqueezeShape(shape, axes []int) (result []int) {
	marked := markAxes(len(shape), axes)
	for i, length := range shape {
		switch {
		case marked[i] && length != 1:
			Failf("axis %d is longer than 1", i)
		case !marked[i] && (len(axes) > 0 || length != 1):
			result = append(result, length)
		}
	}
	return result
}

// UnsqueezeShape inserts axes of length 1 at the listed indexes of the result.
func UnsqueezeShape(shape, axes []int) []int {
	result := make([]int, len(shape)+len(axes))
	for i, isNew := range markAxes(len(result), axes) {
		result[i] = 1
		if !isNew {
			result[i], shape = shape[0], shape[1:]
		}
	}
	return result
}

// ListSliceIndices returns the indices of start:end:step along an axis, as Python does.
func ListSliceIndices(length, start, end, step int) (indices []int) {
	if slices.Contains([]int{length, start, end, step}, Unknown) {
		Check(ErrSizeNeeded)
	}
	if step == 0 || length > MaxValues {
		Failf("it slices %d values with a step of %d", length, step)
	}
	resolve := func(index int) int {
		if index < 0 {
			index += length
		}
		if step < 0 {
			return min(max(index, -1), length-1)
		}
		return min(max(index, 0), length)
	}
	for i := resolve(start); step > 0 && i < resolve(end) || step < 0 && i > resolve(end); i += step {
		indices = append(indices, i)
	}
	return indices
}

// padShape puts axes of length 1 in front of a shape, as broadcasting does.
func padShape(shape []int, rank int) []int {
	return append(slices.Repeat([]int{1}, max(rank-len(shape), 0)), shape...)
}

// BroadcastShapes returns the shape to which both broadcast.
func BroadcastShapes(a, b []int) []int {
	result := padShape(a, len(b))
	for i, length := range padShape(b, len(a)) {
		switch {
		case result[i] == 1:
			result[i] = length
		case length == 1 || length == result[i]:
		case length == Unknown || result[i] == Unknown:
			Check(ErrSizeNeeded)
		default:
			Failf("the shape %s does not broadcast to %s", FormatShape(b), FormatShape(a))
		}
	}
	return result
}

func permute[T any](values []T, order []int) []T {
	result := make([]T, len(order))
	for i, source := range order {
		result[i] = values[source]
	}
	return result
}
