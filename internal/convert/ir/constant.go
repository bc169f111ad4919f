package ir

import (
	"iter"
	"math"
	"slices"
)

// MaxValues bounds all the numbers that one import reads or computes, at eight bytes each.
const MaxValues = 1 << 27

// Reserve takes a tensor of the given shape from the builder's budget, and returns its number of values.
func (b *Builder) Reserve(shape ...int) int {
	checkShape(shape)
	count := Product(shape...)
	if count == Unknown {
		Check(ErrSizeNeeded)
	}
	if count > b.budget {
		Failf("the graph's constants and weights come to more than %d values; use a smaller model", MaxValues)
	}
	b.budget -= count
	return count
}

// NewConstant returns a constant of values in row-major order.
func NewConstant(shape []int, values []float64) *Tensor {
	checkShape(shape)
	if Product(shape...) != len(values) {
		Failf("%d values do not fill the shape %s", len(values), FormatShape(shape))
	}
	return &Tensor{shape: shape, Values: values, node: -1}
}

// NewScalar returns a constant with no axes.
func NewScalar(value float64) *Tensor { return NewConstant(nil, []float64{value}) }

// NewVector returns a constant with one axis.
func NewVector(values []float64) *Tensor { return NewConstant([]int{len(values)}, values) }

// GetShapeConstant returns the lengths of t's axes as a constant, with NaN for Unknown.
func GetShapeConstant(t *Tensor) *Tensor {
	var lengths []float64
	for _, length := range t.Shape() {
		lengths = append(lengths, float64(length))
		if length == Unknown {
			lengths[len(lengths)-1] = math.NaN()
		}
	}
	result := NewVector(lengths)
	result.IsInteger = true
	return result
}

// RequireConstant returns t, and aborts if it depends on the image. name describes it.
func RequireConstant(t *Tensor, name string) *Tensor {
	if t == nil || !t.IsConstant() {
		Failf("its %s must be a constant", name)
	}
	return t
}

// Ints returns the values of a short constant as lengths or indexes.
func (t *Tensor) Ints(name string) []int {
	const maxLen = 1 << 16
	if len(RequireConstant(t, name).Values) > maxLen {
		Failf("its %s has %d values; the limit is %d", name, len(t.Values), maxLen)
	}
	return ToInts(t.Values)
}

// Scalar returns the only value of a constant.
func (t *Tensor) Scalar(name string) float64 {
	if len(RequireConstant(t, name).Values) != 1 {
		Failf("its %s has %d values; expected 1", name, len(t.Values))
	}
	return t.Values[0]
}

// MapConstant returns f of each value of a constant.
func (b *Builder) MapConstant(t *Tensor, f func(float64) float64) *Tensor {
	values := make([]float64, b.Reserve(t.shape...))
	for i, v := range t.Values {
		values[i] = f(v)
	}
	result := NewConstant(t.shape, values)
	result.IsInteger = t.IsInteger
	return result
}

func computeStrides(shape []int) []int {
	strides := make([]int, len(shape))
	for i := range shape {
		strides[i] = Product(shape[i+1:]...)
	}
	return strides
}

// computeBroadcastStrides returns the strides that stretch a constant's shape to rank axes.
func computeBroadcastStrides(shape []int, rank int) []int {
	shape = padShape(shape, rank)
	strides := computeStrides(shape)
	for i, length := range shape {
		if length == 1 {
			strides[i] = 0
		}
	}
	return strides
}

// iterateOffsets visits the elements of a shape in row-major order, with each one's offset under strides.
func iterateOffsets(shape, strides []int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		index, offset := make([]int, len(shape)), 0
		for i := range Product(shape...) {
			if !yield(i, offset) {
				return
			}
			for axis := len(shape) - 1; axis >= 0; axis-- {
				if index[axis]++; index[axis] < shape[axis] {
					offset += strides[axis]
					break
				}
				offset -= (shape[axis] - 1) * strides[axis]
				index[axis] = 0
			}
		}
	}
}

// copyConstant returns the constant of the given shape whose element i is the element of t at the offset that
// offsets yields for i.
func (b *Builder) copyConstant(t *Tensor, shape []int, offsets iter.Seq2[int, int]) *Tensor {
	result := NewConstant(shape, make([]float64, b.Reserve(shape...)))
	if t.steps != nil {
		result.steps = make([]float64, len(result.Values))
	}
	for i, offset := range offsets {
		result.Values[i] = t.Values[offset]
		if t.steps != nil {
			result.steps[i] = t.steps[offset]
		}
	}
	result.IsInteger = t.IsInteger
	return result
}

func (b *Builder) broadcastConstant(t *Tensor, shape []int) *Tensor {
	return b.copyConstant(t, shape, iterateOffsets(shape, computeBroadcastStrides(t.shape, len(shape))))
}

// CombineConstants returns combine of each pair of values, with broadcasting.
func (b *Builder) CombineConstants(left, right *Tensor, combine func(x, y float64) float64) *Tensor {
	shape := BroadcastShapes(left.shape, right.shape)
	result := b.broadcastConstant(left, shape)
	result.steps = nil
	for i, offset := range iterateOffsets(shape, computeBroadcastStrides(right.shape, len(shape))) {
		result.Values[i] = combine(result.Values[i], right.Values[offset])
		if result.IsInteger {
			result.Values[i] = math.Trunc(result.Values[i])
		}
	}
	return result
}

// Dequantize returns (t - zeroPoints) * scales for a constant of integers, and remembers the scales for the
// convolution that takes it as weights. Both have one value, or one for each index of the axis.
func (b *Builder) Dequantize(t *Tensor, scales, zeroPoints []float64, axis int) *Tensor {
	length, innerLen := 1, 1
	if len(scales) > 1 {
		axis = ResolveAxis(len(t.shape), axis)
		length, innerLen = t.shape[axis], Product(t.shape[axis+1:]...)
	}
	if len(scales) != length || len(zeroPoints) > 1 && len(zeroPoints) != length {
		Failf("%d scales and %d zero points do not fit axis %d of the shape %v", len(scales), len(zeroPoints), axis, t.shape)
	}
	result := NewConstant(t.shape, make([]float64, b.Reserve(t.shape...)))
	result.steps = make([]float64, len(t.Values))
	for i, value := range t.Values {
		index := i / innerLen % length
		if len(zeroPoints) > 0 {
			value -= zeroPoints[min(index, len(zeroPoints)-1)]
		}
		result.Values[i], result.steps[i] = value*scales[index], scales[index]
	}
	return result
}

func (b *Builder) selectConstant(t *Tensor, axis int, indices []int) *Tensor {
	shape := slices.Clone(t.shape)
	shape[axis] = len(indices)
	innerLen := Product(shape[axis+1:]...)
	return b.copyConstant(t, shape, func(yield func(int, int) bool) {
		for i := range Product(shape...) {
			row := i / innerLen
			if !yield(i, (row/len(indices)*t.shape[axis]+indices[row%len(indices)])*innerLen+i%innerLen) {
				return
			}
		}
	})
}

func (b *Builder) concatConstants(parts []*Tensor, shape []int, axis int) *Tensor {
	values, outerLen := make([]float64, 0, b.Reserve(shape...)), Product(shape[:axis]...)
	for outer := 0; outer < outerLen && len(values) < cap(values); outer++ {
		for _, part := range parts {
			runLen := len(part.Values) / outerLen
			values = append(values, part.Values[outer*runLen:][:runLen]...)
		}
	}
	result := NewConstant(shape, values)
	result.IsInteger = parts[0].IsInteger
	return result
}
