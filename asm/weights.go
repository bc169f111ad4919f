package asm

import (
	"math/bits"
	"slices"
)

// PackedWeights is a filter bank packed for one kernel.
type PackedWeights struct {
	kernel                     *Kernel
	shape                      FilterShape
	inputType, accumulatorType int
	// chains lists the steps of gemm and gemv, in the order of their packed weights.
	chains                 [][]step
	chained                bool
	gemm, gemv, sparseGEMV panels
	// These are the microkernels of the same names for the panels of gemm, if the kernel has them.
	maxGEMM, fusedGEMM []func(*gemmArgs)
}

// step is the position in a patch of the inputs of one K step.
type step struct{ row, column int }

// panels holds the weights in groups of adjacent units, each as wide as one microkernel's tile (NR).
type panels []panel

type panel struct {
	microkernel func(*gemmArgs)
	// The panel covers units [first, first+width). Units past OutputChannels have zero weights.
	first, width int
	weights      []uint32
	// initialAccumulators compensates for signMask in the dense microkernels. The sparse ones undo signMask themselves.
	initialAccumulators []uint32
}

// getWidthIndex returns the index of p's microkernel in a list of gemmKernels.
func (m *PackedWeights) getWidthIndex(p *panel) int {
	return p.width>>bits.TrailingZeros(uint(m.kernel.laneCount)) - 1
}

// Below these sizes, listing a patch's nonzero steps costs more than skipping the others saves. The exception
// is the float32 GEMV of few units, each step of which waits for the one before it.
const (
	minSparseSteps = 32
	minSparseUnits = 32
)

// PackInt8 packs weights in [-127, 127], indexed [unit][row][column]. Accumulation is exact for all such weights.
func (k *Kernel) PackInt8(shape FilterShape, weights []int8) *PackedWeights {
	m, dense, sparse := k.newPackedWeights(shape, uint8Input), k.int8, k.int8.sparseGEMV
	chainCount := k.findMinChainCount(shape, weights)
	switch {
	case chainCount < shape.StepCount():
		dense, m.chained = k.chained, true
	case k.needsInt16(shape, weights):
		m.inputType, dense, sparse = int16Input, k.int16, k.int16.sparseGEMV
	}
	steps, words := m.listSteps(), m.toStepWords(weights)
	m.chains = [][]step{steps}
	if m.chained {
		m.chains = interleaveSteps(steps, chainCount)
	}
	m.gemm, m.maxGEMM, m.fusedGEMM = m.pack(dense.gemm, m.chains, words.newFiller(0)), dense.maxGEMM, dense.fusedGEMM
	m.gemv = m.pack(dense.gemv, m.chains, words.newFiller(0))
	if m.supportsSparse(len(steps)) {
		// A skipped pixel must contribute zero, so signMask is applied to the weights instead of the pixels.
		m.sparseGEMV = m.pack(sparse, [][]step{steps}, words.newFiller(k.signMask))
	}
	if k.deinterleavesPairs {
		for _, p := range slices.Concat(m.gemm, m.gemv, m.sparseGEMV) {
			deinterleavePairs(p.weights)
		}
	}
	if k.signMask != 0 {
		inputCount := shape.KernelHeight * shape.RowLength
		initialAccumulators := MakeAligned[uint32](AccumulatorStride(shape.OutputChannels))
		for unit := range shape.OutputChannels {
			for _, w := range weights[unit*inputCount:][:inputCount] {
				initialAccumulators[unit] += uint32(int32(w) * int32(k.signMask))
			}
		}
		for _, p := range slices.Concat(m.gemm, m.gemv) {
			copy(p.initialAccumulators, initialAccumulators[p.first:])
		}
	}
	return m
}

func (k *Kernel) needsInt16(shape FilterShape, weights []int8) bool {
	return len(k.int16.gemm) > 0 && canSaturate(shape, weights)
}

// PackFloat32 packs weights indexed [unit][row][column].
func (k *Kernel) PackFloat32(shape FilterShape, weights []float32) *PackedWeights {
	m := k.newPackedWeights(shape, float32Input)
	m.chains = [][]step{m.listSteps()}
	fill := newFloat32Filler(shape, weights, shape.KernelHeight*shape.RowLength, 1)
	m.gemm, m.maxGEMM = m.pack(k.float32.gemm, m.chains, fill), k.float32.maxGEMM
	m.gemv = m.pack(k.float32.gemv, m.chains, fill)
	if m.supportsSparse(len(m.chains[0])) {
		m.sparseGEMV = m.pack(k.float32.sparseGEMV, m.chains, fill)
	}
	return m
}

func (k *Kernel) newPackedWeights(shape FilterShape, inputType int) *PackedWeights {
	m := &PackedWeights{kernel: k, shape: shape, inputType: inputType}
	if inputType == float32Input {
		m.accumulatorType = float32Accumulator
	}
	return m
}

// InputBytes returns the size in bytes of one packed input element.
func (m *PackedWeights) InputBytes() int { return 1 << m.inputType }

// inputsPerStep returns the number of input elements that one step reads.
func (m *PackedWeights) inputsPerStep() int { return stepBytes >> m.inputType }

// supportsSparse reports whether the steps of a patch are contiguous and the sparse GEMV can be faster.
func (m *PackedWeights) supportsSparse(stepCount int) bool {
	contiguous := m.shape.RowLength%m.inputsPerStep() == 0 || m.shape.KernelHeight == 1
	return contiguous && stepCount >= minSparseSteps && (m.shape.OutputChannels >= minSparseUnits || m.inputType == float32Input)
}

// listSteps returns a patch's steps in row-major order.
func (m *PackedWeights) listSteps() []step {
	inputCount := m.inputsPerStep()
	steps := make([]step, 0, m.shape.KernelHeight*ceilDiv(m.shape.RowLength, inputCount))
	for row := range m.shape.KernelHeight {
		for column := 0; column < m.shape.RowLength; column += inputCount {
			steps = append(steps, step{row: row, column: column})
		}
	}
	return steps
}

// findMinChainCount returns the minimum chain count at which weights cannot overflow, or StepCount
// if chaining is unsafe or no faster.
func (k *Kernel) findMinChainCount(shape FilterShape, weights []int8) int {
	inputCount := shape.KernelHeight * shape.RowLength
	for _, chainCount := range shape.ChainCounts() {
		safe := k.minChainLength > 0 && ceilDiv(shape.StepCount(), chainCount) >= k.minChainLength
		for unit := 0; safe && unit < shape.OutputChannels; unit++ {
			safe = ChainWeightBound(shape, chainCount, weights[unit*inputCount:][:inputCount]) <= MaxChainWeight
		}
		if safe {
			return chainCount
		}
	}
	return shape.StepCount()
}

func interleaveSteps(steps []step, chainCount int) [][]step {
	chains := make([][]step, chainCount)
	for i, s := range steps {
		chains[i%chainCount] = append(chains[i%chainCount], s)
	}
	return chains
}

// A fillFunc writes the weights of step s for len(packed) units, starting at unit first.
type fillFunc func(packed []uint32, first int, s step)

// pack divides the units into panels of nearly equal width: a narrow last panel would leave multipliers idle.
func (m *PackedWeights) pack(microkernels []func(*gemmArgs), chains [][]step, fill fillFunc) panels {
	stepCount := 0
	for _, chain := range chains {
		stepCount += len(chain)
	}
	laneCount := m.kernel.laneCount
	vectorCount := ceilDiv(m.shape.OutputChannels, laneCount)
	weights := MakeAligned[uint32](stepCount * vectorCount * laneCount)
	initialAccumulators := MakeAligned[uint32](vectorCount * laneCount)
	result := make(panels, ceilDiv(vectorCount, len(microkernels)))
	first := 0
	for i := range result {
		panelVectors := ceilDiv(vectorCount-first/laneCount, len(result)-i)
		result[i] = panel{
			microkernel: microkernels[panelVectors-1], first: first, width: panelVectors * laneCount,
			weights: weights[first*stepCount:][:panelVectors*laneCount*stepCount], initialAccumulators: initialAccumulators[first:][:panelVectors*laneCount],
		}
		first += panelVectors * laneCount
	}
	m.fillPanels(result, chains, fill)
	return result
}

func (m *PackedWeights) fillPanels(all panels, chains [][]step, fill fillFunc) {
	for _, p := range all {
		packed, unitCount := p.weights, min(p.width, m.shape.OutputChannels-p.first)
		for _, chain := range chains {
			for _, s := range chain {
				fill(packed[:unitCount], p.first, s)
				packed = packed[p.width:]
			}
		}
	}
}

func newFloat32Filler(shape FilterShape, weights []float32, unitStride, inputStride int) fillFunc {
	words := Reinterpret[uint32](weights)
	return func(packed []uint32, first int, s step) {
		source := words[first*unitStride+(s.row*shape.RowLength+s.column)*inputStride:]
		if unitStride == 1 {
			copy(packed, source[:len(packed)])
			return
		}
		for i := range packed {
			packed[i] = source[i*unitStride]
		}
	}
}

// EstimateCost estimates the number of vector instructions per patch, including the epilogue.
func (m *PackedWeights) EstimateCost() int {
	const epilogueCost = 10
	last := m.gemm[len(m.gemm)-1]
	return (len(last.weights)/last.width + epilogueCost) * ceilDiv(m.shape.OutputChannels, m.kernel.laneCount)
}
