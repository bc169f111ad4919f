package main

// The row microkernels take rowArgs. Their rows are multiples of channelAlignment elements long.

// newChannelLoop returns a loop over a row in groups of channelAlignment elements, interleave vectors at a time.
func newChannelLoop(m isa) (loop rowLoop, vectorsPerGroup int) {
	vectorsPerGroup = channelAlignment / m.laneCount()
	return newRowLoop(m, "width", channelAlignment, interleave/vectorsPerGroup), vectorsPerGroup
}

// endRowMicrokernel advances output and inputs, which are the input and any operand, by one row. It repeats the loop
// at the label "row" until rowCount is 0, and then returns.
func endRowMicrokernel(m isa, rowCount, output reg, inputs ...reg) {
	for i, pointer := range inputs {
		m.addField(pointer, []string{"inputStride", "operandStride"}[i])
	}
	m.addField(output, "outputStride")
	m.decrementAndLoop(rowCount, 1, "row")
	m.end()
}

func getElementBytes(isFloat bool) int { return map[bool]int{false: 1, true: 4}[isFloat] }

func getTypeName(isFloat bool) string {
	return map[bool]string{false: "Uint8", true: "Float32"}[isFloat]
}

// emitAffine emits output = input*scale + bias, which quantizes, dequantizes or requantizes.
func emitAffine(m graphISA, floatInput, floatOutput bool) string {
	name := m.begin(getTypeName(floatInput)+"AffineTo"+getTypeName(floatOutput), "rowArgs")
	s := m.emitter()
	output, input, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "rowCount")
	scales, biases := loadField(m, "scales"), loadField(m, "biases")
	limit, signMask := broadcastField(m, "maxUint8", 0), s.allocateVector()
	m.prepareSignMask(signMask)
	all := allocateVectorRegisters(m)
	loop, vectorsPerGroup := newChannelLoop(m)

	s.label("row")
	loop.emitRow(func(groupCount int) {
		group := append([]vectorRegisters(nil), all[:groupCount*vectorsPerGroup]...)
		getValues := func() []vec { return selectRegisters(group, func(r vectorRegisters) vec { return r.x }) }
		if floatInput {
			m.loadVectors(getValues(), loop.element(input, 4, 0))
		} else {
			m.loadActivations(getValues(), loop.element(input, 1, 0), signMask)
			for _, x := range getValues() {
				m.toFloat(x, x)
			}
		}
		m.scaleAndBias(group, loop.element(scales, 4, 0), loop.element(biases, 4, 0))
		if floatOutput {
			m.storeVectors(loop.element(output, 4, 0), getValues())
			return
		}
		for _, x := range getValues() {
			m.binaryOp(minFloat, x, limit, x) // in this order NaN survives on x86 too, and is stored as 0
		}
		m.storeActivations([]address{loop.element(output, 1, 0)}, [][]vec{getValues()}, signMask, group[0].a)
	})
	endRowMicrokernel(m, rowCount, output, input)
	return name
}

// emitBinary emits an operation on two rows. newCombiner returns the function that combines y into x; y is a
// result of operands.
func emitBinary(m graphISA, operation string, newCombiner func() func(x, y vec)) string {
	name := m.begin(camelCase("Float32", operation), "rowArgs")
	s := m.emitter()
	output, left, right, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "operand"), loadField(m, "rowCount")
	values, scratch, combine := s.allocateVectors(interleave), s.allocateVectors(interleave), newCombiner()
	loop, vectorsPerGroup := newChannelLoop(m)

	s.label("row")
	loop.emitRow(func(groupCount int) {
		x := values[:groupCount*vectorsPerGroup]
		m.loadVectors(x, loop.element(left, 4, 0))
		for i, operand := range m.operands(scratch[:len(x)], loop.element(right, 4, 0)) {
			combine(x[i], operand)
		}
		m.storeVectors(loop.element(output, 4, 0), x)
	})
	endRowMicrokernel(m, rowCount, output, left, right)
	return name
}

// newInterpolator returns x += (x - y) * -gain.
func newInterpolator(m graphISA) func(x, y vec) {
	gain, difference := broadcastField(m, "gain", 0), m.emitter().allocateVector()
	m.zero(difference)
	m.binaryOp(subFloat, gain, difference, gain)
	return func(x, y vec) {
		m.binaryOp(subFloat, difference, x, y)
		m.addProduct(x, difference, gain)
	}
}

// windowLoop visits the positions of a pooling window, row by row.
type windowLoop struct {
	isa
	row, position, rowsLeft, columnsLeft reg
}

func newWindowLoop(m isa) windowLoop {
	s := m.emitter()
	return windowLoop{isa: m, row: s.allocateRegister(), position: s.allocateRegister(), rowsLeft: s.allocateRegister(), columnsLeft: s.allocateRegister()}
}

func (w windowLoop) emitWindow(first address, body func(position address)) {
	s := w.emitter()
	rowLabel, positionLabel := s.newLabel("windowRow"), s.newLabel("windowPosition")
	w.addScaled(w.row, first.base, first.index, first.scale)
	w.load(w.rowsLeft, "windowHeight")
	s.label(rowLabel)
	w.move(w.position, w.row)
	w.load(w.columnsLeft, "windowWidth")
	s.label(positionLabel)
	body(at(w.position, 0))
	w.addField(w.position, "windowColumnStride")
	w.decrementAndLoop(w.columnsLeft, 1, positionLabel)
	w.addField(w.row, "windowRowStride")
	w.decrementAndLoop(w.rowsLeft, 1, rowLabel)
}

// emitPool reduces one window for each output row, and writes (result + bias*count) * scale * gain as float32.
func emitPool(m graphISA, isFloat bool, operation string, o op) string {
	name := m.begin(getTypeName(isFloat)+operation+"Pool", "rowArgs")
	s := m.emitter()
	output, input, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "rowCount")
	scales, biases := loadField(m, "scales"), loadField(m, "biases")
	count, gain, signMask := broadcastField(m, "count", 0), broadcastField(m, "gain", 0), s.allocateVector()
	m.prepareSignMask(signMask)
	results, scratch, window := s.allocateVectors(interleave), s.allocateVectors(interleave), newWindowLoop(m)
	loop, vectorsPerGroup := newChannelLoop(m)

	s.label("row")
	loop.emitRow(func(groupCount int) {
		x, values := results[:groupCount*vectorsPerGroup], scratch[:groupCount*vectorsPerGroup]
		first := loop.element(input, getElementBytes(isFloat), 0)
		if o == maxFloat {
			m.loadVectors(x, first)
		}
		for i := 0; o != maxFloat && i < len(x); i++ {
			m.zero(x[i])
		}
		window.emitWindow(first, func(position address) {
			operands := values
			if isFloat {
				operands = m.operands(values, position)
			} else {
				m.loadActivations(values, position, signMask)
			}
			for i, operand := range operands {
				m.binaryOp(o, x[i], x[i], operand)
			}
		})
		for i, bias := range m.operands(values, loop.element(biases, 4, 0)) {
			if !isFloat {
				m.toFloat(x[i], x[i])
			}
			m.addProduct(x[i], count, bias)
		}
		for i, scale := range m.operands(values, loop.element(scales, 4, 0)) {
			m.binaryOp(mulFloat, x[i], x[i], scale)
			m.binaryOp(mulFloat, x[i], x[i], gain)
		}
		m.storeVectors(loop.element(output, 4, 0), x)
	})
	endRowMicrokernel(m, rowCount, output, input)
	return name
}

// emitByteMaxPool keeps the stored bytes. A row is at least one vector long.
func emitByteMaxPool(m graphISA) string {
	name := m.begin("Uint8MaxPoolToUint8", "rowArgs")
	s := m.emitter()
	output, input, rowCount := loadField(m, "output"), loadField(m, "input"), loadField(m, "rowCount")
	results, scratch, window := s.allocateVectors(2), s.allocateVectors(2), newWindowLoop(m)
	loop := newRowLoop(m, "width", 4*m.laneCount(), len(results))

	s.label("row")
	loop.emitRow(func(vectorCount int) {
		x := results[:vectorCount]
		m.loadVectors(x, loop.element(input, 1, 0))
		window.emitWindow(loop.element(input, 1, 0), func(position address) {
			for i, operand := range m.operands(scratch[:vectorCount], position) {
				m.binaryOp(maxActivation, x[i], x[i], operand)
			}
		})
		m.storeVectors(loop.element(output, 1, 0), x)
	})
	endRowMicrokernel(m, rowCount, output, input)
	return name
}
