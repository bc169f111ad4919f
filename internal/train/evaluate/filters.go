package evaluate

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// MedianCosine compares each unit's encoder filter with its decoder filter.
func MedianCosine(model *energy.Model) float64 {
	return median(model.Encoder.Rows, func(unit int) float64 {
		encoder, decoder := model.Encoder.Row(unit), model.Decoder.Row(unit)
		return divideOrZero(float64(matrix.Dot(encoder, decoder)), float64(matrix.Norm(encoder)*matrix.Norm(decoder)))
	})
}

// MedianSupport returns the smallest fraction of a filter's weights that holds nine tenths of its energy.
// Gaussian noise needs 0.44 of them.
func MedianSupport(filters matrix.Matrix) float64 {
	return median(filters.Rows, func(unit int) float64 {
		var squares []float32
		for _, w := range filters.Row(unit) {
			squares = append(squares, w*w)
		}
		slices.Sort(squares)
		discardableEnergy := matrix.Dot(filters.Row(unit), filters.Row(unit)) / 10
		for len(squares) > 0 && squares[0] <= discardableEnergy {
			discardableEnergy, squares = discardableEnergy-squares[0], squares[1:]
		}
		return float64(len(squares)) / float64(filters.Columns)
	})
}

// Orientations has a number for each filter. Its phase is twice the direction in which the filter changes
// fastest, and its magnitude is the coherence: 1 for a straight edge, and 0 for a round spot.
type Orientations []complex128

// MeasureOrientations measures each filter's structure tensor.
func MeasureOrientations(filters matrix.Matrix, patch modelfmt.Size) Orientations {
	right, down := filters.Columns/(patch.Height*patch.Width), filters.Columns/patch.Height
	orientations := make(Orientations, filters.Rows)
	for unit := range orientations {
		w := filters.Row(unit)
		var sum complex128
		var total float64
		for i := range len(w) - down {
			if i%down >= down-right {
				continue
			}
			a, b, c, d := w[i], w[i+right], w[i+down], w[i+down+right]
			gradient := complex(float64(b-a+d-c), float64(c-a+d-b))
			sum, total = sum+gradient*gradient, total+cmplx.Abs(gradient*gradient)
		}
		orientations[unit] = sum * complex(divideOrZero(1, total), 0)
	}
	return orientations
}

// MedianCoherence returns the median coherence of the filters.
func (o Orientations) MedianCoherence() float64 {
	return median(len(o), func(unit int) float64 { return cmplx.Abs(o[unit]) })
}

// ComputeMeanAngles returns the mean angle in degrees between neighbors on a side x side torus, and between
// any two filters.
func (o Orientations) ComputeMeanAngles(side int) (neighbors, all float64) {
	angle := func(a, b int) float64 { return math.Abs(cmplx.Phase(o[a]*cmplx.Conj(o[b]))) * 90 / math.Pi }
	for unit := range o {
		neighbors += angle(unit, unit-unit%side+(unit+1)%side) + angle(unit, (unit+side)%len(o))
		for other := range unit {
			all += angle(unit, other)
		}
	}
	units := float64(len(o))
	return neighbors / (2 * units), all / (units * (units - 1) / 2)
}

func median(count int, value func(int) float64) float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = value(i)
	}
	slices.Sort(values)
	return (values[(count-1)/2] + values[count/2]) / 2
}

// divideOrZero is 0 for a filter of zeros.
func divideOrZero(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}
