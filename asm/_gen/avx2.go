package main

import "fmt"

// avx is what AVX2 and AVX-512 share: the same mnemonics, on Y or Z registers.
type avx struct {
	amd64
	registerPrefix string
	vectorLanes    int
	// xor is the one mnemonic that differs.
	xor string
}

func (m avx) laneCount() int          { return m.vectorLanes }
func (m avx) hasMemoryOperands() bool { return true }
func (m avx) isGEMMOnly() bool        { return false }

func (m avx) name(v vec) string {
	if v.memory != nil {
		return m.memory(*v.memory)
	}
	return fmt.Sprint(m.registerPrefix, v.number)
}

func xmm(v vec) string { return fmt.Sprint("X", v.number) }

// emit takes its operands in Intel's order, destination first.
func (m avx) emit(mnemonic string, vectors ...vec) {
	var operands []any
	for i := len(vectors) - 1; i >= 0; i-- {
		operands = append(operands, m.name(vectors[i]))
	}
	m.s.emit(mnemonic, operands...)
}

// consecutiveVectors returns n adjacent memory operands of the given size in bytes, starting at from.
func consecutiveVectors(from address, n, bytes int) []vec {
	vectors := make([]vec, n)
	for i := range vectors {
		vectors[i].memory = new(from)
		from.offset += bytes
	}
	return vectors
}

func (m avx) operands(scratch []vec, from address) []vec {
	return consecutiveVectors(from, len(scratch), 4*m.vectorLanes)
}

func (m avx) loadVectors(dst []vec, from address) {
	for i, memory := range m.operands(dst, from) {
		m.emit("VMOVUPS", dst[i], memory)
	}
}

func (m avx) storeVectors(to address, src []vec) {
	for i, memory := range m.operands(src, to) {
		m.emit("VMOVUPS", memory, src[i])
	}
}

func (m avx) loadPixels(dst []vec, from address) {
	for i, memory := range consecutiveVectors(from, len(dst), m.vectorLanes) {
		m.emit("VPMOVZXBD", dst[i], memory)
	}
}

func (m avx) broadcast(dst vec, field string, offset int) {
	m.s.emit("VBROADCASTSS", m.field(field, offset), m.name(dst))
}

func (m avx) broadcastRegister(dst vec, src reg) {
	m.s.emit("VMOVD", src, xmm(dst))
	m.s.emit("VPBROADCASTD", xmm(dst), m.name(dst))
}

func (m avx) zero(dst vec)              { m.binaryOp(xor, dst, dst, dst) }
func (m avx) toFloat(dst, src vec)      { m.emit("VCVTDQ2PS", dst, src) }
func (m avx) shiftLeft(x vec, bits int) { m.s.emit("VPSLLD", immediate(bits), m.name(x), m.name(x)) }

func (m avx) registersPerVector() int { return 3 }

func (m avx) fma(factors func(*vectorRegisters) (vec, vec), c vec) []vectorOp {
	return []vectorOp{func(r *vectorRegisters) {
		a, b := factors(r)
		if a != r.x {
			m.emit("VMOVAPS", r.x, a)
		}
		m.emit("VFMADD213PS", r.x, b, c)
	}}
}

func (m avx) scaleAndBias(group []vectorRegisters, scales, biases address) {
	scale, bias := consecutiveVectors(scales, len(group), 4*m.vectorLanes), consecutiveVectors(biases, len(group), 4*m.vectorLanes)
	for i := range group {
		m.emit("VMOVUPS", group[i].a, scale[i])
		m.emit("VFMADD213PS", group[i].x, group[i].a, bias[i])
	}
}

func (m avx) binaryOp(o op, dst, a, b vec) {
	m.emit([...]string{
		addFloat: "VADDPS", subFloat: "VSUBPS", mulFloat: "VMULPS", divFloat: "VDIVPS", minFloat: "VMINPS", maxFloat: "VMAXPS",
		addInt: "VPADDD", subInt: "VPSUBD", mulInt: "VPMULLD", xor: m.xor,
		maxInt: "VPMAXSD", maxActivation: "VPMAXUB",
	}[o], dst, a, b)
}

// newBroadcastStep returns a K step that broadcasts each patch's input to the same register.
// Register renaming removes the false dependencies.
func (m avx) newBroadcastStep(multiplyAdd func(accumulator, input, weights vec, first bool)) func(stepOperands) {
	input := m.s.allocateVector()
	return func(s stepOperands) {
		for patch, accumulators := range s.accumulators {
			m.emit("VBROADCASTSS", input, vec{memory: &s.inputs[patch]})
			for i, accumulator := range accumulators {
				multiplyAdd(accumulator, input, s.weights[i], s.first)
			}
		}
	}
}

// newFusedLoop returns an inner loop with one multiply-add instruction per vector.
func (m avx) newFusedLoop(mnemonic string) func(int, int) innerLoop {
	return func(int, int) innerLoop {
		return innerLoop{multiplyAdd: m.newBroadcastStep(func(accumulator, input, weights vec, _ bool) { m.emit(mnemonic, accumulator, input, weights) })}
	}
}

// avx2 also needs FMA.
type avx2 struct{ avx }

func newAVX2() isa {
	return avx2{avx{amd64: amd64{&emitter{prefix: "avx2", vectorCount: 16}}, registerPrefix: "Y", vectorLanes: 8, xor: "VPXOR"}}
}

func (m avx2) gemmVariants() []gemmVariant {
	fma := m.newFusedLoop("VFMADD231PS")
	return []gemmVariant{
		{name: "int8", dense: m.newWideningLoop, sparse: m.newWideningLoop, gemmVectors: 3, gemvVectors: 13},
		{name: "chained", symbolType: "Int8Chained", dense: m.newChainedLoop, gemmVectors: 3, gemvVectors: 13},
		{name: "int16", dense: m.newInt16Loop, sparse: m.newInt16Loop, gemmVectors: 3, gemvVectors: 13},
		{name: "float32", dense: fma, sparse: fma, gemmVectors: 3, gemvVectors: 13},
	}
}

// fillOnes sets every int16 lane to 1: VPMADDWD by ones adds adjacent lanes into int32.
func (m avx2) fillOnes(ones vec) {
	m.emit("VPCMPEQW", ones, ones, ones)
	m.emit("VPABSW", ones, ones)
}

// newWideningLoop widens the int16 pair sums to int32 at every step.
func (m avx2) newWideningLoop(int, int) innerLoop {
	pairs, ones := m.s.allocateVector(), m.s.allocateVector()
	m.fillOnes(ones)
	return innerLoop{multiplyAdd: m.newBroadcastStep(func(accumulator, input, weights vec, _ bool) {
		m.emit("VPMADDUBSW", pairs, input, weights)
		m.emit("VPMADDWD", pairs, pairs, ones)
		m.binaryOp(addInt, accumulator, accumulator, pairs)
	})}
}

// newInt16Loop cannot saturate. It has as many multiplies per pixel as newWideningLoop, but twice the loads.
func (m avx2) newInt16Loop(int, int) innerLoop {
	pairs := m.s.allocateVector()
	return innerLoop{multiplyAdd: m.newBroadcastStep(func(accumulator, input, weights vec, _ bool) {
		m.emit("VPMADDWD", pairs, input, weights)
		m.binaryOp(addInt, accumulator, accumulator, pairs)
	})}
}

func (m avx2) loadPixelsInt16(dst []vec, from address) {
	for i, memory := range consecutiveVectors(from, len(dst), 2*m.vectorLanes) {
		m.emit("VPMOVZXBW", dst[i], memory)
	}
}

// newChainedLoop accumulates in int16, and widens once at the end of the chain.
func (m avx2) newChainedLoop(int, int) innerLoop {
	pairs := m.s.allocateVector()
	return innerLoop{
		multiplyAdd: m.newBroadcastStep(func(accumulator, input, weights vec, first bool) {
			if first {
				m.emit("VPMADDUBSW", accumulator, input, weights)
				return
			}
			m.emit("VPMADDUBSW", pairs, input, weights)
			m.emit("VPADDW", accumulator, accumulator, pairs)
		}),
		finish: func([][]vec) { m.fillOnes(pairs) },
		widen: func(accumulators []vec, from address, _ []vec) []vec {
			for i, previous := range m.operands(accumulators, from) {
				m.emit("VPMADDWD", accumulators[i], accumulators[i], pairs)
				m.binaryOp(addInt, accumulators[i], accumulators[i], previous)
			}
			return accumulators
		},
	}
}

// prefetchAhead prefetches vectorCount vectors well past to, in a stream that the processor's own prefetcher does not
// keep up with.
func (m avx2) prefetchAhead(to address, vectorCount int) {
	const distance, cacheLineBytes = 2048, 64
	for offset := 0; offset < 4*m.laneCount()*vectorCount; offset += cacheLineBytes {
		m.s.emit("PREFETCHT0", m.memory(address{base: to.base, index: to.index, scale: to.scale, offset: to.offset + distance + offset}))
	}
}

func (m avx2) clampExponent(low, high vec) []vectorOp { return clampOps(m, low, high) }

func (m avx2) storeUint8(to address, values []vec, scratch vec) {
	for i, memory := range consecutiveVectors(to, len(values), m.vectorLanes) {
		x := values[i]
		m.emit("VCVTPS2DQ", x, x)
		m.s.emit("VEXTRACTI128", immediate(1), m.name(x), xmm(scratch))
		m.s.emit("VPACKSSDW", xmm(scratch), xmm(x), xmm(x))
		m.s.emit("VPACKUSWB", xmm(x), xmm(x), xmm(x))
		m.s.emit("VMOVQ", xmm(x), m.name(memory))
	}
}

// greaterThan is VCMPPS's predicate for an ordered, quiet a > b.
const greaterThan = 0x1e

func (m avx2) compareLanes(comparison string, x, bound vec) {
	switch comparison {
	case int32Greater:
		m.emit("VPCMPGTD", x, x, bound)
	case float32Greater:
		m.s.emit("VCMPPS", immediate(greaterThan), m.name(bound), m.name(x), m.name(x))
	default:
		m.emit("VPCMPEQD", x, x, bound)
	}
}

func (m avx2) jumpIfLanesZero(x vec, scratch reg, label string) {
	m.s.emit("VMOVMSKPS", m.name(x), scratch)
	m.jumpIfZero(scratch, equal, label)
}

func (m avx2) newCompressor(comparison string, pointer reg) func(vec, address, vec) {
	table, mask := loadField(m, "table"), m.s.allocateRegister()
	return func(x vec, bounds address, firstIndex vec) {
		m.compareLanes(comparison, x, vec{memory: &bounds})
		m.s.emit("VMOVMSKPS", m.name(x), mask)
		if comparison == bitsNotEqual {
			m.s.emit("XORL", immediate(0xff), mask)
		}
		m.loadPixels([]vec{x}, address{base: table, index: mask, scale: 8})
		m.binaryOp(addInt, x, x, firstIndex)
		m.storeVectors(at(pointer, 0), []vec{x})
		m.s.emit("POPCNTL", mask, mask)
		m.addScaled(pointer, pointer, mask, 4)
	}
}
