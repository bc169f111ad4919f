// Package matrix provides float32 matrices, with GEMM and a logistic on asm's kernels. No result depends on the thread
// count.
package matrix

import (
	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
)

// Matrix is a view of float32 values. Copies of it share their memory.
type Matrix struct {
	Rows, Columns           int
	data                    []float32
	rowStride, columnStride int
}

// New returns a matrix of zeros, with the padding that the kernels write to.
func New(rows, columns int) Matrix {
	return Matrix{
		Rows: rows, Columns: columns, data: asm.MakeAligned[float32](asm.AccumulatorLen(rows, columns)),
		rowStride: asm.AccumulatorStride(columns), columnStride: 1,
	}
}

// From returns a matrix that holds values, given row by row.
func From[T float32 | float64](rows, columns int, values []T) Matrix {
	m := New(rows, columns)
	for i := range rows {
		for j, v := range values[i*columns:][:columns] {
			m.Row(i)[j] = float32(v)
		}
	}
	return m
}

// Values returns a copy of the matrix, row by row.
func Values[T float32 | float64](m Matrix) []T {
	values := make([]T, 0, m.Rows*m.Columns)
	for i := range m.Rows {
		for _, v := range m.Row(i) {
			values = append(values, T(v))
		}
	}
	return values
}

// Row returns one row of a matrix that is not transposed.
func (m Matrix) Row(i int) []float32 { return m.data[i*m.rowStride:][:m.Columns] }

// T returns a transposed view, which is valid only as an operand of a product.
func (m Matrix) T() Matrix {
	m.Rows, m.Columns, m.rowStride, m.columnStride = m.Columns, m.Rows, m.columnStride, m.rowStride
	return m
}

// SliceRows returns a view of the rows rowRange.
func (m Matrix) SliceRows(rowRange parallel.Range) Matrix {
	m.Rows, m.data = rowRange.End-rowRange.First, m.data[rowRange.First*m.rowStride:]
	return m
}

// Copy overwrites the matrix with another of its size.
func (m Matrix) Copy(from Matrix) {
	for i := range m.Rows {
		copy(m.Row(i), from.Row(i))
	}
}

// Clear sets the matrix to zero.
func (m Matrix) Clear() {
	for i := range m.Rows {
		clear(m.Row(i))
	}
}
