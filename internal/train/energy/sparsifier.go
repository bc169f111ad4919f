package energy

import (
	"math"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// ActiveThreshold is the code above which a unit counts as active.
const ActiveThreshold = 0.1

// Sparsifier is the Sparsifying Logistic. For a unit at its k-th sample,
//
//	zeta(k) = eta exp(beta z(k)) + (1 - eta) zeta(k-1)
//	S(k)    = eta exp(beta z(k)) / zeta(k) = logistic(beta z(k) + bias(k))
//	bias(k) = log(eta / (1 - eta)) - log zeta(k-1)
type Sparsifier struct {
	// Eta sets how rarely a unit fires, and Beta how binary it is.
	Eta, Beta float32
	// LogZeta is one row with a column for each unit. Zeta itself would overflow.
	LogZeta matrix.Matrix
}

// NewSparsifier returns a sparsifier whose units all give eta at z = 0.
func NewSparsifier(units int, eta, beta float32) Sparsifier {
	return Sparsifier{eta, beta, matrix.New(1, units)}
}

func (s Sparsifier) logOdds() float64 { return math.Log(float64(s.Eta / (1 - s.Eta))) }

func (s Sparsifier) biases() []float32 {
	biases, logOdds := make([]float32, s.LogZeta.Columns), float32(s.logOdds())
	for unit, logZeta := range s.LogZeta.Row(0) {
		biases[unit] = logOdds - logZeta
	}
	return biases
}

// fillFixedBiases sets every row of bias from the current zeta.
func (s Sparsifier) fillFixedBiases(bias matrix.Matrix) {
	biases := s.biases()
	for k := range bias.Rows {
		copy(bias.Row(k), biases)
	}
}

// updateRunningZeta applies the recurrence along the rows of z for a range of units, and writes the bias of each sample.
// A sample contributes at most exp(maxLogit) to zeta; otherwise one sharp edge would suppress a unit for hundreds of
// samples, and the filters would grow to compensate.
func (s Sparsifier) updateRunningZeta(units parallel.Range, bias, z matrix.Matrix, maxLogit float32) {
	logZeta, logOdds, logDecay := s.LogZeta.Row(0), float32(s.logOdds()), float32(math.Log1p(float64(-s.Eta)))
	for k := range z.Rows {
		bias, z := bias.Row(k), z.Row(k)
		for i := units.First; i < units.End; i++ {
			bias[i] = logOdds - logZeta[i]
			logZeta[i] += logDecay + softplus(min(s.Beta*z[i], maxLogit)+bias[i])
		}
	}
}
