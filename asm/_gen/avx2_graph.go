package main

import (
	"fmt"
	"slices"
)

// maxChainLength is asm's maxConvChainLength.
const maxChainLength = 4

func (m avx2) convVariants() []convVariant {
	variants := []convVariant{
		{field: "int8[0]", symbol: "Int8Conv", tapCount: 1, rowCount: tileRows, maxWidth: 24, countWeightVectors: sameCount, body: m.newWideningLoop},
		{
			field: "int16", symbol: "Int16Conv", readsInt16: true, overwritesAccumulators: true, tapCount: 2, rowCount: tileRows, maxWidth: 24,
			countWeightVectors: func(vectorCount int) int { return 2 * vectorCount }, prefetches: true, body: m.addPrefetching(m.newInt16ConvLoop),
		},
		{
			field: "float32", symbol: "Float32Conv", isFloat: true, tapCount: 1, rowCount: tileRows, maxWidth: 24,
			countWeightVectors: sameCount, prefetches: true, body: m.addPrefetching(m.newFusedLoop("VFMADD231PS")),
		},
	}
	for length := 2; length <= maxChainLength; length++ {
		variants = append(variants, convVariant{
			field: fmt.Sprintf("int8[%d]", length-1), symbol: fmt.Sprintf("Int8Chain%dConv", length), tapCount: length, rowCount: tileRows, maxWidth: 24,
			countWeightVectors: func(vectorCount int) int { return vectorCount * length }, emitProducts: m.emitChainedProducts,
		})
	}
	return append(variants, m.listDepthwiseVariants()...)
}

// addPrefetching makes each iteration of a tile's loop prefetch at convArgs.prefetchAddress. One pixel reads
// each weight once, often from main memory, so its loop prefetches its own weights.
func (m avx2) addPrefetching(newLoop func(int, int) innerLoop) func(int, int) innerLoop {
	return func(rowCount, vectorCount int) innerLoop {
		loop := newLoop(rowCount, vectorCount)
		if rowCount == 1 {
			return innerLoop{multiplyAdd: func(s stepOperands) {
				m.prefetchAhead(*s.weights[0].memory, len(s.weights))
				loop.multiplyAdd(s)
			}}
		}
		pointer := m.s.allocateRegister()
		return innerLoop{
			start: func() { m.load(pointer, "prefetchAddress") },
			multiplyAdd: func(s stepOperands) {
				if !s.isSecond {
					m.s.emit("PREFETCHT1", m.memory(at(pointer, 0)))
					m.addField(pointer, "prefetchStride")
				}
				loop.multiplyAdd(s)
			},
			finish: func([][]vec) { m.store("prefetchAddress", pointer) },
		}
	}
}

// newInt16ConvLoop multiplies two steps of two int16 inputs each, which no weights can saturate.
func (m avx2) newInt16ConvLoop(rowCount, vectorCount int) innerLoop {
	products := m.s.allocateVectors(vectorCount)
	input, weights := products[vectorCount-1], m.s.allocateVectors(min(vectorCount, m.s.freeVectorCount()))
	m.s.allocateVectors(m.s.freeVectorCount()) // The loop then gets every weight as a memory operand.
	return innerLoop{multiplyAdd: func(s stepOperands) {
		for step := range 2 {
			operands := m.loadSharedWeights(weights, *s.weights[step*vectorCount].memory, rowCount, vectorCount)
			for row, accumulators := range s.accumulators {
				m.emit("VBROADCASTSS", input, vec{memory: &s.inputs[step*rowCount+row]})
				isFirst := s.first && step == 0
				targets := products
				if isFirst {
					targets = accumulators
				}
				for i, target := range targets {
					m.emit("VPMADDWD", target, input, operands[i])
				}
				for i := 0; !isFirst && i < vectorCount; i++ {
					m.binaryOp(addInt, accumulators[i], accumulators[i], products[i])
				}
			}
		}
	}}
}

// addPairProducts adds the sums of adjacent int16 products of a and b to accumulator, or sets it to them if isFirst.
func (m avx2) addPairProducts(accumulator, scratch, a, b vec, isFirst bool) {
	if isFirst {
		m.emit("VPMADDWD", accumulator, a, b)
		return
	}
	m.emit("VPMADDWD", scratch, a, b)
	m.binaryOp(addInt, accumulator, accumulator, scratch)
}

// emitChainedProducts adds the products of each chain's steps in int16, and widens them once. A large tile has
// registers only for the int16 sums, so between chains its int32 accumulators wait in convArgs.spills.
func (m avx2) emitChainedProducts(c *convEmitter) {
	s, vectorCount, accumulators := m.s, len(c.accumulators[0]), slices.Concat(c.accumulators...)
	input, product, weights := s.allocateVector(), s.allocateVector(), s.allocateVectors(min(vectorCount, 2))
	spills, sums := s.allocateRegister(), accumulators
	isSpilled := s.freeVectorCount() < len(accumulators)
	if isSpilled {
		c.load(spills, "spills")
	} else {
		sums = s.allocateVectors(len(accumulators))
	}
	c.beginSteps()
	offsets := c.newOffsetQueue()
	emitChain := func(isFirst bool) {
		for step := range c.variant.tapCount {
			operands := m.loadSharedWeights(weights, at(c.weight, 32*vectorCount*step), len(c.inputs), vectorCount)
			for row, pixel := range c.inputs {
				m.emit("VBROADCASTSS", input, vec{memory: &address{base: pixel, index: offsets.get(step), scale: 1}})
				for i, sum := range sums[row*vectorCount:][:vectorCount] {
					if step > 0 {
						m.emit("VPMADDUBSW", product, input, operands[i])
						m.emit("VPADDW", sum, sum, product)
						continue
					}
					if isSpilled && !isFirst {
						m.storeVectors(at(spills, 32*(row*vectorCount+i)), []vec{sum})
					}
					m.emit("VPMADDUBSW", sum, input, operands[i])
				}
			}
			offsets.refill(step)
		}
		ones := input
		m.broadcast(ones, "int16Ones", 0)
		for i, accumulator := range accumulators {
			if isSpilled && !isFirst {
				m.emit("VPMADDWD", accumulator, accumulator, ones)
				m.binaryOp(addInt, accumulator, accumulator, vec{memory: new(at(spills, 32*i))})
			} else {
				m.addPairProducts(accumulator, product, sums[i], ones, isFirst)
			}
		}
		c.add(c.step, 4*c.variant.tapCount)
		c.advanceWeights()
	}
	emitChain(true)
	c.branch(equal, "summed")
	s.label("chain")
	emitChain(false)
	c.branch(notEqual, "chain")
	s.label("summed")
}

// loadSharedWeights returns vectorCount operands at from. If several pixels use them, the first are loaded into registers.
func (m avx2) loadSharedWeights(registers []vec, from address, rowCount, vectorCount int) []vec {
	operands := consecutiveVectors(from, vectorCount, 32)
	if rowCount > 1 {
		m.loadVectors(registers, from)
		copy(operands, registers)
	}
	return operands
}

func (m avx2) addProduct(accumulator, a, b vec) { m.emit("VFMADD231PS", accumulator, a, b) }
func (m avx2) prepareSignMask(vec)              {}
func (m avx2) squareRoot(x vec)                 { m.emit("VSQRTPS", x, x) }

func (m avx2) shiftRightSigned(x vec, bits int) {
	m.s.emit("VPSRAD", immediate(bits), m.name(x), m.name(x))
}

func (m avx2) scaleColumn(tile [][]vec, index int, scale vec, bias address, scratch []vec) {
	m.loadVectors(scratch[:1], bias)
	for _, row := range tile {
		m.emit("VFMADD213PS", row[index], scale, scratch[0])
	}
}

func (m avx2) loadActivations(dst []vec, from address, _ vec) { m.loadPixels(dst, from) }

func (m avx2) storeActivations(to []address, tile [][]vec, _, scratch vec) {
	m.storeInterleaved(to, tile, scratch, "DQ")
}

// storeInterleaved packs four vectors at a time, whichever rows they belong to. It interleaves the 128-bit lanes of
// each in units that the suffix of VPUNPCKL names.
func (m avx2) storeInterleaved(to []address, tile [][]vec, scratch vec, unit string) {
	var targets []vec
	for row, values := range tile {
		targets = append(targets, consecutiveVectors(to[row], len(values), 8)...)
	}
	for x := range slices.Chunk(slices.Concat(tile...), 4) {
		for _, value := range x {
			m.emit("VCVTPS2DQ", value, value)
		}
		for pair := range slices.Chunk(x, 2) {
			m.emit("VPACKSSDW", pair[0], pair[0], pair[len(pair)-1])
		}
		m.emit("VPACKUSWB", x[0], x[0], x[(len(x)-1)/2*2])
		m.s.emit("VEXTRACTI128", immediate(1), m.name(x[0]), xmm(scratch))
		if len(x) > 2 {
			m.s.emit("VPUNPCKH"+unit, xmm(scratch), xmm(x[0]), xmm(x[2]))
		}
		m.s.emit("VPUNPCKL"+unit, xmm(scratch), xmm(x[0]), xmm(x[0]))
		for pair := range slices.Chunk(x, 2) {
			m.storeHalves(targets[:len(pair)], pair[0])
			targets = targets[len(pair):]
		}
	}
}

// storeHalves stores the low 8 bytes of x at targets[0], and the next 8 at targets[1] if there is one.
func (m avx2) storeHalves(targets []vec, x vec) {
	if len(targets) == 2 && targets[0].memory.base == targets[1].memory.base {
		m.s.emit("VMOVUPS", xmm(x), m.name(targets[0]))
		return
	}
	for i, target := range targets {
		m.s.emit([]string{"VMOVQ", "VMOVHPS"}[i], xmm(x), m.name(target))
	}
}
