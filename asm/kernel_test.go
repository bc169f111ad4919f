package asm

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func forEachKernel(t *testing.T, test func(t *testing.T, k *Kernel, random *rand.Rand)) {
	t.Helper()
	for _, k := range Kernels() {
		t.Run(k.name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func generateSlice[T any](n int, next func() T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = next()
	}
	return values
}

// getBoundarySizes returns sizes under, at and over one, two and several multiples of tileSize.
func getBoundarySizes(tileSize int) []int {
	return []int{1, tileSize - 1, tileSize, tileSize + 1, 2 * tileSize, 4*tileSize + 1, 5*tileSize + 3}
}

// An emulated run names the kernels that its processor must have, so that none is skipped unnoticed.
func TestProcessorHasTheExpectedKernels(t *testing.T) {
	var names []string
	for _, k := range Kernels() {
		names = append(names, k.Name())
	}
	require.Equal(t, "go", names[len(names)-1])
	if expected := os.Getenv("SPARSEDGE_KERNELS"); expected != "" {
		require.Equal(t, expected, strings.Join(names, ","))
	}
}

func TestLookupKernelErrorListsAvailableKernels(t *testing.T) {
	fastest, err := LookupKernel("")
	require.NoError(t, err)
	require.Equal(t, Kernels()[0].Name(), fastest.Name())
	_, err = LookupKernel("mmx")
	require.ErrorContains(t, err, "choose from "+fastest.Name())
}
