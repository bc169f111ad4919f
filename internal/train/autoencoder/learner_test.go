package autoencoder

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/train/evaluate"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestValidateCodeStats(t *testing.T) {
	assert.NoError(t, validateCodeStats(evaluate.CodeStats{Unexplained: 0.7, Active: 50, Dead: 5}, 100))
	for message, stats := range map[string]evaluate.CodeStats{
		"not sparse": {Active: 51}, "explain too little": {Unexplained: 0.71}, "collapsed": {Dead: 6}, "diverged": {Unexplained: math.NaN()},
	} {
		assert.ErrorContains(t, validateCodeStats(stats, 100), message)
	}
}

func TestNewLayerStride(t *testing.T) {
	for name, expected := range map[string]int{"natural": 4, "digits": 28} {
		layer, err := Presets[name].NewLayer(3)
		require.NoError(t, err)
		assert.Equal(t, modelfmt.Square(expected), layer.Stride, name)
	}
}
