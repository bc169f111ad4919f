//go:build unix

// Package guard gives tests buffers that touch an inaccessible page, so that a kernel which strays faults.
package guard

import (
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Copy returns a copy of values that ends at a guard page, or else starts at one.
func Copy[T any](t testing.TB, values []T, atEnd bool) []T {
	t.Helper()
	page, size := os.Getpagesize(), len(values)*int(unsafe.Sizeof(*new(T)))
	usable := (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	require.NoError(t, unix.Mprotect(memory[page:][:usable], unix.PROT_READ|unix.PROT_WRITE))
	start := page
	if atEnd {
		start += usable - size
	}
	guarded := unsafe.Slice((*T)(unsafe.Pointer(&memory[start])), len(values))
	copy(guarded, values)
	return guarded
}
