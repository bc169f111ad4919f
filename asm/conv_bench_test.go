package asm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// BenchmarkConvolve reports the multiply-adds a nanosecond of a 14x14 output. On AVX2 the maximum weights select
// chains of 4, 2 and 1 steps and then int16 inputs, or the chained depthwise loop and then the general one.
func BenchmarkConvolve(b *testing.B) {
	k, random := Kernels()[0].ForGraph(true), rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][4]int{{96, 16, 1, 1}, {144, 24, 1, 1}, {96, 384, 1, 1}, {16, 16, 1, 3}, {8, 1, 8, 3}, {16, 1, 16, 3}, {96, 1, 96, 3}, {96, 1, 96, 5}} {
		maxWeights := []int{16, 32, 64, math.MaxInt8}
		if shape[2] > 1 {
			maxWeights = []int{10, math.MaxInt8}
		}
		for _, maxWeight := range maxWeights {
			c := newConvCase(random, shape[0], shape[1], shape[2], shape[3], shape[3])
			c.setWeights(random, false, maxWeight)
			b.Run(fmt.Sprintf("%dx%dx%d,outputs=%d,weights=%d", shape[3], shape[3], shape[1], shape[0], maxWeight), func(b *testing.B) { c.measure(b, k) })
		}
	}
}

func (c *convCase) measure(b *testing.B, k *Kernel) {
	const side = 14
	inputSide, inputStride := side+c.KernelWidth-1, c.Groups*c.InputChannels
	pixels := make([]PixelOffsets, side*side)
	for i := range pixels {
		pixels[i] = PixelOffsets{Input: int32((i/side*inputSide + i%side) * inputStride), Output: int32(i * c.OutputChannels)}
	}
	buffers := &ConvBuffers{Input: MakeAligned[uint8](inputSide*inputSide*inputStride + TensorOverreadBytes), Output: MakeAligned[uint8](len(pixels) * c.OutputChannels)}
	var plan ConvPlan
	weights, w := k.PackConv(&c.ConvSpec), k.NewWorkspace()
	plan.Prepare(weights, TapLayout{RowStride: inputSide * inputStride, ColumnStride: inputStride})
	w.ReserveScratch(plan.GetScratchBytes(pixels, len(pixels)))
	for b.Loop() {
		w.Convolve(&plan, buffers, pixels, 0, weights.PanelCount())
	}
	b.ReportMetric(float64(len(pixels)*len(c.Int8Weights))*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "multiply-adds/ns")
}
