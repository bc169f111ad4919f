package main

import (
	"cmp"
	"fmt"
)

// neon is the Advanced SIMD that every arm64 processor has.
type neon struct{ arm64 }

func newNEON() isa { return neon{arm64{&emitter{prefix: "neon", vectorCount: 32}}} }

func (m neon) laneCount() int          { return 4 }
func (m neon) hasMemoryOperands() bool { return false }
func (m neon) isGEMMOnly() bool        { return false }

// emitEach emits i once for each pair dst[n], src[n], with last as the remaining operands.
func (m neon) emitEach(i instruction, dst, src []vec, last ...vec) {
	for n := range dst {
		m.s.emitVector(i, append([]vec{dst[n], src[n]}, last...)...)
	}
}

func (m neon) transfer(vectors []vec, a address, emit func(mnemonic, memory, registers string)) {
	for a = m.resolveIndex(a); len(vectors) >= 2; vectors, a.offset = vectors[2:], a.offset+32 {
		emit("", m.memory(a), fmt.Sprintf("(%s, %s)", formatScalar(vectors[0]), formatScalar(vectors[1])))
	}
	if len(vectors) == 1 {
		emit("FMOVQ", m.memory(a), formatScalar(vectors[0]))
	}
}

func (m neon) loadVectors(dst []vec, from address) {
	m.transfer(dst, from, func(single, memory, registers string) { m.s.emit(cmp.Or(single, "FLDPQ"), memory, registers) })
}

func (m neon) storeVectors(to address, src []vec) {
	m.transfer(src, to, func(single, memory, registers string) { m.s.emit(cmp.Or(single, "FSTPQ"), registers, memory) })
}

func (m neon) operands(scratch []vec, from address) []vec {
	m.loadVectors(scratch, from)
	return scratch
}

func (m neon) broadcast(dst vec, field string, offset int) {
	m.addressOf(arm64Scratch, field)
	if offset != 0 {
		m.add(arm64Scratch, offset)
	}
	m.s.emit("VLD1R", fmt.Sprintf("(%s)", arm64Scratch), fmt.Sprintf("[%s]", formatVector(dst, "S4")))
}

func (m neon) broadcastRegister(dst vec, src reg) { m.s.emit("VDUP", src, formatVector(dst, "S4")) }
func (m neon) zero(dst vec)                       { m.s.emitVector(moviZero, dst) }
func (m neon) binaryOp(o op, dst, a, b vec)       { m.s.emitVector(laneOps[o], dst, a, b) }
func (m neon) toFloat(dst, src vec)               { m.s.emitVector(scvtf, dst, src) }

func (m neon) registersPerVector() int { return 4 }

// FMLA overwrites its addend, so c is copied first.
func (m neon) fma(factors func(*vectorRegisters) (vec, vec), c vec) []vectorOp {
	return []vectorOp{
		func(r *vectorRegisters) { m.s.emitVector(orr, r.spare, c, c) },
		func(r *vectorRegisters) {
			a, b := factors(r)
			m.s.emitVector(fmla, r.spare, a, b)
			r.x, r.spare = r.spare, r.x
		},
	}
}

func (m neon) scaleAndBias(group []vectorRegisters, scales, biases address) {
	m.loadVectors(selectRegisters(group, func(r vectorRegisters) vec { return r.a }), scales)
	m.loadVectors(selectRegisters(group, func(r vectorRegisters) vec { return r.spare }), biases)
	for i, r := range group {
		m.s.emitVector(fmla, r.spare, r.x, r.a)
		group[i].x, group[i].spare = r.spare, r.x
	}
}

func (m neon) clampExponent(low, high vec) []vectorOp { return clampOps(m, low, high) }

func (m neon) shiftLeft(x vec, bits int) {
	m.s.emit("VSHL", immediate(bits), formatVector(x, "S4"), formatVector(x, "S4"))
}

func (m neon) loadPixels(dst []vec, from address) {
	if len(dst) == 4 {
		x := dst
		m.loadVectors(x[3:], from)
		m.s.emitVector(uxtlFrom8, x[1], x[3])
		m.s.emitVector(uxtl2From8, x[3], x[3])
		for i := 0; i < 4; i += 2 {
			m.s.emitVector(uxtlFrom16, x[i], x[i+1])
			m.s.emitVector(uxtl2From16, x[i+1], x[i+1])
		}
		return
	}
	from = m.resolveIndex(from)
	for i, x := range dst {
		m.s.emit("FMOVS", m.memory(at(from.base, from.offset+4*i)), formatScalar(x))
		m.s.emitVector(uxtlFrom8, x, x)
		m.s.emitVector(uxtlFrom16, x, x)
	}
}

func (m neon) storeUint8(to address, values []vec, _ vec) {
	m.emitEach(fcvtns, values, values)
	if len(values) == 4 {
		x := values
		for i := 0; i < 4; i += 2 {
			m.s.emitVector(sqxtn, x[i], x[i])
			m.s.emitVector(sqxtn2, x[i], x[i+1])
		}
		m.s.emitVector(sqxtun, x[0], x[0])
		m.s.emitVector(sqxtun2, x[0], x[2])
		m.storeVectors(to, x[:1])
		return
	}
	to = m.resolveIndex(to)
	for i, x := range values {
		m.s.emitVector(sqxtn, x, x)
		m.s.emitVector(sqxtun, x, x)
		m.s.emit("FMOVS", formatScalar(x), m.memory(at(to.base, to.offset+4*i)))
	}
}

func (m neon) compareLanes(comparison string, x, bound vec) {
	m.s.emitVector(map[string]instruction{int32Greater: cmgt, float32Greater: fcmgt, bitsNotEqual: cmeq}[comparison], x, x, bound)
}

func (m neon) jumpIfLanesZero(x vec, scratch reg, label string) {
	m.s.emitVector(addv, x, x)
	m.s.emit("FMOVS", formatScalar(x), scratch)
	m.jumpIfZero(scratch, equal, label)
}

// newCompressor sums a constant for each lane that satisfies comparison: the lane's mask bit, plus 1<<8 as a count.
func (m neon) newCompressor(comparison string, pointer reg) func(vec, address, vec) {
	table, mask, count := loadField(m, "table"), m.s.allocateRegister(), m.s.allocateRegister()
	weights, bound := m.s.allocateVector(), m.s.allocateVectors(1)
	for lane := range m.laneCount() {
		m.set(mask, 1<<8|1<<lane)
		m.s.emit("VMOV", mask, formatVector(weights, fmt.Sprintf("S[%d]", lane)))
	}
	return func(x vec, bounds address, firstIndex vec) {
		m.loadVectors(bound, bounds)
		m.compareLanes(comparison, x, bound[0])
		if comparison == bitsNotEqual {
			m.s.emitVector(bic, x, weights, x)
		} else {
			m.s.emitVector(and, x, weights, x)
		}
		m.s.emitVector(addv, x, x)
		m.s.emit("FMOVS", formatScalar(x), mask)
		m.s.emit("LSR", immediate(8), mask, count)
		m.s.emit("AND", immediate(0xf), mask)
		m.loadPixels([]vec{x}, address{base: table, index: mask, scale: 8})
		m.binaryOp(addInt, x, x, firstIndex)
		m.storeVectors(at(pointer, 0), []vec{x})
		m.addScaled(pointer, pointer, count, 4)
	}
}
