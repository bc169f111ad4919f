// Package energy is the energy-based model of Ranzato, Poultney, Chopra and LeCun, "Efficient Learning
// of Sparse Representations with an Energy-Based Model" (NIPS 2006), and its training. For a patch X
// and a code Z,
//
//	E = 1/2 |Z - Wc X|^2 + 1/2 |X - Wd S(Z)|^2
//
// where S is the Sparsifying Logistic. docs/training.md lists the departures from the paper.
package energy

import "github.com/sparsedge/sparsedge/internal/train/matrix"

// Model is a linear encoder and a linear decoder with the Sparsifying Logistic between them.
type Model struct {
	// Encoder is Wc and Decoder is Wd. Both have one filter in each row.
	Encoder, Decoder matrix.Matrix
	// Center is subtracted from the encoder's input. Without it, all filters drift towards the mean patch.
	Center     []float32
	Sparsifier Sparsifier
}

// NewFrozenModel returns the model whose encoder gives logistic(weights X + biases).
func NewFrozenModel(weights, decoder matrix.Matrix, biases []float64, beta float32) *Model {
	m := &Model{
		Encoder: matrix.New(weights.Rows, weights.Columns), Decoder: decoder, Center: make([]float32, weights.Columns),
		Sparsifier: NewSparsifier(weights.Rows, 0.5, beta), // At this eta, the bias is minus log zeta.
	}
	for unit, bias := range biases {
		matrix.AddScaled(m.Encoder.Row(unit), 1/beta, weights.Row(unit))
		m.Sparsifier.LogZeta.Row(0)[unit] = float32(-bias)
	}
	return m
}

// Freeze is the inverse of Frozen: it folds beta, zeta and the center into weights and biases.
func (m *Model) Freeze() (weights matrix.Matrix, biases []float64) {
	weights = matrix.New(m.Encoder.Rows, m.Encoder.Columns)
	for unit, bias := range m.Sparsifier.biases() {
		matrix.AddScaled(weights.Row(unit), m.Sparsifier.Beta, m.Encoder.Row(unit))
		biases = append(biases, float64(bias-matrix.Dot(weights.Row(unit), m.Center)))
	}
	return weights, biases
}
