package autoencoder

import (
	"cmp"
	"fmt"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// The limits of a layer.
const (
	MaxUnitCount   = 4096
	maxInputLen    = 1 << 15
	maxWeightCount = 1 << 24
)

// Preset holds the shape of a layer and its hyperparameters.
type Preset struct {
	Patch modelfmt.Size
	// Stride is 0 for a stride equal to Patch.
	Stride int
	// PatchMean subtracts each patch's mean instead of the background.
	PatchMean       bool
	Hyperparameters energy.Hyperparameters
}

// Presets holds the presets by name.
var Presets = map[string]Preset{
	"natural": {
		Patch: modelfmt.Square(12), Stride: 4, PatchMean: true,
		Hyperparameters: energy.Hyperparameters{
			UnitCount: 200, Eta: 0.024, Beta: 1, StepCount: 5000, RunningZetaFraction: 0.85, MaxLogit: 9,
			LearningRate: 0.05, L1: 0.0035, L2: 0.003, MaxDecoderNorm: 1.3, EnergyPerCode: 1.34,
		},
	},
	"topographic": {
		Patch: modelfmt.Square(12), Stride: 4, PatchMean: true,
		Hyperparameters: energy.Hyperparameters{
			UnitCount: 400, MapSide: 20, Eta: 0.016, Beta: 1, StepCount: 8000, RunningZetaFraction: 0.92, MaxLogit: 10,
			LearningRate: 0.1, L1: 0.0022, L2: 0.0026, MaxDecoderNorm: 0.7, EnergyPerCode: 0.7,
		},
	},
	"digits": {
		Patch: modelfmt.Square(28),
		Hyperparameters: energy.Hyperparameters{
			UnitCount: 196, Eta: 0.051, Beta: 1, StepCount: 4000, RunningZetaFraction: 0.6, ProjectGradient: true, MaxLogit: 12,
			LearningRate: 0.07, L1: 0.025, L2: 0.025, MaxDecoderNorm: 2.45, EnergyPerCode: 8.15,
		},
	},
	"strokes": {
		Patch: modelfmt.Square(5), Stride: 1,
		Hyperparameters: energy.Hyperparameters{
			UnitCount: 50, Eta: 0.115, Beta: 1, StepCount: 4000, RunningZetaFraction: 0.9, MaxLogit: 20,
			LearningRate: 0.015, L1: 0.0004, L2: 0.0004, MaxDecoderNorm: 0.62, EnergyPerCode: 1.07,
		},
	},
	"stacked": {
		Patch: modelfmt.Square(3), Stride: 1,
		Hyperparameters: energy.Hyperparameters{
			UnitCount: 128, Eta: 0.05, Beta: 1, StepCount: 2500, RunningZetaFraction: 0.5, ProjectGradient: true, MaxLogit: 9,
			LearningRate: 0.05, L1: 0.005, L2: 0.005, MaxDecoderNorm: 1.5, EnergyPerCode: 2,
		},
	},
}

// NewLayer returns the preset's layer, without weights, for an input of channelCount channels.
func (p Preset) NewLayer(channelCount int) (fold.Layer, error) {
	unitCount := p.Hyperparameters.UnitCount
	inputLen := float64(p.Patch.Height) * float64(p.Patch.Width) * float64(channelCount)
	if inputLen > maxInputLen || inputLen*float64(unitCount) > maxWeightCount {
		return fold.Layer{}, fmt.Errorf("%d units of %.0f inputs are too many: the limits are %d inputs and %d weights, so lower --patch or --units",
			unitCount, inputLen, maxInputLen, maxWeightCount)
	}
	return fold.Layer{Units: unitCount, Patch: p.Patch, Channels: channelCount, Stride: cmp.Or(modelfmt.Square(p.Stride), p.Patch)}, nil
}
