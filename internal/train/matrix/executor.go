package matrix

import (
	"cmp"
	"runtime"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
)

// RowAlignment divides the first row of every range from ForRows. Kernels write whole tiles, so two ranges
// must not meet inside one.
const RowAlignment = 4 * asm.TileRows

// maxThreadCount is the count above which a batch's ranges are too small to pay for waking a thread.
const maxThreadCount = 16

// Executor holds the thread count and the kernel of matrix operations.
type Executor struct {
	threadCount int
	kernel      *asm.Kernel
}

// NewExecutor returns an executor on the fastest kernel. A threadCount of 0 means GOMAXPROCS.
func NewExecutor(threadCount int) Executor {
	return Executor{threadCount: min(cmp.Or(threadCount, runtime.GOMAXPROCS(0)), maxThreadCount), kernel: asm.Kernels()[0]}
}

// ForRows partitions rowCount rows among the threads, calls body for each range, and waits.
func (e Executor) ForRows(rowCount int, body func(parallel.Range)) {
	parallel.ForRanges(rowCount, RowAlignment, e.threadCount, body)
}

// RunConcurrently runs independent jobs and waits for them.
func (e Executor) RunConcurrently(jobs ...func()) {
	parallel.For(len(jobs), e.threadCount, func(index int) { jobs[index]() })
}
