package quant

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestKnownAnswerAvoidsSaturatedCodes(t *testing.T) {
	// The accumulator is 0.01 * sum(pixels) - 8: near 0 for dim noise, and about 74 for full-range noise.
	layer := randomLayer(1, 8, 1, 0, modelfmt.Logistic)
	layer.Float32Weights, layer.Biases[0] = slices.Repeat([]float32{0.01}, 64), -8
	model := &modelfmt.Model{Graph: modelfmt.NewChain(layer)}
	require.NoError(t, AddKnownAnswer(model))
	assert.InDelta(t, 0.5, model.Known.Codes[0], 0.499)
}
