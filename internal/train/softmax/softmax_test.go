package softmax

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// With one binary feature and this many examples, the best fit gives each group's class frequencies.
func TestFitFindsTheClassFrequencies(t *testing.T) {
	classes := slices.Repeat([]int{0, 0, 0, 1, 0, 1, 1, 1}, 4000)
	c := Fit(matrix.NewExecutor(1), 1, func(x []float32, example int) { x[0] = float32(example % 8 / 4) }, classes)
	first, second := c.weights.Row(0), c.weights.Row(1)
	assert.InDelta(t, math.Log(3), first[1]-second[1], 0.05)
	assert.InDelta(t, -math.Log(3), first[0]+first[1]-second[0]-second[1], 0.05)
	assert.Equal(t, 0, c.Classify([]float32{0}))
	assert.Equal(t, 1, c.Classify([]float32{1}))
}
