package runtime

import (
	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// layerWorkspace is one worker's scratch memory for one layer. It runs the GEMM, the pooling and the
// epilogue on one block of patches at a time.
type layerWorkspace struct {
	// layer is a copy, which saves one patch several dependent loads.
	layer
	inputTile
	gemm *asm.IndirectGEMM
	// layout describes the offsets that gemm holds.
	layout indirectionLayout
	// hasBatchLayout is set while gemm holds the offsets of contiguous patches.
	hasBatchLayout bool
	accumulators   []uint32
	// window replaces gemm and accumulators in the tasks of Winograd's algorithm.
	window accumulatorWindow

	// epilogue reads the accumulators, and outputEpilogue writes the output. They are the same object unless
	// the activation precedes pooling: then epilogue writes prePoolOutput and outputEpilogue is the identity.
	epilogue, outputEpilogue *asm.Epilogue
	prePoolOutput            []uint32
	reducer                  *asm.Reducer
	// partialPool holds two rows for a cell larger than a block: the running result and the latest part.
	partialPool []uint32

	// These serve screenTile.
	unscreenedTiles int
	screen          *asm.PatchScreen
	isCandidate     []bool

	inputAffine pixels.Affine
	// weightSums holds the sum of each output channel's weights. foldInputAffine computes it on first use.
	weightSums []float64
}

func newLayerWorkspace(l *layer) *layerWorkspace {
	w := &layerWorkspace{
		layer:        *l,
		gemm:         l.weights.NewIndirectGEMM(),
		epilogue:     l.weights.NewEpilogue(l.getActivation()),
		accumulators: asm.MakeAligned[uint32](asm.AccumulatorLen(l.blockSize, l.OutputChannels)),
		partialPool:  asm.MakeAligned[uint32](2 * l.accumulatorStride),
	}
	w.packer = l.weights.NewInputPacker(l.invert)
	w.outputEpilogue = w.epilogue
	reduction := l.weights.MaxReduction()
	if !l.poolsAccumulators() {
		w.outputEpilogue = l.kernel.NewEpilogue(asm.Identity(), l.OutputChannels)
		w.prePoolOutput = asm.MakeAligned[uint32](len(w.accumulators))
		reduction = asm.MaxFloat
		if l.Pool.Kind == modelfmt.MeanPool {
			reduction = asm.AddFloat
		}
	}
	w.reducer = l.kernel.NewReducer(reduction, l.OutputChannels)
	if q := l.outputQuantization; len(q.Scales) > 0 {
		w.outputEpilogue.SetOutputQuantization(1/q.Scales[0], q.ZeroPoints[0])
	}
	w.foldInputAffine(pixels.IdentityAffine())
	return w
}

// indirectionLayout describes the offset table of an indirect GEMM: rowCount x columnCount cells of
// cellHeight x cellWidth patches. The patches of a cell are consecutive, in column-major order.
type indirectionLayout struct {
	rowCount, columnCount, cellHeight, cellWidth int
	// The strides are in bytes of the packed input.
	cellStrideY, cellStrideX, patchStrideY, patchStrideX int
}

// hasPrefix reports whether the offset table of l starts with that of prefix.
func (l indirectionLayout) hasPrefix(prefix indirectionLayout) bool {
	l.rowCount = min(l.rowCount, prefix.rowCount)
	if prefix.rowCount == 1 {
		l.columnCount, l.cellStrideY = min(l.columnCount, prefix.columnCount), prefix.cellStrideY
	}
	if prefix.columnCount == 1 {
		l.cellStrideX = prefix.cellStrideX
	}
	return l == prefix
}

// multiplyCells runs the GEMM on the first cellCount cells of cellArea patches in the layout. A cell has fewer rows
// of accumulators than patches if the microkernel has begun its max pooling.
func (w *layerWorkspace) multiplyCells(input []uint8, cellCount, cellArea int) (accumulators []uint32, rowsPerCell int) {
	if cellArea%asm.TileRows == 0 && w.poolsAccumulators() && w.weights.HasMaxTiles() {
		w.gemm.RunMaxTiles(w.accumulators, input, cellCount*cellArea)
		return w.accumulators, cellArea / asm.TileRows
	}
	w.gemm.Run(w.accumulators, input, cellCount*cellArea)
	return w.accumulators, cellArea
}

// computePoolInput returns the rows that pooling reads for patchCount rows of accumulators.
func (w *layerWorkspace) computePoolInput(accumulators []uint32, patchCount int) []uint32 {
	if w.prePoolOutput == nil {
		return accumulators
	}
	activations := asm.Reinterpret[float32](w.prePoolOutput)
	w.epilogue.StoreFloat32(activations, w.accumulatorStride, accumulators, patchCount)
	if w.Activation == modelfmt.Softmax {
		for row := range patchCount {
			asm.Softmax(activations[row*w.accumulatorStride:][:w.OutputChannels])
		}
	}
	return w.prePoolOutput
}

// setLayout rebuilds the offset table, unless the current one starts with layout.
func (w *layerWorkspace) setLayout(layout indirectionLayout) {
	w.hasBatchLayout = false
	if w.layout.hasPrefix(layout) {
		return
	}
	w.layout = layout
	w.gemm.Reset()
	for row := range layout.rowCount {
		for column := range layout.columnCount {
			cellOffset := row*layout.cellStrideY + column*layout.cellStrideX
			for x := range layout.cellWidth {
				w.gemm.AppendOffsets(cellOffset+x*layout.patchStrideX, layout.patchStrideY, layout.cellHeight)
			}
		}
	}
}

// computeBatch encodes patchCount contiguous patches.
func (w *layerWorkspace) computeBatch(patches []uint8, isFloat32 bool, patchCount int, output *outputBuffer) {
	if !w.hasBatchLayout {
		w.setBatchLayout()
	}
	for first := 0; first < patchCount; first += w.blockSize {
		input, cellCount := w.packedInput, min(w.blockSize, patchCount-first)
		if isFloat32 || w.packer.IsIdentity() {
			input = patches[first*w.patchBytes:]
		} else {
			w.packer.PackRow(input, patches[first*w.patchLen:][:cellCount*w.patchLen])
		}
		w.encodeUnpooled(output, input, first, cellCount)
	}
}

func (w *layerWorkspace) setBatchLayout() {
	w.gemm.SetRowStride(w.patchBytes / w.KernelSize.Height)
	w.setLayout(indirectionLayout{rowCount: 1, columnCount: w.blockSize, cellHeight: 1, cellWidth: 1, cellStrideX: w.patchBytes})
	if w.hasBatchLayout = true; !w.packer.IsIdentity() {
		w.packedInput = resizeBuffer(w.packedInput, w.blockSize*w.patchBytes+asm.InputOverreadBytes)
	}
}

// encodeUnpooled stores the codes of the first cellCount patches of the layout, from firstCell on.
func (w *layerWorkspace) encodeUnpooled(output *outputBuffer, input []uint8, firstCell, cellCount int) {
	if output.format == float32Format && w.prePoolOutput == nil {
		w.gemm.RunFloat32(output.floats[firstCell*w.unitCount:], w.epilogue, w.accumulators, input, cellCount)
		return
	}
	w.gemm.Run(w.accumulators, input, cellCount)
	output.storeCells(w.outputEpilogue, w.computePoolInput(w.accumulators, cellCount), firstCell, cellCount, w.unitCount)
}

// computeTile convolves and pools the cells of one task: the intersection of a row span and a column span.
func (w *layerWorkspace) computeTile(j *convPoolOperator, taskIndex int, output *outputBuffer) {
	t := &j.tiling
	rows, columns := &t.rowSpans[taskIndex/len(t.columnSpans)], &t.columnSpans[taskIndex%len(t.columnSpans)]
	patches, patchStrideY, patchStrideX := w.preparePatches(j, rows, columns)
	if isCandidate := w.screenTile(j, rows, columns, output, false); isCandidate != nil {
		w.encodeCandidates(output, isCandidate, patches, columns.cellCount, patchStrideY, patchStrideX)
		return
	}
	firstCell := (rows.firstCell-t.firstRow)*t.outputSize.Width + columns.firstCell
	cellArea := rows.cellSize * columns.cellSize
	meanScale := t.getMeanScale(cellArea)
	block := indirectionLayout{
		rowCount: rows.cellCount, columnCount: min(max(w.blockSize/cellArea, 1), columns.cellCount),
		cellHeight: rows.cellSize, cellWidth: columns.cellSize,
		cellStrideY: rows.cellStride * patchStrideY, cellStrideX: columns.cellStride * patchStrideX,
		patchStrideY: patchStrideY, patchStrideX: patchStrideX,
	}
	layout, isLargeCell := block, cellArea > w.partSize
	if isLargeCell {
		layout = indirectionLayout{
			rowCount: 1, columnCount: min(w.blockSize/rows.cellSize, columns.cellSize),
			cellHeight: rows.cellSize, cellWidth: 1, cellStrideX: patchStrideX, patchStrideY: patchStrideY,
		}
	}
	w.setLayout(layout)
	for column := 0; column < columns.cellCount; column += block.columnCount {
		var pooled []uint32
		input := patches[column*block.cellStrideX:]
		cellCount := rows.cellCount * min(block.columnCount, columns.cellCount-column)
		switch {
		case cellArea == 1 && t.stripCount == 1:
			w.encodeUnpooled(output, input, firstCell+column, cellCount)
			continue
		case isLargeCell:
			pooled = w.poolLargeCell(rows.cellSize, columns.cellSize, meanScale, func(firstColumn, columnCount int) ([]uint32, int) {
				return w.multiplyCells(input[firstColumn*patchStrideX:], 1, columnCount*rows.cellSize)
			})
		default:
			accumulators, rowsPerCell := w.multiplyCells(input, cellCount, cellArea)
			pooled = w.poolCells(accumulators, cellCount, rowsPerCell, meanScale)
		}
		w.storePooledCells(j, output, pooled, firstCell+column, cellCount, rows.stripIndex)
	}
}

// poolCells pools cellCount cells of cellArea consecutive rows of accumulators, which it may overwrite.
func (w *layerWorkspace) poolCells(accumulators []uint32, cellCount, cellArea int, meanScale float32) []uint32 {
	pooled := w.computePoolInput(accumulators, cellCount*cellArea)
	if cellArea > 1 {
		w.reducer.Reduce(pooled, pooled, cellCount, cellArea, meanScale)
	}
	return pooled
}

// storePooledCells writes cellCount rows of pooled to output or, if the tiling has strips, to those of index stripIndex.
func (w *layerWorkspace) storePooledCells(j *convPoolOperator, output *outputBuffer, pooled []uint32, firstCell, cellCount, stripIndex int) {
	stripCount := j.tiling.stripCount
	if stripCount == 1 {
		output.storeCells(w.outputEpilogue, pooled, firstCell, cellCount, w.OutputChannels)
		return
	}
	for i := range cellCount {
		copy(j.pooledStrips[((firstCell+i)*stripCount+stripIndex)*w.accumulatorStride:][:w.accumulatorStride], pooled[i*w.accumulatorStride:])
	}
}

// poolLargeCell pools a cell in parts of whole columns. computeBlock returns the rows of accumulators of one or more parts.
func (w *layerWorkspace) poolLargeCell(cellHeight, cellWidth int, meanScale float32, computeBlock func(firstColumn, columnCount int) (accumulators []uint32, rowCount int)) []uint32 {
	partWidth := w.partSize / cellHeight
	partArea := partWidth * cellHeight
	blockWidth := w.blockSize / partArea * partWidth
	var rows []uint32
	var remainingRows int
	for column := 0; column < cellWidth; column += partWidth {
		if remainingRows == 0 {
			rows, remainingRows = computeBlock(column, min(blockWidth, cellWidth-column))
			rows = w.computePoolInput(rows, remainingRows)
		}
		rowCount := min(partArea, remainingRows)
		w.reducer.Reduce(w.partialPool[min(column, 1)*w.accumulatorStride:], rows, 1, rowCount, 1)
		rows, remainingRows = rows[rowCount*w.accumulatorStride:], remainingRows-rowCount
		switch {
		case column == 0:
		case column+partWidth < cellWidth:
			w.reducer.Reduce(w.partialPool, w.partialPool, 1, 2, 1)
		default:
			w.reducer.Reduce(w.partialPool, w.partialPool, 1, 2, meanScale)
		}
	}
	return w.partialPool
}

// reduceStrips pools and stores the cells that the tiling split into strips, after every task has finished.
func (w *layerWorkspace) reduceStrips(j *convPoolOperator, output *outputBuffer) {
	t := &j.tiling
	if t.stripCount == 1 {
		return
	}
	rows, columns := w.Axes()
	for cell := range (t.endRow - t.firstRow) * t.outputSize.Width {
		top, bottom := rows.PoolRange(t.firstRow+cell/t.outputSize.Width, t.convSize.Height)
		left, right := columns.PoolRange(cell%t.outputSize.Width, t.convSize.Width)
		meanScale := 1 / float32((bottom-top)*(right-left))
		w.reducer.Reduce(w.partialPool, j.pooledStrips[cell*t.stripCount*w.accumulatorStride:], 1, countStrips(bottom-top), meanScale)
		output.storeCells(w.outputEpilogue, w.partialPool, cell, 1, w.OutputChannels)
	}
}
