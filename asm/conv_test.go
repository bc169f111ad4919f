package asm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/guard"
)

// testTensor holds rows of values, as a kernel stores them, in memory that touches a guard page.
type testTensor struct {
	Rows
	signMask uint8
}

// newTestTensor returns rowCount rows of width elements, followed by paddingBytes.
func newTestTensor(t *testing.T, k *Kernel, rowCount, width, paddingBytes int, isFloat bool, next func() float32) testTensor {
	t.Helper()
	tensor := testTensor{Rows{Stride: width * getElementBytes(isFloat), IsFloat: isFloat}, k.SignMask()}
	data := make([]uint8, rowCount*tensor.Stride+paddingBytes)
	for i := range rowCount * width {
		if isFloat {
			Reinterpret[float32](data)[i] = next()
		} else {
			data[i] = uint8(next()) ^ tensor.signMask
		}
	}
	tensor.Data = guard.Copy(t, data, (rowCount+width/ChannelAlignment)%3 > 0)
	return tensor
}

func (x testTensor) getValue(row, element int) float32 {
	if x.IsFloat {
		return x.Floats(row)[element]
	}
	return float32(x.Data[row*x.Stride+element] ^ x.signMask)
}

// requireValues compares the first width elements of rowCount rows with getExpected, rounded to x's type.
func (x testTensor) requireValues(t *testing.T, rowCount, width int, description string, getExpected func(row, element int) float32) {
	t.Helper()
	for row := range rowCount {
		for element := range width {
			expected := getExpected(row, element)
			if !x.IsFloat {
				expected = float32(math.RoundToEven(float64(min(max(expected, 0), math.MaxUint8))))
			}
			if actual := x.getValue(row, element); actual != expected {
				t.Fatalf("%s: element %d of row %d is %v; expected %v", description, element, row, actual, expected)
			}
		}
	}
}

func newByteGenerator(random *rand.Rand) func() float32 {
	return func() float32 { return float32(min(max(random.IntN(300)-22, 0), math.MaxUint8)) }
}

// convCase is a convolution of outputSize pixels with the given stride and no padding.
type convCase struct {
	ConvSpec
	outputHeight, outputWidth, stride int
	nextPixel                         func() float32
	// isWinograd runs only the epilogue, on the expected accumulators.
	isWinograd bool
}

func (c *convCase) getFilterLen() int { return c.getTapCount() * c.InputChannels }

// setWeights fills the weights of either type, and scales that spread the results over a byte's range.
func (c *convCase) setWeights(random *rand.Rand, isFloat bool, maxWeight int) {
	count := c.OutputChannels * c.getFilterLen()
	if isFloat {
		c.Float32Weights = generateSlice(count, func() float32 { return float32(maxWeight) * (2*random.Float32() - 1) })
	} else {
		c.Int8Weights = generateSlice(count, func() int8 { return int8(random.IntN(2*maxWeight+1) - maxWeight) })
	}
	scale := 1 / float32(maxWeight) / float32(math.Sqrt(float64(c.getFilterLen())))
	c.Scales = generateSlice(c.OutputChannels, func() float32 { return scale * (0.5 + random.Float32()) })
	c.Biases = generateSlice(c.OutputChannels, func() float32 { return 100 + 50*random.Float32() })
}

func (c *convCase) chooseEpilogue(random *rand.Rand) {
	generate := func(low, high float32) []float32 {
		return generateSlice(c.OutputChannels, func() float32 { return low + (high-low)*random.Float32() })
	}
	c.FloatOutput = random.IntN(4) == 0
	switch option := random.IntN(6); option {
	case 0:
		c.Biases, c.GateShifts, c.Offsets = generate(-8, 8), generate(5, 9), generate(0, 40)
		for i := range c.Scales {
			c.Scales[i] /= 8
		}
		return
	case 1, 2:
		c.ResidualScales, c.FloatResidual = generate(-0.5, 0.5), option == 2
	}
	c.Min, c.Max = generate(0, 0), generate(math.MaxUint8, math.MaxUint8)
	if random.IntN(2) == 0 {
		c.Min, c.Max = generate(0, 100), generate(150, math.MaxUint8)
	}
}

// computeAccumulator returns the sum of a channel's products. getInput takes a tap's row and column, and an input channel.
func (c *convCase) computeAccumulator(channel int, getInput func(y, x, channel int) float32) float32 {
	var integerSum int
	var v float32
	firstInput := channel / (c.OutputChannels / c.Groups) * c.InputChannels
	for i := range c.getFilterLen() {
		tap := i / c.InputChannels
		input := getInput(tap/c.KernelWidth, tap%c.KernelWidth, firstInput+i%c.InputChannels)
		if c.Int8Weights == nil {
			v = fma(input, c.Float32Weights[channel*c.getFilterLen()+i], v)
			continue
		}
		integerSum += int(input) * int(c.Int8Weights[channel*c.getFilterLen()+i])
		v = float32(integerSum)
	}
	return v
}

// computeExpected follows the comment on ConvSpec.
func (c *convCase) computeExpected(channel int, accumulator, residual float32) float32 {
	v := fma(accumulator, c.Scales[channel], c.Biases[channel])
	if c.ResidualScales != nil {
		v = fma(residual, c.ResidualScales[channel], v)
	}
	if c.GateShifts != nil {
		return float32(v*min(max(v+c.GateShifts[channel], 0), 2*c.GateShifts[channel])) + c.Offsets[channel]
	}
	return min(max(v, c.Min[channel]), c.Max[channel])
}

func (c *convCase) verify(t *testing.T, k *Kernel) {
	t.Helper()
	inputWidth, inputHeight := (c.outputWidth-1)*c.stride+c.KernelWidth, (c.outputHeight-1)*c.stride+c.KernelHeight
	pixelCount, outputStride := c.outputHeight*c.outputWidth, AlignChannels(c.OutputChannels)
	input := newTestTensor(t, k, inputHeight*inputWidth, AlignChannels(c.Groups*c.InputChannels), TensorOverreadBytes, c.Float32Weights != nil, c.nextPixel)
	residual := newTestTensor(t, k, pixelCount, outputStride, 0, c.FloatResidual, c.nextPixel)
	output := newTestTensor(t, k, pixelCount, outputStride, 0, c.FloatOutput, c.nextPixel)
	getInputIndex := func(pixel int) int { return (pixel/c.outputWidth*inputWidth + pixel%c.outputWidth) * c.stride }
	pixels := make([]PixelOffsets, pixelCount)
	for i := range pixels {
		pixels[i] = PixelOffsets{Input: int32(getInputIndex(i) * input.Stride), Output: int32(i * output.Stride), Residual: int32(i * residual.Stride)}
	}
	getAccumulator := func(pixel, channel int) float32 {
		return c.computeAccumulator(channel, func(y, x, channel int) float32 { return input.getValue(getInputIndex(pixel)+y*inputWidth+x, channel) })
	}
	weights, buffers := k.PackConv(&c.ConvSpec), &ConvBuffers{Input: input.Data, Output: output.Data, Residual: residual.Data}
	if c.isWinograd {
		packed := k.PackWinogradConv(&c.ConvSpec)
		if packed == nil {
			return
		}
		weights, buffers.Input = packed.Epilogue, c.listAccumulators(pixels, getAccumulator)
	}
	var plan ConvPlan
	plan.Prepare(weights, TapLayout{RowStride: inputWidth * input.Stride, ColumnStride: input.Stride})
	w := k.NewWorkspace()
	if byteCount := plan.GetScratchBytes(pixels, len(pixels)); byteCount > 0 {
		w.int16Input = guard.Copy(t, make([]uint8, byteCount), true)
	}
	w.Convolve(&plan, buffers, guard.Copy(t, pixels, true), 0, weights.PanelCount())

	description := fmt.Sprintf("%dx%d, %d groups of %d inputs, %d outputs, float32 %t, flags %b",
		c.KernelHeight, c.KernelWidth, c.Groups, c.InputChannels, c.OutputChannels, input.IsFloat, weights.flags)
	output.requireValues(t, pixelCount, c.OutputChannels, description, func(pixel, channel int) float32 {
		return c.computeExpected(channel, getAccumulator(pixel, channel), residual.getValue(pixel, channel))
	})
}

// listAccumulators returns one row of accumulators for each of pixels, whose input offsets it sets.
func (c *convCase) listAccumulators(pixels []PixelOffsets, getAccumulator func(pixel, channel int) float32) []uint8 {
	stride := AccumulatorStride(c.OutputChannels)
	accumulators := make([]uint32, len(pixels)*stride)
	for pixel := range pixels {
		pixels[pixel].Input = int32(4 * pixel * stride)
		for channel := range c.OutputChannels {
			value := getAccumulator(pixel, channel)
			accumulators[pixel*stride+channel] = uint32(int32(value))
			if c.Int8Weights == nil {
				accumulators[pixel*stride+channel] = math.Float32bits(value)
			}
		}
	}
	return Reinterpret[uint8](accumulators)
}

func newConvCase(random *rand.Rand, outputCount, inputCount, groupCount, kernelHeight, kernelWidth int) *convCase {
	return &convCase{
		ConvSpec:     ConvSpec{OutputChannels: outputCount, InputChannels: inputCount, Groups: groupCount, KernelHeight: kernelHeight, KernelWidth: kernelWidth},
		outputHeight: 1, outputWidth: 2*TileRows + 1, stride: 1, nextPixel: newByteGenerator(random),
	}
}

func TestConvolveMatchesTheDefinitionOnEveryMicrokernel(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		k = k.ForGraph(true)
		requireEveryMicrokernel[convArgs](t, k)
		verify := func(c *convCase, isFloat bool, maxWeight int) {
			c.setWeights(random, isFloat, maxWeight)
			c.chooseEpilogue(random)
			c.verify(t, k)
		}
		for _, channelCount := range []int{2, 7, 8, 9, 16, 17, 24, 26, 32, 33, 56} {
			for _, isFloat := range []bool{false, true} {
				for _, size := range [][2]int{{1, 1}, {1, 2}, {2, 2}, {5, 1}, {2, 3}, {3, 3}, {5, 5}} {
					c := newConvCase(random, channelCount, 1, channelCount, size[0], size[1])
					c.stride = 1 + random.IntN(2)
					verify(c, isFloat, math.MaxInt8)
					for range 2 { // These weights suit chainedDepthwise, but some epilogues do not.
						c = newConvCase(random, channelCount, 1, channelCount, size[0], size[1])
						verify(c, isFloat, min(MaxDepthwiseWeightSum/c.getTapCount(), math.MaxInt8))
					}
				}
				for _, inputCount := range []int{1, 3, 4, 5, 17} {
					verify(newConvCase(random, channelCount, inputCount, 1, 1+random.IntN(2), 1+random.IntN(3)), isFloat, math.MaxInt8)
				}
				verify(newConvCase(random, 2*channelCount, 3, 2, 2, 1), isFloat, math.MaxInt8)
			}
			for _, maxWeight := range []int{68, 60, 30, 12} { // Each suits another length of int16 chain.
				for _, inputCount := range []int{8, 24, 32} {
					verify(newConvCase(random, channelCount, inputCount, 1, 1, 1), false, maxWeight)
				}
			}
		}
		for _, channelCount := range []int{24, 27} {
			for _, isFloat := range []bool{false, true} {
				c := newConvCase(random, channelCount, 16, 1, 3, 3)
				c.isWinograd, c.outputHeight, c.outputWidth = true, 3, 3
				verify(c, isFloat, math.MaxInt8)
			}
		}
		for _, width := range getBoundarySizes(TileRows) {
			for _, isFloat := range []bool{false, true} {
				for _, c := range []*convCase{newConvCase(random, 24, 1, 24, 3, 3), newConvCase(random, 24, 8, 1, 1, 1)} {
					c.outputHeight, c.outputWidth, c.stride = 1+random.IntN(3), width, 1+random.IntN(2)
					verify(c, isFloat, math.MaxInt8)
				}
			}
		}
	})
}

// The sums and results here lie on both sides of the limits of int16, of boundedFlag and of int32.
func TestConvolveIsExactForExtremeValues(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		k = k.ForGraph(true)
		for _, shape := range [][3]int{{1, 16, 3}, {1, 16, 7}, {1, 16, 12}, {129, 1, 1}, {130, 1, 1}, {600, 1, 1}} {
			for _, maxResult := range []float32{100, 31000, 33000, 66000, 1e10} {
				c := newConvCase(random, 16, shape[0], shape[1], shape[2], shape[2])
				c.outputWidth = TileRows + 1
				for channel := range c.OutputChannels {
					c.Int8Weights = append(c.Int8Weights, slices.Repeat([]int8{int8(127 - channel%2*254)}, c.getFilterLen())...)
					c.Scales = append(c.Scales, maxResult/float32(127*255*c.getFilterLen())/float32(1+channel/2))
					c.Biases, c.Min, c.Max = append(c.Biases, 127.5), append(c.Min, 0), append(c.Max, math.MaxUint8)
				}
				for _, pixel := range []float32{0, math.MaxUint8} {
					c.nextPixel = func() float32 { return pixel }
					c.verify(t, k)
				}
			}
		}
	})
}

// Each input is 0 or 255, so some pixels give the lowest and the highest sum of each filter.
func TestDepthwiseIsExactAtTheLimitOfTheWeightSum(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		for _, sum := range []int{MaxDepthwiseWeightSum, MaxDepthwiseWeightSum + 1, MaxDepthwiseWeightSum + 3} {
			c := newConvCase(random, 24, 1, 24, 1, 3)
			c.outputWidth, c.nextPixel = 101, func() float32 { return float32(random.IntN(2) * math.MaxUint8) }
			for channel := range c.OutputChannels {
				for tap, magnitude := range []int{math.MaxInt8, 100, sum - math.MaxInt8 - 100} {
					c.Int8Weights = append(c.Int8Weights, int8(magnitude*(channel>>tap%2*2-1)))
				}
				c.Scales, c.Biases, c.Min, c.Max = append(c.Scales, 1./600), append(c.Biases, 128), append(c.Min, 0), append(c.Max, math.MaxUint8)
			}
			c.verify(t, k.ForGraph(true))
		}
	})
}

func TestConvolveRoundsTiesToEven(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		c := newConvCase(random, 24, 1, 1, 1, 1)
		fill := func(value float32) []float32 { return slices.Repeat([]float32{value}, c.OutputChannels) }
		c.Int8Weights = generateSlice(c.OutputChannels, func() int8 { return int8(1 + 2*random.IntN(2)) })
		c.outputWidth, c.Scales, c.Biases, c.Min, c.Max = 101, fill(0.5), fill(-2), fill(0), fill(math.MaxUint8)
		c.verify(t, k.ForGraph(true))
	})
}

func TestConvolvePanicsOnAShortBuffer(t *testing.T) {
	forEachKernel(t, func(t *testing.T, k *Kernel, random *rand.Rand) {
		k = k.ForGraph(true)
		c := newConvCase(random, 8, 1, 8, 3, 3)
		c.setWeights(random, false, math.MaxInt8)
		var plan ConvPlan
		plan.Prepare(k.PackConv(&c.ConvSpec), TapLayout{RowStride: 24, ColumnStride: 8})
		convolve := func(inputLen, outputLen int) func() {
			buffers := &ConvBuffers{Input: make([]uint8, inputLen, inputLen+TensorOverreadBytes), Output: make([]uint8, outputLen)}
			return func() { k.NewWorkspace().Convolve(&plan, buffers, []PixelOffsets{{}}, 0, 1) }
		}
		require.NotPanics(t, convolve(72, 8))
		require.Panics(t, convolve(71, 8))
		require.Panics(t, convolve(72, 7))
	})
}
