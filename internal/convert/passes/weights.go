package passes

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// hasQuantizedWeights reports whether the source file was quantized.
func (r *rewriter) hasQuantizedWeights() bool {
	for _, w := range r.Weights {
		if w.Steps != nil {
			return true
		}
	}
	return false
}

// storeWeights gives each convolution its final parameters, which multiply the stored values of its input.
// In a graph with quantized activations they are int8 wherever that input is 8-bit.
func (r *rewriter) storeWeights() {
	isQuantized := slices.ContainsFunc(r.Nodes[1:], func(n modelfmt.Node) bool { return n.Type == modelfmt.Uint8 })
	for index := range r.Nodes {
		c := getOperator[modelfmt.Convolution](r, index)
		if c == nil {
			continue
		}
		w, input := r.Weights[c], &r.Nodes[r.getInput(index)]
		if !isQuantized || input.Type != modelfmt.Uint8 {
			w.StoreFloat32(&c.Filter)
			continue
		}
		scale, zeroPoint := input.At(0)
		absorbInputAffine(c, w, func(int) (float64, float64) { return float64(scale), -float64(scale) * float64(zeroPoint) })
		storeInt8(&c.Filter, w, max(float64(zeroPoint), w.PadValues[0]))
	}
	for _, output := range r.Outputs {
		node := &r.Nodes[output]
		_, isNormalize := node.Operator.(*modelfmt.Normalize)
		_, isPooling := node.Operator.(*modelfmt.Pooling)
		if len(r.consumers[output]) == 0 && (isNormalize || isPooling || canSkipRounding(&node.Tensor)) {
			node.Type, node.Quantization = modelfmt.Float32, modelfmt.Quantization{}
		}
	}
}

// storeInt8 keeps each filter's integers where they lie in [-127, 127], and otherwise rounds that filter again.
// The bias then takes up the error for an input of restingValue.
func storeInt8(f *modelfmt.Filter, w *ir.Weights, restingValue float64) {
	for i, value := range w.PadValues {
		w.PadValues[i] = min(max(math.RoundToEven(value), 0), math.MaxUint8)
	}
	w.StoreFloat32(f)
	f.Type, f.Float32Weights, f.Int8Weights = modelfmt.Int8, nil, make([]int8, 0, len(w.Values))
	for channel, bias := range w.Biases {
		filter := w.GetFilter(channel)
		step := floats.Norm(filter, math.Inf(1)) / math.MaxInt8
		if w.Steps != nil && w.Steps[channel] > step*(1-1e-6) {
			step = w.Steps[channel]
		}
		f.Scales[channel] = float32(step)
		// Carrying each error to the next weight keeps the filter's sum, to which smooth inputs are most sensitive.
		carried := 0.0
		for _, weight := range filter {
			rounded := 0.0
			if step > 0 {
				rounded = min(max(math.Round((weight+carried)/step), -math.MaxInt8), math.MaxInt8)
			}
			carried += weight - rounded*step
			f.Int8Weights = append(f.Int8Weights, int8(rounded))
		}
		f.Biases[channel] = float32(bias + carried*restingValue)
	}
}
