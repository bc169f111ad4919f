package energy

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

func TestTrainZetaClampsTheError(t *testing.T) {
	sparsifier := NewSparsifier(3, 0.1, 1)
	for unit, meanCode := range []float32{0, 0.2, 1} {
		sparsifier.trainZeta(unit, meanCode, 0.5)
	}
	assert.InDeltaSlice(t, []float32{-0.5, 0.5, 1.5}, sparsifier.LogZeta.Row(0), 1e-6)
}

func TestPenaltyScaleFallsWithTheCodeVariance(t *testing.T) {
	// The columns are an inactive unit, a constant one, a weak one and a binary one.
	codes := matrix.From(2, 4, []float32{0, 0.5, 0.4, 0, 0, 0.5, 0.6, 1})
	var actual []float32
	for _, moments := range computeCodeMoments(parallel.Range{End: 4}, codes) {
		actual = append(actual, NewSparsifier(4, 0.5, 1).computePenaltyScale(moments))
	}
	assert.InDeltaSlice(t, []float32{0, 0, 0.4, 1}, actual, 1e-5)
}

// The reference shifts a unit's predictions by the offset that restores its mean code, which it finds by bisection.
func TestProjectedGradientMatchesFiniteDifferencesAtAConstantMeanCode(t *testing.T) {
	const unit = 5
	trainer := newSmallTrainer(0)
	b := trainer.batch
	b.Descend(2, 0.3)
	var targets []float64
	var expectedCodeSum float64
	for k := range batchSize {
		targets = append(targets, getCode(b, k)[unit])
		expectedCodeSum += float64(b.Codes.Row(k)[unit])
	}
	computeEncoderEnergy := func(filter []float64) float64 {
		predictions := make([]float64, batchSize)
		for k := range predictions {
			predictions[k] = floats.Dot(filter, reference.ToFloat64(b.centered.Row(k)))
		}
		var offset float64
		for step := 1.0; step > 1e-14; step /= 2 {
			var codeSum float64
			for _, z := range predictions {
				codeSum += 1 / (1 + math.Exp(-float64(trainer.hyperparameters.Beta)*(z+offset)-float64(b.bias.Row(0)[unit])))
			}
			offset += math.Copysign(step, expectedCodeSum-codeSum)
		}
		floats.AddConst(offset, predictions)
		return math.Pow(floats.Distance(predictions, targets, 2), 2) / 2 / batchSize
	}
	expected := computeNumericalGradient(reference.ToFloat64(trainer.Model.Encoder.Row(unit)), computeEncoderEnergy)

	trainer.computeGradients()
	require.Greater(t, floats.Distance(expected, reference.ToFloat64(trainer.encoder.Gradient.Row(unit)), 2), 1e-3, "the plain gradient differs")
	b.projectCorrections(parallel.Range{First: 3, End: 9})
	trainer.computeGradients()
	assert.InDeltaSlice(t, expected, trainer.encoder.Gradient.Row(unit), 1e-5)
}

func TestPenaltiesDoNotRemoveAnInactiveUnit(t *testing.T) {
	trainer := newSmallTrainer(0)
	trainer.Model.Sparsifier.LogZeta.Row(0)[0] = 50
	filter := trainer.Model.Encoder.Row(0)
	expected := matrix.Norm(filter)
	for step := range 50 {
		require.NoError(t, trainer.Step(step))
	}
	assert.InDelta(t, expected, matrix.Norm(filter), 0.01)
}
