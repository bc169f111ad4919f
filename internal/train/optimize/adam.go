// Package optimize holds the optimizer that the trainers share.
package optimize

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// The exponential decay rates of the moments, beta1 and beta2.
const (
	firstMomentDecay  = 0.9
	secondMomentDecay = 0.99
)

// Penalty adds L1 |w| + L2 w^2 / 2 to the loss for each weight.
type Penalty struct{ L1, L2 float32 }

// Adam is the optimizer of Kingma and Ba with one second moment for each row, or filter. A moment for each weight would
// update the least significant weights as fast as the rest, and fill filters with noise.
type Adam struct {
	Weights matrix.Matrix
	// Gradient is set by the caller before each Update, which overwrites it.
	Gradient matrix.Matrix
	// PenaltyScales multiplies each row's penalty. The caller may change the values, which start at 1.
	PenaltyScales             []float32
	penalty                   Penalty
	firstMoment, secondMoment matrix.Matrix
}

// NewAdam returns an optimizer that updates weights in place.
func NewAdam(weights matrix.Matrix, penalty Penalty) *Adam {
	rows, columns := weights.Rows, weights.Columns
	return &Adam{
		Weights: weights, Gradient: matrix.New(rows, columns), PenaltyScales: slices.Repeat([]float32{1}, rows), penalty: penalty,
		firstMoment: matrix.New(rows, columns), secondMoment: matrix.New(1, rows),
	}
}

// Update changes each row in rowRange by a vector whose norm is about learningRate at most. step counts from 0.
func (a *Adam) Update(rowRange parallel.Range, step int, learningRate float32) {
	firstBiasCorrection := 1 - math.Pow(firstMomentDecay, float64(step+1))
	secondBiasCorrection := 1 - math.Pow(secondMomentDecay, float64(step+1))
	second := a.secondMoment.Row(0)
	for row := rowRange.First; row < rowRange.End; row++ {
		weights, gradient, first := a.Weights.Row(row), a.Gradient.Row(row), a.firstMoment.Row(row)
		a.penalty.addGradient(gradient, weights, a.PenaltyScales[row])
		for i, g := range gradient {
			first[i] += (1 - firstMomentDecay) * (g - first[i])
		}
		second[row] += (1 - secondMomentDecay) * (matrix.Dot(gradient, gradient) - second[row])
		rmsNorm := math.Sqrt(float64(second[row])/secondBiasCorrection) + 1e-12
		matrix.AddScaled(weights, -learningRate/float32(firstBiasCorrection*rmsNorm), first)
	}
}

func (p Penalty) addGradient(gradient, weights []float32, scale float32) {
	const signBit = 1 << 31
	l1, l2 := math.Float32bits(scale*p.L1), scale*p.L2
	for i, w := range weights[:len(gradient)] {
		gradient[i] += l2*w + math.Float32frombits(l1|math.Float32bits(w)&signBit)
	}
}

// AddState adds the weights and moments to state, under keys that start with name.
func (a *Adam) AddState(state map[string]matrix.Matrix, name string) {
	state[name], state[name+".first"], state[name+".second"] = a.Weights, a.firstMoment, a.secondMoment
}

// ComputeSchedule returns the learning-rate multiplier at step: 1 for the first half of steps, then a linear decay to 0.
func ComputeSchedule(step, steps int) float32 { return min(1, 2*float32(steps-step)/float32(steps)) }
