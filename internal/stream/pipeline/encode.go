package pipeline

import (
	"image"
	"slices"

	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime"
)

func (w *worker) setModel(m *model) error {
	if m == w.model {
		return nil
	}
	options := w.Options
	options.Threads = w.threads
	encoder, err := m.NewEncoder(options)
	if err == nil {
		w.closeEncoder()
		w.model, w.encoder = m, encoder
	}
	return err
}

// encodeImage puts each block of an image's codes in a chunk of its own, and sends all but the last.
func (w *worker) encodeImage(origin output.Origin, img image.Image) {
	if len(w.chunk.blocks) > 0 {
		w.sendChunk()
	}
	shape, err := w.encoder.SetImage(img)
	if err != nil {
		w.sendFailure(failure{origin: origin, err: err})
		return
	}
	w.recordStreamSize(&origin, img)
	// Winograd's algorithm computes tileRows rows at once, so a block exceeds the limit by up to that factor.
	const tileRows = 4
	maxRows := max((w.maxChunkCodes()/(shape.Columns*shape.Units)+tileRows-1)/tileRows*tileRows, 1)
	for first := 0; ; first += maxRows {
		block := output.RowBlock{Origin: origin, Shape: shape, FirstRow: first, Rows: min(maxRows, shape.Rows-first)}
		w.addBlocks(w.chunk, block, 1)
		if err := w.encodeRows(w.chunk, 0); err != nil {
			w.chunk.blocks = w.chunk.blocks[:0]
			w.sendFailure(failure{origin: origin, err: err, partial: first > 0})
			return
		}
		if block.IsLast() || w.isQuitting() {
			return
		}
		w.sendChunk()
	}
}

// addBlocks gives the chunk a copy of first, with memory for dense codes, for each of imageCount consecutive images.
func (w *worker) addBlocks(c *chunk, first output.RowBlock, imageCount int) {
	length := first.Rows * first.Shape.Columns * first.Shape.Units
	switch w.Codes {
	case output.Float32:
		c.floats = resizeSlice(c.floats, imageCount*length)
	case output.Uint8:
		c.bytes = resizeSlice(c.bytes, imageCount*length)
	case output.Sparse:
		c.sparse = resizeSlice(c.sparse, imageCount)
	}
	for i := range imageCount {
		block := first
		block.Frame += int64(i)
		if c.floats != nil {
			block.Floats = c.floats[i*length:][:length]
		} else if c.bytes != nil {
			block.Bytes = c.bytes[i*length:][:length]
		}
		c.blocks = append(c.blocks, block)
	}
}

func resizeSlice[T any](s []T, length int) []T { return slices.Grow(s[:0], length)[:length] }

// encodeRows fills one of the chunk's blocks from the encoder's image.
func (w *worker) encodeRows(c *chunk, i int) error {
	b := &c.blocks[i]
	switch w.Codes {
	case output.Float32:
		return w.encoder.EncodeRows(b.Floats, b.FirstRow)
	case output.Uint8:
		return w.encoder.EncodeRowsUint8(b.Bytes, b.FirstRow)
	default:
		err := w.encoder.EncodeRowsSparse(&c.sparse[i], b.FirstRow, b.Rows, w.Threshold)
		b.Sparse = c.sparse[i]
		return err
	}
}

// encodeBatch encodes several small images into one chunk.
func (w *worker) encodeBatch(j *job, c *chunk) error {
	w.addBlocks(c, output.RowBlock{Origin: j.origin, Shape: j.shape, Rows: j.shape.Rows}, j.imageCount)
	if j.size() == w.encoder.PatchSize() && j.shape.Len() == w.encoder.PatchCodes() && j.model.isPatchEquivalent {
		return w.encodePatches(j, c)
	}
	for i := range j.imageCount {
		if _, err := w.encoder.SetImage(j.image(i)); err != nil {
			return err
		}
		if err := w.encodeRows(c, i); err != nil {
			return err
		}
	}
	return nil
}

// encodePatches encodes a batch in one call, which reads each weight once for many images.
func (w *worker) encodePatches(j *job, c *chunk) error {
	switch w.Codes {
	case output.Float32:
		return w.encoder.EncodePatches(c.floats, j.pixels)
	case output.Uint8:
		return w.encoder.EncodePatchesUint8(c.bytes, j.pixels)
	}
	all, cells := &c.sparse[0], j.shape.Rows*j.shape.Columns
	if err := w.encoder.EncodePatchesSparse(all, j.pixels, w.Threshold); err != nil {
		return err
	}
	for i := range c.blocks {
		c.blocks[i].Sparse = runtime.Sparse{Starts: all.Starts[i*cells:][:cells+1], Units: all.Units, Codes: all.Codes}
	}
	return nil
}
