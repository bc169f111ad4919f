package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/asm"
)

// arena is the one allocation that holds an executor's tensors. Tensors whose live ranges do not overlap share memory.
type arena struct {
	data []uint8
	// live holds the tensors that are live during planning, in the order of their offsets.
	live []*tensor
}

const cacheLineBytes = 64

func alignToCacheLine(byteCount int64) int64 {
	return (byteCount + cacheLineBytes - 1) &^ (cacheLineBytes - 1)
}

// allocate binds memory for imageCount images to tensors, which own their memory and are in the order of their
// first use. Each takes the lowest offset that fits, so a tensor tends to reuse memory that is still in cache.
func (a *arena) allocate(tensors []*tensor, imageCount, threadCount int) error {
	a.live = a.live[:0]
	totalBytes := 0
	for _, t := range tensors {
		a.live = slices.DeleteFunc(a.live, func(other *tensor) bool { return max(other.lastUse, other.pipelineLastUse) < t.firstUse })
		imageBytes, count := t.computeStrides(), imageCount
		if t.ringRowCount > 0 {
			count = threadCount
		}
		byteCount := alignToCacheLine(imageBytes*int64(count) + int64(t.overreadPixels)*int64(t.pixelStride) + asm.TensorOverreadBytes)
		offset, index := 0, 0
		for ; index < len(a.live) && int64(a.live[index].arenaRange.first-offset) < byteCount; index++ {
			offset = a.live[index].arenaRange.end
		}
		if int64(offset)+byteCount > maxScratchBytes {
			return newScratchLimitError(int64(offset) + byteCount)
		}
		t.arenaRange = indexRange{offset, offset + int(byteCount)}
		a.live, totalBytes = slices.Insert(a.live, index, t), max(totalBytes, t.arenaRange.end)
	}
	a.data = resizeBuffer(a.data, totalBytes)
	for _, t := range tensors {
		t.data = a.data[t.arenaRange.first:t.arenaRange.end]
	}
	return nil
}
