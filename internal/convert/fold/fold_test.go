package fold

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
)

var random = rand.New(rand.NewPCG(1, 1))

func uniform(n int, low, high float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = low + (high-low)*random.Float64()
	}
	return values
}

func randomLayer(units, side, channels int, activation modelfmt.Activation) Layer {
	return Layer{
		Units: units, Patch: modelfmt.Square(side), Channels: channels, Stride: modelfmt.Square(1), Activation: activation,
		Weights: uniform(units*side*side*channels, -0.3, 0.3), Biases: uniform(units, -1, 1),
	}
}

// assertSameCodes compares the folded model on raw pixels with the layers as they are on standardised ones.
func assertSameCodes(t *testing.T, n Network, side int) *modelfmt.Model {
	t.Helper()
	raw := reference.Tensor{Size: modelfmt.Square(side), Channels: 3, Values: uniform(side*side*3, 0, 255)}
	expected, p := raw, n.Standardization
	if p.PatchMean {
		p.Mean = []float64{stat.Mean(raw.Values, nil)}
	}
	expected.Values = slices.Clone(raw.Values)
	for i, v := range expected.Values {
		expected.Values[i] = (v - p.Mean[i%len(p.Mean)]) / p.Std[i%len(p.Std)]
	}
	model, err := n.Model()
	require.NoError(t, err)
	for _, l := range n.Layers {
		layer := l.Geometry()
		layer.Activation = l.Activation
		(&ir.Weights{Values: l.Weights, Biases: l.Biases, PadValues: make([]float64, l.Channels)}).StoreFloat32(&layer.Filter)
		expected = reference.Layer(layer, expected)
	}
	assert.InDeltaSlice(t, expected.Values, reference.Run(model, raw).Values, 1e-5)
	return model
}

func TestFoldingKeepsTheCodes(t *testing.T) {
	for name, p := range map[string]passes.Standardization{
		"numbers":      {Mean: []float64{100}, Std: []float64{60}},
		"each channel": {Mean: uniform(3, 90, 140), Std: uniform(3, 40, 80)},
		"each input":   {Mean: uniform(48, 90, 140), Std: uniform(48, 40, 80)},
		"patch mean":   {PatchMean: true, Std: uniform(3, 40, 80)},
	} {
		t.Run(name, func(t *testing.T) {
			assertSameCodes(t, Network{Standardization: p, Layers: []Layer{randomLayer(5, 4, 3, modelfmt.Tanh)}}, 4)
		})
	}
}

func TestPaddingBecomesTheMeanPixel(t *testing.T) {
	layer := randomLayer(4, 3, 3, modelfmt.ReLU)
	layer.Padding = modelfmt.Padding{Top: 1, Left: 2, Bottom: 1}
	p := passes.Standardization{Mean: []float64{120, 110, 100}, Std: []float64{60}}
	model := assertSameCodes(t, Network{Standardization: p, Layers: []Layer{layer}}, 6)
	assert.Equal(t, []float32{120, 110, 100}, model.Chain()[0].PadValues)

	p.PatchMean = true
	_, err := (&Network{Standardization: p, Layers: []Layer{layer}}).Model()
	assert.ErrorContains(t, err, "padding")
}

func TestWhiteningMergesButABottleneckStays(t *testing.T) {
	p := passes.Standardization{Mean: []float64{100}, Std: []float64{60}}
	for inner, layers := range map[int]int{12: 1, 2: 2} {
		stack := []Layer{randomLayer(inner, 2, 3, modelfmt.Identity), randomLayer(20, 1, inner, modelfmt.Logistic)}
		assert.Len(t, assertSameCodes(t, Network{Standardization: p, Layers: stack}, 5).Chain(), layers)
	}
}

func TestUnusableNumbersAreNamed(t *testing.T) {
	for expected, spoil := range map[string]func(*Network){
		"a weight of unit 1 is NaN":  func(n *Network) { n.Layers[0].Weights[5] = math.NaN() },
		"the bias of unit 0 is +Inf": func(n *Network) { n.Layers[0].Biases[0] = math.Inf(1) },
		"std must be above zero":     func(n *Network) { n.Standardization.Std[0] = 0 },
		"the mean has 3 values":      func(n *Network) { n.Standardization.Mean = []float64{1, 2, 3} },
	} {
		n := &Network{Standardization: passes.Standardization{Mean: []float64{0}, Std: []float64{1}}, Layers: []Layer{randomLayer(2, 2, 1, modelfmt.ReLU)}}
		spoil(n)
		_, err := n.Model()
		assert.ErrorContains(t, err, expected)
	}
}

func TestSoftmaxLosesWhatItsUnitsShare(t *testing.T) {
	layer := randomLayer(4, 2, 3, modelfmt.Softmax)
	for i := range layer.Weights {
		layer.Weights[i] -= 9
	}
	n := Network{Standardization: passes.Standardization{Mean: []float64{128}, Std: []float64{128}}, Layers: []Layer{layer}}
	for _, weight := range assertSameCodes(t, n, 2).Chain()[0].Float32Weights {
		assert.InDelta(t, 0, weight, 0.6/128)
	}
}
