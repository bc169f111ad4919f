package asm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// forEachEdge visits the indexes of each pair of adjacent inputs of a patch.
func forEachEdge(shape PatchShape, visit func(a, b int)) {
	rowLen := shape.Width * shape.ChannelCount
	for i := range shape.Height * rowLen {
		if i%rowLen+shape.ChannelCount < rowLen {
			visit(i, i+shape.ChannelCount)
		}
		if i+rowLen < shape.Height*rowLen {
			visit(i, i+rowLen)
		}
	}
}

func generatePatchShape(random *rand.Rand) PatchShape {
	return PatchShape{Height: 2 + random.IntN(5), Width: 2 + random.IntN(5), ChannelCount: 1 + random.IntN(3)}
}

// The patch x with L x = w has the largest product for its energy, and that product is the squared dual norm.
func TestDualNormsMatchAnIterativeSolution(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 10 {
		shape := generatePatchShape(random)
		area := shape.Height * shape.Width
		weights, sums := make([]int8, area*shape.ChannelCount), make([]float64, shape.ChannelCount)
		for i := range weights {
			weights[i] = int8(random.IntN(255) - 127)
			sums[i%shape.ChannelCount] += float64(weights[i])
		}
		patch, step := make([]float64, len(weights)), make([]float64, len(weights))
		for range 1000 {
			for i, weight := range weights {
				step[i] = float64(weight) - sums[i%shape.ChannelCount]/float64(area)
			}
			forEachEdge(shape, func(a, b int) { step[a], step[b] = step[a]-patch[a]+patch[b], step[b]-patch[b]+patch[a] })
			for i := range patch {
				patch[i] += step[i] / 8
			}
		}
		var product, meanTerm float64
		for i, weight := range weights {
			product += float64(weight) * patch[i]
		}
		for _, sum := range sums {
			meanTerm += 255 * max(sum, 0)
		}
		norms := NewFilterNorms(shape, weights)
		require.InEpsilon(t, math.Sqrt(product), norms.dualNorms[0], 1e-6, shape)
		require.InDelta(t, meanTerm, norms.meanTerms[0], 1e-6, shape)
		// That patch's energy equals its product.
		limit := float64(norms.computeEnergyLimit([]uint32{uint32(product + meanTerm)}))
		require.Less(t, limit, product, shape)
		require.InEpsilon(t, product, limit, 2e-3, shape)
		require.Zero(t, norms.computeEnergyLimit([]uint32{uint32(int32(meanTerm) - 1)}), shape)
	}
}

// verifyScreen checks that the screen marks exactly the patches that reach its energy limit.
func verifyScreen(t *testing.T, k *Kernel, random *rand.Rand) {
	for range 6 {
		shape, stride, patchCount := generatePatchShape(random), 1+random.IntN(4), 8+random.IntN(30)
		rowLen, rowStride := shape.Width*shape.ChannelCount, ((patchCount-1)*stride+shape.Width)*shape.ChannelCount
		pixels, energies := make([]uint8, shape.Height*rowStride), make([]uint32, patchCount)
		for i := range pixels {
			pixels[i] = uint8(random.Uint32())
		}
		for patch := range energies {
			getPixel := func(i int) int { return int(pixels[i/rowLen*rowStride+patch*stride*shape.ChannelCount+i%rowLen]) }
			forEachEdge(shape, func(a, b int) { energies[patch] += uint32((getPixel(a) - getPixel(b)) * (getPixel(a) - getPixel(b))) })
		}
		limit := energies[random.IntN(patchCount)] + uint32(random.IntN(2))
		screen, isCandidate := k.NewPatchScreen(&FilterNorms{shape: shape}), make([]bool, patchCount)
		screen.energyLimit, isCandidate[3] = limit, true
		screen.MarkCandidates(isCandidate, pixels, rowStride, stride)
		for patch, energy := range energies {
			require.Equal(t, energy >= limit || patch == 3, isCandidate[patch], "%s, %v, patch %d", k.Name(), shape, patch)
		}
	}
}
