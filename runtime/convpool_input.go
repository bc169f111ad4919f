package runtime

import "github.com/sparsedge/sparsedge/asm"

// inputTile is the part of a layer's input that one task reads, padded and packed in the kernel's input format.
// Patches overlap within it (there is no im2col), so it is about the size of the input region.
type inputTile struct {
	packer      *asm.InputPacker
	packedInput []uint8
	// stackedInput holds each column of patches contiguously, if the weights are flattened.
	stackedInput []uint8
	// paddingRow caches a packed row of pad values.
	paddingRow []uint8
}

// packRows packs rowCount rows of rowLength values. Both strides are in bytes.
func (t *inputTile) packRows(packed []uint8, packedStride int, source []uint8, sourceStride, rowCount, rowLength int, isFloat32 bool) {
	if !isFloat32 {
		t.packer.Pack(packed, packedStride, source, sourceStride, rowCount, rowLength)
		return
	}
	for row := range rowCount {
		copy(packed[row*packedStride:], source[row*sourceStride:][:4*rowLength])
	}
}

// packInputTile fills packedInput with the input of the tile at the intersection of rows and columns.
func (w *layerWorkspace) packInputTile(j *convPoolOperator, rows, columns *span) {
	t, input := &j.tiling, &j.input
	w.packedInput = resizeBuffer(w.packedInput, t.tileBytes)
	height, width := rows.inputEnd-rows.inputStart, columns.inputEnd-columns.inputStart
	// The input fills [top, bottom) x [left, right) of the tile. The rest is padding.
	top, bottom := min(max(-rows.inputStart, 0), height), min(max(t.inputSize.Height-rows.inputStart, 0), height)
	left, right := min(max(-columns.inputStart, 0), width), min(max(t.inputSize.Width-columns.inputStart, 0), width)
	if bottom-top < height || right-left < width {
		padding := w.getPaddingRow(width * w.pixelBytes)
		for row := range height {
			packed := w.packedInput[row*t.tileStride:]
			if row < top || row >= bottom {
				copy(packed, padding)
				continue
			}
			copy(packed, padding[:left*w.pixelBytes])
			copy(packed[right*w.pixelBytes:], padding[right*w.pixelBytes:])
		}
	}
	if top == bottom || left == right {
		return
	}
	columnOffset := (columns.inputStart + left) * w.InputChannels
	if input.isFloat32 {
		columnOffset *= 4
	}
	source := input.data[(rows.inputStart+top-input.firstRow)*input.rowStride+columnOffset:]
	w.packRows(w.packedInput[top*t.tileStride+left*w.pixelBytes:], t.tileStride,
		source, input.rowStride, bottom-top, (right-left)*w.InputChannels, input.isFloat32)
}

// preparePatches packs the input of a tile for the direct product, and returns it with the strides between its patches.
func (w *layerWorkspace) preparePatches(j *convPoolOperator, rows, columns *span) (input []uint8, patchStrideY, patchStrideX int) {
	t := &j.tiling
	w.packInputTile(j, rows, columns)
	if !w.isFlattened {
		w.gemm.SetRowStride(t.tileStride)
		return w.packedInput, w.Stride.Height * t.tileStride, w.Stride.Width * w.pixelBytes
	}
	stack := asm.RowStack{
		RowLength: w.KernelSize.Width * w.pixelBytes, RowCount: rows.inputEnd - rows.inputStart, ColumnCount: w.countPatchColumns(columns.inputEnd - columns.inputStart),
		InputRowStride: t.tileStride, InputColumnStride: w.Stride.Width * w.pixelBytes, OutputColumnStride: t.stackStride,
	}
	w.stackedInput = resizeBuffer(w.stackedInput, t.stackBytes)
	asm.StackRows(w.stackedInput, w.packedInput, stack)
	return w.stackedInput, w.Stride.Height * stack.RowLength, t.stackStride
}

func (l *layer) countPatchColumns(inputWidth int) int {
	return (inputWidth-l.KernelSize.Width)/l.Stride.Width + 1
}

// getPaddingRow returns byteCount packed bytes of the input values that inputAffine maps to PadValues.
func (w *layerWorkspace) getPaddingRow(byteCount int) []uint8 {
	if len(w.paddingRow) >= byteCount {
		return w.paddingRow[:byteCount]
	}
	w.paddingRow = resizeBuffer(w.paddingRow, byteCount)
	for channel, value := range w.PadValues {
		w.weights.SetInput(w.paddingRow, channel, w.inputAffine.ApplyInverse(float64(value)))
	}
	for filledBytes := w.pixelBytes; filledBytes < byteCount; filledBytes *= 2 {
		copy(w.paddingRow[filledBytes:], w.paddingRow[:filledBytes])
	}
	return w.paddingRow
}
