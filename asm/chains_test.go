package asm

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWeightRangeAgreesWithChainWeightBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		shape := FilterShape{KernelHeight: 1 + random.IntN(6), RowLength: 1 + random.IntN(14)}
		counts := shape.ChainCounts()
		chainCount := counts[random.IntN(len(counts))]
		constraints := NewChainConstraints(shape, chainCount)
		headroom, filter := constraints.NewHeadroom(), make([]float64, shape.KernelHeight*shape.RowLength)
		for _, input := range random.Perm(len(filter)) {
			low, high := constraints.WeightRange(headroom, input)
			for weight, expected := range map[int16]bool{low - 1: false, low: true, high: true, high + 1: false} {
				filter[input] = float64(weight)
				actual := ChainWeightBound(shape, chainCount, filter) <= MaxChainWeight
				require.Equal(t, expected, actual, "%+v in %d chains, weight %d at %d", shape, chainCount, weight, input)
			}
			weight := low + int16(random.IntN(int(high-low)+1))
			filter[input] = float64(weight)
			constraints.ConsumeHeadroom(headroom, input, weight)
		}
		require.GreaterOrEqual(t, slices.Min(headroom), int16(0))
	}
}
