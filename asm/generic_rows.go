package asm

// The generic Go row microkernels. Assembly performs the same operations in the same order.

func newGenericRowKernels() (k graphKernels) {
	for input, floatInput := range []bool{false, true} {
		for output, floatOutput := range []bool{false, true} {
			k.affine[input][output] = func(a *rowArgs) { affineGeneric(a, floatInput, floatOutput) }
		}
		k.sumPool[input] = func(a *rowArgs) { poolGeneric(a, floatInput, false) }
		k.maxPool[input] = func(a *rowArgs) { poolGeneric(a, floatInput, true) }
	}
	for operation := range binaryOpCount {
		k.binary[operation] = func(a *rowArgs) { binaryGeneric(a, operation, 1) }
	}
	for operation := range interpolate {
		k.scalarBinary[operation] = func(a *rowArgs) { binaryGeneric(a, operation, 0) }
	}
	for reduction := range rowReductionCount {
		k.laneReductions[reduction] = func(a *rowArgs) { reduceLanesGeneric(a, reduction) }
	}
	k.broadcast, k.squaredDifferences = broadcastGeneric, squaredDifferencesGeneric
	k.byteMaxPool = func(a *rowArgs) {
		for row := range a.rowCount {
			for i := range a.width {
				a.output[row*a.outputStride+i] = reduceWindow[uint8, uint8](a, row, i, true)
			}
		}
	}
	return k
}

func affineGeneric(a *rowArgs, floatInput, floatOutput bool) {
	for row := range a.rowCount {
		input, output := a.input[row*a.inputStride:], a.output[row*a.outputStride:]
		for i := range a.width {
			storeElement(output, i, fma(loadElement(input, i, floatInput), a.scales[i], a.biases[i]), floatOutput)
		}
	}
}

// binaryGeneric advances by operandStep elements along a row of the operand: 1, or 0 for a scalar.
func binaryGeneric(a *rowArgs, operation BinaryOp, operandStep int) {
	for row := range a.rowCount {
		output, right := Reinterpret[float32](a.output[row*a.outputStride:]), Reinterpret[float32](a.operand[row*a.operandStride:])
		for i, x := range Reinterpret[float32](a.input[row*a.inputStride:])[:a.width] {
			switch y := right[i*operandStep]; operation {
			case Add:
				x += y
			case Subtract:
				x -= y
			case Multiply:
				x *= y
			case Divide:
				x /= y
			case Minimum:
				x = min(x, y)
			case interpolate:
				x = fma(y-x, a.gain, x)
			default:
				x = max(x, y)
			}
			output[i] = x
		}
	}
}

func poolGeneric(a *rowArgs, isFloat, isMax bool) {
	for row := range a.rowCount {
		output := Reinterpret[float32](a.output[row*a.outputStride:])
		for i := range a.width {
			var result float32
			if isFloat {
				result = reduceWindow[float32, float32](a, row, i, isMax)
			} else {
				result = float32(reduceWindow[uint8, int32](a, row, i, isMax))
			}
			output[i] = float32(fma(a.count, a.biases[i], result)*a.scales[i]) * a.gain
		}
	}
}

// reduceWindow returns the maximum or the sum of one channel of the window of an output row.
func reduceWindow[Element, Result element](a *rowArgs, row, channel int, isMax bool) (result Result) {
	for y := range a.windowHeight {
		for x := range a.windowWidth {
			value := Result(Reinterpret[Element](a.input[row*a.inputStride+y*a.windowRowStride+x*a.windowColumnStride:])[channel])
			switch {
			case !isMax:
				result += value
			case x+y == 0 || value > result:
				result = value
			}
		}
	}
	return result
}
