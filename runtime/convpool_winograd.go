package runtime

import (
	"math/bits"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// winogradSpanHeight is a multiple of the side of every Winograd tile.
	winogradSpanHeight = 4
	// A smaller output leaves too much of its tiles unused.
	minWinogradSide = 8
	// A band of fewer rows is faster as a direct product.
	minWinogradBandHeight = 3
	// The units share the cost of gathering each tile, which is greater where few inputs are copied at once. Measured on
	// AVX2, the units times the inputs in a copy, counted up to maxCopyLength, must reach minWinogradReuse.
	minWinogradReuse = 128
	maxCopyLength    = 4
)

// selectWinogradWeights returns the weights for a band of bandHeight patch rows, or nil for a direct product.
// The rounding of float32 codes depends on the choice, so that ignores the band.
func (l *layer) selectWinogradWeights(convSize modelfmt.Size, bandHeight int) *asm.WinogradWeights {
	// The pool must put each patch in at most one cell, and leave no gaps.
	isApplicable := l.KernelSize == modelfmt.Size{Height: 3 * l.Stride.Height, Width: 3 * l.Stride.Width} && l.Pool.KernelSize == l.Pool.Stride
	reuse := l.OutputChannels << bits.TrailingZeros(uint(l.Stride.Width*l.InputChannels|maxCopyLength))
	isTooSmall := min(convSize.Height, convSize.Width) < minWinogradSide || l.Type == modelfmt.Int8 && bandHeight < minWinogradBandHeight
	if !isApplicable || reuse < minWinogradReuse || isTooSmall {
		return nil
	}
	return l.packWinograd()
}

// partitionForWinograd makes each row span one task, as wide as the output. Where cells allow it, a span is a whole number of tiles high.
func (t *tiling) partitionForWinograd(l *layer, maxCellHeight int) {
	rowAxis, columnAxis := l.Axes()
	t.columnSpans = appendSpans(t.columnSpans[:0], columnAxis, t.convSize.Width, 0, t.outputSize.Width, t.convSize.Width)
	last := t.columnSpans[len(t.columnSpans)-1]
	t.allColumns = span{cellCount: 1, cellSize: last.firstPatch + last.cellCount*last.cellSize, inputStart: t.columnSpans[0].inputStart, inputEnd: last.inputEnd}

	// The parts of a cell larger than a block are read in turn, so the window cannot hold a second row of such cells.
	cellsPerSpan, hasLargeCells := 1, maxCellHeight*(t.columnSpans[0].cellSize+1) > l.partSize
	for !hasLargeCells && cellsPerSpan*maxCellHeight%winogradSpanHeight != 0 && 2*cellsPerSpan*maxCellHeight <= asm.MaxWinogradRows {
		cellsPerSpan *= 2
	}
	t.rowSpans = t.rowSpans[:0]
	for first := t.firstRow; first < t.endRow; {
		end := min(first+cellsPerSpan, t.endRow)
		if !t.winograd.IsExact() { // Tiles start at fixed rows, so spans do too.
			end = min(first-first%cellsPerSpan+cellsPerSpan, end)
		}
		// Appending to an empty slice keeps these cells out of the previous span.
		t.rowSpans, first = append(t.rowSpans, appendSpans(t.rowSpans[len(t.rowSpans):], rowAxis, t.convSize.Height, first, end, asm.MaxWinogradRows)...), end
	}
	if t.stripCount > 1 {
		t.rowSpans = splitIntoStrips(t.rowSpans, rowAxis)
	}
	t.windowLen = 0
	for i := range t.rowSpans {
		layout, _ := t.getWinogradLayout(l, &t.rowSpans[i])
		t.windowLen = max(t.windowLen, (t.rowSpans[i].cellCount*layout.PlaneStride+1)*l.accumulatorStride)
	}
}

// getWinogradLayout returns the layout of a row span, with one plane for each row of cells, and the width of its blocks.
func (t *tiling) getWinogradLayout(l *layer, rows *span) (layout asm.WinogradLayout, blockColumns int) {
	layout = asm.WinogradLayout{RowCount: rows.cellCount * rows.cellSize, PlaneHeight: rows.cellSize, InputStride: t.tileStride}
	if !t.winograd.IsExact() {
		layout.SkippedRows = rows.firstPatch % t.winograd.TileSide()
	}
	blockColumns = t.winograd.CountBlockColumns(layout.SkippedRows + layout.RowCount)
	// Pooling reads a block, a cell or a part of a large cell at once. Adaptive cells differ in width by at most 1.
	maxReadColumns := max(blockColumns, min(t.columnSpans[0].cellSize+1, l.blockSize/rows.cellSize))
	layout.PlaneStride = (maxReadColumns + blockColumns) * rows.cellSize
	return layout, blockColumns
}

// accumulatorWindow holds the accumulators of the patch columns [first, end) of a row span, and slides to the right.
// Within a plane they have the order that pooling reads.
type accumulatorWindow struct {
	winograd                 *asm.Winograd
	layout                   asm.WinogradLayout
	accumulators             []uint32
	first, end               int
	blockColumns, totalWidth int
	// sparseRows collects the sparse output of each plane but the first, until the task ends.
	sparseRows [winogradSpanHeight]Sparse
}

// getColumns returns the accumulators of a plane from column first on, having computed all planes up to column end.
// first never decreases within a task.
func (w *layerWorkspace) getColumns(plane, first, end int) []uint32 {
	v := &w.window
	columnLen, planeLen := v.layout.PlaneHeight*w.accumulatorStride, v.layout.PlaneStride*w.accumulatorStride
	if end > v.end {
		for i := range v.layout.RowCount / v.layout.PlaneHeight {
			copy(v.accumulators[i*planeLen:], v.accumulators[i*planeLen:][(first-v.first)*columnLen:(v.end-v.first)*columnLen])
		}
		for v.first = first; v.end < end; v.end += v.blockColumns {
			input := w.packedInput[v.end*w.Stride.Width*w.pixelBytes:]
			v.winograd.Run(v.accumulators[(v.end-first)*columnLen:], input, min(v.blockColumns, v.totalWidth-v.end))
		}
	}
	return v.accumulators[plane*planeLen+(first-v.first)*columnLen:]
}

// reserveWindow allocates the memory that the tasks of t need, if they use Winograd's algorithm.
func (w *layerWorkspace) reserveWindow(t *tiling) {
	if t.winograd == nil {
		return
	}
	if w.window.winograd == nil {
		w.window.winograd = t.winograd.NewWinograd(w.weights.InputBytes())
	}
	w.window.accumulators, w.packedInput = resizeBuffer(w.window.accumulators, t.windowLen), resizeBuffer(w.packedInput, t.tileBytes)
}

// computeWinogradSpan convolves and pools the cells of one row span.
func (w *layerWorkspace) computeWinogradSpan(j *convPoolOperator, rows *span, output *outputBuffer) {
	t, v := &j.tiling, &w.window
	w.reserveWindow(t)
	w.packInputTile(j, rows, &t.allColumns)
	v.layout, v.blockColumns = t.getWinogradLayout(&w.layer, rows)
	v.first, v.end, v.totalWidth = 0, 0, t.allColumns.cellSize
	v.winograd.SetLayout(v.layout)

	var outputs [winogradSpanHeight]outputBuffer
	for plane := range rows.cellCount {
		outputs[plane] = *output
		if plane > 0 && output.format == sparseFormat {
			outputs[plane].sparse = &v.sparseRows[plane]
			v.sparseRows[plane].Reset()
		}
	}
	for i := range t.columnSpans {
		w.poolWinogradCells(j, rows, &t.columnSpans[i], outputs[:rows.cellCount])
	}
	for plane := 1; plane < rows.cellCount && output.format == sparseFormat; plane++ {
		output.sparse.AppendRows(&v.sparseRows[plane], 0, t.outputSize.Width)
	}
}

// poolWinogradCells pools and stores the cells of a column span. outputs has an element for each row of cells.
func (w *layerWorkspace) poolWinogradCells(j *convPoolOperator, rows, columns *span, outputs []outputBuffer) {
	t, cellArea := &j.tiling, rows.cellSize*columns.cellSize
	meanScale := t.getMeanScale(cellArea)
	step := max(min(w.window.blockColumns/columns.cellSize, w.partSize/cellArea), 1)
	isCandidate := w.screenTile(j, rows, columns, &outputs[0], true)
	for cell := 0; cell < columns.cellCount; cell += step {
		if isCandidate != nil {
			if cell += skipInactiveColumns(outputs, isCandidate[cell:]); cell == columns.cellCount {
				return
			}
			w.window.first, w.window.end = cell, cell
		}
		cellCount, first := min(step, columns.cellCount-cell), columns.firstPatch+cell*columns.cellSize
		for plane := range outputs {
			var pooled []uint32
			if cellArea > w.partSize {
				pooled = w.poolLargeCell(rows.cellSize, columns.cellSize, meanScale, func(column, columnCount int) ([]uint32, int) {
					return w.getColumns(plane, first+column, first+column+columnCount), columnCount * rows.cellSize
				})
			} else {
				pooled = w.poolCells(w.getColumns(plane, first, first+cellCount*columns.cellSize), cellCount, cellArea, meanScale)
			}
			firstCell := (rows.firstCell+plane-t.firstRow)*t.outputSize.Width + columns.firstCell + cell
			w.storePooledCells(j, &outputs[plane], pooled, firstCell, cellCount, rows.stripIndex)
		}
	}
}
