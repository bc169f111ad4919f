package quant

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// fullRange is the chain count of a filter whose weights need only fit int8.
const fullRange = 0

const maxWeight = 127

// weightConstraints limits the integer weights of a filter. The state of one filter is a headroom slice.
type weightConstraints interface {
	minScale(filter []float64) float64
	newHeadroom() []int16
	weightRange(headroom []int16, input int) (low, high float64)
	consumeHeadroom(headroom []int16, input int, weight int16)
}

// overflowConstraints limits a filter's weights to int8 and, unless chainCount is fullRange, to the int16
// overflow bound of [asm.ChainWeightBound].
type overflowConstraints struct {
	shape      asm.FilterShape
	chainCount int
	// chains is nil for fullRange.
	chains *asm.ChainConstraints
}

func newOverflowConstraints(shape asm.FilterShape, chainCount int) *overflowConstraints {
	c := &overflowConstraints{shape: shape, chainCount: chainCount}
	if chainCount != fullRange {
		c.chains = asm.NewChainConstraints(shape, chainCount)
	}
	return c
}

// minScale returns the minimum scale at which the unrounded filter satisfies the constraints.
func (c *overflowConstraints) minScale(filter []float64) float64 {
	var scale float64
	for _, w := range filter {
		scale = max(scale, math.Abs(w)/maxWeight)
	}
	if c.chains == nil {
		return scale
	}
	return max(scale, asm.ChainWeightBound(c.shape, c.chainCount, filter)/asm.MaxChainWeight)
}

// newHeadroom returns the headroom of a filter with no weights chosen yet.
func (c *overflowConstraints) newHeadroom() []int16 {
	if c.chains == nil {
		return nil
	}
	return c.chains.NewHeadroom()
}

// weightRange returns the inclusive range of weights at index input that headroom allows.
func (c *overflowConstraints) weightRange(headroom []int16, input int) (low, high float64) {
	if c.chains == nil {
		return -maxWeight, maxWeight
	}
	chainLow, chainHigh := c.chains.WeightRange(headroom, input)
	return -float64(min(-chainLow, maxWeight)), float64(min(chainHigh, maxWeight))
}

// consumeHeadroom subtracts the weight at index input from headroom.
func (c *overflowConstraints) consumeHeadroom(headroom []int16, input int, weight int16) {
	if c.chains != nil {
		c.chains.ConsumeHeadroom(headroom, input, weight)
	}
}

// ChainLength returns the accumulation chain length that an int8 layer's weights allow: 1 if only single
// steps are safe, and 0 if a single step can overflow.
func ChainLength(l *modelfmt.Conv) int {
	return max(findChainLength(l, shapeOf(l)), findChainLength(l, shapeOf(l).Flatten()))
}

func findChainLength(l *modelfmt.Conv, shape asm.FilterShape) int {
	for _, chainCount := range shape.ChainCounts() {
		var bound float64
		for filter := range slices.Chunk(l.Int8Weights, l.FilterLen()) {
			bound = asm.ChainWeightBound(shape, chainCount, filter)
			if bound > asm.MaxChainWeight {
				break
			}
		}
		if bound <= asm.MaxChainWeight {
			return (shape.StepCount() + chainCount - 1) / chainCount
		}
	}
	return 0
}

func shapeOf(l *modelfmt.Conv) asm.FilterShape {
	return asm.FilterShape{OutputChannels: l.OutputChannels, KernelHeight: l.KernelSize.Height, RowLength: l.KernelSize.Width * l.InputChannels}
}
