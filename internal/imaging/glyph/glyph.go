// Package glyph frames an image of one handwritten symbol as MNIST frames its digits: light ink on
// black, fitted to 20 pixels of 28, with its center of mass in the middle.
//
// The float64(a*b) conversions in this package prevent fused multiply-adds, so that every
// architecture gives the same bytes.
package glyph

import (
	"errors"
	"image"
	"image/color"
	"math"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

const (
	// boxFraction is the fraction of the frame that the symbol's longer side fills.
	boxFraction = 20.0 / 28
	// strokeFraction is the width of a typical MNIST stroke, as a fraction of that side.
	strokeFraction = 0.11
	// maxStrokeFraction separates strokes from spots: a disk has 0.5, and a bold digit about 0.25.
	maxStrokeFraction = 0.4
	// maxWorkingSide bounds the resolution at which the symbol is segmented.
	maxWorkingSide = 384
	// minSymbolSide is the minimum length of a symbol, in pixels of that resolution.
	minSymbolSide = 5
	// minImageSide allows for paper on both sides of a stroke.
	minImageSide = 3
)

// ErrNoInk marks an image that holds no symbol: it is blank, or has only noise, shading or specks.
var ErrNoInk = errors.New("no ink was found in the image")

// Framer frames images. It reuses its scratch memory, so it serves one goroutine at a time.
type Framer struct {
	// Size is the size of the frame.
	Size image.Point
	// Crop is applied first. Zero keeps the whole image.
	Crop image.Rectangle
	// Background shows through transparent pixels. Nil is white, or black if white shows no ink.
	Background color.Color
	// BitDepth is that of pixels.Converter.
	BitDepth int
	// Reframe frames an image even if IsFramed accepts it.
	Reframe bool

	source, output pixels.Converter
	residuals      []int16
	ink, thickened pixels.Plane
	window         pixels.Plane
	components     components
}

// Frame returns the symbol in img as one channel of f.Size. The ink may be darker or lighter than the
// paper. The result must not be modified, and is valid until the next call. The error is ErrNoInk if
// img holds no symbol.
func (f *Framer) Frame(img image.Image) (pixels.Plane, error) {
	plane, err := f.frameOn(img, f.Background)
	if errors.Is(err, ErrNoInk) && f.Background == nil {
		return f.frameOn(img, color.Black)
	}
	return plane, err
}

func (f *Framer) frameOn(img image.Image, background color.Color) (pixels.Plane, error) {
	f.source.Channels, f.source.Crop, f.source.Background, f.source.BitDepth = 1, f.Crop, background, f.BitDepth
	plane, err := f.source.Plane(img)
	if err != nil || !f.Reframe && plane.Bounds().Size() == f.Size && IsFramed(&plane) {
		return plane, err
	}
	if side := max(plane.Width, plane.Height); side > maxWorkingSide {
		f.window = plane
		plane, err = f.resizeWindow(image.Pt(max(plane.Width*maxWorkingSide/side, 1), max(plane.Height*maxWorkingSide/side, 1)))
		if err != nil {
			return plane, err
		}
	}
	if min(plane.Width, plane.Height) < minImageSide || !f.segmentInk(&plane) {
		return pixels.Plane{}, ErrNoInk
	}
	box := f.components.removeSpecks(&f.ink)
	side := float64(max(box.Dx(), box.Dy()))
	if side < minSymbolSide {
		return pixels.Plane{}, ErrNoInk
	}
	strokeWidth := estimateStrokeWidth(&f.ink)
	if strokeWidth > maxStrokeFraction*side {
		return pixels.Plane{}, ErrNoInk
	}
	radius := max(int(math.Round((float64(strokeFraction*side)-strokeWidth)/2)), 0)

	// window is the region that becomes the frame, whose middle pixel receives the center of mass.
	scale := (side + float64(2*radius)) / (boxFraction * float64(min(f.Size.X, f.Size.Y)))
	round := func(x, y float64) image.Point { return image.Pt(int(math.Round(x)), int(math.Round(y))) }
	x, y := computeCenterOfMass(&f.ink)
	window := image.Rectangle{Max: round(scale*float64(f.Size.X), scale*float64(f.Size.Y))}.
		Add(round(x-float64(scale*float64(f.Size.X+1)/2), y-float64(scale*float64(f.Size.Y+1)/2)))
	f.window = dilate(&f.thickened, &f.ink, window, radius)
	return f.resizeWindow(f.Size)
}

func (f *Framer) resizeWindow(size image.Point) (pixels.Plane, error) {
	f.output.Channels, f.output.Resize = 1, size
	return f.output.Plane(&f.window)
}

// The levels of an image that is light ink on black.
const (
	maxBlackLevel = 23
	minInkLevel   = 128
)

// IsLightOnBlack reports whether a plane of one channel has a mostly black border and a light pixel.
func IsLightOnBlack(plane *pixels.Plane) bool {
	return measureEdges(plane).border <= maxBlackLevel && findMaxLevel(plane) >= minInkLevel
}

// IsFramed reports whether a plane of one channel is light ink on black that spans at least half of
// the plane, and whose center of mass is within a tenth of the plane's size from the middle.
func IsFramed(plane *pixels.Plane) bool {
	if !IsLightOnBlack(plane) {
		return false
	}
	var box image.Rectangle
	for y := range plane.Height {
		for x, level := range plane.Row(y) {
			if level > maxBlackLevel {
				box = box.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	x, y := computeCenterOfMass(plane)
	isCentered := func(position float64, length int) bool {
		return math.Abs(position-float64(length+1)/2) <= float64(length)/10
	}
	return 2*max(box.Dx(), box.Dy()) >= min(plane.Width, plane.Height) && isCentered(x, plane.Width) && isCentered(y, plane.Height)
}

func computeCenterOfMass(ink *pixels.Plane) (centerX, centerY float64) {
	var mass, sumX, sumY int64
	for y := range ink.Height {
		for x, level := range ink.Row(y) {
			mass += int64(level)
			sumX += int64(level) * int64(x)
			sumY += int64(level) * int64(y)
		}
	}
	return float64(sumX)/float64(mass) + 0.5, float64(sumY)/float64(mass) + 0.5
}
