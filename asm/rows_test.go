package asm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// rowCase runs the row microkernels on rows of width elements.
type rowCase struct {
	*testing.T
	*Workspace
	random          *rand.Rand
	rowCount, width int
	affine          Affine
}

func (c *rowCase) newTensor(rowCount int, isFloat bool) testTensor {
	next := newByteGenerator(c.random)
	if isFloat {
		next = func() float32 {
			return []float32{1, 1, 1, 1, 1e12}[c.random.IntN(5)] * (float32(c.random.IntN(800))/2 - 100.25)
		}
	}
	return newTestTensor(c.T, c.kernel, rowCount, c.width, 0, isFloat, next)
}

func (c *rowCase) verify(operation string, output testTensor, getExpected func(row, element int) float32) {
	output.requireValues(c.T, c.rowCount, c.width, fmt.Sprintf("%s of width %d", operation, c.width), getExpected)
}

func (c *rowCase) verifyAffine(floatInput, floatOutput bool) {
	input, output := c.newTensor(c.rowCount, floatInput), c.newTensor(c.rowCount, floatOutput)
	c.ApplyAffine(output.Rows, input.Rows, c.rowCount, &c.affine)
	c.verify("ApplyAffine", output, func(row, i int) float32 { return fma(input.getValue(row, i), c.affine.Scales[i], c.affine.Biases[i]) })
}

func (c *rowCase) verifyBinary() {
	left, right, output := c.newTensor(c.rowCount, true), c.newTensor(c.rowCount, true), c.newTensor(c.rowCount, true)
	for operation := range interpolate {
		c.ApplyBinary(operation, output.Rows, left.Rows, right.Rows, c.rowCount, c.width)
		combine := func(x, y float32) float32 {
			return [...]float32{Add: x + y, Subtract: x - y, Multiply: x * y, Divide: x / y, Minimum: min(x, y), Maximum: max(x, y)}[operation]
		}
		c.verify(fmt.Sprint("ApplyBinary ", operation), output, func(row, i int) float32 { return combine(left.getValue(row, i), right.getValue(row, i)) })
		c.ApplyScalars(operation, output.Rows, left.Rows, right.Rows, c.rowCount, c.width)
		c.verify(fmt.Sprint("ApplyScalars ", operation), output, func(row, i int) float32 { return combine(left.getValue(row, i), right.getValue(row, 0)) })
	}
	c.Interpolate(output.Rows, left.Rows, right.Rows, c.rowCount, c.width, 0.3)
	c.verify("Interpolate", output, func(row, i int) float32 {
		return fma(right.getValue(row, i)-left.getValue(row, i), 0.3, left.getValue(row, i))
	})
}

func (c *rowCase) verifyPools(isFloat bool, height, width int) {
	const imageWidth = 4
	input, output := c.newTensor((height-1)*imageWidth+width-1+c.rowCount, isFloat), c.newTensor(c.rowCount, true)
	window := Window{Height: height, Width: width, RowStride: imageWidth * input.Stride, ColumnStride: input.Stride}
	reduce := func(row, i int) (sum, maximum float32) {
		maximum = -math.MaxFloat32
		for position := range height * width {
			value := input.getValue(row+position/width*imageWidth+position%width, i)
			sum, maximum = sum+value, max(maximum, value)
		}
		return sum, maximum
	}
	c.SumPool(output.Rows, input.Rows, c.rowCount, window, &c.affine, 0.3)
	c.verify("SumPool", output, func(row, i int) float32 {
		sum, _ := reduce(row, i)
		return float32(fma(float32(height*width), c.affine.Biases[i], sum)*c.affine.Scales[i]) * 0.3
	})
	c.MaxPool(output.Rows, input.Rows, c.rowCount, window, &c.affine)
	c.verify("MaxPool", output, func(row, i int) float32 {
		_, maximum := reduce(row, i)
		return (maximum + c.affine.Biases[i]) * c.affine.Scales[i]
	})
	if isFloat || c.width < MinByteMaxPoolWidth {
		return
	}
	output = c.newTensor(c.rowCount, false)
	c.MaxPoolBytes(output.Rows, input.Rows, c.rowCount, c.width, window)
	c.verify("MaxPoolBytes", output, func(row, i int) float32 {
		_, maximum := reduce(row, i)
		return maximum
	})
}

func TestRowOperationsMatchTheirDefinitionsOnEveryMicrokernel(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		k = k.ForGraph(true)
		requireEveryMicrokernel[rowArgs](t, k)
		for _, width := range []int{8, 16, 24, 32, 40, 56, 64, 72, 136} {
			c := rowCase{T: t, Workspace: k.NewWorkspace(), random: random, rowCount: 1 + random.IntN(3), width: width}
			c.affine = NewAffine(width, func(channel int) (scale, bias float32) {
				return []float32{0.5, 2 * random.Float32()}[channel%2], float32(random.IntN(100) - 50)
			})
			c.verifyBinary()
			c.verifyRowReductions()
			c.verifyUnfold()
			verifyScreen(t, k, random)
			for _, isFloat := range []bool{false, true} {
				c.verifyAffine(isFloat, false)
				c.verifyAffine(isFloat, true)
				c.verifyPools(isFloat, 1, 1)
				c.verifyPools(isFloat, 3, 2)
			}
		}
	})
}

func TestApplyFunctionMatchesFloat64AndTheGenericKernel(t *testing.T) {
	functions := getActivationCases()
	delete(functions, "rounded logistic") // It reads only int32 accumulators.
	functions["clip"] = activationCase{Clip(-1, 2), func(z float64) float64 { return min(max(z, -1), 2) }}
	functions["sqrt"] = activationCase{Sqrt(), func(z float64) float64 { return math.Sqrt(max(z, 0)) }}
	functions["exp"] = activationCase{Exp(), math.Exp}
	functions["log"] = activationCase{Log(), func(z float64) float64 { return math.Log(max(z, 0x1p-126)) }}
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		const rowCount = 2
		next := func() float32 { return float32(random.IntN(4096)-2048) / 128 }
		for _, width := range []int{8, 16, 24, 32, 40, 72} {
			for name, f := range functions {
				function := NewRowFunction(f.Activation, width, func(int) (gain, offset float32) { return 0.5, 1 })
				input, output, generic := newTestTensor(t, k, rowCount, width, 0, true, next), newTestTensor(t, k, rowCount, width, 0, true, next), newTestTensor(t, k, rowCount, width, 0, true, next)
				k.ForGraph(true).NewWorkspace().ApplyFunction(function, output.Rows, input.Rows, rowCount)
				newGenericKernel().NewWorkspace().ApplyFunction(function, generic.Rows, input.Rows, rowCount)
				output.requireValues(t, rowCount, width, name, generic.getValue)
				for i, x := range input.Floats(0) {
					expected, actual := f.reference(0.5*float64(x)+1), float64(output.Floats(0)[i])
					if math.Abs(actual-expected) > 2e-6*max(1, math.Abs(expected)) {
						t.Fatalf("%s(0.5*%v + 1) is %v; expected %v", name, x, actual, expected)
					}
				}
			}
		}
	})
}
