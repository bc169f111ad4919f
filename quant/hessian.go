package quant

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// hessianFactor defines the loss of an error e in a unit's weights as e' H e, the variance that it adds to the unit's sum,
// where H is the covariance of the inputs. It holds H factored for rounding one weight after another:
//
//	e' H e = sum over i of diagonal[i] * (e[i] + lowerRows[i] . e[i-len(lowerRows[i]) : i])^2
//
// so each weight can cancel what it is able to of the errors before it. Vectors are in rounding order.
type hessianFactor struct {
	// order lists the inputs as they are rounded.
	order     []int
	diagonal  []float64
	lowerRows [][]float64
}

// extend appends a block of n inputs, the first of which is numbered first, taking them to be unrelated
// to those before. It destroys their covariance h, of which it reads the lower triangle.
func (m *hessianFactor) extend(h []float64, n, first int) {
	order := make([]int, n)
	for i := range order {
		order[i] = first + i
	}
	diagonal, lowerRows := make([]float64, n), make([][]float64, n)
	for last := n - 1; last >= 0; last-- {
		// The product of the diagonal is fixed, so its sum is minimal when its entries are equal. No later weight
		// compensates the error at the last index, so that index takes the input with the lowest variance.
		quietest := last
		for i := range last {
			if h[i*n+i] < h[quietest*n+quietest] {
				quietest = i
			}
		}
		swapInputs(h, n, quietest, last)
		order[quietest], order[last] = order[last], order[quietest]
		row := h[last*n:][:last]
		diagonal[last] = h[last*n+last]
		for i, v := range row {
			floats.AddScaled(h[i*n:][:i+1], -v/diagonal[last], row[:i+1])
		}
		floats.Scale(1/diagonal[last], row)
	}
	for i := range lowerRows {
		lowerRows[i] = slices.Clone(h[i*n:][:i])
	}
	m.order, m.diagonal, m.lowerRows = append(m.order, order...), append(m.diagonal, diagonal...), append(m.lowerRows, lowerRows...)
}

// swapInputs exchanges inputs a <= b in the lower triangle of a symmetric matrix.
func swapInputs(h []float64, n, a, b int) {
	at := func(i, j int) *float64 { return &h[max(i, j)*n+min(i, j)] }
	for i := range n {
		if i != a && i != b {
			*at(i, a), *at(i, b) = *at(i, b), *at(i, a)
		}
	}
	*at(a, a), *at(b, b) = *at(b, b), *at(a, a)
}

// computePropagatedError returns what the errors before index i add to its own.
func (m *hessianFactor) computePropagatedError(e []float64, i int) float64 {
	return floats.Dot(m.lowerRows[i], e[i-len(m.lowerRows[i]):i])
}

// decorrelate returns the terms of e whose squares, times diagonal, add up to its loss.
func (m *hessianFactor) decorrelate(e []float64) []float64 {
	terms := make([]float64, len(e))
	for i := range e {
		terms[i] = e[i] + m.computePropagatedError(e, i)
	}
	return terms
}

// computeInnerProduct returns a' H b for decorrelated a and b.
func (m *hessianFactor) computeInnerProduct(a, b []float64) (sum float64) {
	for i, diagonal := range m.diagonal {
		sum += diagonal * a[i] * b[i]
	}
	return sum
}

// permute returns values, given by input, in rounding order.
func (m *hessianFactor) permute(values []float64) []float64 {
	ordered := make([]float64, len(values))
	for i, input := range m.order {
		ordered[i] = values[input]
	}
	return ordered
}
