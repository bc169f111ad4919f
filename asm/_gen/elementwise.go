package main

// The names of the constants of package asm that index its microkernel table.
const (
	int32Accumulator, float32Accumulator = "int32Accumulator", "float32Accumulator"
	float32Output, uint8Output           = "float32Output", "uint8Output"
	softThreshold, logistic, tanh        = "softThreshold", "logistic", "tanh"

	maxIntReduction, maxFloatReduction, addFloatReduction = "maxInt", "MaxFloat", "AddFloat"
	int32Greater, float32Greater, bitsNotEqual            = "int32Greater", "float32Greater", "bitsNotEqual"
)

const rowShift = 20 // as in asm

// interleave is the maximum number of vectors in flight, which hides latency on in-order cores.
const interleave = 4

// rowLoop iterates over a row whose length is in a field, unroll vectors at a time and then one at a time.
// The tail vector ends at the end of the row, so it overlaps the previous vector instead of overrunning.
type rowLoop struct {
	isa
	column, last, limit reg
	width, unroll       int
}

func newRowLoop(m isa, field string, width, unroll int) rowLoop {
	s := m.emitter()
	loop := rowLoop{
		isa: m, column: s.allocateRegister(), last: s.allocateRegister(), limit: s.allocateRegister(),
		width: width, unroll: unroll,
	}
	m.load(loop.last, field)
	m.add(loop.last, -width)
	m.jumpIfZero(loop.last, greater, "clamped")
	m.set(loop.last, 0)
	s.label("clamped")
	m.move(loop.limit, loop.last)
	m.add(loop.limit, -(unroll-1)*width)
	return loop
}

func (loop rowLoop) emitRow(body func(vectorCount int)) {
	s := loop.emitter()
	loop.set(loop.column, 0)
	if loop.unroll > 1 {
		jumpIf(loop, loop.column, greater, loop.limit, "single")
		s.label("unrolled")
		body(loop.unroll)
		loop.add(loop.column, loop.unroll*loop.width)
		jumpIf(loop, loop.column, lessOrEqual, loop.limit, "unrolled")
		loop.add(loop.column, -loop.width)
		loop.jump("next")
	}
	s.label("single")
	body(1)
	s.label("next")
	jumpIf(loop, loop.column, equal, loop.last, "done")
	loop.add(loop.column, loop.width)
	jumpIf(loop, loop.column, lessOrEqual, loop.last, "single")
	loop.move(loop.column, loop.last)
	loop.jump("single")
	s.label("done")
}

// element returns the address of the i-th vector from the current column, for elements of size bytes.
func (loop rowLoop) element(row reg, size, i int) address {
	return address{base: row, index: loop.column, scale: size, offset: i * loop.width * size}
}

func loadField(m isa, field string) reg {
	r := m.emitter().allocateRegister()
	m.load(r, field)
	return r
}

func broadcastField(m isa, field string, offset int) vec {
	v := m.emitter().allocateVector()
	m.broadcast(v, field, offset)
	return v
}

func emitReduce(m isa, reduction string) string {
	name := m.begin(camelCase("reduce", reduction), "reduceArgs")
	s := m.emitter()
	o := map[string]op{maxIntReduction: maxInt, maxFloatReduction: maxFloat, addFloatReduction: addFloat}[reduction]
	output, input, groupCount, rowStride := loadField(m, "output"), loadField(m, "input"), loadField(m, "groupCount"), loadField(m, "rowStride")
	row, remaining := s.allocateRegister(), s.allocateRegister()
	scale, x, scratch := broadcastField(m, "scale", 0), s.allocateVectors(interleave), s.allocateVectors(interleave)
	loop := newRowLoop(m, "unitCount", m.laneCount(), interleave)

	s.label("group")
	loop.emitRow(func(vectorCount int) {
		accumulate, reduced := s.newLabel("accumulate"), s.newLabel("reduced")
		m.load(remaining, "groupSize")
		m.addScaled(row, input, loop.column, 4)
		m.loadVectors(x[:vectorCount], at(row, 0))
		m.add(remaining, -1)
		m.jumpIfZero(remaining, equal, reduced)
		s.label(accumulate)
		m.addScaled(row, row, rowStride, 1)
		for i, next := range m.operands(scratch[:vectorCount], at(row, 0)) {
			m.binaryOp(o, x[i], x[i], next)
		}
		m.decrementAndLoop(remaining, 1, accumulate)
		s.label(reduced)
		for i := 0; o == addFloat && i < vectorCount; i++ {
			m.binaryOp(mulFloat, x[i], x[i], scale)
		}
		m.storeVectors(loop.element(output, 4, 0), x[:vectorCount])
	})
	m.addField(input, "groupStride")
	m.addScaled(output, output, rowStride, 1)
	m.decrementAndLoop(groupCount, 1, "group")
	m.end()
	return name
}

func emitCompressIndices(m isa, comparison string) string {
	name := m.begin(camelCase("compress", comparison), "compressArgs")
	s := m.emitter()
	values, bounds, indices := loadField(m, "values"), loadField(m, "bounds"), loadField(m, "indices")
	rowCount, unitCount := loadField(m, "rowCount"), loadField(m, "unitCount")
	column, rowIndex := s.allocateRegister(), s.allocateRegister()
	x, index, laneCount := s.allocateVector(), s.allocateVector(), s.allocateVector()
	m.set(column, m.laneCount())
	m.broadcastRegister(laneCount, column)
	m.set(rowIndex, 0)
	compress := m.newCompressor(comparison, indices)

	s.label("row")
	scanner, scansRows := m.(scanningISA)
	if scansRows = scansRows && comparison != bitsNotEqual; scansRows {
		emitRowScan(scanner, comparison, values, bounds, unitCount, column, "compressed")
	}
	m.set(column, 0)
	m.broadcastRegister(index, rowIndex)
	s.label("vector")
	m.loadVectors([]vec{x}, address{base: values, index: column, scale: 4})
	compress(x, address{base: bounds, index: column, scale: 4}, index)
	m.binaryOp(addInt, index, index, laneCount)
	m.add(column, m.laneCount())
	jumpIf(m, column, less, unitCount, "vector")
	if scansRows {
		s.label("compressed")
	}
	m.add(rowIndex, 1<<rowShift)
	m.addField(values, "rowStride")
	m.decrementAndLoop(rowCount, 1, "row")

	m.load(column, "indices")
	m.subtractPointers(indices, column)
	m.store("indexCount", indices)
	m.end()
	return name
}

// emitPackInput emits the packer for elements of size bytes. load converts pixels to integers of that size.
func emitPackInput(m isa, kind string, size int, load func([]vec, address)) string {
	name := m.begin(kind+"Pack", "packArgs")
	s := m.emitter()
	packed, pixels, rowCount := loadField(m, "packed"), loadField(m, "pixels"), loadField(m, "rowCount")
	xorMask, x := broadcastField(m, "xorMask", 0), s.allocateVectors(interleave)
	loop := newRowLoop(m, "width", 4*m.laneCount()/size, interleave)

	s.label("row")
	loop.emitRow(func(vectorCount int) {
		load(x[:vectorCount], loop.element(pixels, 1, 0))
		for _, v := range x[:vectorCount] {
			m.binaryOp(xor, v, v, xorMask)
		}
		for i := 0; size == 4 && i < vectorCount; i++ {
			m.toFloat(x[i], x[i])
		}
		m.storeVectors(loop.element(packed, size, 0), x[:vectorCount])
	})
	m.addField(packed, "packedStride")
	m.addField(pixels, "pixelStride")
	m.decrementAndLoop(rowCount, 1, "row")
	m.end()
	return name
}

func emitMoments(m isa) string {
	name := m.begin("Moments", "momentsArgs")
	s := m.emitter()
	pixels, count := loadField(m, "pixels"), loadField(m, "count")
	x, sums, sumsOfSquares := s.allocateVectors(interleave), s.allocateVector(), s.allocateVector()
	m.zero(sums)
	m.zero(sumsOfSquares)

	s.label("block")
	m.loadPixels(x, at(pixels, 0))
	for _, v := range x {
		m.binaryOp(addInt, sums, sums, v)
		m.binaryOp(mulInt, v, v, v)
	}
	for n := len(x) / 2; n > 0; n /= 2 {
		for i := range n {
			m.binaryOp(addInt, x[i], x[i], x[i+n])
		}
	}
	m.binaryOp(addInt, sumsOfSquares, sumsOfSquares, x[0])
	m.add(pixels, len(x)*m.laneCount())
	m.decrementAndLoop(count, len(x)*m.laneCount(), "block")

	m.addressOf(pixels, "sums")
	m.storeVectors(at(pixels, 0), []vec{sums})
	m.addressOf(pixels, "sumsOfSquares")
	m.storeVectors(at(pixels, 0), []vec{sumsOfSquares})
	m.end()
	return name
}
