package main

import "slices"

// emitLaneReductions emits the microkernels of asm's laneReductions, in the order of its RowReduction constants.
func emitLaneReductions(m graphISA) []string {
	return []string{
		emitLaneReduction(m, "Sum", func(x, y vec) { m.binaryOp(addFloat, x, x, y) }),
		emitLaneReduction(m, "SumOfSquares", func(x, y vec) { m.addProduct(x, y, y) }),
		emitLaneReduction(m, "Max", func(x, y vec) { m.binaryOp(maxFloat, x, x, y) }),
	}
}

// emitLaneReduction reduces each row to channelAlignment lanes. They start as the field gain, and lane i combines
// every element whose index is i modulo channelAlignment, in order.
func emitLaneReduction(m graphISA, operation string, combine func(x, y vec)) string {
	name := m.begin(camelCase("Float32Lane", operation), "rowArgs")
	s, vectorCount := m.emitter(), channelAlignment/m.laneCount()
	output, input, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "rowCount")
	position, remaining := s.allocateRegister(), s.allocateRegister()
	lanes, values := s.allocateVectors(vectorCount), s.allocateVectors(vectorCount)

	s.label("row")
	for _, x := range lanes {
		m.broadcast(x, "gain", 0)
	}
	m.move(position, input)
	m.load(remaining, "width")
	s.label("group")
	m.loadVectors(values, at(position, 0))
	for i, x := range lanes {
		combine(x, values[i])
	}
	m.add(position, 4*channelAlignment)
	m.decrementAndLoop(remaining, channelAlignment, "group")
	m.storeVectors(at(output, 0), lanes)
	endRowMicrokernel(m, rowCount, output, input)
	return name
}

// emitBroadcast fills each output row with the first element of its input row.
func emitBroadcast(m graphISA) string {
	name := m.begin("Float32Broadcast", "rowArgs")
	s := m.emitter()
	output, input, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "rowCount")
	bits, value := s.allocateRegister(), s.allocateVector()
	loop, vectorsPerGroup := newChannelLoop(m)

	s.label("row")
	m.loadInt32(bits, at(input, 0))
	m.broadcastRegister(value, bits)
	loop.emitRow(func(groupCount int) {
		m.storeVectors(loop.element(output, 4, 0), slices.Repeat([]vec{value}, groupCount*vectorsPerGroup))
	})
	endRowMicrokernel(m, rowCount, output, input)
	return name
}

// emitScalarBinary combines each input row with the first element of its operand row.
func emitScalarBinary(m graphISA, operation string, o op) string {
	name := m.begin(camelCase("Float32Scalar", operation), "rowArgs")
	s := m.emitter()
	output, input, operand, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "operand"), loadField(m, "rowCount")
	bits, scalar, values := s.allocateRegister(), s.allocateVector(), s.allocateVectors(interleave)
	loop, vectorsPerGroup := newChannelLoop(m)

	s.label("row")
	m.loadInt32(bits, at(operand, 0))
	m.broadcastRegister(scalar, bits)
	loop.emitRow(func(groupCount int) {
		group := values[:groupCount*vectorsPerGroup]
		m.loadVectors(group, loop.element(input, 4, 0))
		for _, x := range group {
			m.binaryOp(o, x, x, scalar)
		}
		m.storeVectors(loop.element(output, 4, 0), group)
	})
	endRowMicrokernel(m, rowCount, output, input, operand)
	return name
}
