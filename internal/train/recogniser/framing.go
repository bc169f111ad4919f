package recogniser

import (
	"image"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// MNIST fits each digit to a 20x20 box, and puts its center of mass within half a pixel of (14, 14).
const (
	mnistBoxSide = 20
	mnistCenter  = Side / 2
	// framingTolerance is in pixels.
	framingTolerance = 1
	// minFramedFraction allows for a few blank or irregular images.
	minFramedFraction = 0.95
)

// DetectDigitFraming sets the resize mode to digit if the images, with no preprocessing, are framed as MNIST's are.
// The model then applies the same framing to a photograph. Call it after the last Add.
func (s *Images) DetectDigitFraming() bool {
	if s.Preprocessing != (modelfmt.Preprocessing{}) {
		return false
	}
	imageCount, framedCount := len(s.pixels)/(Side*Side), 0
	for index := range imageCount {
		if hasMNISTFraming(s.getPixels(index)) {
			framedCount++
		}
	}
	if float64(framedCount) < minFramedFraction*float64(imageCount) {
		return false
	}
	s.Preprocessing.ResizeMode = modelfmt.ResizeDigit
	return true
}

func hasMNISTFraming(pixels []uint8) bool {
	var box image.Rectangle
	var mass, xMoment, yMoment float64
	for index, pixel := range pixels {
		if x, y, value := index%Side, index/Side, float64(pixel); pixel > 0 {
			box = box.Union(image.Rect(x, y, x+1, y+1))
			mass, xMoment, yMoment = mass+value, xMoment+value*float64(x), yMoment+value*float64(y)
		}
	}
	isNear := func(actual, expected float64) bool { return math.Abs(actual-expected) <= framingTolerance }
	return slices.Max(pixels) > math.MaxUint8/2 && isNear(float64(max(box.Dx(), box.Dy())), mnistBoxSide) &&
		isNear(xMoment/mass, mnistCenter) && isNear(yMoment/mass, mnistCenter)
}
