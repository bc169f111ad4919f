package sample

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReservoirSamplesBatchesInProportionToTheirSizes(t *testing.T) {
	for name, offer := range map[string]func(r *Reservoir[int], count int64, batch int){
		"indexed": func(r *Reservoir[int], count int64, batch int) {
			r.OfferIndexed(count, 2, func(int64) int { return batch })
		},
		"random": func(r *Reservoir[int], count int64, batch int) {
			r.OfferRandom(count, 2, func() int { return batch })
		},
	} {
		reservoir := NewReservoir[int](8000, 0, rand.New(rand.NewPCG(1, 2)))
		for batch, count := range []int64{100_000, 500_000, 400_000} {
			offer(reservoir, count, batch)
		}
		items, counts := reservoir.Items(), make([]float64, 3)
		require.Len(t, items, 4000, name)
		for _, batch := range items {
			counts[batch]++
		}
		assert.InDeltaSlice(t, []float64{400, 2000, 1600}, counts, 100, name)
	}
}

func TestReservoirRetainsMinCountItemsOnceEach(t *testing.T) {
	reservoir := NewReservoir[int64](1, 5, rand.New(rand.NewPCG(1, 2)))
	reservoir.OfferIndexed(5, 10, func(index int64) int64 { return index })
	assert.Equal(t, []int64{0, 1, 2, 3, 4}, slices.Sorted(slices.Values(reservoir.Items())))
}
