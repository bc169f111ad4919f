// Package output writes codes as .npy, .npz, CSV, JSON Lines or raw records, a block at a time.
// docs/edge.md specifies each layout.
package output

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"
	"unsafe"

	"github.com/sparsedge/sparsedge/runtime"
)

// Codes is the form that codes take.
type Codes string

// The forms of codes.
const (
	Float32 Codes = "float32"
	Uint8   Codes = "uint8"
	Sparse  Codes = "sparse"
)

// Origin says where an image came from.
type Origin struct {
	// File is the input's path, or "-" for standard input.
	File string
	// Frame counts the file's images from 0, with those that were dropped or corrupt.
	Frame int64
	// Time is when a frame of a stream arrived. It is zero for anything else.
	Time time.Time
	// Region names one of several parts of the image, or is empty. RegionIndex counts the parts from 0.
	Region      string
	RegionIndex int
}

// Streamed reports whether the image is a frame of a stream.
func (o *Origin) Streamed() bool { return !o.Time.IsZero() }

// unixSeconds returns Time as Unix time, or 0 if there is none.
func (o *Origin) unixSeconds() float64 {
	if !o.Streamed() {
		return 0
	}
	return float64(o.Time.UnixMicro()) / 1e6
}

func (o *Origin) String() string {
	name := o.File
	if name == "-" {
		name = "standard input"
	}
	if o.Frame > 0 {
		name = fmt.Sprintf("%s#%d", name, o.Frame)
	}
	if o.Region != "" {
		name += " (region " + o.Region + ")"
	}
	return name
}

// RowBlock holds some whole rows of one image's codes. An image's blocks are written from the top down.
type RowBlock struct {
	Origin
	// Result is a task's result. The block is then its image's only one, and holds no codes.
	Result         any
	Shape          runtime.Shape
	FirstRow, Rows int
	// One of the three holds the codes. Sparse.Starts need not begin at 0.
	Floats []float32
	Bytes  []uint8
	Sparse runtime.Sparse
}

// IsFirst reports whether the block begins its image.
func (b *RowBlock) IsFirst() bool { return b.FirstRow == 0 }

// IsLast reports whether the block ends its image.
func (b *RowBlock) IsLast() bool { return b.FirstRow+b.Rows == b.Shape.Rows }

func (b *RowBlock) cellCount() int { return b.Rows * b.Shape.Columns }

// position returns where one of the block's cells lies in the whole image.
func (b *RowBlock) position(cell int) (row, column int) {
	return b.FirstRow + cell/b.Shape.Columns, cell % b.Shape.Columns
}

// sparseCell returns the sparse codes of one of the block's cells.
func (b *RowBlock) sparseCell(cell int) (units []int32, codes []float32) {
	from, to := b.Sparse.Starts[cell], b.Sparse.Starts[cell+1]
	return b.Sparse.Units[from:to], b.Sparse.Codes[from:to]
}

func (b *RowBlock) writeDense(w io.Writer) error {
	if b.Floats != nil {
		return writeNumbers(w, b.Floats)
	}
	return writeNumbers(w, b.Bytes)
}

// writeNumbers writes little-endian numbers, without a copy where memory holds them that way.
func writeNumbers[T uint8 | int32 | int64 | float32 | float64](w io.Writer, numbers []T) error {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return binary.Write(w, binary.LittleEndian, numbers)
	}
	_, err := w.Write(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(T(0)))))
	return err
}

// DescribeShape returns a shape as ROWSxCOLUMNSxUNITS.
func DescribeShape(s runtime.Shape) string {
	return fmt.Sprintf("%dx%dx%d", s.Rows, s.Columns, s.Units)
}
