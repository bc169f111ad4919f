package parallel

// JobFunc adapts a function to Job.
type JobFunc func(workerIndex, taskIndex int)

// RunTask calls f.
func (f JobFunc) RunTask(workerIndex, taskIndex int) { f(workerIndex, taskIndex) }

// For calls body once for each index in [0, count), on at most threadCount threads (0 means GOMAXPROCS),
// and waits for the calls. It uses a temporary pool, so it may be nested or called concurrently.
func For(count, threadCount int, body func(index int)) {
	pool := NewPool(threadCount)
	defer pool.Close()
	pool.Run(JobFunc(func(_, index int) { body(index) }), count, pool.ThreadCount())
}

// Range is the half-open range of rows [First, End).
type Range struct {
	First, End int
	// Index numbers the ranges in row order. It is less than the thread count, so it can index scratch memory.
	Index int
}

// ForRanges partitions [0, rowCount) into at most threadCount non-empty ranges (0 means GOMAXPROCS), and calls
// body for each as For does. Every First is a multiple of alignment, which must be positive.
// The partition does not depend on scheduling.
func ForRanges(rowCount, alignment, threadCount int, body func(Range)) {
	blockCount := (rowCount + alignment - 1) / alignment
	rangeCount := min(resolveThreadCount(threadCount), blockCount)
	getFirstRow := func(index int) int { return int(int64(blockCount)*int64(index)/int64(rangeCount)) * alignment }
	For(rangeCount, rangeCount, func(index int) {
		body(Range{First: getFirstRow(index), End: min(getFirstRow(index+1), rowCount), Index: index})
	})
}
