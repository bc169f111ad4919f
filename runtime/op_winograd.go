package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// winogradConvolution runs a convolutionOperator by Winograd's algorithm. It divides each image into bands of rows,
// and those into blocks of columns.
type winogradConvolution struct {
	*convolutionOperator
	weights *asm.WinogradConvWeights
	// layouts describes a full band, and the last band of an image.
	layouts [2]asm.WinogradLayout
	// blocks lists those of every image.
	blocks         []winogradBlock
	blocksPerImage int
	// workspaces is indexed by worker.
	workspaces []*winogradWorkspace
	// The current run has blockCount blocks.
	blockCount int
}

type winogradBlock struct {
	inputOffset, columnCount, layoutIndex int
	// pixels locates the block's elements of convolutionOperator.offsets.
	pixels indexRange
}

type winogradWorkspace struct {
	byLayout     [2]*asm.Winograd
	accumulators []uint32
}

// maxWinogradBlockColumns bounds the width of a block, all of which is read.
const maxWinogradBlockColumns = 4 * asm.TileRows

// isWinogradCandidate reports whether a convolution has the geometry that Winograd's algorithm needs.
func isWinogradCandidate(c *modelfmt.Convolution) bool {
	return c.Groups == 1 && c.KernelSize == modelfmt.Square(3) && c.Stride == modelfmt.Square(1) && c.Dilation == modelfmt.Square(1)
}

// fillsWinogradTiles reports whether at least 70% of the outputs of whole groups of tiles lie in an image of the
// given size. Otherwise a direct convolution is faster.
func fillsWinogradTiles(size modelfmt.Size, isFloat bool) bool {
	side := 4
	if isFloat {
		side = 2
	}
	tileCount := ((size.Height + side - 1) / side) * ((size.Width + side - 1) / side)
	groupCount := (tileCount + asm.TileRows - 1) / asm.TileRows
	return 10*int64(size.Height)*int64(size.Width) >= 7*int64(groupCount)*int64(asm.TileRows*side*side)
}

// listBlocks fills blocks and the operator's offsets, and returns the estimated cost of one image.
func (o *winogradConvolution) listBlocks(imageCount int) int64 {
	in, rows, filters := o.input, o.output.rowRange, o.weights.Filters
	// A float32 result depends on its position in the tile, which must be the same for any range of rows.
	skippedRows := 0
	if !filters.IsExact() {
		skippedRows = rows.first % filters.TileSide()
	}
	for i, rowCount := range [...]int{min(rows.len(), asm.MaxWinogradRows), (rows.len()-1)%asm.MaxWinogradRows + 1} {
		o.layouts[i] = asm.WinogradLayout{RowCount: rowCount, PlaneHeight: rowCount, SkippedRows: skippedRows, InputStride: in.rowStride}
	}
	o.blocks, o.offsets = o.blocks[:0], slices.Grow(o.offsets, imageCount*rows.len()*o.output.size.Width)
	for image := range imageCount {
		for y := rows.first; y < rows.end; y += asm.MaxWinogradRows {
			o.appendBand(image, y)
		}
	}
	o.blocksPerImage = len(o.blocks) / imageCount
	o.plan.Prepare(o.weights.Epilogue, asm.TapLayout{})
	multiplyCount := int64(rows.len()) * int64(o.output.size.Width) * int64(o.InputChannels) * int64(o.OutputChannels)
	return multiplyCount * int64(in.getElementBytes()) / 3
}

func (o *winogradConvolution) appendBand(image, top int) {
	layoutIndex := 0
	if top+o.layouts[0].RowCount > o.output.rowRange.end {
		layoutIndex = 1
	}
	layout, width := o.layouts[layoutIndex], o.output.size.Width
	blockColumns, accumulatorBytes := o.weights.Filters.CountBlockColumns(layout.SkippedRows+layout.RowCount), 4*asm.AccumulatorStride(o.OutputChannels)
	for left := 0; left < width; left += blockColumns {
		block := winogradBlock{
			inputOffset: o.input.getOffset(image, top-o.Padding.Top, left-o.Padding.Left),
			columnCount: min(blockColumns, width-left), layoutIndex: layoutIndex,
		}
		block.pixels = indexRange{len(o.offsets), len(o.offsets) + block.columnCount*layout.RowCount}
		for i := range block.pixels.len() {
			o.offsets = append(o.offsets, o.locatePixel(i*accumulatorBytes, image, top+i%layout.RowCount, left+i/layout.RowCount))
		}
		o.blocks = append(o.blocks, block)
	}
}

func (o *winogradConvolution) run(x *executor) {
	for len(o.workspaces) < x.scheduler.pool.ThreadCount() {
		o.workspaces = append(o.workspaces, nil)
	}
	if o.input.isFloat && o.input.channelCount%asm.ChannelAlignment != 0 {
		o.clearChannelPadding(x.imageCount)
	}
	cost := o.cost * int64(x.imageCount)
	o.blockCount = x.imageCount * o.blocksPerImage
	o.taskCount = x.scheduler.countTasks(cost, o.blockCount)
	x.scheduler.output = outputBuffer{}
	x.scheduler.runJob(o, o.taskCount, cost)
}

// clearChannelPadding zeroes the elements after each input pixel's channels, where a NaN would survive its zero weight.
func (o *winogradConvolution) clearChannelPadding(imageCount int) {
	in := o.input
	for pixel := range slices.Chunk(in.data[:imageCount*in.imageStride], in.pixelStride) {
		clear(pixel[4*in.channelCount:])
	}
}

// getWorkspace returns a worker's scratch memory, set to the current layouts.
func (o *winogradConvolution) getWorkspace(w *worker) *winogradWorkspace {
	if o.workspaces[w.index] == nil {
		o.workspaces[w.index] = &winogradWorkspace{}
	}
	s, filters := o.workspaces[w.index], o.weights.Filters
	for i, layout := range o.layouts {
		if i > 0 && layout == o.layouts[0] {
			break
		}
		if s.byLayout[i] == nil {
			s.byLayout[i] = filters.NewWinograd(o.input.getElementBytes())
		}
		s.byLayout[i].SetLayout(layout)
		rowCount := layout.RowCount*filters.CountBlockColumns(layout.SkippedRows+layout.RowCount) + 1
		if length := rowCount * asm.AccumulatorStride(o.OutputChannels); length > len(s.accumulators) {
			s.accumulators = asm.MakeAligned[uint32](length)
		}
	}
	return s
}

func (o *winogradConvolution) runTask(w *worker, taskIndex int, _ *outputBuffer) {
	s, blocks, buffers := o.getWorkspace(w), divideRange(o.blockCount, 1, taskIndex, o.taskCount), o.buffers
	buffers.Input = asm.Reinterpret[uint8](s.accumulators)
	for _, block := range o.blocks[blocks.first:blocks.end] {
		s.byLayout[block.layoutIndex].Run(s.accumulators, o.input.data[block.inputOffset:], block.columnCount)
		w.graph.Convolve(&o.plan, &buffers, o.offsets[block.pixels.first:block.pixels.end], 0, o.weights.Epilogue.PanelCount())
	}
}
