package quant

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

var random = newRandom()

func normal(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

// pixelMetric returns the prior covariance of a patch, and its factored form.
func pixelMetric(rows, columns int) (*mat.Dense, *hessianFactor) {
	n := rows * columns
	h := priorCovariance(&modelfmt.Conv{KernelSize: modelfmt.Size{Height: rows, Width: columns}, InputChannels: 1}, true, 0, n)
	m := &hessianFactor{}
	m.extend(slices.Clone(h), n, 0)
	return mat.NewDense(n, n, h), m
}

func computeLoss(h *mat.Dense, e []float64) float64 {
	v := mat.NewVecDense(len(e), e)
	return mat.Inner(v, h, v)
}

func TestHessianFactorMatchesCovariance(t *testing.T) {
	h, m := pixelMetric(4, 5)
	e := normal(20)
	terms := m.decorrelate(m.permute(e))
	assert.InEpsilon(t, computeLoss(h, e), m.computeInnerProduct(terms, terms), 1e-9)
}

func TestHeadroomAgreesWithChainWeightBound(t *testing.T) {
	verdicts := map[bool]int{}
	for range 2000 {
		shape := asm.FilterShape{KernelHeight: 1 + random.IntN(6), RowLength: 1 + random.IntN(14)}
		counts := shape.ChainCounts()
		chains := counts[random.IntN(len(counts))]
		l, filter := newOverflowConstraints(shape, chains), normal(shape.KernelHeight*shape.RowLength)
		floats.Scale(1/l.minScale(filter), filter)
		headroom := l.newHeadroom()
		for i := range filter {
			filter[i] = math.Round(filter[i])
			l.consumeHeadroom(headroom, i, int16(filter[i]))
		}
		safe := asm.ChainWeightBound(shape, chains, filter) <= asm.MaxChainWeight
		require.Equal(t, safe, slices.Min(headroom) >= 0, "%v in %d chains", shape, chains)
		verdicts[safe]++
	}
	assert.Len(t, verdicts, 2, "the filters should fall on both sides of the limit")
}

func TestRoundingIsSafeAndBeatsTheNearestWeights(t *testing.T) {
	shape := asm.FilterShape{KernelHeight: 7, RowLength: 7}
	h, m := pixelMetric(7, 7)
	for _, chains := range append(shape.ChainCounts(), fullRange) {
		l := newOverflowConstraints(shape, chains)
		var ours, nearest float64
		for range 8 {
			filter := normal(49)
			weights, scale, _ := fitUnit(filter, m, l, searchEffort{8, 8})
			require.GreaterOrEqual(t, slices.Min(weights), int8(-maxWeight))
			if chains != fullRange {
				require.LessOrEqual(t, asm.ChainWeightBound(shape, chains, weights), float64(asm.MaxChainWeight))
			}
			ourError, nearestError, tight := make([]float64, 49), make([]float64, 49), l.minScale(filter)
			for i, w := range filter {
				ourError[i], nearestError[i] = scale*float64(weights[i])-w, tight*math.Round(w/tight)-w
			}
			ours, nearest = ours+computeLoss(h, ourError), nearest+computeLoss(h, nearestError)
		}
		assert.Less(t, ours, nearest/4, "%d chains", chains)
	}
}
