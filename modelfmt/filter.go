package modelfmt

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"unsafe"
)

// Filter is what both kinds of convolution share. At each position, output channel c is
// Scales[c] * sum(weight[c] * input) + Biases[c], before the activation. A dense layer is a kernel as
// large as its input.
//
// The weights multiply the input's stored values: its bytes, if it is Uint8. The input's own scales and
// zero points must already be folded into the weights and biases. Int8 weights need a Uint8 input.
type Filter struct {
	// Type is Int8 or Float32.
	Type           DataType
	OutputChannels int
	KernelSize     Size
	// InputChannels counts the channels that one output channel reads.
	InputChannels int
	Stride        Size
	Padding       Padding
	// PadValues holds the stored value outside the input for each of the input's channels: an integer from
	// 0 to 255 for Int8 weights. It is empty when there is no padding.
	PadValues []float32

	// One of the two holds the weights, as [output channel][row][column][input channel].
	// Int8 weights lie in [-127, 127].
	Int8Weights    []int8
	Float32Weights []float32
	// Scales are never negative, so that the largest sum gives the largest output.
	Scales []float32
	Biases []float32
}

// FilterLen returns the number of weights of one output channel.
func (f *Filter) FilterLen() int { return f.KernelSize.Height * f.KernelSize.Width * f.InputChannels }

func (f *Filter) visitGeometry(v visitor) {
	v.uint8((*uint8)(&f.Type))
	visitInts(v, &f.OutputChannels, &f.InputChannels)
	visitSizes(v, &f.KernelSize, &f.Stride)
	f.Padding.visit(v)
}

func (f *Filter) visitWeights(v visitor) {
	v.float32s(&f.PadValues)
	v.float32s(&f.Scales)
	v.float32s(&f.Biases)
	if f.Type == Int8 {
		v.int8s(&f.Int8Weights)
	} else {
		v.float32s(&f.Float32Weights)
	}
}

func (f *Filter) validateFilter(input, output *Tensor, groupCount int) error {
	switch {
	case f.Type != Int8 && f.Type != Float32:
		return fmt.Errorf("its weight type is %s; use int8 or float32", f.Type)
	case f.OutputChannels != output.Channels:
		return fmt.Errorf("it has %d filters for %d output channels"+exportAgain, f.OutputChannels, output.Channels)
	case !f.KernelSize.isWithin(MaxFilterLen) || f.InputChannels < 1 || f.InputChannels > MaxFilterLen ||
		f.KernelSize.countValues(f.InputChannels) > MaxFilterLen:
		return fmt.Errorf("its kernel is %s with %d channels; use 1 to %d weights a filter", f.KernelSize, f.InputChannels, MaxFilterLen)
	case !f.Stride.isWithin(MaxSide):
		return fmt.Errorf("its stride is %s; use 1 to %d", f.Stride, MaxSide)
	case int64(f.InputChannels)*int64(groupCount) != int64(input.Channels):
		return fmt.Errorf("it reads %d channels but its input has %d; combine layers that were trained together",
			int64(f.InputChannels)*int64(groupCount), input.Channels)
	case f.Type == Int8 && input.Type != Uint8:
		return fmt.Errorf("it has int8 weights but its input is %s"+exportAgain, input.Type)
	}
	return cmp.Or(f.validateWeights(), f.Padding.validate(), f.validatePadValues(input.Channels))
}

func (f *Filter) validateWeights() error {
	expected := map[DataType]int64{f.Type: int64(f.FilterLen()) * int64(f.OutputChannels)}
	return cmp.Or(
		validateLength("int8 weights", len(f.Int8Weights), expected[Int8]),
		validateLength("float32 weights", len(f.Float32Weights), expected[Float32]),
		validateLength("scales", len(f.Scales), int64(f.OutputChannels)),
		validateLength("biases", len(f.Biases), int64(f.OutputChannels)),
		validateInt8Range(f.Int8Weights),
		validateMagnitudes("weight", f.Float32Weights),
		validateRange("scale", f.Scales, 0, MaxMagnitude),
		validateMagnitudes("bias", f.Biases),
	)
}

// validateInt8Range runs at every start of a program, so it uses the standard library's vector search.
func validateInt8Range(weights []int8) error {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(weights))), len(weights))
	if i := bytes.IndexByte(data, 0x80); i >= 0 {
		return fmt.Errorf("weight %d is -128, outside -127 to 127"+exportAgain, i)
	}
	return nil
}

func (f *Filter) validatePadValues(channelCount int) error {
	if f.Padding == (Padding{}) {
		channelCount = 0
	}
	for i, v := range f.PadValues {
		if f.Type == Int8 && (!isBetween(v, 0, math.MaxUint8) || v != float32(uint8(v))) {
			return fmt.Errorf("pad value %d is %g, and int8 needs an integer from 0 to 255; use float32", i, v)
		}
	}
	return cmp.Or(validateLength("pad values", len(f.PadValues), int64(channelCount)), validateMagnitudes("pad value", f.PadValues))
}
