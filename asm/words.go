package asm

import "slices"

// stepWords holds int8 weights as one 32-bit word per step, in the input's element size. Rows are zero-padded to full steps.
type stepWords struct {
	words                                 []uint32
	inputsPerStep, stepsPerRow, stepCount int
}

func (m *PackedWeights) toStepWords(weights []int8) stepWords {
	s := stepWords{inputsPerStep: m.inputsPerStep(), stepsPerRow: ceilDiv(m.shape.RowLength, m.inputsPerStep())}
	s.stepCount = m.shape.KernelHeight * s.stepsPerRow
	s.words = make([]uint32, m.shape.OutputChannels*s.stepCount)
	for row := range m.shape.OutputChannels * m.shape.KernelHeight {
		words, source := s.words[row*s.stepsPerRow:], weights[row*m.shape.RowLength:][:m.shape.RowLength]
		if m.inputType == uint8Input {
			copy(Reinterpret[int8](words), source)
			continue
		}
		widened := Reinterpret[int16](words)
		for i, w := range source {
			widened[i] = int16(w)
		}
	}
	return s
}

func (s stepWords) newFiller(xorMask uint8) fillFunc {
	wordMask := uint32(xorMask) * 0x01010101
	return func(packed []uint32, first int, position step) {
		source := s.words[first*s.stepCount+position.row*s.stepsPerRow+position.column/s.inputsPerStep:]
		for i := range packed {
			packed[i] = source[i*s.stepCount] ^ wordMask
		}
	}
}

// deinterleavePairs reorders each vector of four units for Kernel.deinterleavesPairs. It assumes little-endian order.
func deinterleavePairs(weights []uint32) {
	for v := range slices.Chunk(weights, 4) {
		a, b, c, d := v[0], v[1], v[2], v[3]
		v[0], v[1], v[2], v[3] = a&0xffff|b<<16, c&0xffff|d<<16, a>>16|b&^0xffff, c>>16|d&^0xffff
	}
}
