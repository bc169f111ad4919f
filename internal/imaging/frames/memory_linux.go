package frames

import (
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

// canAllocate reports whether the heap can grow by byteCount under the process's resource limits.
// It maps that much memory and does not touch it.
func canAllocate(byteCount int64) bool {
	if canMap(byteCount) {
		return true
	}
	// The runtime keeps freed memory mapped, and reuses it.
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	shortfall := byteCount - int64(stats.HeapIdle)
	return shortfall <= 0 || canMap(shortfall)
}

func canMap(byteCount int64) bool {
	if byteCount > math.MaxInt {
		return false
	}
	mapping, err := unix.Mmap(-1, 0, int(byteCount), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return err == nil && unix.Munmap(mapping) == nil
}
