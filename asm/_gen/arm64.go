package main

import (
	"fmt"
	"math/bits"
)

// arm64 is the scalar instruction set of AArch64. R18 and R28 are reserved, and the assembler overwrites R27.
type arm64 struct{ s *emitter }

const (
	arm64Args reg = "R0"
	// arm64Scratch holds a field or an address for one instruction.
	arm64Scratch reg = "R17"
)

func (m arm64) emitter() *emitter { return m.s }

func (m arm64) begin(name, args string) string {
	var registers []reg
	for i := 1; i <= 26; i++ {
		if r := reg(fmt.Sprint("R", i)); r != arm64Scratch && r != "R18" {
			registers = append(registers, r)
		}
	}
	name = m.s.beginFunction(name, args, registers)
	m.s.emit("MOVD", "a+0(FP)", arm64Args)
	return name
}

func (m arm64) end() { m.s.emit("RET") }

func (m arm64) field(name string) string { return fmt.Sprintf("%s_%s(%s)", m.s.args, name, arm64Args) }

// resolveIndex returns an equivalent address with no index register, computing base + index in arm64Scratch.
func (m arm64) resolveIndex(a address) address {
	if a.index == "" {
		return a
	}
	m.addScaled(arm64Scratch, a.base, a.index, a.scale)
	return at(arm64Scratch, a.offset)
}

func (arm64) memory(a address) string {
	switch {
	case a.index == "":
		return fmt.Sprintf("%d(%s)", a.offset, a.base)
	case a.scale == 1:
		return fmt.Sprintf("(%s)(%s)", a.base, a.index)
	default:
		return fmt.Sprintf("(%s)(%s)", a.base, shifted(a.index, a.scale))
	}
}

func shifted(r reg, scale int) string {
	if scale == 1 {
		return string(r)
	}
	return fmt.Sprintf("%s<<%d", r, bits.TrailingZeros(uint(scale)))
}

func (m arm64) load(dst reg, field string)         { m.s.emit("MOVD", m.field(field), dst) }
func (m arm64) store(field string, src reg)        { m.s.emit("MOVD", src, m.field(field)) }
func (m arm64) addressOf(dst reg, field string)    { m.s.emit("MOVD", "$"+m.field(field), dst) }
func (m arm64) loadInt32(dst reg, from address)    { m.s.emit("MOVWU", m.memory(from), dst) }
func (m arm64) set(dst reg, value int)             { m.s.emit("MOVD", immediate(value), dst) }
func (m arm64) move(dst, src reg)                  { m.s.emit("MOVD", src, dst) }
func (m arm64) addScaled(dst, a, b reg, scale int) { m.s.emit("ADD", shifted(b, scale), a, dst) }
func (m arm64) jump(label string)                  { m.s.emit("B", label) }

func (m arm64) add(dst reg, value int) {
	if value < 0 {
		m.s.emit("SUB", immediate(-value), dst)
	} else {
		m.s.emit("ADD", immediate(value), dst)
	}
}

func (m arm64) addField(dst reg, field string) {
	m.load(arm64Scratch, field)
	m.addScaled(dst, dst, arm64Scratch, 1)
}

func (m arm64) multiply(dst, src reg, value int) {
	m.set(arm64Scratch, value)
	m.s.emit("MULW", arm64Scratch, src, dst)
}

func (m arm64) subtractPointers(pointer, start reg) {
	m.s.emit("SUB", start, pointer)
	m.s.emit("LSR", immediate(2), pointer)
}

func (m arm64) branch(c condition, label string) {
	m.s.emit([...]string{equal: "BEQ", notEqual: "BNE", less: "BLT", greater: "BGT", lessOrEqual: "BLE"}[c], label)
}

func (m arm64) compare(a, b reg) { m.s.emit("CMP", b, a) }

func (m arm64) jumpIfZero(a reg, c condition, label string) {
	m.s.emit("CMP", immediate(0), a)
	m.branch(c, label)
}

func (m arm64) decrementAndLoop(counter reg, n int, label string) {
	m.s.emit("SUBS", immediate(n), counter)
	m.branch(greater, label)
}
