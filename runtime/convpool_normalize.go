package runtime

import "github.com/sparsedge/sparsedge/internal/imaging/pixels"

// foldInputAffine folds a frame's normalization into the scale and bias of each output channel, so that no
// pixel is rewritten. float64(a*b) prevents a fused multiply-add, which would change the last bit on arm64.
func (w *layerWorkspace) foldInputAffine(affine pixels.Affine) {
	if affine == w.inputAffine {
		return
	}
	w.inputAffine, w.paddingRow = affine, w.paddingRow[:0]
	if affine.Offset != 0 && w.weightSums == nil {
		w.weightSums = appendRowSums(appendRowSums(nil, w.Float32Weights, w.FilterLen()), w.Int8Weights, w.FilterLen())
	}
	for channel, scale := range w.Scales {
		bias := float64(w.Biases[channel])
		if affine.Offset != 0 {
			bias += float64(float64(scale) * affine.Offset * w.weightSums[channel])
		}
		w.epilogue.SetScaleBias(channel, float32(float64(scale)*affine.Gain), float32(bias))
	}
}

// appendRowSums appends the sum of each row of rowLength weights.
func appendRowSums[T int8 | float32](sums []float64, weights []T, rowLength int) []float64 {
	for ; len(weights) > 0; weights = weights[rowLength:] {
		var sum float64
		for _, weight := range weights[:rowLength] {
			sum += float64(weight)
		}
		sums = append(sums, sum)
	}
	return sums
}
