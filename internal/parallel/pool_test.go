package parallel

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunExecutesEachTaskOnceWithinTheThreadLimit(t *testing.T) {
	for _, processorCount := range []int{1, 4} {
		t.Run(fmt.Sprint("GOMAXPROCS=", processorCount), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processorCount))
			random, pool := rand.New(rand.NewPCG(1, 2)), NewPool(4)
			defer pool.Close()
			for range 500 {
				switch random.IntN(10) {
				case 0:
					pool.Hold()
				case 1, 2:
					pool.Release()
				}
				taskCount, threadCount := random.IntN(20), 1+random.IntN(5)
				runCounts := make([]int, taskCount)
				var busy [4]atomic.Bool
				pool.Run(JobFunc(func(workerIndex, taskIndex int) {
					assert.Less(t, workerIndex, min(threadCount, taskCount))
					assert.False(t, busy[workerIndex].Swap(true))
					runtime.Gosched()
					runCounts[taskIndex]++
					busy[workerIndex].Store(false)
				}), taskCount, threadCount)
				require.Equal(t, slices.Repeat([]int{1}, taskCount), runCounts)
			}
		})
	}
}

// runBarrierJob runs a job that finishes only if threadCount workers run one task each.
func runBarrierJob(pool *Pool, threadCount int) {
	var barrier sync.WaitGroup
	barrier.Add(threadCount)
	pool.Run(JobFunc(func(_, _ int) {
		barrier.Done()
		barrier.Wait()
	}), threadCount, threadCount)
}

// synctest fails on a deadlock or a leaked goroutine, and its Wait returns only when every worker blocks.
func TestEveryWorkerRunsTasksAndBlocksWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(4)
		defer pool.Close()
		require.Empty(t, pool.wakeChannels)
		for range 2 {
			runBarrierJob(pool, 3)
			synctest.Wait()
			pool.Hold()
			for _, threadCount := range []int{2, 4, 3} {
				runBarrierJob(pool, threadCount)
			}
			pool.Release()
			synctest.Wait()
		}
		require.Len(t, pool.wakeChannels, 3)
	})
}

func TestHeldWorkersPoll(t *testing.T) {
	pool := NewPool(2)
	defer pool.Close()
	pool.Hold()
	runBarrierJob(pool, 2)
	stacks := make([]byte, 1<<16)
	require.Eventually(t, func() bool {
		return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("pollForTask"))
	}, time.Minute, time.Millisecond)
}

func TestRunWaitsForABlockedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(2)
		defer pool.Close()
		started, finished := make(chan struct{}), false
		pool.Run(JobFunc(func(workerIndex, _ int) {
			if workerIndex == 0 {
				<-started
				return
			}
			started <- struct{}{}
			time.Sleep(time.Hour)
			finished = true
		}), 2, 2)
		require.True(t, finished)
	})
}

func TestRunAfterCloseUsesTheCaller(t *testing.T) {
	pool := NewPool(2)
	runBarrierJob(pool, 2)
	pool.Close()
	pool.Close()
	var workerIndices []int
	pool.Run(JobFunc(func(workerIndex, _ int) { workerIndices = append(workerIndices, workerIndex) }), 3, 2)
	require.Equal(t, []int{0, 0, 0}, workerIndices)
	require.Empty(t, pool.wakeChannels)
}

func TestRunDoesNotAllocate(t *testing.T) {
	pool, job := NewPool(3), JobFunc(func(_, _ int) {})
	defer pool.Close()
	require.Zero(t, testing.AllocsPerRun(100, func() {
		pool.Run(job, 8, 3)
		pool.Hold()
		pool.Run(job, 8, 3)
		pool.Release()
	}))
}

func TestForRangesPartitionsRows(t *testing.T) {
	for rowCount := range 40 {
		for _, alignment := range []int{1, 4, 7} {
			ranges := make([]Range, min(3, (rowCount+alignment-1)/alignment))
			ForRanges(rowCount, alignment, 3, func(rows Range) { ranges[rows.Index] = rows })
			end := 0
			for _, rows := range ranges {
				require.Equal(t, end, rows.First)
				require.Zero(t, rows.First%alignment)
				require.Greater(t, rows.End, rows.First)
				require.Less(t, rows.End-rows.First, rowCount/len(ranges)+2*alignment)
				end = rows.End
			}
			require.Equal(t, rowCount, end)
		}
	}
}

func TestForNests(t *testing.T) {
	var runCounts [5 * 7]int
	For(5, 0, func(row int) { For(7, 3, func(column int) { runCounts[row*7+column]++ }) })
	require.Equal(t, slices.Repeat([]int{1}, len(runCounts)), runCounts[:])
}

// BenchmarkHeldBarrier measures the synchronization of a job in which both workers must take part.
func BenchmarkHeldBarrier(b *testing.B) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("requires two processors")
	}
	pool := NewPool(2)
	defer pool.Close()
	var startedCount atomic.Int64
	job := JobFunc(func(_, _ int) {
		for startedCount.Add(1); startedCount.Load()%2 != 0; {
			continue
		}
	})
	pool.Hold()
	for b.Loop() {
		pool.Run(job, 2, 2)
	}
}
