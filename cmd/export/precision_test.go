package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// newPooledModel returns a graph that is not a chain: a 1x1 convolution and a separate pooling.
func newPooledModel() *modelfmt.Model {
	g := modelfmt.NewGraph(1)
	convolution := g.Append(&modelfmt.Convolution{
		Type: modelfmt.Float32, OutputChannels: 2, InputChannels: 1, KernelSize: modelfmt.Square(1), Stride: modelfmt.Square(1),
		Float32Weights: []float32{0.01, -0.02}, Scales: []float32{1, 1}, Biases: []float32{0, 3},
		Groups: 1, Dilation: modelfmt.Square(1), Activation: modelfmt.ReLU,
	}, 2, 0)
	g.Outputs = []int{g.Append(&modelfmt.Pooling{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Square(2)}, 2, convolution)}
	g.Output().Name = "features"
	return &modelfmt.Model{InputSize: modelfmt.Square(28), Graph: g}
}

func TestPrecisionFlagsOnADeepNetwork(t *testing.T) {
	flags := precisionFlags{Calibrate: cli.Paths{fixture.Path(t, "digits/images-idx3-ubyte.gz")}, MinCosine: new(0.99)}
	quantized, report, err := flags.apply(newPooledModel(), false)
	require.NoError(t, err)
	assert.Regexp(t, `^graph: 3 nodes, with 1 int8 and 0 float32 convolutions
output features: 2 channels at 2x2 positions
int8 against float: mean cosine 1.0000 on \d+ held-out calibration images \(budget 0.99\)
wrote m.senc: 100 bytes for 2 weights`, formatSummary("m.senc", 100, quantized, report))

	unchanged, report, err := new(precisionFlags).apply(quantized, false)
	require.NoError(t, err)
	assert.Same(t, quantized, unchanged)
	assert.Nil(t, report)

	for expected, flags := range map[string]precisionFlags{
		"give --calibrate PATH, or use --dtype float32": {},
		"whose budget is --min-cosine":                  {MinSNR: new(30.0)},
		"--min-cosine is 97; expected":                  {MinCosine: new(97.0)},
	} {
		_, _, err := flags.apply(newPooledModel(), false)
		assert.ErrorContains(t, err, expected)
	}
	enterWorkspace(t)
	assert.ErrorContains(t, exportTo(t, "model.senc", requiredArguments+"--min-cosine 0.9"), "whose budget is --min-snr")
}
