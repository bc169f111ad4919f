package main

import "slices"

// sigmoidInterleave is the number of vectors in flight. One vector's operations form a dependency chain of about
// 140 cycles on the Cortex-A72, and each vector needs up to 4 of the 32 registers.
const sigmoidInterleave = 8

// A sigmoidEmitter emits the logistic and tanh epilogues for AArch64, with the results of activationOps.
// Constants stay in memory: a load takes no slot of a vector pipeline, unlike the copy that FMLA's addend would need.
type sigmoidEmitter struct {
	neon
	accumulatorType, kind string
	// constants points to epilogueArgs.broadcasts, whose vectors hold the fields of constantNames.
	constants     reg
	constantNames []fieldWord
	free          []vec
	vectorCount   int
}

// fieldWord identifies a 32-bit word of the arguments.
type fieldWord struct {
	field string
	index int
}

// emitSigmoidEpilogue emits the body of an epilogue.
func (m neon) emitSigmoidEpilogue(accumulatorType, kind, outputType string) {
	e := &sigmoidEmitter{neon: m, accumulatorType: accumulatorType, kind: kind, constants: m.s.allocateRegister()}
	accumulators, output, rowCount := loadField(m, "accumulators"), loadField(m, "output"), loadField(m, "rowCount")
	scales, biases := loadField(m, "scales"), loadField(m, "biases")
	registers := m.s.allocateVectors(m.s.freeVectorCount())
	e.spillConstants(outputType, registers)
	loop := newRowLoop(m, "unitCount", m.laneCount(), sigmoidInterleave)

	m.s.label("row")
	loop.emitRow(func(vectorCount int) {
		e.free, e.vectorCount = slices.Clone(registers), vectorCount
		x, scale, z := e.loadGroup(loop.element(accumulators, 4, 0)), e.loadGroup(loop.element(scales, 4, 0)), e.loadGroup(loop.element(biases, 4, 0))
		if accumulatorType == int32Accumulator {
			e.apply(scvtf, x, x)
		}
		e.apply(fmla, z, x, scale)
		e.release(x, scale)
		// A single vector is bound by latency, and that of FDIV is the shorter.
		codes := e.computeSigmoid(z, vectorCount == 1)
		if outputType == float32Output {
			m.storeVectors(loop.element(output, 4, 0), codes)
			return
		}
		codes = e.multiplyAdd(codes, e.loadConstant("inverseScale", 0, 1), "zeroPoint", 0)
		if kind == tanh {
			e.applyConstant(laneOps[maxFloat], codes, codes, "outputMin")
		}
		for i := 0; i < vectorCount; i += 4 {
			m.storeUint8(loop.element(output, 1, i), codes[i:min(i+4, vectorCount)], vec{})
		}
	})
	m.addField(accumulators, "rowStride")
	m.addField(output, "outputStride")
	m.decrementAndLoop(rowCount, 1, "row")
}

func (e *sigmoidEmitter) getPolyDegree() int {
	if e.accumulatorType == int32Accumulator {
		return int32PolyDegree
	}
	return float32PolyDegree
}

func (e *sigmoidEmitter) spillConstants(outputType string, scratch []vec) {
	fields := []string{"low", "high", "one", "exponentBias"}
	if outputType == uint8Output {
		fields = append(fields, "inverseScale", "zeroPoint", "outputMin")
	}
	for _, field := range fields {
		e.constantNames = append(e.constantNames, fieldWord{field: field})
	}
	for i := range e.getPolyDegree() {
		e.constantNames = append(e.constantNames, fieldWord{field: "poly", index: i})
	}
	for i, name := range e.constantNames {
		e.broadcast(scratch[i], name.field, 4*name.index)
	}
	e.addressOf(e.constants, "broadcasts")
	e.storeVectors(at(e.constants, 0), scratch[:len(e.constantNames)])
}

func (e *sigmoidEmitter) allocate(count int) (group []vec) {
	group, e.free = slices.Clone(e.free[:count]), e.free[count:]
	return group
}

func (e *sigmoidEmitter) release(groups ...[]vec) {
	e.free = append(e.free, slices.Concat(groups...)...)
}

func (e *sigmoidEmitter) loadGroup(from address) []vec {
	group := e.allocate(e.vectorCount)
	e.loadVectors(group, from)
	return group
}

// loadConstant returns count registers that each hold a constant.
func (e *sigmoidEmitter) loadConstant(field string, index, count int) []vec {
	group := e.allocate(count)
	for i := range group {
		e.loadVectors(group[i:i+1], at(e.constants, 16*slices.Index(e.constantNames, fieldWord{field: field, index: index})))
	}
	return group
}

// apply emits i for each vector in flight. An operand of one register serves them all.
func (e *sigmoidEmitter) apply(i instruction, operands ...[]vec) {
	for n := range e.vectorCount {
		var registers []vec
		for _, operand := range operands {
			registers = append(registers, operand[n%len(operand)])
		}
		e.s.emitVector(i, registers...)
	}
}

func (e *sigmoidEmitter) applyConstant(i instruction, dst, src []vec, field string) {
	constant := e.loadConstant(field, 0, 1)
	e.apply(i, dst, src, constant)
	e.release(constant)
}

// multiplyAdd returns a*b plus a constant, and releases a.
func (e *sigmoidEmitter) multiplyAdd(a, b []vec, field string, index int) []vec {
	sum := e.loadConstant(field, index, e.vectorCount)
	e.apply(fmla, sum, a, b)
	e.release(a)
	return sum
}

func (e *sigmoidEmitter) computeSigmoid(z []vec, usesDivision bool) []vec {
	// The bounds have opposite signs, so integer minimums clamp. They take half the slots of FMIN on the Cortex-A72.
	e.applyConstant(smin, z, z, "high")
	e.applyConstant(umin, z, z, "low")
	power, rounded := e.allocate(e.vectorCount), e.allocate(e.vectorCount)
	e.applyConstant(laneOps[addFloat], power, z, "exponentBias")
	e.applyConstant(laneOps[subFloat], rounded, power, "exponentBias")
	e.apply(laneOps[subFloat], z, z, rounded)
	e.release(rounded)
	for _, x := range power {
		e.shiftLeft(x, 23)
	}
	p := e.loadConstant("poly", e.getPolyDegree()-1, 1)
	for i := e.getPolyDegree() - 2; i >= 0; i-- {
		p = e.multiplyAdd(p, z, "poly", i)
	}
	p = e.multiplyAdd(p, z, "one", 0)
	x := e.multiplyAdd(p, power, "one", 0)
	e.release(z, power)
	if usesDivision {
		e.apply(laneOps[divFloat], x, e.loadConstant("one", 0, 1), x)
	} else {
		x = e.computeReciprocal(x)
	}
	if e.kind == tanh {
		e.apply(laneOps[addFloat], x, x, x)
		e.applyConstant(laneOps[subFloat], x, x, "one")
	}
	return x
}

// computeReciprocal returns 1/d correctly rounded, as FDIV does, which blocks the integer multiplier's pipeline.
// It refines FRECPE's estimate y by y += y*(r + r*r) and then by y += y*r, where r = 1 - d*y. Setting the
// estimate's lowest bit breaks the tie at a mantissa of all ones. A test of package asm checks every mantissa.
func (e *sigmoidEmitter) computeReciprocal(d []vec) []vec {
	y := e.allocate(e.vectorCount)
	e.apply(frecpe, y, d)
	e.apply(orrOne, y)
	for _, isCubic := range []bool{true, false} {
		residual := e.loadConstant("one", 0, e.vectorCount)
		e.apply(fmls, residual, d, y)
		if isCubic {
			e.apply(fmla, residual, residual, residual)
		}
		e.apply(fmla, y, y, residual)
		e.release(residual)
	}
	e.release(d)
	return y
}
