package asm

// Reduction is the elementwise operation that combines rows.
type Reduction int

// The reductions. AddFloat adds rows in order, so its result is bit-identical on every kernel.
const (
	maxInt Reduction = iota
	MaxFloat
	AddFloat
	reductionCount
)

// MaxReduction returns the maximum reduction for the accumulator type of m.
func (m *PackedWeights) MaxReduction() Reduction {
	if m.accumulatorType == int32Accumulator {
		return maxInt
	}
	return MaxFloat
}

// Reducer pools rows whose stride is AccumulatorStride. It is not safe for concurrent use.
type Reducer struct {
	microkernel func(*reduceArgs)
	args        reduceArgs
}

// NewReducer returns a reducer for rows of unitCount elements.
func (k *Kernel) NewReducer(r Reduction, unitCount int) *Reducer {
	return &Reducer{
		microkernel: k.reduce[r],
		args:        reduceArgs{rowStride: 4 * AccumulatorStride(unitCount), unitCount: roundUp(unitCount, k.laneCount)},
	}
}

// Reduce reduces each of groupCount groups of groupSize consecutive input rows to one output row. AddFloat
// multiplies the result by scale. output may start at the same address as input.
func (r *Reducer) Reduce(output, input []uint32, groupCount, groupSize int, scale float32) {
	a := &r.args
	_, _ = output[groupCount*a.rowStride/4-1], input[groupCount*groupSize*a.rowStride/4-1]
	a.output, a.input, a.groupCount, a.groupSize, a.scale = output, input, groupCount, groupSize, scale
	a.groupStride = groupSize * a.rowStride
	r.microkernel(a)
}
