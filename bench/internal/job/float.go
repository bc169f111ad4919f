package job

import "github.com/sparsedge/sparsedge/modelfmt"

// ToFloat32 returns the job with a float32 model of the same weights and no quantization between layers.
func (j Job) ToFloat32() Job {
	j.Model = j.Model.Clone()
	input := QuantParams{Scale: 1}
	layers := j.Model.Chain()
	for i := range layers {
		l := &layers[i]
		if l.Type == modelfmt.Int8 {
			dequantize(l, input)
		}
		input = QuantParams{Scale: l.OutputScale, ZeroPoint: l.OutputZero}
		l.OutputScale, l.OutputZero = 0, 0
	}
	j.Model.Graph = modelfmt.NewChain(layers...)
	return j
}

// dequantize converts l to float32, so that it reads the real values of its quantized input.
func dequantize(l *modelfmt.Conv, input QuantParams) {
	l.Type, l.Float32Weights = modelfmt.Float32, make([]float32, len(l.Int8Weights))
	for i, weight := range l.Int8Weights {
		l.Float32Weights[i] = float32(weight)
	}
	l.Int8Weights = nil
	shiftInput(l, float32(input.ZeroPoint))
	for u := range l.Scales {
		l.Scales[u] /= input.Scale
	}
	for c := range l.PadValues {
		l.PadValues[c] *= input.Scale
	}
}

// shiftInput adjusts a float32 layer so that its output is unchanged when zeroPoint is subtracted from its input.
func shiftInput(l *modelfmt.Conv, zeroPoint float32) {
	for u := range l.Biases {
		var sum float32
		for _, weight := range l.Float32Weights[u*l.FilterLen():][:l.FilterLen()] {
			sum += weight
		}
		l.Biases[u] += zeroPoint * sum * l.Scales[u]
	}
	for c := range l.PadValues {
		l.PadValues[c] -= zeroPoint
	}
}
