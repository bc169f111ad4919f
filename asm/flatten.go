package asm

import "unsafe"

// No K step spans two rows of a patch, so a row of 5 inputs takes two steps and a 5x5 patch takes 10. Flattened into
// one row it takes 7. The patches of a batch are already flat. For a frame, StackRows copies the rows of each column
// of patches next to each other, which makes every patch in the column contiguous.

const (
	// maxStackedRowLength is the longest row that StackRows copies with one load and one store.
	maxStackedRowLength = 16
	// rowCopyCost is the time to copy a row, in steps of one unit.
	rowCopyCost = 28
)

// Flatten returns s as one row if that saves more time than copying the rows takes. Otherwise it returns s.
func (s FilterShape) Flatten() FilterShape {
	flat := FilterShape{OutputChannels: s.OutputChannels, KernelHeight: 1, RowLength: s.KernelHeight * s.RowLength}
	if s.RowLength > maxStackedRowLength || (s.StepCount()-flat.StepCount())*s.OutputChannels < rowCopyCost*s.KernelHeight {
		return s
	}
	return flat
}

// SelectInt8Shape returns shape.Flatten(), unless the kernel would then have to multiply weights as int16.
func (k *Kernel) SelectInt8Shape(shape FilterShape, weights []int8) FilterShape {
	if flat := shape.Flatten(); flat != shape && !k.needsInt16(flat, weights) {
		return flat
	}
	return shape
}

// RowStack describes ColumnCount columns of patches, each with RowCount rows of RowLength bytes. Strides are in bytes.
type RowStack struct{ RowLength, RowCount, ColumnCount, InputRowStride, InputColumnStride, OutputColumnStride int }

// StackOverrunBytes bounds how far StackRows reads past a row, and writes past a column.
const StackOverrunBytes = maxStackedRowLength

// StackRows copies the rows of each column to consecutive bytes of output.
func StackRows(output, input []uint8, s RowStack) {
	if s.RowLength <= maxStackedRowLength/2 {
		stackRows[[maxStackedRowLength / 2]uint8](output, input, s)
	} else {
		stackRows[[maxStackedRowLength]uint8](output, input, s)
	}
}

// stackRows copies a whole T for each row. The next row overwrites the excess.
func stackRows[T any](output, input []uint8, s RowStack) {
	targetStride, sourceStride, end := s.OutputColumnStride, s.InputColumnStride, s.ColumnCount*s.OutputColumnStride
	for row := range s.RowCount {
		target := unsafe.SliceData(output[row*s.RowLength:][:end-targetStride+int(unsafe.Sizeof(*new(T)))])
		source := unsafe.SliceData(input[row*s.InputRowStride:][:(s.ColumnCount-1)*sourceStride+int(unsafe.Sizeof(*new(T)))])
		for to, from := 0, 0; to < end; to, from = to+targetStride, from+sourceStride {
			*(*T)(unsafe.Add(unsafe.Pointer(target), to)) = *(*T)(unsafe.Add(unsafe.Pointer(source), from))
		}
	}
}
