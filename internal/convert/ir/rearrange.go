package ir

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Reshape returns t with another shape of as many elements.
func (b *Builder) Reshape(t *Tensor, shape []int) *Tensor {
	if t.IsConstant() {
		result := NewConstant(shape, t.Values)
		result.IsInteger, result.steps = t.IsInteger, t.steps
		return result
	}
	checkShape(shape)
	axes := regroupFactors(slices.Concat(requireView(t).axes...), shape)
	if axes == nil { // Channels that are in order can be regrouped freely.
		t = b.orderChannels(t, selectFactors(t.axes, channels))
		axes = regroupFactors(slices.Concat(t.axes...), shape)
	}
	if axes == nil {
		Failf("going from %s to %s splits a row or a column", FormatShape(t.shape), FormatShape(shape))
	}
	return newView(t.node, axes)
}

// regroupFactors divides factors among the axes of a shape, or returns nil if it cannot.
func regroupFactors(factors []factor, shape []int) [][]factor {
	var merged []factor
	for _, f := range factors {
		last := len(merged) - 1
		if last >= 0 && f.dimension == channels && merged[last].dimension == channels && merged[last].stride == f.length*f.stride {
			f.length, merged = f.length*merged[last].length, merged[:last]
		}
		merged = append(merged, f)
	}
	axes := make([][]factor, len(shape))
	for axis, length := range shape {
		for length != 1 {
			if len(merged) == 0 || length == 0 {
				return nil
			}
			switch f := merged[0]; {
			case length == f.length || min(length, f.length) > 0 && length%f.length == 0:
				axes[axis], merged, length = append(axes[axis], f), merged[1:], length/f.length
			case f.dimension == channels && length > 0 && f.length%length == 0:
				merged[0].length = f.length / length
				axes[axis], length = append(axes[axis], factor{dimension: channels, length: length, stride: f.stride * merged[0].length}), 1
			default:
				return nil
			}
		}
	}
	if len(merged) > 0 {
		return nil
	}
	return axes
}

// Transpose returns the tensor whose axis i is axis order[i] of t.
func (b *Builder) Transpose(t *Tensor, order []int) *Tensor {
	if !slices.Equal(slices.Sorted(slices.Values(order)), Sequence(0, len(t.shape))) {
		Failf("the permutation %v does not order %d axes", order, len(t.shape))
	}
	if t.IsConstant() {
		shape := permute(t.shape, order)
		return b.copyConstant(t, shape, iterateOffsets(shape, permute(computeStrides(t.shape), order)))
	}
	return newView(t.node, permute(requireView(t).axes, order))
}

// Expand broadcasts t to a shape.
func (b *Builder) Expand(t *Tensor, shape []int) *Tensor {
	shape = BroadcastShapes(t.shape, shape)
	checkShape(shape)
	if t.IsConstant() {
		return b.broadcastConstant(t, shape)
	}
	result := padView(t, len(shape))
	result.shape, result.isExpanded = shape, !slices.Equal(result.shape, shape)
	return result
}

// padView puts axes of length 1 in front of a view. It undoes Expand.
func padView(t *Tensor, rank int) *Tensor {
	return newView(t.node, append(make([][]factor, max(rank-len(t.axes), 0)), t.axes...))
}

// moveAxisFirst returns t as a view of a node whose channels run slowest along one axis, and the number of
// channels for each index of that axis.
func (b *Builder) moveAxisFirst(t *Tensor, axis int) (*Tensor, int) {
	marked := markAxes(len(t.shape), []int{axis})
	t = b.requireChannelAxes(t, marked)
	_, others := partitionAxes(t.axes, marked)
	t = b.orderChannels(t, slices.Concat(t.axes[axis], selectFactors(others, channels)))
	return t, b.Nodes[t.node].Channels / t.shape[axis]
}

// replaceAxis returns a view of node like t, a result of moveAxisFirst, with another length along the axis.
func replaceAxis(t *Tensor, node, axis, length, innerLen int) *Tensor {
	axes := slices.Clone(t.axes)
	axes[axis] = []factor{{dimension: channels, length: length, stride: innerLen}}
	return newView(node, axes)
}

// Select returns the listed indices of one axis. A negative index counts from the end.
func (b *Builder) Select(t *Tensor, axis int, indices []int) *Tensor {
	axis, indices = ResolveAxis(len(t.shape), axis), slices.Clone(indices)
	length := t.shape[axis]
	for i, index := range indices {
		if length == Unknown || index == Unknown {
			Check(ErrSizeNeeded)
		}
		if index < -length || index >= length {
			Failf("index %d lies outside an axis of length %d", index, length)
		}
		indices[i] = (index + length) % length
	}
	switch {
	case t.IsConstant():
		return b.selectConstant(t, axis, indices)
	case len(indices) == length && slices.Equal(indices, Sequence(0, length)):
		return t
	}
	t, innerLen := b.moveAxisFirst(t, axis)
	b.Reserve(len(indices), innerLen)
	var selected []int
	for _, index := range indices {
		selected = append(selected, Sequence(index*innerLen, (index+1)*innerLen)...)
	}
	return replaceAxis(t, b.gatherChannels(t.node, selected), axis, len(indices), innerLen)
}

// Gather replaces one axis of t by the axes of indices, as NumPy's take does.
func (b *Builder) Gather(t *Tensor, axis int, indices *Tensor) *Tensor {
	axis = ResolveAxis(len(t.shape), axis)
	return b.Reshape(b.Select(t, axis, indices.Ints("indices")), slices.Concat(t.shape[:axis], indices.shape, t.shape[axis+1:]))
}

// Split divides one axis into parts of the given lengths or, if there are none, into partCount parts of which
// only the last may be shorter.
func (b *Builder) Split(t *Tensor, axis int, lengths []int, partCount int) (parts []*Tensor) {
	length := t.shape[ResolveAxis(len(t.shape), axis)]
	if length == Unknown {
		Check(ErrSizeNeeded)
	}
	first := 0
	for i := range partCount {
		end := min(first+(length+partCount-1)/partCount, length)
		if len(lengths) == partCount {
			end = first + lengths[i]
		}
		if end < first || end > length || i == partCount-1 && end != length || len(lengths) != 0 && len(lengths) != partCount {
			Failf("the lengths %v do not divide %d values into %d parts", lengths, length, partCount)
		}
		parts, first = append(parts, b.Select(t, axis, Sequence(first, end))), end
	}
	return parts
}

// Concat joins tensors along one axis.
func (b *Builder) Concat(parts []*Tensor, axis int) *Tensor {
	if len(parts) == 0 || slices.Contains(parts, nil) {
		Failf("it lacks an input")
	}
	shape := slices.Clone(parts[0].shape)
	axis = ResolveAxis(len(shape), axis)
	shape[axis] = 0
	for _, part := range parts {
		if len(part.shape) != len(shape) || !slices.Equal(part.shape[:axis], shape[:axis]) || !slices.Equal(part.shape[axis+1:], shape[axis+1:]) {
			Failf("it joins the shapes %s and %s along axis %d", FormatShape(parts[0].shape), FormatShape(part.shape), axis)
		}
		shape[axis] = min(shape[axis]+part.shape[axis], saturatedLen)
	}
	if !slices.ContainsFunc(parts, func(t *Tensor) bool { return !t.IsConstant() }) {
		return b.concatConstants(parts, shape, axis)
	}
	var nodes []int
	first, innerLen := b.moveAxisFirst(parts[0], axis)
	for _, part := range parts {
		part, _ = b.moveAxisFirst(part, axis)
		for other := range shape {
			if other != axis && !slices.Equal(part.axes[other], first.axes[other]) {
				Failf("its inputs arrange the rows, columns and channels differently")
			}
		}
		nodes = append(nodes, part.node)
	}
	return replaceAxis(first, b.addNode(&modelfmt.Concat{}, Product(shape[axis], innerLen), nodes...), axis, shape[axis], innerLen)
}
