package asm

import "unsafe"

// selectPrefetchRegion returns what to prefetch while a panel computes pixels: the next panel's weights or, if those are
// smaller, this panel's share of the next block of input or output.
func (c *ConvPlan) selectPrefetchRegion(buffers *ConvBuffers, pixels []PixelOffsets, panel, firstPanel, endPanel int) []uint8 {
	first, last := pixels[0], pixels[len(pixels)-1]
	nextBlock := getFollowingBytes(buffers.Input, int(last.Input)+c.extent, int(last.Input-first.Input))
	if output := getFollowingBytes(buffers.Output, int(last.Output), int(last.Output-first.Output)); len(output) > len(nextBlock) {
		nextBlock = output
	}
	weights, shareLen := Reinterpret[uint8](c.getWeights(min(panel+1, endPanel-1))), len(nextBlock)/(endPanel-firstPanel)
	if shareLen > len(weights) {
		return nextBlock[(panel-firstPanel)*shareLen:][:shareLen]
	}
	return weights
}

// getFollowingBytes returns up to count bytes of data from offset on.
func getFollowingBytes(data []uint8, offset, count int) []uint8 {
	data = data[min(offset, len(data)):]
	return data[:min(count, len(data))]
}

// setPrefetching spreads region over the loop iterations of all tiles. An iteration takes two steps.
func (a *convArgs) setPrefetching(p *convPanel, stepCount int, region []uint8) {
	a.prefetchAddress = uintptr(unsafe.Pointer(unsafe.SliceData(region)))
	a.prefetchStride = ceilDiv(len(region), max(ceilDiv(stepCount, 2)*a.pixelCount/p.tileRows, 1))
}
