//go:build !linux

package frames

// canAllocate checks resource limits only on Linux.
func canAllocate(int64) bool { return true }
