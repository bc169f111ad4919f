package main

import (
	"cmp"
	"fmt"
	"slices"
)

// tileRows is asm.TileRows.
const tileRows = 4

// With more extra accumulator sets than this, the loads become the bottleneck.
const maxExtraAccumulatorSets = 2

// gemmLoop describes one field of asm's gemmKernels struct.
type gemmLoop struct {
	// field is the name in gemmKernels, and operation the name in symbols.
	field, operation       string
	patchCount, maxVectors int
	sparse                 bool
	// maximum, if set, reduces the rows of each tile to one.
	maximum *op
	body    func(patchCount, vectorCount int) innerLoop
}

func (p gemmVariant) listLoops(hasMaxGEMM bool) []gemmLoop {
	result := []gemmLoop{
		{field: "gemm", operation: "GEMM", patchCount: tileRows, maxVectors: p.gemmVectors, body: p.dense},
		{field: "gemv", operation: "GEMV", patchCount: 1, maxVectors: p.gemvVectors, body: p.dense},
	}
	if hasMaxGEMM {
		maximum := maxInt
		if p.name == "float32" {
			maximum = maxFloat
		}
		result = append(result, gemmLoop{
			field: "maxGEMM", operation: "MaxGEMM", patchCount: tileRows, maxVectors: p.gemmVectors, maximum: &maximum, body: p.dense,
		})
	}
	if p.sparse != nil {
		result = append(result, gemmLoop{
			field: "sparseGEMV", operation: "SparseGEMV", patchCount: 1,
			maxVectors: cmp.Or(p.sparseVectors, p.gemvVectors), sparse: true, body: p.sparse,
		})
	}
	return result
}

// gemmEmitter emits one GEMM or GEMV microkernel. The accumulators of a tile stay in registers throughout the K loop.
type gemmEmitter struct {
	isa
	gemmLoop
	innerLoop

	accumulators      [][]vec
	extraAccumulators [][][]vec
	weights           []vec
	// panelBytes is the size of one step's weights.
	panelBytes int

	inputs                                                      []reg
	patchOffsets, count, step, chainEnd, weight, offset, output reg
	// furtherOffsets holds the other step offsets of an inner loop that consumes several at once.
	furtherOffsets []reg
	// nextOffset, if set, selects emitPairedChain.
	nextOffset reg
	// The initial accumulators are rows at initial, with stride initialStride.
	initial, initialStride reg
	// panel is the address of the first step's weights, in a sparse GEMV.
	panel reg
}

func emitGEMM(m isa, typeName string, l gemmLoop, vectorCount int) string {
	name := m.begin(camelCase(typeName, l.operation, fmt.Sprintf("%dx%d", l.patchCount, vectorCount*m.laneCount())), "gemmArgs")
	newGEMMEmitter(m, l, vectorCount).emitBody()
	m.end()
	return name
}

// newGEMMEmitter allocates the registers of the current microkernel.
func newGEMMEmitter(m isa, l gemmLoop, vectorCount int) *gemmEmitter {
	s := m.emitter()
	g := &gemmEmitter{isa: m, gemmLoop: l, panelBytes: 4 * m.laneCount() * vectorCount}
	for range l.patchCount {
		g.inputs, g.accumulators = append(g.inputs, s.allocateRegister()), append(g.accumulators, s.allocateVectors(vectorCount))
	}
	for _, r := range []*reg{&g.patchOffsets, &g.count, &g.step, &g.chainEnd, &g.weight, &g.offset, &g.output, &g.initial, &g.initialStride} {
		*r = s.allocateRegister()
	}
	g.innerLoop = l.body(l.patchCount, vectorCount)
	if _, ok := m.(avx2); ok {
		g.nextOffset = g.count // No register is free, so the count is spilled.
	}
	for range min((g.minAccumulators-1)/(l.patchCount*vectorCount), maxExtraAccumulatorSets) {
		g.extraAccumulators = append(g.extraAccumulators, slices.Collect(slices.Chunk(s.allocateVectors(l.patchCount*vectorCount), vectorCount)))
	}
	g.weights = s.allocateVectors(min(vectorCount, s.freeVectorCount()))
	return g
}

func (g *gemmEmitter) emitBody() {
	s := g.emitter()
	g.load(g.patchOffsets, "patchOffsets")
	g.load(g.count, "patchCount")
	g.load(g.output, "accumulators")
	if g.sparse {
		g.load(g.step, "steps")
		g.panel = loadField(g.isa, "weights")
	}
	s.label("patch")
	if g.nextOffset != "" {
		g.store("remainingCount", g.count)
	}
	g.loadPatchAddresses()
	g.selectInitialAccumulators()

	s.label("chain")
	g.initializeAccumulators()
	if g.nextOffset != "" {
		g.emitPairedChain()
	} else {
		g.beginChain()
		g.emitChain()
	}

	s.label("store")
	if g.maximum != nil {
		g.emitMaxStore()
		return
	}
	cursor := g.chainEnd
	g.move(cursor, g.output)
	g.storeAccumulators(cursor)
	if g.widen != nil {
		g.accumulateIntoOutput()
		g.loadInt32(g.offset, at(g.step, 0))
		g.jumpIfZero(g.offset, notEqual, "chain")
	}
	g.move(g.output, cursor)
	g.loopOverTiles()
}

func (g *gemmEmitter) loopOverTiles() {
	if g.nextOffset != "" {
		g.load(g.count, "remainingCount")
	}
	g.decrementAndLoop(g.count, len(g.inputs), "patch")
}

// emitMaxStore ends the loop over tiles. Only the chains before a tile's last one store all of its rows.
func (g *gemmEmitter) emitMaxStore() {
	cursor := g.chainEnd
	if g.widen != nil {
		g.loadInt32(g.offset, at(g.step, 0))
		g.jumpIfZero(g.offset, equal, "reduce")
		g.move(cursor, g.output)
		g.storeAccumulators(cursor)
		g.accumulateIntoOutput()
		g.jump("chain")
		g.emitter().label("reduce")
	}
	if g.finish != nil {
		g.finish(g.accumulators)
	}
	maxima := g.accumulators[0]
	for row, accumulators := range g.accumulators {
		if g.widen != nil {
			accumulators = g.widen(accumulators, at(g.initial, 0), g.weights)
			g.addScaled(g.initial, g.initial, g.initialStride, 1)
		}
		for i, x := range accumulators {
			if row > 0 {
				g.binaryOp(*g.maximum, maxima[i], maxima[i], x)
			} else if x != maxima[i] {
				g.binaryOp(*g.maximum, maxima[i], x, x)
			}
		}
	}
	g.load(cursor, "maxima")
	g.load(g.offset, "rowStride")
	g.storeVectors(at(cursor, 0), maxima)
	g.addScaled(cursor, cursor, g.offset, 1)
	g.store("maxima", cursor)
	g.addScaled(g.output, g.output, g.offset, tileRows)
	g.loopOverTiles()
}

func (g *gemmEmitter) loadPatchAddresses() {
	for i, patch := range g.inputs {
		g.loadInt32(patch, at(g.patchOffsets, 4*i))
		g.addField(patch, "input")
	}
	g.add(g.patchOffsets, 4*len(g.inputs))
	if !g.sparse {
		g.load(g.step, "steps")
		g.load(g.weight, "weights")
	}
}

func (g *gemmEmitter) selectInitialAccumulators() {
	g.load(g.initial, "initialAccumulators")
	g.load(g.initialStride, "accumulate")
	if len(g.inputs) > 1 { // only the GEMM is split into K blocks
		g.jumpIfZero(g.initialStride, equal, "chain")
		g.accumulateIntoOutput()
	}
}

func (g *gemmEmitter) accumulateIntoOutput() {
	g.move(g.initial, g.output)
	g.load(g.initialStride, "rowStride")
}

func (g *gemmEmitter) initializeAccumulators() {
	for i := 0; g.widen == nil && i < len(g.accumulators); i++ {
		g.loadVectors(g.accumulators[i], at(g.initial, 0))
		g.addScaled(g.initial, g.initial, g.initialStride, 1)
	}
	for _, extra := range slices.Concat(slices.Concat(g.extraAccumulators...)...) {
		g.zero(extra)
	}
	if g.start != nil {
		g.start()
	}
}

func (g *gemmEmitter) beginChain() {
	g.loadInt32(g.chainEnd, at(g.step, 0))
	g.loadNextOffset()
	g.addScaled(g.chainEnd, g.step, g.chainEnd, 4)
}

func (g *gemmEmitter) emitChain() {
	s := g.emitter()
	if g.widen != nil {
		g.emitStep(g.accumulators, true)
		g.branch(equal, "store")
	}
	if g.sparse {
		jumpIf(g.isa, g.step, equal, g.chainEnd, "store")
	}
	if g.fetch == nil {
		s.label("step")
		for _, accumulators := range g.extraAccumulators {
			g.emitStep(accumulators, false)
			g.branch(equal, "store")
		}
		g.emitStep(g.accumulators, false)
		g.branch(notEqual, "step")
		return
	}
	operands := stepOperands{accumulators: g.accumulators, weights: g.weights}
	g.jump("fetch")
	s.label("step")
	g.multiplyAdd(operands)
	s.label("fetch")
	g.fetchStep()
	g.branch(notEqual, "step")
	g.multiplyAdd(operands)
}

// emitStep and fetchStep set the flags to equal if the step is the last of its chain.
func (g *gemmEmitter) emitStep(accumulators [][]vec, first bool) {
	if g.fetch != nil {
		g.fetchStep()
		g.multiplyAdd(stepOperands{accumulators: accumulators, weights: g.weights, first: first})
		return
	}
	g.multiplyAdd(stepOperands{accumulators: accumulators, inputs: g.computeStepAddresses(), weights: g.loadWeights(0), first: first})
	g.loadNextOffset()
	g.advanceWeights()
}

func (g *gemmEmitter) fetchStep() {
	g.fetch(g.computeStepAddresses(), func() {
		g.loadNextOffset()
		g.loadWeights(0)
		g.advanceWeights()
	})
}

// computeStepAddresses returns the addresses of a step's inputs, and sets the weight register in a sparse GEMV.
func (g *gemmEmitter) computeStepAddresses() (inputs []address) {
	scale := 1
	if g.sparse {
		scale = 4
		g.multiply(g.weight, g.offset, g.panelBytes)
		g.addScaled(g.weight, g.weight, g.panel, 1)
	}
	for _, offset := range g.listOffsets() {
		for _, patch := range g.inputs {
			inputs = append(inputs, address{base: patch, index: offset, scale: scale})
		}
	}
	return inputs
}

func (g *gemmEmitter) listOffsets() []reg { return append([]reg{g.offset}, g.furtherOffsets...) }

// loadNextOffset loads the offset one step ahead, so that an in-order core does not stall on it.
func (g *gemmEmitter) loadNextOffset() {
	for i, offset := range g.listOffsets() {
		g.loadInt32(offset, at(g.step, 4+4*i))
	}
	g.add(g.step, 4*len(g.listOffsets()))
}

func (g *gemmEmitter) advanceWeights() {
	if !g.sparse {
		g.add(g.weight, g.panelBytes)
	}
	g.compare(g.step, g.chainEnd)
}

// loadWeights loads the weights of the step at byte offset first. It returns memory operands for those that have no
// register or are used only once.
func (g *gemmEmitter) loadWeights(first int) []vec {
	weights, vectorBytes := slices.Clone(g.weights), 4*g.laneCount()
	if g.loadsWeights || len(g.inputs) == 1 && g.hasMemoryOperands() {
		weights = nil
	}
	g.loadVectors(weights, at(g.weight, first))
	for offset := len(weights) * vectorBytes; offset < g.panelBytes; offset += vectorBytes {
		weights = append(weights, vec{memory: new(at(g.weight, first+offset))})
	}
	return weights
}

func (g *gemmEmitter) storeAccumulators(cursor reg) {
	rowStride := g.offset
	g.load(rowStride, "rowStride")
	all := slices.Concat(g.accumulators...)
	for i, extra := range slices.Concat(slices.Concat(g.extraAccumulators...)...) {
		g.binaryOp(addInt, all[i%len(all)], all[i%len(all)], extra)
	}
	if g.finish != nil {
		g.finish(g.accumulators)
	}
	for _, accumulators := range g.accumulators {
		if g.widen != nil {
			accumulators = g.widen(accumulators, at(g.initial, 0), g.weights)
			g.addScaled(g.initial, g.initial, g.initialStride, 1)
		}
		g.storeVectors(at(cursor, 0), accumulators)
		g.addScaled(cursor, cursor, rowStride, 1)
	}
}
