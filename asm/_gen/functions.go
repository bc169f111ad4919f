package main

// The activation kinds that only the graph's unary operator has.
const clip, squareRoot, exponential, logarithm = "clip", "squareRoot", "exponential", "logarithm"

// functionOps returns the operations of one of those kinds, in the order of asm's applyActivation.
func functionOps(m graphISA, kind string, low, high vec) []vectorOp {
	switch kind {
	case clip:
		return clampOps(m, low, high)
	case squareRoot:
		return []vectorOp{applyOp(m, maxFloat, low), func(r *vectorRegisters) { m.squareRoot(r.x) }}
	case exponential:
		ops := exp2Ops(m, float32Accumulator, low, high, broadcastField(m, "one", 0))
		return append(ops, func(r *vectorRegisters) { m.binaryOp(mulFloat, r.x, r.x, r.b) })
	}
	return logarithmOps(m, low)
}

// logarithmOps splits x into 2^e * m with m in [sqrt(1/2), sqrt(2)), and sums the series of 2*atanh((m-1)/(m+1)).
func logarithmOps(m graphISA, low vec) []vectorOp {
	one, sqrtHalf, ln2 := broadcastField(m, "one", 0), broadcastField(m, "sqrtHalf", 0), broadcastField(m, "ln2", 0)
	ops := []vectorOp{
		applyOp(m, maxFloat, low),
		func(r *vectorRegisters) { m.binaryOp(subInt, r.a, r.x, sqrtHalf) },
		func(r *vectorRegisters) { m.shiftRightSigned(r.a, 23) },
		func(r *vectorRegisters) { m.toFloat(r.b, r.a) },
		func(r *vectorRegisters) { m.binaryOp(mulFloat, r.b, r.b, ln2) },
		func(r *vectorRegisters) { m.shiftLeft(r.a, 23) },
		func(r *vectorRegisters) { m.binaryOp(subInt, r.x, r.x, r.a) },
		func(r *vectorRegisters) { m.binaryOp(addFloat, r.a, r.x, one) },
		applyOp(m, subFloat, one),
		func(r *vectorRegisters) { m.binaryOp(divFloat, r.a, r.x, r.a) },
	}
	const termCount = 4
	last := broadcastField(m, "poly", 4*(termCount-1))
	ops = append(ops, func(r *vectorRegisters) { m.binaryOp(mulFloat, r.x, last, r.a) })
	for i := termCount - 2; i >= 0; i-- {
		ops = append(ops, m.fma(func(r *vectorRegisters) (vec, vec) { return r.x, r.a }, broadcastField(m, "poly", 4*i))...)
		ops = append(ops, func(r *vectorRegisters) { m.binaryOp(mulFloat, r.x, r.x, r.a) })
	}
	return append(ops, func(r *vectorRegisters) { m.binaryOp(addFloat, r.x, r.x, r.b) })
}
