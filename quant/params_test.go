package quant

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestCalibratedRangeHasHeadroom(t *testing.T) {
	codes := slices.Repeat([]grid{{values: []float32{0, 10}}}, 100)
	params := calibrateRange(modelfmt.ReLU, codes, nil)
	assert.InDelta(t, 255, params.quantizeUnrounded(12), 0.01)
}
