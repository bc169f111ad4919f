package asm

import (
	"math"
	"slices"
)

// AVX2 and baseline NEON multiply bytes into int16 lanes, and widening those to int32 costs as much as the
// multiplication. If the weights prove that no input can overflow a lane, one widening serves a whole
// accumulation chain of K steps. This file defines that bound, for both weight packing and the quantizer.

// stepBytes is the input that one K step reads: four uint8, two int16 or one float32.
const stepBytes = 4

// MaxChainWeight is the maximum safe [ChainWeightBound]: 255 * 128 fits an int16.
const MaxChainWeight = 128

// Chains shorter than minChainLength are slower than widening at every step. Chains longer than
// maxChainLength give no measurable gain.
const (
	minChainLength = 3
	maxChainLength = 32
)

// FilterShape describes a filter bank. A patch is KernelHeight rows of RowLength contiguous inputs,
// where RowLength is the kernel width times the number of input channels.
type FilterShape struct{ OutputChannels, KernelHeight, RowLength int }

// StepCount returns the number of four-pixel K steps in a patch. No step spans two rows.
func (s FilterShape) StepCount() int { return s.KernelHeight * ceilDiv(s.RowLength, stepBytes) }

// ChainCounts returns the chain counts that packing tries, fastest first. The last is StepCount, one step per
// chain. AVX2 falls back to int16 input if a single step can saturate.
func (s FilterShape) ChainCounts() []int {
	var counts []int
	for length := min(maxChainLength, s.StepCount()); length >= minChainLength; length-- {
		counts = append(counts, ceilDiv(s.StepCount(), length))
	}
	return slices.Compact(append(counts, s.StepCount()))
}

// A chain has two int16 lanes per unit, and each lane has three constraints on sums of weight magnitudes.
// AVX2 adds the products of adjacent unsigned pixels, so it bounds the positive and the negative weights
// separately. NEON adds the products of alternate signed pixels, at most 128 in magnitude, so it bounds
// the weights of both signs together, by 255.
var constraintLimits = [...]int16{MaxChainWeight, MaxChainWeight, math.MaxUint8, MaxChainWeight, MaxChainWeight, math.MaxUint8}

// constraintIndices identifies the constraints that one weight counts towards, depending on its sign.
type constraintIndices struct{ positive, negative, magnitude int32 }

// getConstraintIndices returns the constraints of the weight at position (0 to 3) in any step of chain.
func getConstraintIndices(chain, position int) constraintIndices {
	const perLane = len(constraintLimits) / 2
	adjacent, alternate := int32((2*chain+position/2)*perLane), int32((2*chain+position%2)*perLane)
	return constraintIndices{positive: adjacent, negative: adjacent + 1, magnitude: alternate + 2}
}

// ChainWeightBound returns the maximum total weight that one unit's filter puts on an int16 lane when its steps
// are interleaved into chainCount chains. No input can overflow if the result is at most MaxChainWeight, and the
// result is proportional to the filter's scale. Step i joins chain i mod chainCount: distant pixels share a
// chain, so a localized filter has few large weights in each.
func ChainWeightBound[T int8 | float64](s FilterShape, chainCount int, filter []T) float64 {
	stepsPerRow, stepCount := ceilDiv(s.RowLength, stepBytes), s.StepCount()
	var bound float64
	for chain := range chainCount {
		var signed, magnitude [stepBytes]float64
		for step := chain; step < stepCount; step += chainCount {
			row := filter[step/stepsPerRow*s.RowLength:][:s.RowLength]
			first := step % stepsPerRow * stepBytes
			for i, w := range row[first:min(first+stepBytes, s.RowLength)] {
				signed[i] += float64(w)
				magnitude[i] += math.Abs(float64(w))
			}
		}
		var totals [len(constraintLimits)]float64
		for position := range stepBytes {
			c := getConstraintIndices(0, position)
			totals[c.positive] += (magnitude[position] + signed[position]) / 2
			totals[c.negative] += (magnitude[position] - signed[position]) / 2
			totals[c.magnitude] += magnitude[position]
		}
		for i, total := range totals {
			bound = max(bound, total*MaxChainWeight/float64(constraintLimits[i]))
		}
	}
	return bound
}

// ChainConstraints is the incremental form of [ChainWeightBound], for a quantizer that chooses one weight at a
// time. It is immutable. The state of one filter is a headroom slice, which the caller may copy.
type ChainConstraints struct {
	chainCount int
	byInput    []constraintIndices
}

// NewChainConstraints returns the constraints on a filter whose steps are interleaved into chainCount chains.
func NewChainConstraints(s FilterShape, chainCount int) *ChainConstraints {
	c := &ChainConstraints{chainCount: chainCount}
	stepsPerRow := ceilDiv(s.RowLength, stepBytes)
	for row := range s.KernelHeight {
		for column := range s.RowLength {
			step := row*stepsPerRow + column/stepBytes
			c.byInput = append(c.byInput, getConstraintIndices(step%chainCount, column%stepBytes))
		}
	}
	return c
}

// NewHeadroom returns the headroom of an all-zero filter. A filter is safe while no element is negative.
func (c *ChainConstraints) NewHeadroom() []int16 {
	return slices.Repeat(constraintLimits[:], c.chainCount)
}

// WeightRange returns the inclusive range of weights at index input that headroom allows. It may exceed int8.
func (c *ChainConstraints) WeightRange(headroom []int16, input int) (low, high int16) {
	i := c.byInput[input]
	return -min(headroom[i.negative], headroom[i.magnitude]), min(headroom[i.positive], headroom[i.magnitude])
}

// ConsumeHeadroom subtracts the weight at index input from headroom.
func (c *ChainConstraints) ConsumeHeadroom(headroom []int16, input int, weight int16) {
	i := c.byInput[input]
	headroom[i.positive] -= max(weight, 0)
	headroom[i.negative] -= max(-weight, 0)
	headroom[i.magnitude] -= max(weight, -weight)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// canSaturate reports whether AVX2's VPMADDUBSW, which adds adjacent products, can saturate within one step.
func canSaturate(s FilterShape, weights []int8) bool {
	for row := range slices.Chunk(weights, s.RowLength) {
		for i := 1; i < len(row); i += 2 {
			if canPairSaturate(row[i-1], row[i]) {
				return true
			}
		}
	}
	return false
}

// Weights of opposite signs cannot exceed the limit, alone or together.
func canPairSaturate(a, b int8) bool { return uint(int(a)+int(b)+MaxChainWeight) > 2*MaxChainWeight }
