package main

import "strings"

// These match the constants of package asm.
const int32PolyDegree, float32PolyDegree = 3, 5

// vectorRegisters holds the registers of one vector during the epilogue: its value x, and scratch registers.
type vectorRegisters struct{ x, a, b, spare vec }

// A vectorOp emits one operation of the epilogue. It is emitted for several vectors in turn, to hide latency.
type vectorOp func(r *vectorRegisters)

func selectRegisters(group []vectorRegisters, field func(vectorRegisters) vec) []vec {
	result := make([]vec, len(group))
	for i, r := range group {
		result[i] = field(r)
	}
	return result
}

// allocateVectorRegisters allocates the registers of as many vectors as fit, up to interleave.
func allocateVectorRegisters(m isa) (all []vectorRegisters) {
	for s := m.emitter(); len(all) < interleave && s.freeVectorCount() >= m.registersPerVector(); {
		r := s.allocateVectors(m.registersPerVector())
		all = append(all, vectorRegisters{x: r[0], a: r[1], b: r[2], spare: r[len(r)-1]})
	}
	return all
}

func emitEpilogue(m isa, accumulatorType, kind, outputType string) string {
	name := m.begin(camelCase(strings.TrimSuffix(accumulatorType, "Accumulator"), "epilogue", kind, "to", strings.TrimSuffix(outputType, "Output")), "epilogueArgs")
	if m, ok := m.(neon); ok && (kind == logistic || kind == tanh) {
		m.emitSigmoidEpilogue(accumulatorType, kind, outputType)
		m.end()
		return name
	}
	s := m.emitter()
	accumulators, output, rowCount := loadField(m, "accumulators"), loadField(m, "output"), loadField(m, "rowCount")
	scales, biases := loadField(m, "scales"), loadField(m, "biases")
	ops := activationOps(m, accumulatorType, kind)
	if outputType == uint8Output {
		ops = append(ops, requantizeOps(m, kind)...)
	}
	all := allocateVectorRegisters(m)
	loop := newRowLoop(m, "unitCount", m.laneCount(), len(all))

	s.label("row")
	loop.emitRow(func(vectorCount int) {
		group, value := append([]vectorRegisters(nil), all[:vectorCount]...), func(r vectorRegisters) vec { return r.x }
		m.loadVectors(selectRegisters(group, value), loop.element(accumulators, 4, 0))
		for i := 0; accumulatorType == int32Accumulator && i < vectorCount; i++ {
			m.toFloat(group[i].x, group[i].x)
		}
		m.scaleAndBias(group, loop.element(scales, 4, 0), loop.element(biases, 4, 0))
		for _, emitOp := range ops {
			for i := range group {
				emitOp(&group[i])
			}
		}
		if outputType == float32Output {
			if m, ok := m.(avx2); ok {
				m.prefetchAhead(loop.element(output, 4, 0), vectorCount) // A frame's codes exceed the L2 cache.
			}
			m.storeVectors(loop.element(output, 4, 0), selectRegisters(group, value))
		} else {
			m.storeUint8(loop.element(output, 1, 0), selectRegisters(group, value), group[0].a)
		}
	})
	m.addField(accumulators, "rowStride")
	m.addField(output, "outputStride")
	m.decrementAndLoop(rowCount, 1, "row")
	m.end()
	return name
}

func applyOp(m isa, o op, operand vec) vectorOp {
	return func(r *vectorRegisters) { m.binaryOp(o, r.x, r.x, operand) }
}

func clampOps(m isa, low, high vec) []vectorOp {
	return []vectorOp{applyOp(m, maxFloat, low), applyOp(m, minFloat, high)}
}

func activationOps(m isa, accumulatorType, kind string) []vectorOp {
	low, high := broadcastField(m, "low", 0), broadcastField(m, "high", 0)
	if kind == softThreshold {
		return []vectorOp{
			func(r *vectorRegisters) { m.binaryOp(maxFloat, r.a, r.x, low) },
			func(r *vectorRegisters) { m.binaryOp(minFloat, r.a, r.a, high) },
			func(r *vectorRegisters) { m.binaryOp(subFloat, r.x, r.x, r.a) },
		}
	}
	if kind != logistic && kind != tanh {
		return functionOps(m.(graphISA), kind, low, high)
	}
	one := broadcastField(m, "one", 0)
	ops := exp2Ops(m, accumulatorType, low, high, one)
	ops = append(ops, m.fma(func(r *vectorRegisters) (vec, vec) { return r.x, r.b }, one)...)
	if kind == logistic {
		return append(ops, func(r *vectorRegisters) { m.binaryOp(divFloat, r.x, one, r.x) })
	}
	two := broadcastField(m, "two", 0)
	return append(ops, func(r *vectorRegisters) { m.binaryOp(divFloat, r.x, two, r.x) }, applyOp(m, subFloat, one))
}

// exp2Ops returns the operations that leave 2^clamp(x, low, high) as the product of r.x and r.b.
func exp2Ops(m isa, accumulatorType string, low, high, one vec) []vectorOp {
	magicBias := broadcastField(m, "exponentBias", 0)
	terms := []vec{one}
	for i := range map[string]int{int32Accumulator: int32PolyDegree, float32Accumulator: float32PolyDegree}[accumulatorType] {
		terms = append(terms, broadcastField(m, "poly", 4*i))
	}
	// b receives 2^round(x), and a the fraction x - round(x).
	ops := append(m.clampExponent(low, high),
		func(r *vectorRegisters) { m.binaryOp(addFloat, r.b, r.x, magicBias) },
		func(r *vectorRegisters) { m.binaryOp(subFloat, r.a, r.b, magicBias) },
		func(r *vectorRegisters) { m.binaryOp(subFloat, r.a, r.x, r.a) },
		func(r *vectorRegisters) { m.shiftLeft(r.b, 23) },
	)
	ops = append(ops, m.fma(func(r *vectorRegisters) (vec, vec) { return terms[len(terms)-1], r.a }, terms[len(terms)-2])...)
	for i := len(terms) - 3; i >= 0; i-- {
		ops = append(ops, m.fma(func(r *vectorRegisters) (vec, vec) { return r.x, r.a }, terms[i])...)
	}
	return ops
}

func requantizeOps(m isa, kind string) []vectorOp {
	inverseScale, zeroPoint := broadcastField(m, "inverseScale", 0), broadcastField(m, "zeroPoint", 0)
	ops := m.fma(func(r *vectorRegisters) (vec, vec) { return r.x, inverseScale }, zeroPoint)
	if kind != logistic { // the logistic is never negative
		ops = append(ops, applyOp(m, maxFloat, broadcastField(m, "outputMin", 0)))
	}
	if kind == softThreshold { // the others are at most 1, and the store saturates
		ops = append(ops, applyOp(m, minFloat, broadcastField(m, "outputMax", 0)))
	}
	return ops
}
