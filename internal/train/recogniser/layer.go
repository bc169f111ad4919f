package recogniser

import (
	"math"
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/optimize"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// l2Penalty moves the parameters of a dead unit towards zero, where it can become active again.
const l2Penalty = 1e-7

// layer holds a row of weights for each unit, whose last column is the bias.
type layer struct {
	*optimize.Adam
	units, inputs int
	// side and channels are those of a patch.
	side, channels int
}

// newLayer returns a layer with He initialization, multiplied by gain.
func newLayer(units, side, channels int, gain float64, random *rand.Rand) layer {
	inputs := side * side * channels
	weights := matrix.New(units, inputs+1)
	for unit := range units {
		for i := range inputs {
			weights.Row(unit)[i] = float32(random.NormFloat64() * gain * math.Sqrt(2/float64(inputs)))
		}
	}
	return layer{Adam: optimize.NewAdam(weights, optimize.Penalty{L2: l2Penalty}), units: units, inputs: inputs, side: side, channels: channels}
}

func (l *layer) filter(unit int) []float32 { return l.Weights.Row(unit)[:l.inputs] }

func (l *layer) bias(unit int) *float32 { return &l.Weights.Row(unit)[l.inputs] }

// update applies decoupled weight decay and one optimizer step to a range of units.
func (l *layer) update(units parallel.Range, step int, rate, decay float32) {
	for unit := units.First; unit < units.End; unit++ {
		matrix.AddScaled(l.filter(unit), -rate*decay, l.filter(unit))
	}
	l.Update(units, step, rate)
}

func (l *layer) export(activation modelfmt.Activation, pool modelfmt.Pool) fold.Layer {
	out := fold.Layer{
		Units: l.units, Patch: modelfmt.Square(l.side), Channels: l.channels, Stride: modelfmt.Square(1),
		Activation: activation, Pool: pool,
	}
	out.Weights, out.Biases = l.getParameters()
	return out
}

// getParameters returns a copy of the weights, as [unit][row][column][channel], and of the biases.
func (l *layer) getParameters() (weights, biases []float64) {
	for unit := range l.units {
		for _, w := range l.filter(unit) {
			weights = append(weights, float64(w))
		}
		biases = append(biases, float64(*l.bias(unit)))
	}
	return weights, biases
}
