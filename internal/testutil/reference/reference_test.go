package reference

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/modelfmt"
)

var (
	one   = modelfmt.Square(1)
	image = FromPixels(modelfmt.Size{Height: 2, Width: 3}, 1, []uint8{1, 2, 3, 4, 5, 6})
)

// newCopyLayer returns a layer whose sums are its input plus a bias.
func newCopyLayer(bias float32) modelfmt.Conv {
	return modelfmt.Conv{
		Type: modelfmt.Int8, OutputChannels: 1, KernelSize: one, InputChannels: 1, Stride: one,
		Int8Weights: []int8{1}, Scales: []float32{1}, Biases: []float32{bias}, Activation: modelfmt.Identity,
	}
}

func TestSumsWithStridePaddingAndChannels(t *testing.T) {
	l := modelfmt.Conv{
		Type: modelfmt.Float32, OutputChannels: 2, KernelSize: modelfmt.Size{Height: 1, Width: 2}, InputChannels: 2, Stride: modelfmt.Size{Height: 1, Width: 2},
		Padding: modelfmt.Padding{Left: 1, Bottom: 1}, PadValues: []float32{8, 9}, Activation: modelfmt.Identity,
		Float32Weights: []float32{1000, 100, 10, 1, 0, 0, 0, -1}, Scales: []float32{1, 2}, Biases: []float32{0, 0.5},
	}
	actual := Layer(&l, Tensor{modelfmt.Size{Height: 1, Width: 3}, 2, image.Values})
	assert.Equal(t, Tensor{modelfmt.Square(2), 2, []float64{8912, -3.5, 3456, -11.5, 8989, -17.5, 8989, -17.5}}, actual)
}

func TestActivations(t *testing.T) {
	for activation, expected := range map[modelfmt.Activation][]float64{
		modelfmt.Identity: {-2, 0.25, 1},
		modelfmt.Logistic: {0.119203, 0.562177, 0.731059},
		modelfmt.Tanh:     {-0.964028, 0.244919, 0.761594},
		modelfmt.ReLU:     {0, 0.25, 1},
		modelfmt.Shrink:   {-1.5, 0, 0.5},
		modelfmt.Softmax:  {0.032708, 0.310328, 0.656964},
	} {
		l := modelfmt.Conv{
			Type: modelfmt.Float32, OutputChannels: 3, KernelSize: one, InputChannels: 1, Stride: one, Activation: activation, Threshold: 0.5,
			Float32Weights: []float32{-2, 0.25, 1}, Scales: []float32{1, 1, 1}, Biases: []float32{0, 0, 0},
		}
		assert.InDeltaSlice(t, expected, Layer(&l, image).At(0, 0), 1e-6, "%s", activation)
	}
}

func TestPooling(t *testing.T) {
	two := modelfmt.Square(2)
	for pool, expected := range map[modelfmt.Pool][]float64{
		{Kind: modelfmt.MaxPool, KernelSize: two, Stride: two}:                      {-5},
		{Kind: modelfmt.MaxPool, KernelSize: two, Stride: one}:                      {-5, -4},
		{Kind: modelfmt.MeanPool, KernelSize: two, Stride: two, CeilMode: true}:     {-7, -5.5},
		{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Size{Height: 1, Width: 2}}: {-7.5, -6},
	} {
		l := newCopyLayer(-10)
		l.Pool = pool
		assert.Equal(t, expected, Layer(&l, image).Values, "%s", pool)
	}
}

func TestBytesBetweenLayersRoundToEvenAndClamp(t *testing.T) {
	first := newCopyLayer(-1)
	first.OutputScale, first.OutputZero = 2, 253
	m := modelfmt.Model{Graph: modelfmt.NewChain(first, newCopyLayer(0))}
	assert.Equal(t, []float64{253, 254, 254, 254, 255, 255}, Run(&m, image).Values)
	m.GetLayer(0).Biases[0], m.Nodes[1].ZeroPoints[0] = -4, 0
	assert.Equal(t, []float64{0, 0, 0, 0, 0, 1}, Run(&m, image).Values)
}

func TestSNR(t *testing.T) {
	assert.InDelta(t, 20, SNR([]float64{3, 4}, []float64{3.3, 3.6}), 1e-9)
	assert.Equal(t, math.Inf(1), SNR([]float64{0}, []float64{0}))
}
