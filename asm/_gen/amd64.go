package main

import "fmt"

// amd64 is the scalar instruction set of x86-64. A microkernel may overwrite every register except BP and SP.
type amd64 struct{ s *emitter }

const amd64Args reg = "AX"

func (m amd64) emitter() *emitter { return m.s }

func (m amd64) begin(name, args string) string {
	// A function called through a Go function value has R14 restored by its ABI wrapper, and one that
	// references no global variable may use R15 even when linked dynamically.
	name = m.s.beginFunction(name, args, []reg{"BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"})
	m.s.emit("MOVQ", "a+0(FP)", amd64Args)
	return name
}

func (m amd64) end() {
	m.s.emit("VZEROUPPER")
	m.s.emit("RET")
}

func (m amd64) field(name string, offset int) string {
	if offset != 0 {
		return fmt.Sprintf("(%s_%s+%d)(%s)", m.s.args, name, offset, amd64Args)
	}
	return fmt.Sprintf("%s_%s(%s)", m.s.args, name, amd64Args)
}

func (amd64) memory(a address) string {
	text := fmt.Sprintf("%d(%s)", a.offset, a.base)
	if a.index != "" {
		text += fmt.Sprintf("(%s*%d)", a.index, a.scale)
	}
	return text
}

func (m amd64) load(dst reg, field string)      { m.s.emit("MOVQ", m.field(field, 0), dst) }
func (m amd64) store(field string, src reg)     { m.s.emit("MOVQ", src, m.field(field, 0)) }
func (m amd64) addressOf(dst reg, field string) { m.s.emit("LEAQ", m.field(field, 0), dst) }
func (m amd64) addField(dst reg, field string)  { m.s.emit("ADDQ", m.field(field, 0), dst) }
func (m amd64) loadInt32(dst reg, from address) { m.s.emit("MOVL", m.memory(from), dst) }
func (m amd64) set(dst reg, value int)          { m.s.emit("MOVQ", immediate(value), dst) }
func (m amd64) move(dst, src reg)               { m.s.emit("MOVQ", src, dst) }
func (m amd64) add(dst reg, value int)          { m.s.emit("ADDQ", immediate(value), dst) }
func (m amd64) jump(label string)               { m.s.emit("JMP", label) }

func (m amd64) addScaled(dst, a, b reg, scale int) {
	m.s.emit("LEAQ", m.memory(address{base: a, index: b, scale: scale}), dst)
}

func (m amd64) multiply(dst, src reg, value int) { m.s.emit("IMUL3Q", immediate(value), src, dst) }

func (m amd64) subtractPointers(pointer, start reg) {
	m.s.emit("SUBQ", start, pointer)
	m.s.emit("SHRQ", immediate(2), pointer)
}

func (m amd64) branch(c condition, label string) {
	m.s.emit([...]string{equal: "JEQ", notEqual: "JNE", less: "JLT", greater: "JGT", lessOrEqual: "JLE"}[c], label)
}

func (m amd64) compare(a, b reg) { m.s.emit("CMPQ", a, b) }

func (m amd64) jumpIfZero(a reg, c condition, label string) {
	m.s.emit("TESTQ", a, a)
	m.branch(c, label)
}

func (m amd64) decrementAndLoop(counter reg, n int, label string) {
	m.s.emit("SUBQ", immediate(n), counter)
	m.branch(greater, label)
}
