package main

// maxLaneCount is asm's constant of that name, a multiple of which is the stride of a row of accumulators.
const maxLaneCount = 16

// scanningISA is an instruction set on which testing a whole row is much faster than compressing it.
type scanningISA interface {
	isa
	// compareLanes sets each lane of x to -1 if it satisfies comparison with bound, and to 0 otherwise. For
	// bitsNotEqual the result is inverted.
	compareLanes(comparison string, x, bound vec)
	// jumpIfLanesZero jumps if all lanes of x, none of which is positive, are zero. It overwrites x and scratch.
	jumpIfLanesZero(x vec, scratch reg, label string)
}

// emitRowScan jumps to label unless a value in the row satisfies comparison. Most patches have no active unit.
func emitRowScan(m scanningISA, comparison string, values, bounds, unitCount, column reg, label string) {
	s, vectorCount := m.emitter(), maxLaneCount/m.laneCount()
	x, scratch, sums := s.allocateVectors(vectorCount), s.allocateVectors(vectorCount), s.allocateVectors(2)
	m.set(column, 0)
	for _, sum := range sums {
		m.zero(sum)
	}
	s.label("scan")
	m.loadVectors(x, address{base: values, index: column, scale: 4})
	for i, bound := range m.operands(scratch, address{base: bounds, index: column, scale: 4}) {
		m.compareLanes(comparison, x[i], bound)
	}
	for i, mask := range x {
		m.binaryOp(addInt, sums[i%2], sums[i%2], mask)
	}
	m.add(column, maxLaneCount)
	jumpIf(m, column, less, unitCount, "scan")
	m.binaryOp(addInt, sums[0], sums[0], sums[1])
	m.jumpIfLanesZero(sums[0], column, label)
}

// emitSquaredDifferences emits, for each of width columns, the sum over rowCount rows of the squared difference between
// the bytes of input and operand, which have the same stride.
func emitSquaredDifferences(m isa) string {
	name := m.begin("Uint8SquaredDifferences", "rowArgs")
	s := m.emitter()
	output, input, operand, stride := loadField(m, "output"), loadField(m, "input"), loadField(m, "operand"), loadField(m, "inputStride")
	offset, remainingRows := s.allocateRegister(), s.allocateRegister()
	sums, x, y := s.allocateVectors(interleave), s.allocateVectors(interleave), s.allocateVectors(interleave)
	loop, vectorsPerGroup := newChannelLoop(m)
	loop.emitRow(func(groupCount int) {
		count, label := groupCount*vectorsPerGroup, s.newLabel("row")
		for _, sum := range sums[:count] {
			m.zero(sum)
		}
		m.move(offset, loop.column)
		m.load(remainingRows, "rowCount")
		s.label(label)
		m.loadPixels(x[:count], address{base: input, index: offset, scale: 1})
		m.loadPixels(y[:count], address{base: operand, index: offset, scale: 1})
		for i, difference := range x[:count] {
			m.binaryOp(subInt, difference, difference, y[i])
			m.binaryOp(mulInt, difference, difference, difference)
			m.binaryOp(addInt, sums[i], sums[i], difference)
		}
		m.addScaled(offset, offset, stride, 1)
		m.decrementAndLoop(remainingRows, 1, label)
		m.storeVectors(loop.element(output, 4, 0), sums[:count])
	})
	m.end()
	return name
}
