package asm

import "slices"

// maxPairCandidates bounds the search for each channel's partner, and so the time to load a model.
const maxPairCandidates = 64

// OrderInputChannels returns an order of a convolution's input channels in which few adjacent pairs of weights can
// saturate VPMADDUBSW. weights is indexed [row][channel]. The result is nil unless that order at least halves the number
// of such pairs of channels, and always for a kernel that cannot saturate.
func (k *Kernel) OrderInputChannels(weights []int8, channelCount int) []int {
	if channelCount%2 != 0 || !k.needsInt16(FilterShape{RowLength: channelCount}, weights) {
		return nil
	}
	isSafePair := func(first, second int) bool {
		for row := range slices.Chunk(weights, channelCount) {
			if canPairSaturate(row[first], row[second]) {
				return false
			}
		}
		return true
	}
	var order, unpaired []int
	saturatingCount := 0
	for channel := range channelCount {
		if channel%2 == 1 && !isSafePair(channel-1, channel) {
			saturatingCount += 2
		}
		first := max(len(unpaired)-maxPairCandidates, 0)
		index := slices.IndexFunc(unpaired[first:], func(other int) bool { return isSafePair(other, channel) })
		if index < 0 {
			unpaired = append(unpaired, channel)
			continue
		}
		order = append(order, unpaired[first+index], channel)
		unpaired = slices.Delete(unpaired, first+index, first+index+1)
	}
	if 2*len(unpaired) > saturatingCount {
		return nil
	}
	return append(order, unpaired...)
}
