package glyph

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var mnistSize = image.Pt(28, 28)

func drawGray(size image.Point, getLevel func(x, y int) float64) *image.Gray {
	img := image.NewGray(image.Rectangle{Max: size})
	for i := range img.Pix {
		img.Pix[i] = uint8(min(max(math.Round(getLevel(i%size.X, i/size.X)), 0), 255))
	}
	return img
}

// ring describes an O on paper, with a speck in a corner.
type ring struct {
	size, center                            image.Point
	radius, pen, paper, ink, shading, noise float64
}

func (r ring) draw() *image.Gray {
	random := rand.New(rand.NewPCG(1, 2))
	return drawGray(r.size, func(x, y int) float64 {
		level := r.paper + r.shading*float64(x)/float64(r.size.X)
		if math.Abs(math.Hypot(float64(x-r.center.X), float64(y-r.center.Y))-r.radius) < r.pen/2 || x/2 == 3 && y/2 == 3 {
			level = r.ink
		}
		return level + r.noise*random.NormFloat64()
	})
}

// drawSmallRing draws a ring of the given levels in 100x100 pixels.
func drawSmallRing(paper, ink, shading, noise float64) *image.Gray {
	return ring{size: image.Pt(100, 100), center: image.Pt(50, 50), radius: 30, pen: 7, paper: paper, ink: ink, shading: shading, noise: noise}.draw()
}

// drawOnTransparency returns ink of one level whose alpha is mask.
func drawOnTransparency(mask *image.Gray, level uint8) image.Image {
	img := image.NewNRGBA(mask.Rect)
	for i, alpha := range mask.Pix {
		img.SetNRGBA(i%mask.Stride, i/mask.Stride, color.NRGBA{R: level, G: level, B: level, A: alpha})
	}
	return img
}

func TestAnyRingBecomesTheSameRing(t *testing.T) {
	framer := Framer{Size: mnistSize}
	for name, img := range map[string]image.Image{
		"thin dark ink, off center": ring{size: image.Pt(900, 600), center: image.Pt(650, 220), radius: 150, pen: 5, paper: 190, ink: 30, shading: 40}.draw(),
		"pencil":                    ring{size: image.Pt(200, 300), center: image.Pt(90, 200), radius: 60, pen: 8, paper: 200, ink: 150, shading: 40}.draw(),
		"chalk":                     drawSmallRing(10, 255, 40, 0),
		"12 levels of contrast":     drawSmallRing(200, 188, 0, 0),
		"22 levels with noise":      drawSmallRing(200, 178, 0, 2),
		"zeros and ones":            drawSmallRing(0, 1, 0, 0),
		"white on transparency":     drawOnTransparency(drawSmallRing(0, 255, 0, 0), 255),
		"black on transparency":     drawOnTransparency(drawSmallRing(0, 255, 0, 0), 0),
	} {
		framed, err := framer.Frame(img)
		require.NoError(t, err, name)
		require.True(t, IsFramed(&framed), name)
		for i, level := range framed.Pix {
			switch distance := math.Abs(math.Hypot(float64(i%28-14), float64(i/28-14)) - 9); {
			case distance < 0.4:
				assert.Greater(t, level, uint8(150), name)
			case distance > 2.6:
				assert.Less(t, level, uint8(20), name)
			}
		}
	}
}

func TestOnlyAFramedImagePassesThrough(t *testing.T) {
	isUnchanged := func(framer Framer, left, top, height int) bool {
		stroke := drawGray(mnistSize, func(x, y int) float64 {
			if image.Pt(x, y).In(image.Rect(left, top, left+2, top+height)) {
				return 200
			}
			return 0
		})
		framed, err := framer.Frame(stroke)
		require.NoError(t, err)
		return slices.Equal(stroke.Pix, framed.Pix)
	}
	assert.True(t, isUnchanged(Framer{Size: mnistSize}, 13, 4, 20))
	assert.False(t, isUnchanged(Framer{Size: mnistSize, Reframe: true}, 13, 4, 20), "Reframe")
	assert.False(t, isUnchanged(Framer{Size: mnistSize}, 5, 4, 20), "off center")
	assert.False(t, isUnchanged(Framer{Size: mnistSize}, 13, 9, 10), "small")
}

func TestBlankImagesHaveNoInk(t *testing.T) {
	framer, random := Framer{Size: mnistSize}, rand.New(rand.NewPCG(1, 2))
	for _, size := range []image.Point{{1, 1}, {2000, 1}, mnistSize, {100, 100}, {640, 480}} {
		getRadius := func(x, y int) float64 {
			return math.Hypot(float64(x)/float64(size.X)-0.5, float64(y)/float64(size.Y)-0.5)
		}
		for name, getLevel := range map[string]func(x, y int) float64{
			"black":       func(_, _ int) float64 { return 0 },
			"white":       func(_, _ int) float64 { return 255 },
			"faint noise": func(_, _ int) float64 { return 200 + random.NormFloat64()/2 },
			"noise":       func(_, _ int) float64 { return 128 + 12*random.NormFloat64() },
			"dark noise":  func(_, _ int) float64 { return 2 * random.NormFloat64() },
			"gradient":    func(x, _ int) float64 { return 100 + 90*float64(x)/float64(size.X) },
			"vignette":    func(x, y int) float64 { return 230 - 90*math.Pow(getRadius(x, y), 2) },
			"speck":       func(x, y int) float64 { return min(255, 255*math.Hypot(float64(x-9), float64(y-9))) },
		} {
			_, err := framer.Frame(drawGray(size, getLevel))
			assert.ErrorIs(t, err, ErrNoInk, fmt.Sprint(name, size))
		}
	}
}

func TestFrameDoesNotAllocateOnceWarm(t *testing.T) {
	framer, img := Framer{Size: mnistSize}, drawSmallRing(200, 30, 0, 0)
	assert.Zero(t, testing.AllocsPerRun(3, func() { _, _ = framer.Frame(img) }))
}
