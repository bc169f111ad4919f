package runtime

import (
	goruntime "runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
)

// testJob calls body for each task.
type testJob struct {
	body func(w *worker, taskIndex int, output *outputBuffer)
}

func (j *testJob) runTask(w *worker, taskIndex int, output *outputBuffer) {
	j.body(w, taskIndex, output)
}

// With one processor, the first goroutine to run claims every task that the warm-up leaves.
func TestTheFirstRunWarmsUpEveryWorker(t *testing.T) {
	defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(1))
	s := newScheduler(parallel.NewPool(4), nil, asm.Kernels()[0], 0)
	defer s.pool.Close()
	taskWorkers := make([]*worker, 8)
	j := &testJob{body: func(w *worker, taskIndex int, _ *outputBuffer) { taskWorkers[taskIndex] = w }}
	for _, format := range []outputFormat{float32Format, uint8Format} {
		clear(taskWorkers)
		s.output.format = format
		s.runJob(j, len(taskWorkers), 4*minThreadCost)
		require.Len(t, s.workers, 4)
		require.NotContains(t, taskWorkers, (*worker)(nil))
		for i, w := range s.workers[1:] {
			require.Same(t, w, taskWorkers[i])
		}
	}
}

// After the warm-up, a job deadlocks, which synctest reports, unless three workers run its tasks concurrently.
func TestWorkersRunConcurrentlyAndSparseRowsMergeInTaskOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler(parallel.NewPool(3), nil, asm.Kernels()[0], 0)
		defer s.pool.Close()
		s.output = outputBuffer{format: sparseFormat, sparse: new(Sparse)}
		s.output.sparse.Reset()
		j := &testJob{body: func(*worker, int, *outputBuffer) {}}
		s.runJob(j, 3, 3*minThreadCost)

		var barrier sync.WaitGroup
		j.body = func(_ *worker, taskIndex int, output *outputBuffer) {
			barrier.Done()
			barrier.Wait()
			rows := output.sparse
			rows.Units, rows.Codes = append(rows.Units, int32(taskIndex)), append(rows.Codes, float32(10*taskIndex))
			rows.Starts = append(rows.Starts, int32(len(rows.Units)))
		}
		for range 2 {
			barrier.Add(3)
			s.output.sparse.Reset()
			s.runJob(j, 3, 3*minThreadCost)
			require.Equal(t, []int32{0, 1, 2, 3}, s.output.sparse.Starts)
			require.Equal(t, []int32{0, 1, 2}, s.output.sparse.Units)
			require.Equal(t, []float32{0, 10, 20}, s.output.sparse.Codes)
			require.Len(t, s.workers[1].sparse.Codes, 1, "a worker kept the rows of an earlier job")
		}
	})
}
