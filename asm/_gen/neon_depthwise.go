package main

import (
	"fmt"
	"strconv"
)

// The int8 depthwise microkernels multiply the first tap by itself, and then depthwiseGroupTaps taps at a time.
// That wastes no tap of a square kernel with an odd side. Each tap has one vector of weights.
const depthwiseGroupTaps = 4

var depthwiseVariant = convVariant{field: "int8Depthwise", symbol: "Int8Depthwise", tapCount: depthwiseGroupTaps}

// newDepthwiseProducts returns a K loop. emitGroup adds the products of the taps at the given offsets.
func newDepthwiseProducts(emitFirstTap func(*int8ConvEmitter), emitGroup func(c *int8ConvEmitter, offsets []reg)) func(*int8ConvEmitter) {
	return func(c *int8ConvEmitter) {
		s := c.emitter()
		offsets := []reg{c.offset, s.allocateRegister(), s.allocateRegister(), s.allocateRegister()}
		c.loadInt32(c.chainEnd, at(c.step, 0))
		c.addScaled(c.chainEnd, c.step, c.chainEnd, 4)
		c.add(c.step, 4)
		firstScratch := s.usedVectors
		emitFirstTap(c)
		s.usedVectors = firstScratch
		s.label("group")
		for i := 0; i < len(offsets); i += 2 {
			s.emit("LDPW", c.neon.memory(at(c.step, 4+4*i)), fmt.Sprintf("(%s, %s)", offsets[i], offsets[i+1]))
		}
		c.add(c.step, 4*depthwiseGroupTaps)
		emitGroup(c, offsets)
		c.add(c.weight, 16*depthwiseGroupTaps)
		jumpIf(c.neon, c.step, notEqual, c.chainEnd, "group")
	}
}

// locateGroupWeights returns the address of a vector of the current group's weights, which follow the first tap's.
func (c *int8ConvEmitter) locateGroupWeights(index int) address { return at(c.weight, 16*(1+index)) }

// loadTap loads the panel's channels of one tap of a pixel.
func (c *int8ConvEmitter) loadTap(dst vec, from address) {
	if len(c.accumulators[0]) == 2 {
		c.emitter().emit("FMOVD", c.neon.memory(from), formatScalar(dst))
	} else {
		c.neon.loadIndexed(dst, from)
	}
}

// loadIndexed loads a vector from base + index, an addressing mode that Go's assembler lacks for FMOVQ.
func (m neon) loadIndexed(dst vec, from address) {
	getNumber := func(r reg) vec {
		number, _ := strconv.Atoi(string(r[1:]))
		return vec{number: number}
	}
	base, index := getNumber(from.base), getNumber(from.index)
	m.s.emitVector(word(0x3ce06800, fmt.Sprintf("ldr q%d, [x%d, x%d]", dst.number, base.number, index.number)), dst, base, index)
}

// emitFirstTap sets the accumulators to their initial values plus the products of the first tap.
func (c *int8ConvEmitter) emitFirstTap() {
	c.multiplyFirstTap()
	c.widenSums()
}

// multiplyFirstTap sets each odd accumulator to eight int16 products of the first tap.
func (c *int8ConvEmitter) multiplyFirstTap() {
	s := c.emitter()
	weights := s.allocateVectors(1)
	c.loadVectors(weights, at(c.weight, 0))
	for row, x := range c.accumulators {
		c.loadTap(x[0], address{base: c.inputs[row], index: c.firstOffset, scale: 1})
	}
	for _, x := range c.accumulators {
		for half, multiply := range []instruction{smull, smull2}[:len(x)/2] {
			s.emitVector(multiply, x[2*half+1], x[0], weights[0])
		}
	}
}

// widenSums sets the accumulators to their initial values plus the int16 sums in the odd accumulators.
func (c *int8ConvEmitter) widenSums() {
	initial := c.emitter().allocateVectors(len(c.accumulators[0]))
	c.loadSingly(initial, c.getParameter(initialRow, 0))
	for _, x := range c.accumulators {
		for i := range x {
			c.emitter().emitVector([]instruction{saddw, saddw2}[i%2], x[i], initial[i], x[i|1])
		}
	}
}

// newChainedDepthwiseVariant returns the microkernels that add all taps in int16, and widen once.
func (m neon) newChainedDepthwiseVariant() convVariant {
	variant := convVariant{field: "chainedDepthwise", symbol: "Int8ChainedDepthwise", tapCount: depthwiseGroupTaps, storesBytesOnly: true}
	emitSums := newDepthwiseProducts((*int8ConvEmitter).multiplyFirstTap, emitChainedTaps)
	return m.newInt8ConvVariant(variant, false, func(c *int8ConvEmitter) {
		emitSums(c)
		c.widenSums()
	})
}

// emitChainedTaps adds each tap to the int16 sums in the odd accumulators, while it loads the next tap.
func emitChainedTaps(c *int8ConvEmitter, offsets []reg) {
	s, rowCount := c.emitter(), len(c.inputs)
	weights, inputs := s.allocateVectors(2), s.allocateVectors(2*rowCount)
	loadInput := func(tap, row int) {
		if row == 0 {
			c.loadVectors(weights[tap%2:][:1], c.locateGroupWeights(tap))
		}
		c.loadTap(inputs[tap%2*rowCount+row], address{base: c.inputs[row], index: offsets[tap], scale: 1})
	}
	for row := range rowCount {
		loadInput(0, row)
	}
	for tap := range offsets {
		for row, x := range c.accumulators {
			for half, multiply := range []instruction{smlal, smlal2}[:len(x)/2] {
				s.emitVector(multiply, x[2*half+1], inputs[tap%2*rowCount+row], weights[tap%2])
			}
			if tap+1 < len(offsets) {
				loadInput(tap+1, row)
			}
		}
	}
}

// emitPairedTaps adds the products of two taps in int16, which weights in [-127, 127] cannot overflow. A phase
// multiplies one tap of a few pixels. Its multiplications alternate with the loads of the next phase and with the
// additions of earlier products, which keeps both vector pipelines of the Cortex-A72 busy.
func emitPairedTaps(c *int8ConvEmitter, offsets []reg) {
	s, productsPerRow := c.emitter(), len(c.accumulators[0])/2
	rowsPerPhase := min(len(c.inputs), 4/productsPerRow)
	productsPerPhase, phasesPerPair := rowsPerPhase*productsPerRow, 2*len(c.inputs)/rowsPerPhase
	phaseCount := len(offsets) / 2 * phasesPerPair
	weights, inputs, products := s.allocateVectors(len(offsets)), s.allocateVectors(2*rowsPerPhase), s.allocateVectors(2*productsPerPhase)
	locatePhase := func(phase int) (tap, firstRow int) {
		return phase/phasesPerPair*2 + phase%2, phase % phasesPerPair / 2 * rowsPerPhase
	}
	loadInput := func(phase, row int) {
		tap, firstRow := locatePhase(phase)
		if firstRow+row == 0 {
			c.loadVectors(weights[tap:tap+1], c.locateGroupWeights(tap))
		}
		c.loadTap(inputs[phase%2*rowsPerPhase+row], address{base: c.inputs[firstRow+row], index: offsets[tap], scale: 1})
	}
	for row := range rowsPerPhase {
		loadInput(0, row)
	}
	var additions []func()
	for phase := range phaseCount {
		tap, firstRow := locatePhase(phase)
		earlierCount := len(additions)
		for i := range productsPerPhase {
			if i < rowsPerPhase && phase+1 < phaseCount {
				loadInput(phase+1, i)
			}
			row, half, product := i/productsPerRow, i%productsPerRow, products[phase/2%2*productsPerPhase+i]
			s.emitVector([][]instruction{{smull, smull2}, {smlal, smlal2}}[phase%2][half], product, inputs[phase%2*rowsPerPhase+row], weights[tap])
			if i < earlierCount {
				additions[0]()
				additions = additions[1:]
			}
			for j, add := range []instruction{saddw, saddw2}[:2*(phase%2)] {
				accumulator := c.accumulators[firstRow+row][2*half+j]
				additions = append(additions, func() { s.emitVector(add, accumulator, accumulator, product) })
			}
		}
	}
	for _, add := range additions {
		add()
	}
}

// emitTransposedTaps transposes four taps, so that SDOT finds those of one channel in each lane.
func emitTransposedTaps(c *int8ConvEmitter, offsets []reg) {
	s, vectorCount := c.emitter(), len(c.accumulators[0])
	weights, pairs, inputSets := s.allocateVectors(vectorCount), s.allocateVectors(2), s.allocateVectors(2*len(offsets))
	c.loadVectors(weights, c.locateGroupWeights(0))
	for row, accumulators := range c.accumulators {
		x := inputSets[row%2*len(offsets):]
		for tap, offset := range offsets {
			c.loadTap(x[tap], address{base: c.inputs[row], index: offset, scale: 1})
		}
		halves := []instruction{zip1Bytes, zip2Bytes}[:vectorCount/2]
		for half, zip := range halves {
			s.emitVector(zip, pairs[half], x[0], x[1])
		}
		for half, zip := range halves {
			s.emitVector(zip, x[half], x[2], x[3])
		}
		for i, accumulator := range accumulators {
			s.emitVector([]instruction{zip1Halfwords, zip2Halfwords}[i%2], x[2+i%2], pairs[i/2], x[i/2])
			s.emitVector(sdotByVector, accumulator, x[2+i%2], weights[i])
		}
	}
}
