package reference

import "math"

// SNR returns the power of expected over the power of actual's error, in decibels: +Inf where they are equal.
func SNR(expected, actual []float64) float64 {
	if len(expected) != len(actual) {
		panic("reference: SNR of slices that differ in length")
	}
	var signal, noise float64
	for i, e := range expected {
		signal += e * e
		noise += (actual[i] - e) * (actual[i] - e)
	}
	if noise == 0 {
		return math.Inf(1)
	}
	return 10 * math.Log10(signal/noise)
}

// Cosine returns the cosine of the angle between two vectors of one length.
func Cosine(a, b []float64) float64 {
	if len(a) != len(b) {
		panic("reference: Cosine of slices that differ in length")
	}
	return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b))
}

func dot(weights, values []float64) (sum float64) {
	weights = weights[:len(values)]
	for i, x := range values {
		sum += weights[i] * x
	}
	return sum
}
