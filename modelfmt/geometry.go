package modelfmt

// Axis is one dimension of a convolution and its pooling. Rows and columns follow the same rules.
type Axis struct {
	// KernelExtent is the span of the kernel's taps, dilation included.
	KernelExtent, Stride int
	PadBefore, PadAfter  int
	// PoolSize and PoolStride are 1 without pooling, and 0 where AdaptiveSize is set.
	PoolSize, PoolStride int
	CeilMode             bool
	AdaptiveSize         int
}

func (f *Filter) computeAxes(dilation Size, pool Pool) (rows, columns Axis) {
	if pool.Kind == NoPool {
		pool = Pool{KernelSize: Square(1), Stride: Square(1)}
	}
	rows = Axis{
		KernelExtent: (f.KernelSize.Height-1)*dilation.Height + 1, Stride: f.Stride.Height, PadBefore: f.Padding.Top, PadAfter: f.Padding.Bottom,
		PoolSize: pool.KernelSize.Height, PoolStride: pool.Stride.Height, CeilMode: pool.CeilMode, AdaptiveSize: pool.AdaptiveSize.Height,
	}
	columns = Axis{
		KernelExtent: (f.KernelSize.Width-1)*dilation.Width + 1, Stride: f.Stride.Width, PadBefore: f.Padding.Left, PadAfter: f.Padding.Right,
		PoolSize: pool.KernelSize.Width, PoolStride: pool.Stride.Width, CeilMode: pool.CeilMode, AdaptiveSize: pool.AdaptiveSize.Width,
	}
	return rows, columns
}

// ConvOutputLen returns the number of whole patches in an input of inputLen positions.
func (a Axis) ConvOutputLen(inputLen int) int {
	remainder := inputLen + a.PadBefore + a.PadAfter - a.KernelExtent
	if inputLen <= 0 || remainder < 0 {
		return 0
	}
	return remainder/a.Stride + 1
}

// PoolOutputLen returns the number of cells that patchCount patches pool into, or 0 if they are too few.
func (a Axis) PoolOutputLen(patchCount int) int {
	switch {
	case patchCount < a.minPatchCount(1):
		return 0
	case a.AdaptiveSize > 0:
		return a.AdaptiveSize
	case a.CeilMode:
		countToReachEnd := (max(patchCount-a.PoolSize, 0)+a.PoolStride-1)/a.PoolStride + 1
		return min(countToReachEnd, (patchCount-1)/a.PoolStride+1)
	default:
		return (patchCount-a.PoolSize)/a.PoolStride + 1
	}
}

// PoolRange returns the half-open range of patches that a cell pools, out of patchCount.
func (a Axis) PoolRange(cell, patchCount int) (first, end int) {
	if a.AdaptiveSize > 0 {
		edge := func(i int) int { return int(int64(i) * int64(patchCount) / int64(a.AdaptiveSize)) }
		return edge(cell), edge(cell + 1)
	}
	first = cell * a.PoolStride
	return first, min(first+a.PoolSize, patchCount)
}

// InputRange returns the half-open range of inputs that patches first to end read. Padding lies outside the input.
func (a Axis) InputRange(first, end int) (from, to int) {
	return first*a.Stride - a.PadBefore, (end-1)*a.Stride + a.KernelExtent - a.PadBefore
}

func (a Axis) minPatchCount(cellCount int) int {
	switch {
	case a.AdaptiveSize > 0:
		return a.AdaptiveSize
	case a.CeilMode && cellCount == 1:
		return 1
	case a.CeilMode:
		return (cellCount-2)*a.PoolStride + max(a.PoolSize, a.PoolStride) + 1
	default:
		return (cellCount-1)*a.PoolStride + a.PoolSize
	}
}

// minInputLen returns the shortest input that gives cellCount cells, saturated at MaxSide + 1.
func (a Axis) minInputLen(cellCount int) int {
	length := int64(a.minPatchCount(cellCount)-1)*int64(a.Stride) + int64(a.KernelExtent-a.PadBefore-a.PadAfter)
	return int(min(max(length, 1), MaxSide+1))
}

func (s Size) isWithin(limit int) bool {
	return min(s.Height, s.Width) >= 1 && max(s.Height, s.Width) <= limit
}

// countValues returns the number of values in a tensor of this size and channelCount channels.
func (s Size) countValues(channelCount int) int64 {
	return int64(s.Height) * int64(s.Width) * int64(channelCount)
}
