package matrix

import (
	"math"

	"gonum.org/v1/gonum/blas/gonum"
)

// AddScaled adds gain * x to y.
func AddScaled(y []float32, gain float32, x []float32) {
	gonum.Implementation{}.Saxpy(len(y), gain, x, 1, y, 1)
}

// Scale multiplies x by gain.
func Scale(x []float32, gain float32) {
	for i := range x {
		x[i] *= gain
	}
}

// Dot returns the sum of x[i] * y[i]. gonum's adds in an order that depends on the vectors' addresses,
// which would make a run unrepeatable.
func Dot(x, y []float32) float32 {
	var a, b, c, d float32
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		a, b, c, d = a+x[0]*y[0], b+x[1]*y[1], c+x[2]*y[2], d+x[3]*y[3]
	}
	for i := range x {
		a += x[i] * y[i]
	}
	return a + b + (c + d)
}

// Norm returns the Euclidean norm of x.
func Norm(x []float32) float32 { return float32(math.Sqrt(float64(Dot(x, x)))) }
