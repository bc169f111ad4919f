package pixels

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"math/bits"
	"slices"
)

// The range of a bit depth that a user may state for 16-bit samples.
const (
	MinBitDepth = 8
	MaxBitDepth = 16
)

// ErrUnknownBitDepth is the error for 16-bit samples that may be either dark or of a lower depth.
var ErrUnknownBitDepth = errors.New("the bit depth is ambiguous")

// ValidateBitDepth accepts 0, which means unspecified, and MinBitDepth to MaxBitDepth.
func ValidateBitDepth(bitDepth int) error {
	if bitDepth != 0 && (bitDepth < MinBitDepth || bitDepth > MaxBitDepth) {
		return fmt.Errorf("the bit depth is %d; expected %d to %d", bitDepth, MinBitDepth, MaxBitDepth)
	}
	return nil
}

// DepthImage is an *image.Gray16, *image.RGBA64 or *image.NRGBA64 whose white level is known.
type DepthImage struct {
	image.Image
	// MaxValue is the sample value of white, from 255 to 65535: 4095 for 12-bit data.
	MaxValue int
}

// WithMaxValue states the white level of a 16-bit image. It returns img unchanged if it has another type or maxValue is 0.
func WithMaxValue(img image.Image, maxValue int) image.Image {
	if maxValue == 0 || ValidateImage(img, true) != nil {
		return img
	}
	if _, is16Bit := ViewSamples16(img); !is16Bit {
		return img
	}
	if wrapper, ok := img.(*DepthImage); ok {
		img = wrapper.Image
	}
	return &DepthImage{Image: img, MaxValue: maxValue}
}

// SubImage returns a view of the pixels within area, with the same white level.
func (d *DepthImage) SubImage(area image.Rectangle) image.Image {
	view := *d
	if img, ok := d.Image.(interface {
		SubImage(area image.Rectangle) image.Image
	}); ok {
		view.Image = img.SubImage(area)
	}
	return &view
}

// Samples16 is a view of the big-endian samples of a 16-bit image.
type Samples16 struct {
	Pix      []uint8
	Stride   int // in bytes
	Rect     image.Rectangle
	Channels int // 1 for gray, 4 for R, G, B, A
}

// ViewSamples16 returns the samples of img, or false if img is not one of the 16-bit types.
func ViewSamples16(img image.Image) (Samples16, bool) {
	switch img := img.(type) {
	case *DepthImage:
		return ViewSamples16(img.Image)
	case *image.Gray16:
		return Samples16{Pix: img.Pix, Stride: img.Stride, Rect: img.Rect, Channels: 1}, true
	case *image.RGBA64:
		return Samples16{Pix: img.Pix, Stride: img.Stride, Rect: img.Rect, Channels: 4}, true
	case *image.NRGBA64:
		return Samples16{Pix: img.Pix, Stride: img.Stride, Rect: img.Rect, Channels: 4}, true
	}
	return Samples16{}, false
}

// ForEach visits the samples within area in row order.
func (s Samples16) ForEach(area image.Rectangle, visit func(value int, isAlpha bool)) {
	area = area.Sub(s.Rect.Min)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		row := s.Pix[y*s.Stride+2*s.Channels*area.Min.X:]
		for i := range s.Channels * area.Dx() {
			visit(int(binary.BigEndian.Uint16(row[2*i:])), s.Channels == 4 && i%4 == 3)
		}
	}
}

// sampleStats describes the color samples of an area, and the range of its alpha.
type sampleStats struct {
	minValue, maxValue int
	minAlpha, maxAlpha int
	count, sum         uint64
	sumOfSquares       uint64
	// step is the greatest common divisor of the differences between samples, or 0 if all are equal.
	step int
}

func (s Samples16) computeStats(area image.Rectangle) sampleStats {
	stats := sampleStats{minValue: math.MaxUint16, minAlpha: math.MaxUint16}
	s.ForEach(area, func(value int, isAlpha bool) {
		if isAlpha {
			stats.minAlpha, stats.maxAlpha = min(stats.minAlpha, value), max(stats.maxAlpha, value)
			return
		}
		if stats.count > 0 && stats.step != 1 {
			for remainder := max(value-stats.minValue, stats.minValue-value); remainder != 0; {
				stats.step, remainder = remainder, stats.step%remainder
			}
		}
		stats.minValue, stats.maxValue = min(stats.minValue, value), max(stats.maxValue, value)
		stats.count++
		stats.sum += uint64(value)
		stats.sumOfSquares += uint64(value) * uint64(value)
	})
	return stats
}

// sampleWindow divides the span values that start at offset into 256 equal bins. Values outside it saturate.
type sampleWindow struct{ offset, span int }

// computeNominalWindow returns the window from black to whiteLevel, which is 0 if it is unknown.
func (s sampleStats) computeNominalWindow(whiteLevel int) (sampleWindow, error) {
	const maxCameraDepth, widenedStep = 14, 257
	if whiteLevel > 0 {
		if s.maxValue > whiteLevel {
			return sampleWindow{}, fmt.Errorf("a sample of %d exceeds %d, the maximum at the stated bit depth: give a larger --bit-depth",
				s.maxValue, whiteLevel)
		}
		return sampleWindow{span: whiteLevel + 1}, nil
	}
	// An 8-bit image that was widened to 16 bits is unambiguous however dark it is. So is ink on transparency.
	isWidened := s.minValue%widenedStep == 0 && s.step%widenedStep == 0
	usedBits := bits.Len(uint(s.maxValue))
	if usedBits <= maxCameraDepth && !isWidened && s.minAlpha >= s.maxAlpha {
		return sampleWindow{}, fmt.Errorf("%w: the largest 16-bit sample is %d, which uses only %d bits; "+
			"give the sensor's depth with --bit-depth (Options.BitDepth in Go), or 16 if the image is really this dark",
			ErrUnknownBitDepth, s.maxValue, usedBits)
	}
	return sampleWindow{span: 1 << 16}, nil
}

// computeFittedWindow returns a window that covers the samples. It is lossless if they lie on at most 256
// equally spaced values. Otherwise it excludes outliers, so that a defective pixel does not flatten the rest.
func (s sampleStats) computeFittedWindow() sampleWindow {
	const maxDeviations = 8
	if s.step == 0 {
		return sampleWindow{span: 1 << 16}
	}
	for step := (s.maxValue - s.minValue + 254) / 255; step <= s.step; step++ {
		if s.step%step == 0 {
			return sampleWindow{offset: max(s.minValue%step, s.maxValue-255*step), span: 256 * step}
		}
	}
	mean := float64(s.sum) / float64(s.count)
	radius := int(maxDeviations * math.Sqrt(max(float64(s.sumOfSquares)/float64(s.count)-float64(mean*mean), 0)))
	low, high := max(s.minValue, int(mean)-radius), min(s.maxValue, int(mean)+radius)
	return sampleWindow{offset: low, span: max(high-low+1, 256)}
}

// narrower converts 16-bit images to 8 bits, in memory that it reuses.
type narrower struct {
	buffer []uint8
	gray   image.Gray
	rgba   image.RGBA
	nrgba  image.NRGBA
}

// narrow returns an 8-bit image whose bounds are area, or img itself if it is not a 16-bit image.
func (c *Converter) narrow(img image.Image, area image.Rectangle) (image.Image, error) {
	samples, ok := ViewSamples16(img)
	if !ok {
		return img, nil
	}
	whiteLevel := 1<<c.BitDepth - 1
	if wrapper, ok := img.(*DepthImage); ok {
		img = wrapper.Image
		if c.BitDepth == 0 {
			whiteLevel = wrapper.MaxValue
		}
	}
	stats, alphaWindow := samples.computeStats(samples.Rect), sampleWindow{span: 1 << 16}
	if whiteLevel > 0 && stats.maxAlpha <= whiteLevel {
		alphaWindow.span = whiteLevel + 1
	}
	if c.FitRange && stats.minAlpha >= alphaWindow.span-1 {
		if area != samples.Rect {
			stats = samples.computeStats(area)
		}
		return c.narrower.applyWindows(img, area, stats.computeFittedWindow(), alphaWindow), nil
	}
	window, err := stats.computeNominalWindow(whiteLevel)
	if err != nil {
		return nil, err
	}
	return c.narrower.applyWindows(img, area, window, alphaWindow), nil
}

func (n *narrower) applyWindows(img image.Image, area image.Rectangle, colorWindow, alphaWindow sampleWindow) image.Image {
	samples, _ := ViewSamples16(img)
	stride := area.Dx() * samples.Channels
	n.buffer = slices.Grow(n.buffer[:0], stride*area.Dy())
	samples.ForEach(area, func(value int, isAlpha bool) {
		window := colorWindow
		if isAlpha {
			window = alphaWindow
		}
		n.buffer = append(n.buffer, uint8(min(uint32(max(value-window.offset, 0))<<8/uint32(window.span), 255)))
	})
	switch img.(type) {
	case *image.Gray16:
		n.gray = image.Gray{Pix: n.buffer, Stride: stride, Rect: area}
		return &n.gray
	case *image.RGBA64:
		n.rgba = image.RGBA{Pix: n.buffer, Stride: stride, Rect: area}
		return &n.rgba
	}
	n.nrgba = image.NRGBA{Pix: n.buffer, Stride: stride, Rect: area}
	return &n.nrgba
}
