package modelfmt

import (
	"cmp"
	"errors"
	"fmt"
)

// PoolKind selects how the values of a cell become one.
type PoolKind uint8

// The kinds of pooling.
const (
	NoPool PoolKind = iota
	MaxPool
	MeanPool
)

// Pool divides a tensor's positions into cells: either windows of a fixed size, or a fixed number of them.
type Pool struct {
	Kind PoolKind
	// KernelSize is the size of a cell and Stride the step between cells. Both are zero when AdaptiveSize is set.
	KernelSize, Stride Size
	// CeilMode keeps the cells that the right and bottom edges truncate. A mean covers only the values
	// that such a cell holds.
	CeilMode bool
	// AdaptiveSize is the number of cells that cover the input; 1x1 is global pooling.
	AdaptiveSize Size
}

func (p *Pool) visit(v visitor) {
	poolKinds.visit(v, &p.Kind)
	v.bool(&p.CeilMode)
	visitSizes(v, &p.KernelSize, &p.Stride, &p.AdaptiveSize)
}

func (p *Pool) validate() error {
	switch {
	case *p == Pool{}:
	case p.Kind == NoPool:
		return errors.New("it has pool sizes but does not pool; choose max or mean, or leave the sizes out")
	case p.AdaptiveSize == Size{}:
		if !p.KernelSize.isWithin(MaxPoolSide) || !p.Stride.isWithin(MaxPoolSide) {
			return fmt.Errorf("it pools %s blocks at stride %s; use sides from 1 to %d", p.KernelSize, p.Stride, MaxPoolSide)
		}
	case *p != Pool{Kind: p.Kind, AdaptiveSize: p.AdaptiveSize}:
		return errors.New("it pools both by blocks and into a grid; choose one")
	case !p.AdaptiveSize.isWithin(MaxPoolSide):
		return fmt.Errorf("it pools into %d rows and %d columns; use 1 to %d of each", p.AdaptiveSize.Height, p.AdaptiveSize.Width, MaxPoolSide)
	}
	return poolKinds.validate(p.Kind)
}

// Pooling takes the maximum or mean of each cell, channel by channel.
type Pooling struct {
	Pool
	// Padding is smaller than the kernel, and never contributes to a maximum or a sum.
	Padding Padding
	// CountPadding includes a cell's padding in the divisor of its mean.
	CountPadding bool
	// Overlap makes adaptive cell i of g over n positions end at ceil((i+1)*n/g), as PyTorch does, and not
	// at the floor. It also allows g to exceed n.
	Overlap bool
}

// PoolAxis is one dimension of a Pooling.
type PoolAxis struct {
	axis                  Axis
	countPadding, overlap bool
}

// Axes returns the vertical and horizontal geometry.
func (p *Pooling) Axes() (rows, columns PoolAxis) {
	identity := Filter{KernelSize: Square(1), Stride: Square(1), Padding: p.Padding}
	r, c := identity.computeAxes(Square(1), p.Pool)
	return PoolAxis{r, p.CountPadding, p.Overlap}, PoolAxis{c, p.CountPadding, p.Overlap}
}

// OutputLen returns the number of cells over an input of inputLen positions, or 0 if it is too short.
func (p PoolAxis) OutputLen(inputLen int) int {
	a := p.axis
	if p.overlap {
		return a.AdaptiveSize
	}
	count := a.PoolOutputLen(a.ConvOutputLen(inputLen))
	if a.AdaptiveSize == 0 { // no cell starts in the trailing padding
		count = min(count, (inputLen+a.PadBefore-1)/a.PoolStride+1)
	}
	return count
}

// Window returns the half-open range of input positions that a cell pools, and this axis's factor of the
// divisor of its mean.
func (p PoolAxis) Window(cell, inputLen int) (first, end, divisor int) {
	a := p.axis
	paddedFirst, paddedEnd := a.PoolRange(cell, a.ConvOutputLen(inputLen))
	if p.overlap && int64(cell+1)*int64(inputLen)%int64(a.AdaptiveSize) != 0 {
		paddedEnd++
	}
	first, end = max(paddedFirst-a.PadBefore, 0), min(paddedEnd-a.PadBefore, inputLen)
	if p.countPadding {
		return first, end, paddedEnd - paddedFirst
	}
	return first, end, end - first
}

func (p *Pooling) visit(v visitor) {
	p.Pool.visit(v)
	p.Padding.visit(v)
	v.bool(&p.CountPadding)
	v.bool(&p.Overlap)
}

func (p *Pooling) validate(inputs []*Tensor, output *Tensor) error {
	if err := cmp.Or(validateElementwise(inputs, output), p.Pool.validate(), p.Padding.validate()); err != nil {
		return err
	}
	switch pad := p.Padding; {
	case p.Kind == NoPool:
		return errors.New("it does not pool; choose max or mean")
	case max(pad.Top, pad.Bottom) >= max(p.KernelSize.Height, 1) || max(pad.Left, pad.Right) >= max(p.KernelSize.Width, 1):
		return fmt.Errorf("its padding is %+v and its kernel %s; use less padding than the kernel's size", pad, p.KernelSize)
	case p.Overlap && p.AdaptiveSize == Size{}:
		return errors.New("it has overlapping adaptive cells but no adaptive size" + exportAgain)
	}
	return nil
}

func (p *Pooling) inferSize(inputs []Size) (Size, error) {
	rows, columns := p.Axes()
	return Size{rows.OutputLen(inputs[0].Height), columns.OutputLen(inputs[0].Width)}, nil
}

func (p *Pooling) minInputSize(output Size) Size {
	rows, columns := p.Axes()
	return Size{rows.minInputLen(output.Height), columns.minInputLen(output.Width)}
}

func (p PoolAxis) minInputLen(outputLen int) int {
	if p.overlap {
		return 1
	}
	lastWindowStart := int64(outputLen-1)*int64(p.axis.PoolStride) - int64(p.axis.PadBefore)
	return max(p.axis.minInputLen(outputLen), int(min(lastWindowStart, MaxSide))+1)
}
