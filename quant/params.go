package quant

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// quantParams maps a layer's codes to the bytes that the next layer reads: code = scale * (byte - zero).
type quantParams struct{ scale, zero float64 }

func newQuantParams(low, high float64) quantParams {
	scale := max((high-low)/math.MaxUint8, 2*modelfmt.MinDivisor)
	return quantParams{float64(float32(scale)), float64(toByte(-low / scale))}
}

func (v quantParams) quantizeUnrounded(code float32) float64 { return float64(code)/v.scale + v.zero }

// codeRange returns the bounds of an activation's codes, which are infinite where it has none.
func codeRange(activation modelfmt.Activation) (low, high float64) {
	switch activation {
	case modelfmt.Logistic, modelfmt.Softmax:
		return 0, 1
	case modelfmt.Tanh:
		return -1, 1
	case modelfmt.ReLU:
		return 0, math.Inf(1)
	default:
		return math.Inf(-1), math.Inf(1)
	}
}

// calibrateRange returns parameters that span codes and padValues, with headroom for slightly larger codes.
// A headroom of 10% costs under a decibel, which is far less than clipping does.
func calibrateRange(activation modelfmt.Activation, codes []grid, padValues []float32) quantParams {
	var low, high float32
	for _, g := range codes {
		low, high = min(low, slices.Min(g.values)), max(high, slices.Max(g.values))
	}
	if low == high {
		high = 1
	}
	headroom := 1 + 2/math.Sqrt(float64(len(codes)))
	minValue, maxValue := codeRange(activation)
	minValue, maxValue = max(minValue, headroom*float64(low)), min(maxValue, headroom*float64(high))
	for _, v := range padValues {
		minValue, maxValue = min(minValue, float64(v)), max(maxValue, float64(v))
	}
	return newQuantParams(minValue, maxValue)
}

// foldInputQuantization rewrites a layer and its input, in place, from codes to bytes. The bias takes up each
// channel's mean rounding error, which is not small where most codes round down to zero.
func (v quantParams) foldInputQuantization(l *modelfmt.Conv, input []grid) {
	roundingError, cells := make([]float64, l.InputChannels), 0
	for _, g := range input {
		cells += g.size.Height * g.size.Width
		for i, code := range g.values {
			level := v.quantizeUnrounded(code)
			g.values[i] = float32(toByte(level))
			roundingError[i%l.InputChannels] += level - float64(g.values[i])
		}
	}
	l.Scales, l.Biases, l.PadValues = slices.Clone(l.Scales), slices.Clone(l.Biases), slices.Clone(l.PadValues)
	for unit := range l.OutputChannels {
		var offset float64
		for i, w := range l.Float32Weights[unit*l.FilterLen():][:l.FilterLen()] {
			offset += float64(w) * (roundingError[i%l.InputChannels]/float64(cells) - v.zero)
		}
		l.Scales[unit] *= float32(v.scale)
		l.Biases[unit] += float32(float64(l.Scales[unit]) * offset)
	}
	for i, pad := range l.PadValues {
		l.PadValues[i] = float32(v.quantizeUnrounded(pad))
	}
}
