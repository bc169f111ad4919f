package main

// reg is a general-purpose register, by its name in Go's assembler.
type reg string

// address is base + index*scale + offset. The index is optional.
type address struct {
	base, index reg
	scale       int
	offset      int
}

func at(base reg, offset int) address { return address{base: base, offset: offset} }

// vec is a vector register or, where the instruction set allows it as a last operand, memory.
type vec struct {
	number int
	memory *address
}

type condition int

const (
	equal condition = iota
	notEqual
	less
	greater
	lessOrEqual
)

// scalarISA emits an architecture's scalar instructions. A field is a member of the microkernel's argument struct.
type scalarISA interface {
	emitter() *emitter
	// begin starts a microkernel, and returns its symbol name.
	begin(name, args string) string
	end()

	load(dst reg, field string)
	store(field string, src reg)
	addressOf(dst reg, field string)
	loadInt32(dst reg, from address)
	set(dst reg, value int)
	move(dst, src reg)
	// addScaled sets dst to a + b*scale, where scale is 1 or 4.
	addScaled(dst, a, b reg, scale int)
	addField(dst reg, field string)
	add(dst reg, value int)
	multiply(dst, src reg, value int)
	// subtractPointers replaces pointer by (pointer - start) / 4, a count of 32-bit words.
	subtractPointers(pointer, start reg)

	jump(label string)
	// compare sets the flags for branch. Only jumpIfZero, decrementAndLoop and, on x86, additions also change them.
	compare(a, b reg)
	branch(c condition, label string)
	jumpIfZero(a reg, c condition, label string)
	// decrementAndLoop subtracts n from counter, and jumps to label if the result is positive.
	decrementAndLoop(counter reg, n int, label string)
}

// op is an operation on each 32-bit lane of two vectors.
type op int

const (
	addFloat op = iota
	subFloat
	mulFloat
	divFloat
	minFloat
	maxFloat
	addInt
	subInt
	mulInt
	maxInt
	// maxActivation takes the maximum of each stored byte, not of each lane.
	maxActivation
	xor
)

// isa emits the instructions of one SIMD instruction set.
type isa interface {
	scalarISA
	laneCount() int
	gemmVariants() []gemmVariant
	// isGEMMOnly is true for an extension that adds only GEMM microkernels to another instruction set.
	isGEMMOnly() bool

	loadVectors(dst []vec, from address)
	storeVectors(to address, src []vec)
	// hasMemoryOperands reports whether the last operand of an instruction may be in memory.
	hasMemoryOperands() bool
	// operands returns len(scratch) vectors at from as last operands, loaded into scratch if memory operands are unsupported.
	operands(scratch []vec, from address) []vec
	// broadcast copies the 32-bit word of a field to every lane.
	broadcast(dst vec, field string, offset int)
	zero(dst vec)
	binaryOp(o op, dst, a, b vec)
	toFloat(dst, src vec)
	shiftLeft(x vec, bits int)
	// fma returns the operations that set r.x to a*b + c, rounded once, where factors returns a and b.
	// They may swap r.x and r.spare.
	fma(factors func(r *vectorRegisters) (a, b vec), c vec) []vectorOp
	// scaleAndBias sets each x of group to x*scale + bias, with consecutive vectors at scales and biases.
	scaleAndBias(group []vectorRegisters, scales, biases address)
	// registersPerVector returns the size of a vectorRegisters: 4 if fma needs spare, otherwise 3.
	registersPerVector() int
	// clampExponent returns the operations that clamp r.x to [low, high], where high is -low.
	clampExponent(low, high vec) []vectorOp
	// loadPixels zero-extends one byte into each lane.
	loadPixels(dst []vec, from address)
	// storeUint8 rounds non-negative float32 values and stores them as saturated bytes. It overwrites values.
	storeUint8(to address, values []vec, scratch vec)
	// newCompressor emits the setup of a compare-and-compress. The function that it returns stores the indices
	// of the lanes that satisfy comparison at pointer, and advances pointer. It overwrites values.
	newCompressor(comparison string, pointer reg) func(values vec, bounds address, firstIndex vec)
	// broadcastRegister copies a general-purpose register to every lane.
	broadcastRegister(dst vec, src reg)
}

// gemmVariant describes the GEMM microkernels of one data type on one instruction set.
type gemmVariant struct {
	// name is a field of asm's microkernels struct.
	name string
	// symbolType, if set, replaces name in symbols.
	symbolType string
	// dense and sparse allocate their registers, and return the inner loop for a tile of patchCount by vectors.
	dense, sparse func(patchCount, vectors int) innerLoop
	// These are the maximum panel widths, in vectors, that fit the registers. sparseVectors defaults to gemvVectors.
	gemmVectors, gemvVectors, sparseVectors int
}

// innerLoop emits the body of one K step. The surrounding loops are the same for every instruction set.
type innerLoop struct {
	// fetch, if set, loads the operands of multiplyAdd. The loop branch is then placed between the two, to
	// hide the load latency. fetch calls loadWeights after its last use of the inputs' addresses.
	fetch func(inputs []address, loadWeights func())
	// multiplyAdd adds the products of each patch's input and the weights to that patch's accumulators.
	multiplyAdd func(s stepOperands)
	// widen is set if the accumulators are int16 chains. It adds those of one patch to the int32 accumulators
	// at previous, and returns the registers of the result: either accumulators or spare.
	widen func(accumulators []vec, previous address, spare []vec) []vec
	// minAccumulators, if set, is the number of independent integer accumulators that hides multiplyAdd's latency.
	// A narrow panel reaches it by giving successive steps separate accumulators.
	minAccumulators int
	// loadsWeights is set if multiplyAdd takes every weight as a memory operand.
	loadsWeights bool
	// start and finish, if set, run before and after each chain.
	start  func()
	finish func(accumulators [][]vec)
}

type stepOperands struct {
	accumulators [][]vec
	inputs       []address
	weights      []vec
	// first is true if the step starts an int16 chain, and therefore overwrites the accumulators.
	first bool
	// isSecond is true for the second step of an iteration of emitPairedChain.
	isSecond bool
}

func jumpIf(m scalarISA, a reg, c condition, b reg, label string) {
	m.compare(a, b)
	m.branch(c, label)
}
