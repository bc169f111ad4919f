package distort

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

// newRamp rises by 8 a column, so a result shows which column each pixel came from.
func newRamp() []uint8 {
	source := make([]uint8, Side*Side)
	for i := range source {
		source[i] = uint8(8 * (i % Side))
	}
	return source
}

func TestZeroStrengthCopies(t *testing.T) {
	source, result, random := make([]uint8, Side*Side), make([]float32, Side*Side), rand.New(rand.NewPCG(1, 2))
	for i := range source {
		source[i] = uint8(random.Uint32())
	}
	Apply(result, source, random, 0)
	assert.InDeltaSlice(t, source, result, 1e-3)
}

func TestDisplacementsAreSmoothAndOfTheStatedSize(t *testing.T) {
	const trials, middle = 1000, Side/2*Side + Side/2
	source, result, random := newRamp(), make([]float32, Side*Side), rand.New(rand.NewPCG(1, 2))
	var sum, squares, roughness float64
	for range trials {
		Apply(result, source, random, 1)
		displacement, step := float64(result[middle])/8-Side/2, float64(result[middle+1]-result[middle])/8-1
		sum, squares, roughness = sum+displacement, squares+displacement*displacement, roughness+step*step
	}
	assert.InDelta(t, 0, sum/trials, 0.15)
	assert.InEpsilon(t, math.Sqrt(elasticStd*elasticStd+maxShift*maxShift/3), math.Sqrt(squares/trials), 0.1)
	assert.Less(t, math.Sqrt(roughness/trials), 0.25)
}
