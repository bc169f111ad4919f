package main

import (
	"cmp"
	"math"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/train/autoencoder"
	"github.com/sparsedge/sparsedge/internal/train/energy"
)

// minMapSide is the width of the topographic kernel.
const minMapSide = 3

type hyperparameterFlags struct {
	Units    cli.Count
	Sparsity *float32
	Beta     *float32
	Steps    cli.Count
	Rate     *float32
	L1       *float32
	L2       *float32
}

func (f *hyperparameterFlags) Declare(flags cli.Flags) {
	flags.Add(&f.Units, "--units N", "The number of filters; a square for topographic.")
	flags.Alias("eta", flags.Add(&f.Sparsity, "--sparsity X", "A unit's mean code, the paper's eta. Lower is sparser."))
	flags.Add(&f.Beta, "--beta X", "The logistic's gain. Higher is more binary.")
	flags.Add(&f.Steps, "--steps N", "The number of training batches.")
	flags.Add(&f.Rate, "--rate X", "The learning rate.")
	flags.Add(&f.L1, "--l1 X", "Penalty on all filters' absolute values. Higher makes them more local.")
	flags.Add(&f.L2, "--l2 X", "Penalty on the encoder's squares. Higher makes codes more graded.")
}

func (f *hyperparameterFlags) apply(h *energy.Hyperparameters) error {
	h.UnitCount, h.StepCount = cmp.Or(int(f.Units), h.UnitCount), cmp.Or(int(f.Steps), h.StepCount)
	if h.UnitCount > autoencoder.MaxUnitCount {
		return cli.Usagef("--units is %d; expected at most %d", h.UnitCount, autoencoder.MaxUnitCount)
	}
	if h.MapSide > 0 {
		h.MapSide = int(math.Sqrt(float64(h.UnitCount)))
		if h.MapSide*h.MapSide != h.UnitCount || h.MapSide < minMapSide {
			return cli.Usagef("a topographic map is square, so --units must be 9, 16, 25 and so on, not %d", h.UnitCount)
		}
	}
	return cmp.Or(
		overrideInRange(&h.Eta, f.Sparsity, "sparsity", 0.001, 0.5),
		overrideInRange(&h.Beta, f.Beta, "beta", 0.01, 100),
		overrideInRange(&h.LearningRate, f.Rate, "rate", 1e-6, math.MaxFloat32),
		overrideInRange(&h.L1, f.L1, "l1", 0, 1000),
		overrideInRange(&h.L2, f.L2, "l2", 0, 1000),
	)
}

// overrideInRange sets *target to *value, unless value is nil because the flag was not given.
func overrideInRange(target, value *float32, flagName string, minValue, maxValue float32) error {
	if value == nil {
		return nil
	}
	if !(*value >= minValue && *value <= maxValue) {
		return cli.Usagef("--%s must be from %v to %v, not %v", flagName, minValue, maxValue, *value)
	}
	*target = *value
	return nil
}
