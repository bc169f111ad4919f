package matrix

import (
	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
)

// PackedOperand is the packed right-hand side B of products A B.
type PackedOperand struct{ byThread []*asm.GEMMOperand }

// NewPackedOperand returns a rows x columns operand of zeros.
func (e Executor) NewPackedOperand(rows, columns int) PackedOperand {
	f := PackedOperand{[]*asm.GEMMOperand{e.kernel.NewGEMMOperand(rows, columns)}}
	for len(f.byThread) < e.threadCount {
		f.byThread = append(f.byThread, f.byThread[0].CloneForWorker())
	}
	return f
}

// Set packs a copy of b.
func (f PackedOperand) Set(b Matrix) { f.byThread[0].Set(b.data, b.rowStride, b.columnStride) }

// Multiply sets the rows rowRange of c to those of the product a b.
func Multiply(rowRange parallel.Range, c, a Matrix, b PackedOperand) {
	a = a.SliceRows(rowRange)
	b.byThread[rowRange.Index].Multiply(c.SliceRows(rowRange).data, a.data, a.Rows, a.rowStride, a.columnStride)
}

// Logistic computes 1 / (1 + exp(-x)) for matrices of one width.
type Logistic struct{ byThread []*asm.Epilogue }

// NewLogistic returns the logistic for matrices with the given number of columns.
func (e Executor) NewLogistic(columns int) Logistic {
	l := Logistic{make([]*asm.Epilogue, e.threadCount)}
	for i := range l.byThread {
		l.byThread[i] = e.kernel.NewEpilogue(asm.Logistic(), columns)
	}
	return l
}

// Apply sets the rows rowRange of y to the logistic of x. y and x must not overlap.
func (l Logistic) Apply(rowRange parallel.Range, y, x Matrix) {
	l.byThread[rowRange.Index].StoreFloat32(y.SliceRows(rowRange).data, y.rowStride, asm.Reinterpret[uint32](x.SliceRows(rowRange).data), rowRange.End-rowRange.First)
}

// Kernel returns the executor's kernel, for products that need indirect GEMM.
func (e Executor) Kernel() *asm.Kernel { return e.kernel }
