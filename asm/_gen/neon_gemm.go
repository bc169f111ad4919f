package main

import (
	"cmp"
	"fmt"
	"slices"
)

// The Cortex-A53 is in-order, with a vector latency of up to six cycles, so these inner loops issue their loads
// first and separate each instruction from the one that it depends on.

func (m neon) gemmVariants() []gemmVariant {
	fmla := m.newByElementLoop(fmlaByElement)
	return []gemmVariant{
		{name: "int8", dense: m.newWideningLoop, sparse: m.wrapUnsigned(m.newUnsignedLoop), gemmVectors: 4, gemvVectors: 8},
		{name: "chained", symbolType: "Int8Chained", dense: m.newChainedLoop, gemmVectors: 5, gemvVectors: 8},
		{name: "float32", dense: fmla, sparse: fmla, gemmVectors: 5, gemvVectors: 8},
	}
}

// newByElementLoop returns an inner loop whose instruction i multiplies by element, so the input needs no broadcast.
func (m neon) newByElementLoop(i instruction) func(int, int) innerLoop {
	return func(patchCount, _ int) innerLoop {
		inputs := m.s.allocateVectors(patchCount)
		return innerLoop{fetch: m.fetchWords(inputs), multiplyAdd: func(s stepOperands) {
			for patch, input := range inputs {
				m.emitEach(i, s.accumulators[patch], s.weights, input)
			}
		}}
	}
}

func (m neon) fetchWords(dst []vec) func([]address, func()) {
	return func(inputs []address, loadWeights func()) {
		for patch, input := range inputs {
			m.s.emit("FMOVS", m.memory(input), formatScalar(dst[patch]))
		}
		loadWeights()
	}
}

// pairInputs holds the inputs of several patches, each as two vectors: its first two pixels repeated, and its
// last two. The low half of a weight vector has four units' first two weights, and the high half their last two.
type pairInputs struct {
	neon
	// Patch i uses slots[i % len(slots)].
	slots    [][]vec
	pointers []reg
}

func (m neon) newPairInputs(patchCount, slots int) pairInputs {
	p := pairInputs{neon: m}
	for patch := range patchCount {
		p.pointers = append(p.pointers, m.s.allocateRegister())
		if patch < slots {
			p.slots = append(p.slots, m.s.allocateVectors(2))
		}
	}
	return p
}

func (p pairInputs) fillSlots(inputs []address, loadWeights func()) {
	for patch, in := range inputs {
		p.addScaled(p.pointers[patch], in.base, in.index, in.scale)
	}
	loadWeights()
	for patch := range p.slots {
		p.fetch(patch)
	}
}

func (p pairInputs) fetch(patch int) {
	if patch < len(p.pointers) {
		slot := p.slots[patch%len(p.slots)]
		p.s.emit("VLD2R", fmt.Sprintf("(%s)", p.pointers[patch]), fmt.Sprintf("[%s, %s]", formatVector(slot[0], "H8"), formatVector(slot[1], "H8")))
	}
}

// multiply multiplies len(dst) patches, starting at first, by both halves of weights, then refills their slots.
func (p pairInputs) multiply(low instruction, dst [][]vec, weights []vec, first int) {
	for half, i := range []instruction{low, smlal2} {
		for n := range dst {
			p.emitEach(i, dst[n], weights, p.slots[(first+n)%len(p.slots)][half])
		}
	}
	for n := range dst {
		p.fetch(first + n + len(p.slots))
	}
}

// newWideningLoop adds two products in int16, which weights in [-127, 127] cannot overflow. It is software
// pipelined: a step's last products are accumulated in the next step, while that step's inputs load.
func (m neon) newWideningLoop(patchCount, vectors int) innerLoop {
	p := m.newPairInputs(patchCount, 2)
	groupSize := len(p.slots)
	products := m.s.allocateVectors(groupSize * vectors)
	byPatch := slices.Collect(slices.Chunk(products, vectors))
	addLast := func(accumulators [][]vec) {
		m.emitEach(sadalp, slices.Concat(accumulators[len(accumulators)-groupSize:]...), products)
	}
	return innerLoop{
		start: func() {
			for _, gemmVariant := range products {
				m.zero(gemmVariant)
			}
		},
		fetch: p.fillSlots,
		multiplyAdd: func(s stepOperands) {
			for first := 0; first < patchCount; first += groupSize {
				if first > 0 || !s.first {
					addLast(s.accumulators[:cmp.Or(first, patchCount)])
				}
				p.multiply(smull, byPatch, s.weights, first)
			}
		},
		finish: addLast,
	}
}

func (m neon) newChainedLoop(patchCount, _ int) innerLoop {
	p := m.newPairInputs(patchCount, 3)
	return innerLoop{
		fetch: p.fillSlots,
		multiplyAdd: func(s stepOperands) {
			low := smlal
			if s.first {
				low = smull
			}
			for first := 0; first < patchCount; first += 2 {
				p.multiply(low, s.accumulators[first:min(first+2, patchCount)], s.weights, first)
			}
		},
		widen: func(accumulators []vec, from address, spare []vec) []vec {
			m.loadVectors(spare, from)
			m.emitEach(sadalp, spare, accumulators)
			return spare
		},
	}
}

// wrapUnsigned builds the inner loop of the sparse GEMV. A skipped pixel must count as 0, not -128, so it
// multiplies unsigned pixels by weight + 128. One extra accumulator, whose weights are all 128, computes the
// correction to subtract.
func (m neon) wrapUnsigned(newInnerLoop func(vectors int, xorMask vec) innerLoop) func(int, int) innerLoop {
	return func(_, vectors int) innerLoop {
		correction, signBits := m.s.allocateVector(), m.s.allocateVector()
		m.s.emitVector(moviSignBits, signBits)
		inner := newInnerLoop(vectors+1, signBits)
		return innerLoop{
			start: func() { m.zero(correction) },
			fetch: inner.fetch,
			multiplyAdd: func(s stepOperands) {
				s.accumulators, s.weights = [][]vec{append([]vec{correction}, s.accumulators[0]...)}, append([]vec{signBits}, s.weights...)
				inner.multiplyAdd(s)
			},
			finish: func(accumulators [][]vec) { m.emitEach(laneOps[subInt], accumulators[0], accumulators[0], correction) },
		}
	}
}

func (m neon) newUnsignedLoop(vectors int, xorMask vec) innerLoop {
	p, products := m.newPairInputs(1, 1), m.s.allocateVectors(vectors)
	return innerLoop{fetch: p.fillSlots, multiplyAdd: func(s stepOperands) {
		m.emitEach(laneOps[xor], p.slots[0], p.slots[0], xorMask)
		for half, multiply := range []instruction{umull, umull2} {
			m.emitEach(multiply, products, s.weights, p.slots[0][half])
			m.emitEach(uadalp, s.accumulators[0], products)
		}
	}}
}
