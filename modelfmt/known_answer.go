package modelfmt

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// KnownAnswer is a test input and the codes that the graph must give for it, without preprocessing.
type KnownAnswer struct {
	Size Size
	// Pixels is [row][column][channel]. If it is empty, Noise generates the input.
	Pixels []uint8
	Noise  Noise
	// Codes samples the outputs, each as [row][column][channel] and one after another: it holds
	// value 0 and then every value that follows CodeGap omitted ones.
	Codes   []float32
	CodeGap int
}

// Noise describes pseudorandom pixels that are uniform from Min to Max.
type Noise struct {
	Seed     uint32
	Min, Max uint8
}

// GeneratePixels returns the test input for a model that reads channelCount channels.
func (k *KnownAnswer) GeneratePixels(channelCount int) []uint8 {
	if len(k.Pixels) > 0 {
		return k.Pixels
	}
	pixels, state := make([]uint8, k.Size.countValues(channelCount)), k.Noise.Seed
	for i := range pixels {
		state = state*1664525 + 1013904223
		pixels[i] = k.Noise.Min + uint8((state>>16)*(uint32(k.Noise.Max-k.Noise.Min)+1)>>16)
	}
	return pixels
}

// SampleCodes returns the elements of values, all outputs in order, that Codes records.
func (k *KnownAnswer) SampleCodes(values []float32) []float32 {
	var codes []float32
	for i := 0; i < len(values); i += k.CodeGap + 1 {
		codes = append(codes, values[i])
	}
	return codes
}

func (m *Model) validateKnownAnswer() error {
	known := &m.Known
	switch {
	case len(known.Codes) == 0:
		return errors.New("it has no known answer" + exportAgain)
	case known.CodeGap < 0 || known.CodeGap > MaxTensorValues || known.Noise.Min > known.Noise.Max:
		return fmt.Errorf("the known answer has code gap %d and noise from %d to %d"+exportAgain, known.CodeGap, known.Noise.Min, known.Noise.Max)
	}
	sizes, err := m.validateInputSize("the known input", known.Size)
	if err != nil {
		return err
	}
	var pixelCount, valueCount int64
	if len(known.Pixels) > 0 {
		pixelCount = known.Size.countValues(m.InputChannels())
	}
	for _, output := range m.Outputs {
		valueCount += sizes[output].countValues(m.Nodes[output].Channels)
	}
	return cmp.Or(
		validateLength("known pixels", len(known.Pixels), pixelCount),
		validateLength("known codes", len(known.Codes), (valueCount-1)/int64(known.CodeGap+1)+1),
		validateRange("known code", known.Codes, -math.MaxFloat32, math.MaxFloat32),
	)
}
