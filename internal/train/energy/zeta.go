package energy

import (
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// This file holds the last phase of training, in which zeta is a parameter that keeps each unit's mean code at eta.
//
// Zeta then takes hundreds of steps to follow a filter, and the two can oscillate: a filter grows, zeta overshoots, and
// the unit becomes inactive. The penalties are an inactive unit's only gradient, and Adam normalizes them to a full step,
// so its filters reach zero within a few dozen steps and stay there. projectCorrections removes the oscillation, and
// computePenaltyScale keeps the penalties from removing a unit.

const (
	// maxMeanCodeError limits the relative error of a mean code, which is between -1 and 1/eta. Without a limit, one
	// burst would suppress a unit for many steps.
	maxMeanCodeError = 3
	// fullPenaltyVariance is the code variance, as a fraction of a binary unit's, at which a unit's penalties apply in full.
	fullPenaltyVariance = 0.1
	// minMeanSlope keeps a unit whose codes are all 0 or 1 from dividing by zero.
	minMeanSlope = 1e-12
)

// codeMoments holds the means of one unit's codes and of their squares, over a batch.
type codeMoments struct{ mean, meanSquare float32 }

// computeCodeMoments returns the moments of a range of the columns of codes.
func computeCodeMoments(units parallel.Range, codes matrix.Matrix) []codeMoments {
	moments, weight := make([]codeMoments, units.End-units.First), 1/float32(codes.Rows)
	for k := range codes.Rows {
		for i, code := range codes.Row(k)[units.First:units.End] {
			moments[i].mean += weight * code
			moments[i].meanSquare += weight * code * code
		}
	}
	return moments
}

// trainZeta moves a unit's zeta towards the value at which meanCode is eta.
func (s Sparsifier) trainZeta(unit int, meanCode, rate float32) {
	s.LogZeta.Row(0)[unit] += rate * min(meanCode/s.Eta-1, maxMeanCodeError)
}

// computePenaltyScale returns the factor of a unit's penalties: 1 for a normal unit, falling to 0 as its codes become constant.
func (s Sparsifier) computePenaltyScale(moments codeMoments) float32 {
	variance := max(moments.meanSquare-moments.mean*moments.mean, 0)
	return min(variance/(fullPenaltyVariance*s.Eta*(1-s.Eta)), 1)
}

// projectCorrections changes Z - Wc X, for a range of units, so that the encoder's gradient includes the change of zeta that
// keeps each mean code constant. With the slope g(k) = S(k) (1 - S(k)) at the encoder's codes, that change adds
// -sum(g(k) X(k)) / sum(g(k)) to the derivative of every prediction, which is equivalent to
//
//	correction(k) -= g(k) sum(correction) / sum(g)
func (b *Batch) projectCorrections(units parallel.Range) {
	count := units.End - units.First
	ratios, slopeSums := make([]float32, count), make([]float32, count)
	for k := range b.Codes.Rows {
		correction := b.correction.Row(k)[units.First:units.End]
		for i, code := range b.Codes.Row(k)[units.First:units.End] {
			ratios[i] += correction[i]
			slopeSums[i] += code * (1 - code)
		}
	}
	for i, slopeSum := range slopeSums {
		ratios[i] /= slopeSum + minMeanSlope*float32(b.Codes.Rows)
	}
	for k := range b.Codes.Rows {
		correction := b.correction.Row(k)[units.First:units.End]
		for i, code := range b.Codes.Row(k)[units.First:units.End] {
			correction[i] -= ratios[i] * code * (1 - code)
		}
	}
}

// stepZeta trains zeta on the current batch, and prepares the penalties and corrections for the update of the filters.
func (t *Trainer) stepZeta(units parallel.Range, rate float32) {
	sparsifier := t.Model.Sparsifier
	for i, moments := range computeCodeMoments(units, t.batch.Codes) {
		unit, scale := units.First+i, sparsifier.computePenaltyScale(moments)
		sparsifier.trainZeta(unit, moments.mean, rate)
		t.encoder.PenaltyScales[unit], t.decoder.PenaltyScales[unit] = scale, scale
	}
	if t.hyperparameters.ProjectGradient {
		t.batch.projectCorrections(units)
	}
}
