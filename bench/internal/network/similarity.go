package network

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
)

// ComputeMeanCosine returns the mean cosine between corresponding outputs, or NaN if their lengths differ.
func ComputeMeanCosine(actual, expected [][]float32) float64 {
	sum := 0.0
	for i := range expected {
		sum += computeCosine(reference.ToFloat64(actual[i]), reference.ToFloat64(expected[i]))
	}
	return sum / float64(len(expected))
}

// ComputeCorrelation returns the cosine between two sets of outputs after each has lost its own mean output. It
// ignores an output's quantization scale and zero point. A runtime whose output does not depend on the image can
// have a high mean cosine, but its correlation is near 0, or NaN.
func ComputeCorrelation(actual, expected [][]float32) float64 {
	return computeCosine(centerOutputs(actual), centerOutputs(expected))
}

// centerOutputs concatenates outputs of equal length, and subtracts their mean from each.
func centerOutputs(outputs [][]float32) []float64 {
	values, sums := reference.ToFloat64(slices.Concat(outputs...)), make([]float64, len(outputs[0]))
	if len(values) != len(sums)*len(outputs) {
		return nil
	}
	for i, value := range values {
		sums[i%len(sums)] += value
	}
	for i := range values {
		values[i] -= sums[i%len(sums)] / float64(len(outputs))
	}
	return values
}

func computeCosine(a, b []float64) float64 {
	if len(a) != len(b) {
		return math.NaN()
	}
	return floats.Dot(a, b) / (floats.Norm(a, 2) * floats.Norm(b, 2))
}
