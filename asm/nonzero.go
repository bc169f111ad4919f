package asm

import (
	"encoding/binary"
	"slices"
)

// nonzeroIndexer lists the nonzero steps of each patch. Most pixels of a digit and most codes after a ReLU
// are zero, and a sparse GEMV over the remaining steps is then faster than the dense GEMM.
type nonzeroIndexer struct {
	stepCount int
	// zeroStep is the packed form of a step whose inputs are all zero.
	zeroStep     uint32
	probeOffsets [probeCount]int32
	stepTable    []int32
	args         compressArgs
	// wasSparse is the last estimate, which holds for remainingPatches more.
	wasSparse        bool
	remainingPatches int
}

// The sparse GEMV costs about twice as much per step, so it is faster if fewer than half of the steps are nonzero.
// Sampling stops early once nonzero probes outnumber zero probes by denseMargin.
const (
	probeCount  = 16
	denseMargin = 5
	// patchesPerEstimate spreads the cost of the probes over several calls of few patches.
	patchesPerEstimate = 16
)

func (n *nonzeroIndexer) initialize(m *PackedWeights) {
	n.stepCount = ceilDiv(m.shape.KernelHeight*m.shape.RowLength*m.InputBytes(), stepBytes)
	if m.accumulatorType == int32Accumulator {
		n.zeroStep = uint32(m.kernel.signMask) * 0x01010101
	}
	for i := range n.probeOffsets {
		// Multiples of the golden ratio spread evenly over rows and columns, whatever the patch's width.
		fraction := uint64(uint32(i+1) * 0x9e3779b9)
		n.probeOffsets[i] = int32(fraction*uint64(n.stepCount)>>32) * stepBytes
	}
	bounds := slices.Repeat([]uint32{n.zeroStep}, AccumulatorStride(n.stepCount))
	n.args = compressArgs{bounds: bounds, rowCount: 1, unitCount: n.stepCount &^ (m.kernel.laneCount - 1), table: getBitIndexTable()}
}

// isSparse reports whether the sparse GEMV is likely to be faster. Both paths give the same result.
func (n *nonzeroIndexer) isSparse(a *gemmArgs) bool {
	if n.remainingPatches -= a.patchCount; n.remainingPatches < 0 {
		n.probeSteps(a)
	}
	return n.wasSparse
}

// probeSteps estimates the sparsity from probeCount steps.
func (n *nonzeroIndexer) probeSteps(a *gemmArgs) {
	nonzeroExcess := 0
	for i := range uint(probeCount) {
		step := a.input[a.patchOffsets[i*uint(a.patchCount)/probeCount]+n.probeOffsets[i]:]
		if binary.NativeEndian.Uint32(step) == n.zeroStep {
			nonzeroExcess--
			continue
		}
		nonzeroExcess++
		if nonzeroExcess == denseMargin {
			break
		}
	}
	n.wasSparse, n.remainingPatches = nonzeroExcess <= 0, patchesPerEstimate-a.patchCount
}

func (n *nonzeroIndexer) listNonzeroSteps(g *IndirectGEMM) []int32 {
	a := &g.args
	capacity := a.patchCount * (1 + AccumulatorStride(n.stepCount) + maxLaneCount)
	if len(n.stepTable) < capacity {
		n.stepTable = make([]int32, capacity)
	}
	remaining := n.stepTable
	for _, patchOffset := range a.patchOffsets[:a.patchCount] {
		input := a.input[patchOffset:][:n.stepCount*stepBytes]
		n.args.indices, n.args.values = remaining[1:], Reinterpret[uint32](input)
		g.packedWeights.kernel.compressIndices[bitsNotEqual](&n.args)
		indexCount := n.args.indexCount
		for step := n.args.unitCount; step < n.stepCount; step++ { // the tail after the last full vector
			remaining[1+indexCount] = int32(step)
			if binary.NativeEndian.Uint32(input[step*stepBytes:]) != n.zeroStep {
				indexCount++
			}
		}
		remaining[0], remaining = int32(indexCount), remaining[1+indexCount:]
	}
	return n.stepTable
}
