package main

import (
	"fmt"
	"strconv"
	"strings"
)

// instruction is an AArch64 Advanced SIMD instruction. Its syntax names the registers Vd, Vn and Vm,
// which emitVector takes in that order.
type instruction struct {
	syntax string
	// opcode is zero if Go's assembler accepts syntax.
	opcode uint32
}

// mnemonic describes an instruction in Go's syntax, in which the destination is last.
func mnemonic(syntax string) instruction { return instruction{syntax: syntax} }

// word describes an instruction that Go's assembler lacks, in Arm's syntax. opcode is its encoding in the Arm
// Architecture Reference Manual with all registers zero: Rd is at bit 0, Rn at 5 and Rm at 16. A test checks
// every emitted WORD against LLVM's assembler.
func word(opcode uint32, syntax string) instruction {
	return instruction{syntax: syntax, opcode: opcode}
}

var (
	laneOps = [...]instruction{
		addFloat:      mnemonic("VFADD Vm.S4, Vn.S4, Vd.S4"),
		subFloat:      mnemonic("VFSUB Vm.S4, Vn.S4, Vd.S4"),
		mulFloat:      mnemonic("VFMUL Vm.S4, Vn.S4, Vd.S4"),
		divFloat:      mnemonic("VFDIV Vm.S4, Vn.S4, Vd.S4"),
		minFloat:      mnemonic("VFMIN Vm.S4, Vn.S4, Vd.S4"),
		maxFloat:      mnemonic("VFMAX Vm.S4, Vn.S4, Vd.S4"),
		addInt:        mnemonic("VADD Vm.S4, Vn.S4, Vd.S4"),
		subInt:        mnemonic("VSUB Vm.S4, Vn.S4, Vd.S4"),
		mulInt:        mnemonic("VMUL Vm.S4, Vn.S4, Vd.S4"),
		maxInt:        mnemonic("VSMAX Vm.S4, Vn.S4, Vd.S4"),
		maxActivation: mnemonic("VSMAX Vm.B16, Vn.B16, Vd.B16"),
		xor:           mnemonic("VEOR Vm.B16, Vn.B16, Vd.B16"),
	}

	and    = mnemonic("VAND Vm.B16, Vn.B16, Vd.B16")
	orr    = mnemonic("VORR Vm.B16, Vn.B16, Vd.B16")
	bic    = mnemonic("VBIC Vm.B16, Vn.B16, Vd.B16")
	fmla   = mnemonic("VFMLA Vm.S4, Vn.S4, Vd.S4")
	fmls   = mnemonic("VFMLS Vm.S4, Vn.S4, Vd.S4")
	smin   = mnemonic("VSMIN Vm.S4, Vn.S4, Vd.S4")
	umin   = mnemonic("VUMIN Vm.S4, Vn.S4, Vd.S4")
	frecpe = word(0x4ea1d800, "frecpe Vd.4s, Vn.4s")
	orrOne = word(0x4f001420, "orr Vd.4s, #1")
	cmeq   = mnemonic("VCMEQ Vm.S4, Vn.S4, Vd.S4")
	cmgt   = mnemonic("VCMGT Vm.S4, Vn.S4, Vd.S4")
	fcmgt  = mnemonic("VFCMGT Vm.S4, Vn.S4, Vd.S4")
	addv   = mnemonic("VADDV Vn.S4, Vd")
	scvtf  = mnemonic("VSCVTF Vn.S4, Vd.S4")
	fsqrt  = mnemonic("VFSQRT Vn.S4, Vd.S4")
	fcvtns = word(0x4e21a800, "fcvtns Vd.4s, Vn.4s")

	moviZero     = word(0x6f00e400, "movi Vd.2d, #0")
	moviSignBits = mnemonic("VMOVI $128, Vd.B16")

	uxtlFrom8   = mnemonic("VUXTL Vn.B8, Vd.H8")
	uxtl2From8  = mnemonic("VUXTL2 Vn.B16, Vd.H8")
	uxtlFrom16  = mnemonic("VUXTL Vn.H4, Vd.S4")
	uxtl2From16 = mnemonic("VUXTL2 Vn.H8, Vd.S4")
	sqxtn       = mnemonic("VSQXTN Vn.S4, Vd.H4")
	sqxtn2      = mnemonic("VSQXTN2 Vn.S4, Vd.H8")
	sqxtun      = mnemonic("VSQXTUN Vn.H8, Vd.B8")
	sqxtun2     = mnemonic("VSQXTUN2 Vn.H8, Vd.B16")

	sqxtnFrom16   = mnemonic("VSQXTN Vn.H8, Vd.B8")
	sqxtn2From16  = mnemonic("VSQXTN2 Vn.H8, Vd.B16")
	uzp1Halfwords = mnemonic("VUZP1 Vm.H8, Vn.H8, Vd.H8")
	zip1Bytes     = mnemonic("VZIP1 Vm.B16, Vn.B16, Vd.B16")
	zip2Bytes     = mnemonic("VZIP2 Vm.B16, Vn.B16, Vd.B16")
	zip1Halfwords = mnemonic("VZIP1 Vm.H8, Vn.H8, Vd.H8")
	zip2Halfwords = mnemonic("VZIP2 Vm.H8, Vn.H8, Vd.H8")

	sdotByVector  = word(0x4e809400, "sdot Vd.4s, Vn.16b, Vm.16b")
	fmlaByElement = word(0x4f801000, "fmla Vd.4s, Vn.4s, Vm.s[0]")
	sdotByElement = word(0x4f80e000, "sdot Vd.4s, Vn.16b, Vm.4b[0]")
	udotByElement = word(0x6f80e000, "udot Vd.4s, Vn.16b, Vm.4b[0]")
	smull         = mnemonic("VSMULL Vm.B8, Vn.B8, Vd.H8")
	smull2        = mnemonic("VSMULL2 Vm.B16, Vn.B16, Vd.H8")
	saddw         = word(0x0e601000, "saddw Vd.4s, Vn.4s, Vm.4h")
	saddw2        = word(0x4e601000, "saddw2 Vd.4s, Vn.4s, Vm.8h")
	smlal         = mnemonic("VSMLAL Vm.B8, Vn.B8, Vd.H8")
	smlal2        = mnemonic("VSMLAL2 Vm.B16, Vn.B16, Vd.H8")
	umull         = mnemonic("VUMULL Vm.B8, Vn.B8, Vd.H8")
	umull2        = mnemonic("VUMULL2 Vm.B16, Vn.B16, Vd.H8")
	sadalp        = word(0x4e606800, "sadalp Vd.4s, Vn.8h")
	uadalp        = word(0x6e606800, "uadalp Vd.4s, Vn.8h")
)

// emitVector emits i with the registers Vd, Vn and Vm, or as many of them as it has.
func (e *emitter) emitVector(i instruction, registers ...vec) {
	text, encoding := i.syntax, i.opcode
	for n, v := range registers {
		text = strings.Replace(text, [...]string{"Vd", "Vn", "Vm"}[n], "V"+strconv.Itoa(v.number), 1)
		encoding |= uint32(v.number) << [...]int{0, 5, 16}[n]
	}
	if i.opcode != 0 {
		text = fmt.Sprintf("WORD $0x%08x // %s", encoding, text)
	}
	e.emit(text)
}

func formatVector(v vec, arrangement string) string {
	return "V" + strconv.Itoa(v.number) + "." + arrangement
}

func formatScalar(v vec) string { return "F" + strconv.Itoa(v.number) }
