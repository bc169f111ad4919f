package main

import (
	"fmt"
	"slices"
)

// boundedBit is the bit of asm's boundedFlag, and signedMagicBias is its constant of that name.
const boundedBit, signedMagicBias = float32OutputBit + 1, 0x4b3fff80

// int8ConvEmitter emits an int8 convolution microkernel for AArch64, which has enough registers to hold every
// argument for the whole call.
type int8ConvEmitter struct {
	convEmitter
	neon neon
	// These hold the fields of convArgs.
	inputBase, outputBase, firstStep, firstWeight reg
	// firstOffset is the offset of the first step.
	firstOffset reg
	// magicBias is empty unless the microkernel has the epilogue of boundedFlag.
	magicBias []vec
}

// newInt8ConvVariant completes a variant whose accumulators emitProducts computes.
func (m neon) newInt8ConvVariant(variant convVariant, usesMagicBias bool, emitProducts func(*int8ConvEmitter)) convVariant {
	variant.rowCount, variant.maxWidth = tileRows, 16
	variant.emit = func(rowCount, width int) string {
		name := m.begin(fmt.Sprintf("%s%dx%d", variant.symbol, rowCount, width), "convArgs")
		g := &gemmEmitter{isa: m, panelBytes: 4 * width}
		c := &int8ConvEmitter{convEmitter: convEmitter{gemmEmitter: g, m: m, variant: variant}, neon: m}
		for range rowCount {
			g.inputs, g.accumulators = append(g.inputs, m.s.allocateRegister()), append(g.accumulators, m.s.allocateVectors(width/m.laneCount()))
		}
		for _, r := range []*reg{&g.step, &g.chainEnd, &g.weight, &g.offset} {
			*r = m.s.allocateRegister()
		}
		g.patchOffsets, g.count, c.parameters, c.flags = loadField(m, "pixels"), loadField(m, "pixelCount"), loadField(m, "parameters"), loadField(m, "flags")
		c.inputBase, c.outputBase, c.firstStep, c.firstWeight = loadField(m, "input"), loadField(m, "output"), loadField(m, "steps"), loadField(m, "weights")
		c.firstOffset = m.s.allocateRegister()
		m.loadInt32(c.firstOffset, at(c.firstStep, 4))
		if usesMagicBias {
			c.magicBias = m.s.allocateVectors(1)
			m.set(g.offset, signedMagicBias)
			m.broadcastRegister(c.magicBias[0], g.offset)
		}
		c.emitTileLoop(emitProducts)
		m.end()
		m.s.flushOutOfLine()
		return name
	}
	return variant
}

func (c *int8ConvEmitter) emitTileLoop(emitProducts func(*int8ConvEmitter)) {
	s := c.emitter()
	s.label("tile")
	c.locatePixels(c.inputBase, inputOffset)
	c.move(c.step, c.firstStep)
	c.move(c.weight, c.firstWeight)
	firstScratch := s.usedVectors
	emitProducts(c)
	s.usedVectors = firstScratch
	c.emitInt8Epilogue(s.allocateVectors(s.freeVectorCount()))
	c.add(c.patchOffsets, pixelOffsetsBytes*len(c.inputs))
	c.decrementAndLoop(c.count, len(c.inputs), "tile")
}

// locatePixels points the input registers at each pixel of the tile in the buffer at base.
func (c *int8ConvEmitter) locatePixels(base reg, fieldOffset int) (addresses []address) {
	for row, pointer := range c.inputs {
		c.loadInt32(pointer, at(c.patchOffsets, pixelOffsetsBytes*row+fieldOffset))
	}
	for _, pointer := range c.inputs {
		c.addScaled(pointer, pointer, base, 1)
		addresses = append(addresses, at(pointer, 0))
	}
	return addresses
}

// loadSingly loads each vector by itself. A load of a pair takes three of the Cortex-A72's dispatch slots.
func (c *int8ConvEmitter) loadSingly(dst []vec, from address) {
	for i := range dst {
		c.loadVectors(dst[i:i+1], at(from.base, from.offset+16*i))
	}
}

// newGEMMProducts returns the K loop of a convolution that is not depthwise.
func newGEMMProducts(newInnerLoop func(rowCount, vectorCount int) innerLoop) func(*int8ConvEmitter) {
	return func(c *int8ConvEmitter) {
		vectorCount := len(c.accumulators[0])
		c.innerLoop, c.weights = newInnerLoop(len(c.inputs), vectorCount), c.emitter().allocateVectors(vectorCount)
		c.beginChain()
		c.fetchStep()
		for _, row := range c.accumulators {
			c.loadSingly(row, c.getParameter(initialRow, 0))
		}
		c.multiplyAdd(stepOperands{accumulators: c.accumulators, weights: c.weights, first: true})
		c.branch(equal, "summed")
		c.emitChain()
		c.emitter().label("summed")
		if c.finish != nil {
			c.finish(c.accumulators)
		}
	}
}

// emitInt8Epilogue replaces both conversions by additions if the panel has boundedFlag. The Cortex-A76 converts
// a vector at a quarter of the rate at which it adds one.
func (c *int8ConvEmitter) emitInt8Epilogue(scratch []vec) {
	m, all := c.neon, slices.Concat(c.accumulators...)
	if c.magicBias == nil {
		m.s.emit("CBNZ", c.flags, "options")
		c.emitPlainEpilogue(scratch)
		c.jump("stored")
		m.s.label("options")
	} else {
		c.emitIf(boundedBit, func() {
			m.emitEach(laneOps[subFloat], all, all, c.magicBias...)
			c.jump("converted")
		})
	}
	m.emitEach(scvtf, all, all)
	m.s.label("converted")
	c.emitScale(scratch)
	m.s.emit("TST", immediate(1<<float32OutputBit-1), c.flags)
	c.branch(equal, "activated")
	c.emitOptions(scratch)
	m.s.label("activated")
	outputs := c.locatePixels(c.outputBase, outputOffset)
	if c.magicBias != nil {
		c.emitIf(boundedBit, func() {
			c.storeBounded(outputs)
			c.jump("stored")
		})
	}
	c.emitStore(outputs, scratch)
}

// emitPlainEpilogue is the epilogue of no flags, as a software pipeline over the tile's rows. Each stage
// alone would be bound by one unit of the Cortex-A72.
func (c *int8ConvEmitter) emitPlainEpilogue(scratch []vec) {
	m, tile, width := c.neon, c.accumulators, len(c.accumulators[0])
	signMask, scales := scratch[0], scratch[1:][:width]
	// A row's results take the registers that held the accumulators two rows earlier.
	results := append([][]vec{scratch[1+width:][:width], scratch[1+2*width:][:width]}, tile...)
	outputs := c.locatePixels(c.outputBase, outputOffset)
	m.prepareSignMask(signMask)
	c.loadSingly(scales, c.getParameter(scaleRow, 0))
	stages := []func(row int, x []vec){
		func(row int, x []vec) {
			for i, accumulator := range tile[row] {
				m.s.emitVector(scvtf, accumulator, accumulator)
				c.loadSingly(x[i:i+1], c.getParameter(biasRow, i))
			}
		},
		func(row int, x []vec) {
			for i, accumulator := range tile[row] {
				m.addProduct(x[i], accumulator, scales[i])
			}
		},
		func(_ int, x []vec) { m.emitEach(fcvtns, x, x) },
		func(_ int, x []vec) {
			for half, narrow := range []instruction{sqxtn, sqxtn2} {
				for pair := range slices.Chunk(x, 2) {
					m.s.emitVector(narrow, pair[0], pair[half])
				}
			}
		},
		func(_ int, x []vec) {
			for half, narrow := range []instruction{sqxtun, sqxtun2}[:width/2] {
				m.s.emitVector(narrow, x[0], x[2*half])
			}
		},
		func(_ int, x []vec) { m.binaryOp(xor, x[0], x[0], signMask) },
		func(row int, x []vec) { c.storeBytes(outputs[row], x[0]) },
	}
	for time := range len(tile) + len(stages) - 1 {
		for delay, stage := range stages {
			if row := time - delay; row >= 0 && row < len(tile) {
				stage(row, results[row])
			}
		}
	}
}

// storeBytes stores one pixel of the panel. ST1 takes fewer slots than STR.
func (c *int8ConvEmitter) storeBytes(to address, bytes vec) {
	c.emitter().emit("VST1", "["+formatVector(bytes, fmt.Sprint("B", 4*len(c.accumulators[0])))+"]", "("+to.base+")")
}

// storeBounded adds magicBias, which leaves the rounded value minus 128 in the low 16 bits of each lane.
func (c *int8ConvEmitter) storeBounded(outputs []address) {
	m, all := c.neon, slices.Concat(c.accumulators...)
	m.emitEach(laneOps[addFloat], all, all, c.magicBias...)
	for row, x := range c.accumulators {
		for half, narrow := range []instruction{sqxtnFrom16, sqxtn2From16}[:len(x)/2] {
			m.s.emitVector(uzp1Halfwords, x[2*half], x[2*half], x[2*half+1])
			m.s.emitVector(narrow, x[0], x[2*half])
		}
		c.storeBytes(outputs[row], x[0])
	}
}
