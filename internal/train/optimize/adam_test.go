package optimize

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

func TestFirstStepHasTheRatesLengthAndTheGradientsDirection(t *testing.T) {
	adam := NewAdam(matrix.New(2, 2), Penalty{})
	adam.Gradient.Copy(matrix.From(2, 2, []float32{3, 4, 0, -0.001}))
	adam.Update(parallel.Range{End: 2}, 0, 0.5)
	assert.InDeltaSlice(t, []float32{-0.3, -0.4, 0, 0.5}, matrix.Values[float32](adam.Weights), 1e-5)
}

// The minimum of |w - target|^2 / 2 with both penalties is the target, shrunk by L1 and divided by 1 + L2.
func TestFindsTheElasticNetsMinimum(t *testing.T) {
	const steps = 2000
	target := []float32{2, -1, 0.1}
	adam := NewAdam(matrix.New(1, 3), Penalty{L1: 0.25, L2: 0.5})
	for step := range steps {
		adam.Gradient.Copy(adam.Weights)
		matrix.AddScaled(adam.Gradient.Row(0), -1, target)
		adam.Update(parallel.Range{End: 1}, step, 0.02*ComputeSchedule(step, steps))
	}
	assert.InDeltaSlice(t, []float32{1.75 / 1.5, -0.75 / 1.5, 0}, adam.Weights.Row(0), 1e-3)
}
