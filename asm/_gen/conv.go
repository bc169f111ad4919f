package main

import (
	"fmt"
	"slices"
)

// The bits of convArgs.flags, the rows of convArgs.parameters and the fields of asm.PixelOffsets.
const (
	uint8ResidualBit = iota
	float32ResidualBit
	clampBit
	hardSwishBit
	float32OutputBit
)

const (
	initialRow = iota
	scaleRow
	biasRow
	residualScaleRow
	minRow
	maxRow
)

const inputOffset, outputOffset, residualOffset, pixelOffsetsBytes = 0, 4, 8, 12

// convEmitter emits a convolution microkernel: the K loop of a GEMM, then the whole epilogue in registers.
// The epilogue's options are branches on convArgs.flags, which are constant during a call and so predicted.
type convEmitter struct {
	*gemmEmitter
	m       graphISA
	variant convVariant
	// parameters and flags reuse the registers of the K loop.
	parameters, flags reg
}

func emitConv(m graphISA, variant convVariant, rowCount, width int) string {
	if variant.emit != nil {
		return variant.emit(rowCount, width)
	}
	if variant.isa != nil {
		m = variant.isa
	}
	name := m.begin(fmt.Sprintf("%s%dx%d", variant.symbol, rowCount, width), "convArgs")
	s, vectorCount := m.emitter(), width/m.laneCount()
	g := &gemmEmitter{isa: m, panelBytes: 4 * m.laneCount() * variant.countWeightVectors(vectorCount)}
	for range rowCount {
		g.inputs, g.accumulators = append(g.inputs, s.allocateRegister()), append(g.accumulators, s.allocateVectors(vectorCount))
	}
	for _, r := range []*reg{&g.patchOffsets, &g.count, &g.step, &g.chainEnd, &g.weight, &g.offset} {
		*r = s.allocateRegister()
	}
	c := convEmitter{gemmEmitter: g, m: m, variant: variant, parameters: g.step, flags: g.chainEnd}

	g.load(g.patchOffsets, "pixels")
	g.load(g.count, "pixelCount")
	s.label("tile")
	firstScratch := s.usedVectors
	c.loadPixelAddresses("input", inputOffset)
	if variant.emitProducts != nil {
		variant.emitProducts(&c)
	} else {
		c.emitProducts()
	}
	s.usedVectors = firstScratch
	c.emitEpilogue(s.allocateVectors(s.freeVectorCount()))
	g.add(g.patchOffsets, pixelOffsetsBytes*rowCount)
	g.decrementAndLoop(g.count, rowCount, "tile")
	m.end()
	s.flushOutOfLine()
	return name
}

// loadPixelAddresses points the input registers at each pixel of the tile in the named buffer.
func (c *convEmitter) loadPixelAddresses(buffer string, fieldOffset int) (addresses []address) {
	for row, pointer := range c.inputs {
		c.loadInt32(pointer, at(c.patchOffsets, pixelOffsetsBytes*row+fieldOffset))
		if buffer == "input" && c.variant.readsInt16 {
			c.addField(pointer, "inputBias")
			c.addScaled(pointer, pointer, pointer, 1)
		}
		c.addField(pointer, buffer)
		addresses = append(addresses, at(pointer, 0))
	}
	return addresses
}

// getParameter returns the address of one vector of a row of the panel's parameters.
func (c *convEmitter) getParameter(row, index int) address {
	return at(c.parameters, 4*c.laneCount()*(row*len(c.accumulators[0])+index))
}

func (c *convEmitter) emitProducts() {
	s := c.emitter()
	for range c.variant.tapCount - 1 {
		c.furtherOffsets = append(c.furtherOffsets, s.allocateRegister())
	}
	if _, ok := c.isa.(avx2); ok && c.variant.tapCount == 1 {
		c.nextOffset = s.allocateRegister()
	}
	c.innerLoop = c.variant.body(len(c.inputs), len(c.accumulators[0]))
	c.weights = s.allocateVectors(min(c.panelBytes/(4*c.laneCount()), s.freeVectorCount()))
	if !c.variant.overwritesAccumulators {
		for _, accumulator := range slices.Concat(c.accumulators...) {
			c.zero(accumulator)
		}
	}
	if c.start != nil {
		c.start()
	}
	c.load(c.step, "steps")
	c.load(c.weight, "weights")
	if c.nextOffset != "" {
		c.emitPairedChain()
	} else {
		c.beginChain()
		if c.variant.overwritesAccumulators {
			c.emitStep(c.accumulators, true)
			c.branch(equal, "store")
		}
		c.emitChain()
	}
	s.label("store")
	if c.finish != nil {
		c.finish(c.accumulators)
	}
}

// listEpilogueVariants returns the variants that load their accumulators from the input.
func listEpilogueVariants() (variants []convVariant) {
	for _, typeName := range []string{"int32", "float32"} {
		variants = append(variants, convVariant{
			field: typeName + "Epilogue", symbol: camelCase(typeName, "convEpilogue"), isFloat: typeName == "float32", rowCount: tileRows, maxWidth: 16,
			countWeightVectors: sameCount, emitProducts: func(c *convEmitter) {
				for row, pixel := range c.inputs {
					c.loadVectors(c.accumulators[row], at(pixel, 0))
				}
			},
		})
	}
	return variants
}

// beginSteps loads step, weight and chainEnd for a K loop of its own, which reads the offsets from step+4.
func (c *convEmitter) beginSteps() {
	c.load(c.step, "steps")
	c.load(c.weight, "weights")
	c.loadInt32(c.chainEnd, at(c.step, 0))
	c.addScaled(c.chainEnd, c.step, c.chainEnd, 4)
}

// emitIf emits body so that it runs only if the given bit of the flags is set.
func (c *convEmitter) emitIf(bit int, body func()) {
	label := c.emitter().newLabel("skip")
	c.m.jumpIfBitClear(c.flags, bit, label)
	body()
	c.emitter().label(label)
}

// emitOption is emitIf for an option that most convolutions lack. Its body lies after the return, so they take no branch.
func (c *convEmitter) emitOption(bit int, body func()) {
	s := c.emitter()
	entry, exit := s.newLabel("option"), s.newLabel("resume")
	c.m.jumpIfBitSet(c.flags, bit, entry)
	s.label(exit)
	s.emitOutOfLine(func() {
		s.label(entry)
		body()
		c.jump(exit)
	})
}

// forEachColumn calls body for each vector of the tile, with its parameters of the given rows in scratch.
func (c *convEmitter) forEachColumn(scratch []vec, rows []int, body func(x vec)) {
	for index := range c.accumulators[0] {
		for i, row := range rows {
			c.loadVectors(scratch[i:i+1], c.getParameter(row, index))
		}
		for _, row := range c.accumulators {
			body(row[index])
		}
	}
}

func (c *convEmitter) emitEpilogue(scratch []vec) {
	tile := c.accumulators
	c.load(c.parameters, "parameters")
	c.load(c.flags, "flags")
	if !c.variant.isFloat {
		for _, x := range slices.Concat(tile...) {
			c.toFloat(x, x)
		}
	}
	c.emitScale(scratch)
	c.emitOptions(scratch)
	c.emitStore(c.loadPixelAddresses("output", outputOffset), scratch)
}

func (c *convEmitter) emitScale(scratch []vec) {
	tile := c.accumulators
	for index := range tile[0] {
		c.loadVectors(scratch[:1], c.getParameter(scaleRow, index))
		c.m.scaleColumn(tile, index, scratch[0], c.getParameter(biasRow, index), scratch[1:])
	}
}

func (c *convEmitter) emitOptions(scratch []vec) {
	if !c.variant.storesBytesOnly {
		c.emitOption(uint8ResidualBit, func() { c.emitResidual(scratch, false) })
		c.emitOption(float32ResidualBit, func() { c.emitResidual(scratch, true) })
	}
	c.emitOption(clampBit, func() {
		c.forEachColumn(scratch, []int{minRow, maxRow}, func(x vec) {
			c.binaryOp(maxFloat, x, x, scratch[0])
			c.binaryOp(minFloat, x, x, scratch[1])
		})
	})
	c.emitOption(hardSwishBit, func() { c.emitHardSwish(scratch) })
}

func (c *convEmitter) emitStore(outputs []address, scratch []vec) {
	tile := c.accumulators
	s := c.emitter()
	if !c.variant.storesBytesOnly {
		c.m.jumpIfBitSet(c.flags, float32OutputBit, "floats")
		s.emitOutOfLine(func() {
			s.label("floats")
			for row, output := range outputs {
				c.storeVectors(output, tile[row])
			}
			c.jump("stored")
		})
	}
	c.m.prepareSignMask(scratch[0])
	c.m.storeActivations(outputs, tile, scratch[0], scratch[1])
	s.label("stored")
}

func (c *convEmitter) emitResidual(scratch []vec, isFloat bool) {
	vectorCount := len(c.accumulators[0])
	values, signMask := scratch[:vectorCount], scratch[len(scratch)-1]
	scales := values // x86 needs no registers for them
	if !c.hasMemoryOperands() {
		scales = scratch[vectorCount : 2*vectorCount]
	}
	scales = c.operands(scales, c.getParameter(residualScaleRow, 0))
	c.m.prepareSignMask(signMask)
	for row, residual := range c.loadPixelAddresses("residual", residualOffset) {
		if isFloat {
			c.loadVectors(values, residual)
		} else {
			c.m.loadActivations(values, residual, signMask)
		}
		for index, value := range values {
			if !isFloat {
				c.toFloat(value, value)
			}
			c.m.addProduct(c.accumulators[row][index], value, scales[index])
		}
	}
}

// emitHardSwish computes x * clamp(x + shift, 0, limit) + offset, whose constants take the three rows of
// parameters that HardSwish does not otherwise use.
func (c *convEmitter) emitHardSwish(scratch []vec) {
	zero, gate := scratch[2], scratch[3]
	c.zero(zero)
	c.forEachColumn(scratch, []int{residualScaleRow, maxRow}, func(x vec) {
		c.binaryOp(addFloat, gate, x, scratch[0])
		c.binaryOp(maxFloat, gate, gate, zero)
		c.binaryOp(minFloat, gate, gate, scratch[1])
		c.binaryOp(mulFloat, x, x, gate)
	})
	c.forEachColumn(scratch, []int{minRow}, func(x vec) { c.binaryOp(addFloat, x, x, scratch[0]) })
}
