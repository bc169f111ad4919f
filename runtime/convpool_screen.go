package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// minScreenRatio is the multiply-adds that a patch must have for each pixel that screening it reads.
	minScreenRatio = 256
	// screenBackoff is the number of tiles that go unscreened after one without a smooth patch.
	screenBackoff = 2
)

// isScreenable reports whether sparse output may skip the layer's smooth patches; see asm.PatchScreen.
func (l *layer) isScreenable() bool {
	pixelCount := l.KernelSize.Height * l.Stride.Width * l.InputChannels
	return l.Int8Weights != nil && l.Padding == (modelfmt.Padding{}) && l.poolsAccumulators() && l.patchLen*l.unitCount >= minScreenRatio*pixelCount
}

// screenTile returns whether each patch of a tile may have an active unit, or nil if all must be multiplied.
// The result has one row for each of the tile's or, if mergesRows is set, one for all of them.
func (w *layerWorkspace) screenTile(j *convPoolOperator, rows, columns *span, output *outputBuffer, mergesRows bool) []bool {
	if output.format != sparseFormat || j.tiling.outputSize != j.tiling.convSize || !w.isScreenable() || w.getFilterNorms() == nil {
		return nil
	}
	if w.screen == nil {
		w.screen = w.kernel.NewPatchScreen(w.getFilterNorms())
	}
	if !w.screen.Prepare(w.epilogue, output.threshold) {
		return nil
	}
	if w.unscreenedTiles > 0 {
		w.unscreenedTiles--
		return nil
	}
	width, rowCount := columns.cellCount*columns.cellSize, rows.cellCount
	if mergesRows {
		rowCount = 1
	}
	w.isCandidate = resizeSlice(w.isCandidate, rowCount*width)
	clear(w.isCandidate)
	for row := range rows.cellCount {
		pixels := j.input.data[(rows.inputStart+row*w.Stride.Height-j.input.firstRow)*j.input.rowStride+columns.inputStart*w.InputChannels:]
		w.screen.MarkCandidates(w.isCandidate[row%rowCount*width:][:width], pixels, j.input.rowStride, w.Stride.Width)
	}
	if !slices.Contains(w.isCandidate, false) {
		w.unscreenedTiles = screenBackoff
		return nil
	}
	return w.isCandidate
}

// encodeCandidates appends the sparse rows of a tile's patches, which have columnCount in each row. It multiplies only the candidates.
func (w *layerWorkspace) encodeCandidates(output *outputBuffer, isCandidate []bool, patches []uint8, columnCount, patchStrideY, patchStrideX int) {
	w.layout, w.hasBatchLayout = indirectionLayout{}, false
	for first := 0; first < len(isCandidate); {
		w.gemm.Reset()
		end, count := first, 0
		for ; end < len(isCandidate) && count < w.blockSize; end++ {
			if isCandidate[end] {
				w.gemm.AppendOffsets(end/columnCount*patchStrideY+end%columnCount*patchStrideX, 0, 1)
				count++
			}
		}
		if count > 0 {
			w.encodeUnpooled(output, patches, 0, count)
		}
		output.sparse.SpreadRows(isCandidate[first:end], count)
		first = end
	}
}

// skipInactiveColumns gives each output empty rows for the leading columns that have no candidate, and returns their number.
func skipInactiveColumns(outputs []outputBuffer, isCandidate []bool) int {
	count := slices.Index(isCandidate, true)
	if count < 0 {
		count = len(isCandidate)
	}
	for i := range outputs {
		outputs[i].sparse.SpreadRows(isCandidate[:count], 0)
	}
	return count
}
