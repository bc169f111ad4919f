package runtime

import (
	"fmt"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// tiling partitions the rows [firstRow, endRow) of a layer's output into tasks: one for each row span and
// column span, in row-major order. Nothing that affects a code's bytes depends on the kernel or the thread count.
type tiling struct {
	// convSize is the output size before pooling.
	inputSize, convSize, outputSize modelfmt.Size
	firstRow, endRow                int

	rowSpans, columnSpans []span
	// stripCount is the number of strips in the tallest cell.
	stripCount int
	// tileStride and tileBytes are the row stride and the size of an inputTile, in bytes.
	tileStride, tileBytes int
	// stackStride is the bytes of each column of patches in inputTile.stackedInput, and stackBytes its size.
	stackStride, stackBytes int
	// cost is the estimated number of vector instructions.
	cost int64

	// winograd is set if the tasks use Winograd's algorithm. Each is then a row span, and reads allColumns.
	winograd   *asm.WinogradWeights
	allColumns span
	// windowLen is the length of an accumulatorWindow's buffer.
	windowLen int
}

// span is a sequence of evenly spaced cells of one size along an axis, or one strip of a tall cell.
type span struct {
	firstCell, cellCount int
	stripIndex           int
	// Cell i of the span pools cellSize patches, starting at firstPatch + i*cellStride.
	firstPatch, cellSize, cellStride int
	// The span reads the input positions [inputStart, inputEnd), including padding.
	inputStart, inputEnd int
}

const (
	// maxStripHeight splits taller cells into strips, so that global pooling needs little memory and uses every thread.
	maxStripHeight = 16
	// targetTaskCost is about 10 microseconds on a desktop: long enough to amortize claiming a task,
	// and short enough to balance the load.
	targetTaskCost = 100_000
	// maxScratchBytes bounds an input tile, the arena and the pooled strips of a convPoolOperator.
	maxScratchBytes = 1<<31 - 1<<20
)

func countStrips(cellHeight int) int { return (cellHeight + maxStripHeight - 1) / maxStripHeight }

func (t *tiling) countTasks() int {
	if t.winograd != nil {
		return len(t.rowSpans)
	}
	return len(t.rowSpans) * len(t.columnSpans)
}

// getMeanScale returns the factor that a task applies to the sum of cellArea patches. reduceStrips scales strips.
func (t *tiling) getMeanScale(cellArea int) float32 {
	if t.stripCount > 1 {
		return 1
	}
	return 1 / float32(cellArea)
}

// partition tiles the output rows [firstRow, endRow). It does nothing if the previous call had the same arguments.
func (t *tiling) partition(l *layer, inputSize modelfmt.Size, firstRow, endRow int) error {
	if inputSize == t.inputSize && firstRow == t.firstRow && endRow == t.endRow {
		return nil
	}
	rowAxis, columnAxis := l.Axes()
	t.inputSize, t.firstRow, t.endRow, t.outputSize = inputSize, firstRow, endRow, l.OutputSize(inputSize)
	t.convSize = modelfmt.Size{Height: rowAxis.ConvOutputLen(inputSize.Height), Width: columnAxis.ConvOutputLen(inputSize.Width)}

	maxCellHeight, bandHeight := 0, 0
	for row := firstRow; row < endRow; row++ {
		top, bottom := rowAxis.PoolRange(row, t.convSize.Height)
		maxCellHeight, bandHeight = max(maxCellHeight, bottom-top), bandHeight+bottom-top
	}
	t.stripCount, t.winograd = countStrips(maxCellHeight), l.selectWinogradWeights(t.convSize, bandHeight)
	if t.winograd != nil {
		t.partitionForWinograd(l, maxCellHeight)
		return t.computeBufferSizes(l)
	}
	maxTileWidth := max(targetTaskCost/l.weights.EstimateCost(), l.blockSize) / min(maxCellHeight, maxStripHeight)
	t.columnSpans = appendSpans(t.columnSpans[:0], columnAxis, t.convSize.Width, 0, t.outputSize.Width, maxTileWidth)
	// If a row of cells does not fill a block, a tile has several rows.
	maxTileHeight := 0
	if len(t.columnSpans) == 1 && t.stripCount == 1 && maxCellHeight*t.columnSpans[0].cellSize <= l.partSize {
		maxTileHeight = l.blockSize / (t.columnSpans[0].cellCount * t.columnSpans[0].cellSize)
	}
	t.rowSpans = appendSpans(t.rowSpans[:0], rowAxis, t.convSize.Height, firstRow, endRow, maxTileHeight)
	if t.stripCount > 1 {
		t.rowSpans = splitIntoStrips(t.rowSpans, rowAxis)
	}
	return t.computeBufferSizes(l)
}

func (t *tiling) computeBufferSizes(l *layer) error {
	measureSpans := func(spans []span) (maxInputLength, patchCount int64) {
		for _, s := range spans {
			maxInputLength = max(maxInputLength, int64(s.inputEnd-s.inputStart))
			patchCount += int64(s.cellCount * s.cellSize)
		}
		return maxInputLength, patchCount
	}
	height, patchRowCount := measureSpans(t.rowSpans)
	width, patchColumnCount := measureSpans(t.columnSpans)
	overreadBytes := asm.InputOverreadBytes
	if t.winograd != nil {
		// The last block of a row may extend past it.
		width, overreadBytes = int64(t.allColumns.inputEnd-t.allColumns.inputStart), asm.TileRows*t.winograd.TileSide()*l.Stride.Width*l.pixelBytes
	}
	var stackStride, stackBytes int64
	if l.isFlattened && t.winograd == nil {
		stackStride, overreadBytes = height*int64(l.KernelSize.Width*l.pixelBytes)+asm.StackOverrunBytes, asm.StackOverrunBytes
		stackBytes = stackStride * int64(l.countPatchColumns(int(width)))
	}
	stride := width * int64(l.pixelBytes)
	if stride%1024 == 0 && width > int64(l.KernelSize.Width) {
		stride += 64 // Otherwise the rows of a patch map to the same few cache sets.
	}
	cellBytes := int64(t.endRow-t.firstRow) * int64(t.outputSize.Width) * int64(4*l.accumulatorStride)
	requiredBytes := max(height*stride, stackBytes, cellBytes*int64(t.stripCount)*int64(min(t.stripCount-1, 1)))
	if requiredBytes > maxScratchBytes {
		t.inputSize = modelfmt.Size{}
		return newScratchLimitError(requiredBytes)
	}
	t.tileStride, t.tileBytes = int(stride), int(height*stride)+overreadBytes
	t.stackStride, t.stackBytes = int(stackStride), int(stackBytes)
	t.cost = patchRowCount * patchColumnCount * int64(l.weights.EstimateCost())
	return nil
}

func newScratchLimitError(requiredBytes int64) error {
	return fmt.Errorf("the image needs a buffer of %d MiB, over the limit of %d MiB: resize it, or encode fewer rows at a time",
		requiredBytes>>20, maxScratchBytes>>20)
}

// appendSpans appends the cells [firstCell, endCell) of an axis that has convLength patches.
// Each span has at most maxPatchCount patches, or else one cell.
func appendSpans(spans []span, axis modelfmt.Axis, convLength, firstCell, endCell, maxPatchCount int) []span {
	for cell := firstCell; cell < endCell; cell++ {
		firstPatch, endPatch := axis.PoolRange(cell, convLength)
		if len(spans) == 0 || !spans[len(spans)-1].tryAppendCell(firstPatch, endPatch-firstPatch, maxPatchCount) {
			spans = append(spans, span{firstCell: cell, cellCount: 1, firstPatch: firstPatch, cellSize: endPatch - firstPatch})
		}
		s := &spans[len(spans)-1]
		s.inputStart, s.inputEnd = axis.InputRange(s.firstPatch, endPatch)
	}
	return spans
}

// tryAppendCell adds a cell if it has the span's size and stride and the span stays within maxPatchCount.
func (s *span) tryAppendCell(firstPatch, cellSize, maxPatchCount int) bool {
	isEvenlySpaced := s.cellCount == 1 || firstPatch == s.firstPatch+s.cellCount*s.cellStride
	if cellSize != s.cellSize || (s.cellCount+1)*cellSize > maxPatchCount || !isEvenlySpaced {
		return false
	}
	s.cellStride = (firstPatch - s.firstPatch) / s.cellCount
	s.cellCount++
	return true
}

// splitIntoStrips replaces spans of one cell each by their strips.
func splitIntoStrips(spans []span, axis modelfmt.Axis) []span {
	cellCount := len(spans)
	for _, cell := range spans[:cellCount] {
		stripCount := countStrips(cell.cellSize)
		for i := range stripCount {
			first, end := cell.firstPatch+i*cell.cellSize/stripCount, cell.firstPatch+(i+1)*cell.cellSize/stripCount
			strip := span{firstCell: cell.firstCell, cellCount: 1, stripIndex: i, firstPatch: first, cellSize: end - first}
			strip.inputStart, strip.inputEnd = axis.InputRange(first, end)
			spans = append(spans, strip)
		}
	}
	return append(spans[:0], spans[cellCount:]...)
}
