package quant

import (
	"math"
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Without calibration images, synthetic ones are used: scenes of overlapping discs, whose edges
// and spectrum are close to a photograph's, and pen strokes, light on black and dark on white.

const characterSide = 28

// canvas is a frame being drawn, as [row][column][channel].
type canvas struct {
	modelfmt.Size
	channels int
	values   []float64
	random   *rand.Rand
}

// generateSyntheticSamples returns a selection of each kind of synthetic image.
func generateSyntheticSamples(model *modelfmt.Model) []*CalibrationSet {
	const syntheticPixelCount = 1 << 19
	minSize := (&modelfmt.Model{InputSize: model.InputSize, Graph: modelfmt.NewChain(selectEvaluatedLayers(model)...)}).MinInputSize()
	draw := func(side int, paint func(*canvas), invert bool) *CalibrationSet {
		s := newCalibrationSet(model, sampleBudget/8) // The kinds share the budget.
		c := canvas{
			Size:     modelfmt.Size{Height: max(minSize.Height, side), Width: max(minSize.Width, side)},
			channels: model.InputChannels(), random: newRandom(),
		}
		for range max(syntheticPixelCount/c.Height/c.Width, minCropCount) {
			c.values = make([]float64, c.Height*c.Width*c.channels)
			paint(&c)
			plane := c.plane()
			s.addPlane(plane, buildLookupTable(modelfmt.Preprocessing{Invert: invert, Normalize: model.Preprocessing.Normalize}, plane))
		}
		return s
	}
	kinds := []*CalibrationSet{draw(96, (*canvas).drawScene, false)}
	for _, invert := range []bool{false, true} {
		kinds = append(kinds, draw(characterSide, (*canvas).drawStrokes, invert))
		// A middling patch may be part of a character, or a small one whole.
		if side := min(minSize.Height, minSize.Width); side >= 8 && side < characterSide {
			kinds = append(kinds, draw(side, (*canvas).drawStrokes, invert))
		}
	}
	return kinds
}

func (c *canvas) plane() pixels.Plane {
	plane := pixels.Plane{
		Pix: make([]uint8, len(c.values)), Stride: c.Width * c.channels, Width: c.Width, Height: c.Height, Channels: c.channels,
	}
	for i, v := range c.values {
		plane.Pix[i] = toByte(v)
	}
	return plane
}

func (c *canvas) between(low, high float64) float64 { return low + (high-low)*c.random.Float64() }

// disc paints a disc whose edge fades over one and a half pixels.
func (c *canvas) disc(y, x, radius float64, color [3]float64) {
	for row := max(int(y-radius-1), 0); row < min(int(y+radius+2), c.Height); row++ {
		for column := max(int(x-radius-1), 0); column < min(int(x+radius+2), c.Width); column++ {
			dy, dx := float64(row)-y, float64(column)-x
			cover := min(max(0.5+(radius-math.Sqrt(dy*dy+dx*dx))/1.5, 0), 1)
			pixel := c.values[(row*c.Width+column)*c.channels:][:c.channels]
			for i := range pixel {
				pixel[i] += cover * (color[i] - pixel[i])
			}
		}
	}
}

func (c *canvas) drawScene() {
	height, width := float64(c.Height), float64(c.Width)
	brightness, contrast, noiseStd := c.between(70, 170), c.between(10, 55), c.between(2, 10)
	for i := range c.values {
		c.values[i] = brightness
	}
	for range c.Height * c.Width / 12 {
		gray := brightness + contrast*c.random.NormFloat64()
		var color [3]float64
		for i := range color {
			color[i] = gray + 0.3*contrast*c.random.NormFloat64()
		}
		// Every octave of size covers the same area.
		radius := min(1/math.Sqrt(1-c.random.Float64()), 48)
		c.disc(c.between(0, height), c.between(0, width), radius, color)
	}
	for i := range c.values {
		c.values[i] += noiseStd * c.random.NormFloat64()
	}
}

// drawStrokes leaves a margin, as images of characters have.
func (c *canvas) drawStrokes() {
	height, width := float64(c.Height), float64(c.Width)
	radius := c.between(0.7, 1.6) * min(height/characterSide, 1)
	for range max((c.Height+c.Width)/characterSide, 2) {
		var y, x [3]float64
		for i := range y {
			y[i], x[i] = height*c.between(0.15, 0.85), width*c.between(0.22, 0.78)
		}
		for t := 0.0; t <= 1; t += 1 / max(height, width) {
			bend := func(p [3]float64) float64 { return (1-t)*(1-t)*p[0] + 2*t*(1-t)*p[1] + t*t*p[2] }
			c.disc(bend(y), bend(x), radius, [3]float64{255, 255, 255})
		}
	}
}
