package main

func (m avx2) listDepthwiseVariants() []convVariant {
	return []convVariant{
		{
			field: "int8Depthwise", symbol: "Int8Depthwise", overwritesAccumulators: true, tapCount: 2, rowCount: tileRows, maxWidth: 32,
			halfTileWidth: 16, countWeightVectors: sameCount, body: m.newDepthwiseLoop,
		},
		{
			field: "chainedDepthwise", symbol: "Int8ChainedDepthwise", isFloat: true, storesBytesOnly: true, tapCount: 2 * depthwiseGroupTaps,
			rowCount: tileRows, maxWidth: 16, countWeightVectors: sameCount, isa: deinterleavedAVX2{m}, emitProducts: m.emitChainedDepthwise,
		},
		{
			field: "float32Depthwise", symbol: "Float32Depthwise", isFloat: true, tapCount: 1, rowCount: tileRows, maxWidth: 24,
			countWeightVectors: sameCount, body: m.newFloatDepthwiseLoop,
		},
	}
}

// deinterleavedAVX2 stores vectors whose low 128-bit lane holds the even channels, and whose high lane the odd ones.
type deinterleavedAVX2 struct{ avx2 }

func (m deinterleavedAVX2) storeActivations(to []address, tile [][]vec, _, scratch vec) {
	m.storeInterleaved(to, tile, scratch, "BW")
}

// emitChainedDepthwise adds all taps in uint16, with no shuffle: both 128-bit lanes get the same 16 channels, and
// every other weight is zero. The weights start with the sums' initial values, which keep them from wrapping below zero.
// A sum becomes the low half of a float32 above 2^23, from which the initial row of the parameters is subtracted.
func (m avx2) emitChainedDepthwise(c *convEmitter) {
	s, tapCount := m.s, c.variant.tapCount
	product, weights := s.allocateVector(), s.allocateVectors(1)
	multiply := func(offset reg, weightIndex int, getAddend func(sum vec) vec) {
		m.loadVectors(weights, at(c.weight, 32*weightIndex))
		for row, x := range c.accumulators {
			m.emit("VBROADCASTI128", product, vec{memory: &address{base: c.inputs[row], index: offset, scale: 1}})
			m.emit("VPMADDUBSW", product, product, weights[0])
			m.emit("VPADDW", x[0], product, getAddend(x[0]))
		}
	}
	c.beginSteps()
	c.add(c.step, 4)
	firstOffset := s.allocateRegister()
	c.loadInt32(firstOffset, at(c.step, 0))
	offsets := c.newOffsetQueue()
	multiply(firstOffset, 1, func(vec) vec { return vec{memory: new(at(c.weight, 0))} })
	s.label("group")
	for tap := range tapCount {
		multiply(offsets.get(tap), 2+tap, func(sum vec) vec { return sum })
		offsets.refill(tap)
	}
	c.add(c.step, 4*tapCount)
	c.add(c.weight, 32*tapCount)
	jumpIf(m, c.step, notEqual, c.chainEnd, "group")

	exponent := product
	m.broadcast(exponent, "floatHighHalves", 0)
	c.load(c.parameters, "parameters")
	for index := len(c.accumulators[0]) - 1; index >= 0; index-- {
		m.loadVectors(weights, c.getParameter(initialRow, index))
		for _, x := range c.accumulators {
			m.emit([]string{"VPUNPCKLWD", "VPUNPCKHWD"}[index], x[index], x[0], exponent)
			m.binaryOp(subFloat, x[index], x[index], weights[0])
		}
	}
}

// newDepthwiseLoop interleaves two taps as int16, so that one VPMADDWD multiplies both. That is exact for all weights.
func (m avx2) newDepthwiseLoop(rowCount, vectorCount int) innerLoop {
	if vectorCount == 4 {
		return m.newWideDepthwiseLoop(rowCount)
	}
	first, second, shuffle := m.s.allocateVector(), m.s.allocateVector(), m.s.allocateVector()
	m.s.emit("VMOVUPS", m.field("pairShuffle", 0), m.name(shuffle))
	return innerLoop{multiplyAdd: func(s stepOperands) {
		for row, accumulators := range s.accumulators {
			firstTap, secondTap := consecutiveVectors(s.inputs[row], vectorCount, 8), consecutiveVectors(s.inputs[rowCount+row], vectorCount, 8)
			for i, accumulator := range accumulators {
				m.emit("VPBROADCASTQ", first, firstTap[i])
				m.emit("VPBROADCASTQ", second, secondTap[i])
				m.s.emit("VPBLENDD", immediate(0xcc), m.name(second), m.name(first), m.name(first))
				m.emit("VPSHUFB", first, first, shuffle)
				m.addPairProducts(accumulator, first, first, s.weights[i], s.first)
			}
		}
	}}
}

// newWideDepthwiseLoop unpacks 32 channels within 128-bit lanes, so accumulator i holds channels 4i to 4i+3
// and 4i+16 to 4i+19 until the loop finishes. The weights are packed in that order.
func (m avx2) newWideDepthwiseLoop(rowCount int) innerLoop {
	zero, low, high, pairs := m.s.allocateVector(), m.s.allocateVector(), m.s.allocateVector(), m.s.allocateVector()
	m.zero(zero)
	return innerLoop{
		multiplyAdd: func(s stepOperands) {
			for row, accumulators := range s.accumulators {
				m.loadVectors([]vec{high}, s.inputs[row])
				m.loadVectors([]vec{pairs}, s.inputs[rowCount+row])
				m.emit("VPUNPCKLBW", low, high, pairs)
				m.emit("VPUNPCKHBW", high, high, pairs)
				for i, accumulator := range accumulators {
					m.emit([]string{"VPUNPCKLBW", "VPUNPCKHBW"}[i%2], pairs, []vec{low, high}[i/2], zero)
					m.addPairProducts(accumulator, pairs, pairs, s.weights[i], s.first)
				}
			}
		},
		finish: func(tile [][]vec) {
			for _, x := range tile {
				for _, pair := range [][]vec{x[:2], x[2:]} {
					m.s.emit("VPERM2I128", immediate(0x31), m.name(pair[1]), m.name(pair[0]), m.name(low))
					m.s.emit("VINSERTI128", immediate(1), xmm(pair[1]), m.name(pair[0]), m.name(pair[0]))
					m.emit("VMOVUPS", pair[1], low)
				}
				x[1], x[2] = x[2], x[1]
			}
		},
	}
}

func (m avx2) newFloatDepthwiseLoop(int, int) innerLoop {
	input := m.s.allocateVectors(1)
	return innerLoop{multiplyAdd: func(s stepOperands) {
		for row, accumulators := range s.accumulators {
			for i, value := range m.operands(accumulators, s.inputs[row]) {
				if s.weights[i].memory == nil {
					m.addProduct(accumulators[i], s.weights[i], value)
					continue
				}
				m.loadVectors(input, *value.memory)
				m.addProduct(accumulators[i], input[0], s.weights[i])
			}
		}
	}}
}
