package ort

import (
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
)

// Dynamic is a setting of onnxruntime.quantization.quantize_dynamic.
type Dynamic struct{ Unsigned, PerChannel, ReduceRange bool }

// DynamicSettings returns all eight, the default first.
func DynamicSettings() (settings []Dynamic) {
	for bits := range 8 {
		settings = append(settings, Dynamic{bits&1 != 0, bits&2 != 0, bits&4 != 0})
	}
	return settings
}

func (d Dynamic) String() string {
	text := "QInt8"
	if d.Unsigned {
		text = "QUInt8"
	}
	if d.PerChannel {
		text += ", per_channel"
	}
	if d.ReduceRange {
		text += ", reduce_range"
	}
	return text
}

// quantize quantizes weights with one scale: symmetrically if signed, and over their range if unsigned.
func (d Dynamic) quantize(weights []float32) (quantized []int, scale float32, zeroPoint int) {
	low, high := min(slices.Min(weights), 0), max(slices.Max(weights), 0)
	quantMin, quantMax := 0, 255
	switch {
	case d.Unsigned && d.ReduceRange:
		quantMax = 127
	case d.ReduceRange:
		quantMin, quantMax = -64, 64
	case !d.Unsigned:
		quantMin, quantMax = -127, 127
	}
	if !d.Unsigned {
		high = max(high, -low)
		low = -high
	}
	scale = (high - low) / float32(quantMax-quantMin)
	round := func(v float32) int { return int(math.RoundToEven(float64(v / scale))) }
	zeroPoint = quantMin - round(low)
	for _, weight := range weights {
		quantized = append(quantized, min(max(round(weight)+zeroPoint, quantMin), quantMax))
	}
	return quantized, scale, zeroPoint
}

func (d Dynamic) addConstant(g *graph, quantized []int, shape ...int) string {
	if d.Unsigned {
		return addConstant(g, convertSlice[uint8](quantized), shape...)
	}
	return addConstant(g, convertSlice[int8](quantized), shape...)
}

func convertSlice[T int8 | uint8](values []int) []T {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = T(v)
	}
	return converted
}

// Encode returns logistic(weights . input + biases), computed in batches of batchSize by the operator into which
// ONNX Runtime fuses quantize_dynamic's graph. weights is [unit][input]. A final partial batch is dropped.
func (d Dynamic) Encode(weights, biases, inputs []float32, batchSize int) (codes []float32, err error) {
	unitCount := len(biases)
	width, groupSize := len(weights)/unitCount, len(weights)
	if d.PerChannel {
		groupSize = width
	}
	var quantized, zeroPoints []int
	var scales []float32
	for group := range slices.Chunk(weights, groupSize) {
		l, scale, zeroPoint := d.quantize(group)
		quantized, scales, zeroPoints = append(quantized, l...), append(scales, scale), append(zeroPoints, zeroPoint)
	}
	g := &graph{currentOutput: inputName}
	g.addNode(microsoftDomain, "DynamicQuantizeMatMul", []string{
		d.addConstant(g, transposeEach(quantized, unitCount, width), width, unitCount),
		addConstant(g, scales, len(scales)), d.addConstant(g, zeroPoints, len(zeroPoints)), addConstant(g, biases, unitCount),
	})
	g.addNode("", "Sigmoid", nil)

	inputBuffer, in, out := make([]float32, batchSize*width), []int{batchSize, width}, []int{batchSize, unitCount}
	s, err := session.New(g.model(typeFloat, in, out), inputBuffer, in, out)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d, err)
	}
	defer s.Close()
	for ; len(inputs) >= len(inputBuffer) && err == nil; inputs = inputs[len(inputBuffer):] {
		copy(inputBuffer, inputs)
		err = s.Run()
		codes = append(codes, s.Codes...)
	}
	return codes, err
}
