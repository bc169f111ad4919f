package main

// The paired K loop of AVX2 takes two steps in each iteration, which halves its scalar instructions. offset and
// nextOffset hold the offsets of both, for the reason that offsetQueue gives.

// emitPairedChain emits a whole chain, from step at its length. It falls through to the label "store".
func (g *gemmEmitter) emitPairedChain() {
	s, lastStep := g.emitter(), g.chainEnd
	g.loadInt32(lastStep, at(g.step, 0))
	g.loadInt32(g.offset, at(g.step, 4))
	g.loadInt32(g.nextOffset, at(g.step, 8))
	g.addScaled(lastStep, g.step, lastStep, 4)
	g.add(g.step, 4)
	if g.widen != nil {
		g.emitSteps(1, true)
	}
	jumpIf(g.isa, g.step, greater, lastStep, "store")
	g.branch(equal, "last")
	s.label("pair")
	g.emitSteps(2, false)
	jumpIf(g.isa, g.step, less, lastStep, "pair")
	g.branch(greater, "store")
	s.label("last")
	g.emitSteps(1, false)
}

// emitSteps emits stepCount steps, and advances step and weight past them.
func (g *gemmEmitter) emitSteps(stepCount int, first bool) {
	for i := range stepCount {
		weightOffset := i * g.panelBytes
		if g.sparse {
			weightOffset = 0
		}
		g.multiplyAdd(stepOperands{accumulators: g.accumulators, inputs: g.computeStepAddresses(), weights: g.loadWeights(weightOffset), first: first, isSecond: i == 1})
		g.loadInt32(g.offset, at(g.step, 8+4*i))
		g.offset, g.nextOffset = g.nextOffset, g.offset
	}
	g.add(g.step, 4*stepCount)
	if !g.sparse {
		g.add(g.weight, stepCount*g.panelBytes)
	}
}
