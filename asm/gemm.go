package asm

import "math"

// InputOverreadBytes is the maximum number of bytes read past a patch whose row length is not a multiple of
// the step size. Their values do not affect the result.
const InputOverreadBytes = stepBytes - 1

// kBlockBytes limits the weights of one K block, so that they stay in a 32 KiB L1 cache together with the
// inputs and accumulators.
const kBlockBytes = 20 << 10

// The GEMV is faster than a tile that has at most maxGEMVPatches patches.
const maxGEMVPatches = TileRows / 2

// IndirectGEMM multiplies packed weights by patches that it finds through offset tables.
// It is not safe for concurrent use.
type IndirectGEMM struct {
	packedWeights *PackedWeights
	// patchRowStride is the stride between the rows of a patch, and extent the span of a patch, both in bytes.
	patchRowStride, extent int
	// gemvSteps is the step table of all chains. gemmSteps is the same table, split into kBlocks.
	gemvSteps, gemmSteps []int32
	kBlocks              []kBlock

	// maxOffsets[i] is the maximum of patchOffsets[:i+1].
	patchOffsets, maxOffsets, paddedOffsets []int32
	args                                    gemmArgs
	nonzeroIndexer                          nonzeroIndexer
	// maxSparsePatches bounds the calls that may use the sparse GEMV. It is 0 unless a patch's steps are contiguous.
	maxSparsePatches int
	// reversePanels alternates, so that each GEMV starts with the panel that the previous one left in the cache.
	reversePanels bool
}

type kBlock struct {
	// tableIndex is the block's index in gemmSteps, and firstStep the number of steps before it.
	tableIndex, firstStep int
}

// NewIndirectGEMM returns a GEMM with no patch offsets, whose row stride is that of contiguous patches.
func (m *PackedWeights) NewIndirectGEMM() *IndirectGEMM {
	g := &IndirectGEMM{packedWeights: m, args: gemmArgs{rowStride: 4 * AccumulatorStride(m.shape.OutputChannels)}}
	if m.sparseGEMV != nil {
		g.nonzeroIndexer.initialize(m)
	}
	g.SetRowStride(m.shape.RowLength * m.InputBytes())
	return g
}

// SetRowStride sets the stride in bytes between the rows of a patch.
func (g *IndirectGEMM) SetRowStride(rowStride int) {
	if rowStride == g.patchRowStride {
		return
	}
	m := g.packedWeights
	g.patchRowStride, g.extent = rowStride, (m.shape.KernelHeight-1)*rowStride+roundUp(m.shape.RowLength*m.InputBytes(), stepBytes)
	switch {
	case m.sparseGEMV == nil || g.extent != g.nonzeroIndexer.stepCount*stepBytes:
		g.maxSparsePatches = 0
	case m.shape.OutputChannels < minSparseUnits:
		g.maxSparsePatches = maxGEMVPatches
	default:
		g.maxSparsePatches = math.MaxInt
	}
	g.gemvSteps, g.gemmSteps, g.kBlocks = g.gemvSteps[:0], g.gemmSteps[:0], g.kBlocks[:0]
	for _, chain := range m.chains {
		g.gemvSteps = g.appendChain(g.gemvSteps, chain)
	}
	g.gemvSteps = append(g.gemvSteps, 0, 0)

	maxBlockSteps := kBlockBytes / (4 * m.gemm[0].width)
	firstStep, capacity := 0, 0
	for _, chain := range m.chains {
		// Splitting a chain cannot cause overflow, and parts of equal length minimize the cost of reloading accumulators.
		for partCount := ceilDiv(len(chain), maxBlockSteps); partCount > 0; partCount-- {
			part := chain[:len(chain)/partCount]
			if len(part) > capacity || !m.chained {
				g.gemmSteps = append(g.gemmSteps, 0)
				g.kBlocks, capacity = append(g.kBlocks, kBlock{tableIndex: len(g.gemmSteps), firstStep: firstStep}), maxBlockSteps
			}
			g.gemmSteps = g.appendChain(g.gemmSteps, part)
			chain, firstStep, capacity = chain[len(part):], firstStep+len(part), capacity-len(part)
		}
	}
	g.gemmSteps = append(g.gemmSteps, 0, 0)
}

func (g *IndirectGEMM) appendChain(table []int32, chain []step) []int32 {
	table = append(table, int32(len(chain)))
	for _, s := range chain {
		table = append(table, int32(s.row*g.patchRowStride+s.column*g.packedWeights.InputBytes()))
	}
	return table
}

// Reset removes all patch offsets.
func (g *IndirectGEMM) Reset() { g.patchOffsets, g.maxOffsets = g.patchOffsets[:0], g.maxOffsets[:0] }

// AppendOffsets appends patchCount patches, patch i at byte offset + i*stride in the input.
func (g *IndirectGEMM) AppendOffsets(offset, stride, patchCount int) {
	for i := range patchCount {
		patchOffset := int32(offset + i*stride)
		g.patchOffsets = append(g.patchOffsets, patchOffset)
		if n := len(g.maxOffsets); n > 0 {
			patchOffset = max(patchOffset, g.maxOffsets[n-1])
		}
		g.maxOffsets = append(g.maxOffsets, patchOffset)
	}
}

// Run computes one row of accumulators for each of the first patchCount patches. accumulators has row stride
// AccumulatorStride and length AccumulatorLen. input is packed by an [InputPacker], and extends InputOverreadBytes
// past the patches unless their row length is a multiple of the step size.
func (g *IndirectGEMM) Run(accumulators []uint32, input []uint8, patchCount int) {
	_ = input[int(g.maxOffsets[patchCount-1])+g.extent-1]
	m := g.packedWeights
	g.setInput(accumulators, input, patchCount)
	switch a, remainder := &g.args, patchCount&(TileRows-1); {
	case g.isSparse():
		g.runGEMV(m.sparseGEMV, accumulators, g.nonzeroIndexer.listNonzeroSteps(g))
	case patchCount <= maxGEMVPatches:
		g.runGEMV(m.gemv, accumulators, g.gemvSteps)
	case remainder == 0 || remainder > maxGEMVPatches:
		g.runGEMM(accumulators, nil)
	default:
		first := patchCount - remainder
		a.patchCount = first
		g.runGEMM(accumulators, nil)
		a.patchOffsets, a.patchCount = g.patchOffsets[first:], remainder
		g.runGEMV(m.gemv, accumulators[first*a.rowStride>>2:], g.gemvSteps)
	}
}

func (g *IndirectGEMM) isSparse() bool {
	return g.args.patchCount <= g.maxSparsePatches && g.nonzeroIndexer.isSparse(&g.args)
}

func (g *IndirectGEMM) setInput(accumulators []uint32, input []uint8, patchCount int) {
	_, _ = accumulators[(patchCount+TileRows-1)&-TileRows*(g.args.rowStride>>2)-1], g.patchOffsets[patchCount-1]
	g.args.input, g.args.patchOffsets, g.args.patchCount = input, g.patchOffsets, patchCount
}

func (g *IndirectGEMM) runGEMV(all panels, accumulators []uint32, steps []int32) {
	a := &g.args
	a.steps, a.accumulate, g.reversePanels = steps, 0, !g.reversePanels
	for i := range all {
		panel := &all[i]
		if g.reversePanels {
			panel = &all[len(all)-1-i]
		}
		a.weights, a.initialAccumulators, a.accumulators = panel.weights, panel.initialAccumulators, accumulators[panel.first:]
		panel.microkernel(a)
	}
}

// padLastTile completes the last tile by repeating the first patch.
func (g *IndirectGEMM) padLastTile() {
	a := &g.args
	paddedCount := roundUp(a.patchCount, TileRows)
	if paddedCount > a.patchCount {
		g.paddedOffsets = append(g.paddedOffsets[:0], a.patchOffsets[:a.patchCount]...)
		for len(g.paddedOffsets) < paddedCount {
			g.paddedOffsets = append(g.paddedOffsets, a.patchOffsets[0])
		}
		a.patchOffsets = g.paddedOffsets
	}
}

// runGEMM runs the last K block on maxGEMM, unless that is nil.
func (g *IndirectGEMM) runGEMM(accumulators []uint32, maxGEMM []func(*gemmArgs)) {
	a, m := &g.args, g.packedWeights
	g.padLastTile()
	for i := range m.gemm {
		panel := &m.gemm[i]
		a.initialAccumulators, a.accumulators = panel.initialAccumulators, accumulators[panel.first:]
		for index, s := range g.kBlocks {
			a.steps, a.weights, a.accumulate = g.gemmSteps[s.tableIndex:], panel.weights[s.firstStep*panel.width:], s.firstStep
			if maxGEMM == nil || index+1 < len(g.kBlocks) {
				panel.microkernel(a)
				continue
			}
			a.maxima = &accumulators[panel.first]
			maxGEMM[m.getWidthIndex(panel)](a)
		}
	}
}
