package matrix

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/sparsedge/sparsedge/internal/parallel"
)

func newRandomMatrices(r *rand.Rand, rows, columns int, transposed bool) (Matrix, mat.Matrix) {
	if transposed {
		m, dense := newRandomMatrices(r, columns, rows, false)
		return m.T(), dense.T()
	}
	values := make([]float64, rows*columns)
	for i := range values {
		values[i] = float64(float32(r.NormFloat64()))
	}
	return From(rows, columns, values), mat.NewDense(rows, columns, values)
}

func TestProductsMatchGonumAtAnyThreadCount(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for trial := range 40 {
		rows, inner, columns := 1+r.IntN(90), 1+r.IntN(40), 1+r.IntN(70)
		a, denseA := newRandomMatrices(r, rows, inner, trial&1 != 0)
		b, denseB := newRandomMatrices(r, inner, columns, trial&2 != 0)
		product := func(executor Executor) []float64 {
			c, factor := New(rows, columns), executor.NewPackedOperand(inner, columns)
			factor.Set(b)
			executor.ForRows(rows, func(rowRange parallel.Range) { Multiply(rowRange, c, a, factor) })
			return Values[float64](c)
		}
		var expected mat.Dense
		expected.Mul(denseA, denseB)
		serial := product(NewExecutor(1))
		require.InDeltaSlice(t, expected.RawMatrix().Data, serial, 1e-4)
		require.Equal(t, serial, product(NewExecutor(2+trial%5)))
	}
}

func TestLogistic(t *testing.T) {
	for _, columns := range []int{1, 7, 50} {
		executor := NewExecutor(3)
		x, dense := newRandomMatrices(rand.New(rand.NewPCG(3, 4)), 37, columns, false)
		y, logistic := New(37, columns), executor.NewLogistic(columns)
		executor.ForRows(37, func(rowRange parallel.Range) { logistic.Apply(rowRange, y, x) })
		for i, v := range Values[float64](y) {
			require.InDelta(t, 1/(1+math.Exp(-dense.At(i/columns, i%columns))), v, 1e-6)
		}
	}
}

func TestVectors(t *testing.T) {
	x, y := []float32{1, 2, 3, 4, 5, 3}, []float32{1, 0, 1, 0, 1, -1}
	assert.InDelta(t, 6, Dot(x, y), 0)
	assert.InDelta(t, 8, Norm(x), 0)
	AddScaled(y, 2, x)
	Scale(y, -1)
	assert.Equal(t, []float32{-3, -4, -7, -8, -11, -5}, y)
}

func TestRunConcurrentlyRunsEveryJobOnce(t *testing.T) {
	for threadCount := 1; threadCount <= 4; threadCount++ {
		var runs [3]int
		NewExecutor(threadCount).RunConcurrently(func() { runs[0]++ }, func() { runs[1]++ }, func() { runs[2]++ })
		assert.Equal(t, [3]int{1, 1, 1}, runs)
	}
}
