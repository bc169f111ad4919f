package asm

// HasMaxTiles reports whether the kernel implements [IndirectGEMM.RunMaxTiles].
func (m *PackedWeights) HasMaxTiles() bool { return len(m.maxGEMM) > 0 }

// RunMaxTiles is Run followed by the maximum of every TileRows consecutive rows, which it stores in consecutive rows.
// patchCount is a multiple of TileRows.
func (g *IndirectGEMM) RunMaxTiles(accumulators []uint32, input []uint8, patchCount int) {
	_ = input[int(g.maxOffsets[patchCount-1])+g.extent-1]
	g.setInput(accumulators, input, patchCount)
	g.runGEMM(accumulators, g.packedWeights.maxGEMM)
}

// RunFloat32 is Run followed by e.StoreFloat32 into contiguous rows, and leaves accumulators unspecified.
// Where the kernel can, it applies the activation inside the multiply loop.
func (g *IndirectGEMM) RunFloat32(output []float32, e *Epilogue, accumulators []uint32, input []uint8, patchCount int) {
	if patchCount <= TileRows || !g.tryFusedGEMM(output, e, accumulators, input, patchCount) {
		g.Run(accumulators, input, patchCount)
		e.run(float32Output, 4, Reinterpret[uint8](output), e.args.unitCount, accumulators, patchCount)
	}
}

func (g *IndirectGEMM) tryFusedGEMM(output []float32, e *Epilogue, accumulators []uint32, input []uint8, patchCount int) bool {
	m, a := g.packedWeights, &g.args
	// Each vector of a tile's codes is read during one K step, and at least one step follows.
	canFuse := e.activation.kind == roundedLogistic && len(m.fusedGEMM) > 0 && len(g.kBlocks) == 1 &&
		m.shape.OutputChannels&(m.kernel.laneCount-1) == 0 && len(m.chains[0]) > TileRows*(m.getWidthIndex(&m.gemm[0])+1)
	if !canFuse {
		return false
	}
	_, _ = input[int(g.maxOffsets[patchCount-1])+g.extent-1], output[patchCount*m.shape.OutputChannels-1]
	if g.setInput(accumulators, input, patchCount); g.isSparse() {
		return false
	}
	g.padLastTile()
	a.steps, a.accumulators, a.outputStride = g.gemvSteps, accumulators, 4*m.shape.OutputChannels
	a.float32Table, a.low, a.high = e.args.float32Table, e.args.low, e.args.high
	for i := range m.gemm {
		panel := &m.gemm[i]
		a.weights, a.initialAccumulators = panel.weights, panel.initialAccumulators
		a.output, a.scales, a.biases = output[panel.first:], e.args.scales[panel.first:], e.args.biases[panel.first:]
		m.fusedGEMM[m.getWidthIndex(panel)](a)
	}
	return true
}
