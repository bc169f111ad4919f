// Package distort applies a random elastic and affine distortion to a small image, to augment handwriting data. The
// elastic part follows Simard, Steinkraus and Platt (ICDAR 2003).
package distort

import (
	"math"
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// Side is the height and width of an image, in pixels.
const Side = 28

// The distortion at a strength of 1. Lengths are in pixels.
const (
	// elasticStd is the standard deviation of the elastic displacement, and elasticSigma that of its Gaussian filter.
	elasticStd, elasticSigma = 1.2, 5.0
	maxRotation              = 12 * math.Pi / 180
	maxScaleChange           = 0.12
	maxShear                 = 0.12
	maxShift                 = 1.2
)

// knotCount is the number of Gaussians along one axis. Noise at knots spaced by elasticSigma gives the same field as
// noise at every pixel, for a tenth of the work.
const knotCount = 8

const center = (Side - 1) / 2.0

// gaussianBasis holds each pixel's weights for the knots, of unit length so that the field is equally strong everywhere.
var gaussianBasis = func() (b [Side][knotCount]float32) {
	for pixel := range b {
		for knot := range knotCount {
			distance := (float64(pixel)-center)/elasticSigma - (float64(knot) - (knotCount-1)/2.0)
			b[pixel][knot] = float32(math.Exp(-distance * distance / 2))
		}
		matrix.Scale(b[pixel][:], 1/matrix.Norm(b[pixel][:]))
	}
	return b
}()

// coordinates holds one component of the source position of each output pixel.
type coordinates [Side][Side]float32

// randomize sets the coordinates to an affine function about the center plus a smooth random field.
func (c *coordinates) randomize(random *rand.Rand, strength, perColumn, perRow float64) {
	var rows [Side][knotCount]float32
	for xFraction := range knotCount {
		var noise [knotCount]float32
		for i := range noise {
			noise[i] = float32(random.NormFloat64() * elasticStd * strength)
		}
		for y := range rows {
			rows[y][xFraction] = dot(&noise, &gaussianBasis[y])
		}
	}
	origin := center*(1-perColumn-perRow) + sampleUniform(random, maxShift*strength)
	for y := range c {
		start, step := float32(origin+perRow*float64(y)), float32(perColumn)
		for x := range c[y] {
			c[y][x] = start + step*float32(x) + dot(&rows[y], &gaussianBasis[x])
		}
	}
}

func dot(a, b *[knotCount]float32) float32 {
	return (a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3]) + (a[4]*b[4] + a[5]*b[5] + a[6]*b[6] + a[7]*b[7])
}

func sampleUniform(random *rand.Rand, maxMagnitude float64) float64 {
	return maxMagnitude * (2*random.Float64() - 1)
}

// Apply writes a distorted copy of source to result, with bilinear interpolation and replicated edges. A strength of 0
// copies it.
func Apply(result []float32, source []uint8, random *rand.Rand, strength float64) {
	sin, cos := math.Sincos(sampleUniform(random, maxRotation*strength))
	scaleX, scaleY := 1+sampleUniform(random, maxScaleChange*strength), 1+sampleUniform(random, maxScaleChange*strength)
	var columns, rows coordinates
	columns.randomize(random, strength, scaleX*cos, scaleX*(sampleUniform(random, maxShear*strength)-sin))
	rows.randomize(random, strength, scaleY*sin, scaleY*cos)
	for y := range Side {
		for x := range Side {
			left, xFraction := splitCoordinate(columns[y][x])
			top, yFraction := splitCoordinate(rows[y][x])
			neighbors := source[top*Side+left:][:Side+2]
			upper := interpolate(float32(neighbors[0]), float32(neighbors[1]), xFraction)
			lower := interpolate(float32(neighbors[Side]), float32(neighbors[Side+1]), xFraction)
			result[y*Side+x] = interpolate(upper, lower, yFraction)
		}
	}
}

// splitCoordinate returns the integer and fractional parts of coordinate, clamped to the image.
func splitCoordinate(coordinate float32) (int, float32) {
	switch {
	case coordinate <= 0:
		return 0, 0
	case coordinate >= Side-1:
		return Side - 2, 1
	}
	index := int(coordinate)
	return index, coordinate - float32(index)
}

func interpolate(a, b, fraction float32) float32 { return a + (b-a)*fraction }
