package asm

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOrderInputChannelsSeparatesSaturatingPairs(t *testing.T) {
	const channelCount, rowCount = 96, 24
	random, weights := rand.New(rand.NewPCG(3, 4)), make([]int8, channelCount*rowCount)
	for i := range weights {
		weights[i] = int8(random.IntN(128) - random.IntN(128))
	}
	countSaturatingPairs := func(order []int) (count int) {
		for pair := range slices.Chunk(order, 2) {
			for row := range slices.Chunk(weights, channelCount) {
				a, b := 255*int(row[pair[0]]), 255*int(row[pair[1]])
				if a+b != int(int16(a+b)) {
					count++
					break
				}
			}
		}
		return count
	}
	var identity []int
	for channel := range channelCount {
		identity = append(identity, channel)
	}
	for _, k := range Kernels() {
		order := k.OrderInputChannels(weights, channelCount)
		if k.Name() != "avx2" {
			require.Nil(t, order, k.Name())
			continue
		}
		require.ElementsMatch(t, identity, order)
		require.Less(t, 4*countSaturatingPairs(order), countSaturatingPairs(identity))
		require.Nil(t, k.OrderInputChannels(slices.Repeat([]int8{64}, channelCount), channelCount), "no pair saturates")
		require.Nil(t, k.OrderInputChannels(slices.Repeat([]int8{65}, channelCount), channelCount), "every pair saturates")
	}
}
