package glyph

import (
	"image"
	"slices"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// Ink must differ from the paper by more than noise, shading and rounding do.
const (
	// minNoiseRatio is relative to the median difference between adjacent pixels. Gaussian noise peaks at about 5 times that.
	minNoiseRatio = 6
	// minShadingRatio is relative to the median difference from the paper's model.
	minShadingRatio = 3
	// levelsPerContrast makes the minimum contrast 7 levels on white paper, and 1 in an array of zeros and ones.
	levelsPerContrast = 32
)

// histogram counts 8-bit values.
type histogram [256]int

func (h *histogram) median() int {
	total := 0
	for _, count := range h {
		total += count
	}
	remaining := total / 2
	for level, count := range h {
		remaining -= count
		if remaining < 0 {
			return level
		}
	}
	return 0
}

// edgeLevels holds the median level of each edge of a plane, and of all four together.
type edgeLevels struct{ left, right, top, bottom, border int }

func measureEdges(plane *pixels.Plane) edgeLevels {
	var left, right, top, bottom, border histogram
	for y := range plane.Height {
		left[plane.Row(y)[0]]++
		right[plane.Row(y)[plane.Width-1]]++
	}
	for x := range plane.Width {
		top[plane.Row(0)[x]]++
		bottom[plane.Row(plane.Height - 1)[x]]++
	}
	for level := range border {
		border[level] = left[level] + right[level] + top[level] + bottom[level]
	}
	return edgeLevels{left: left.median(), right: right.median(), top: top.median(), bottom: bottom.median(), border: border.median()}
}

func findMaxLevel(plane *pixels.Plane) (level uint8) {
	for y := range plane.Height {
		level = max(level, slices.Max(plane.Row(y)))
	}
	return level
}

// segmentInk sets f.ink to the amount of ink at each pixel, from 0 for paper to 255. It returns false
// if nothing in plane differs enough from the paper.
func (f *Framer) segmentInk(plane *pixels.Plane) bool {
	f.subtractPaper(plane)
	var gradients, magnitudes histogram
	for i, residual := range f.residuals {
		magnitudes[min(abs(int(residual)), 255)]++
		if i%plane.Width > 0 {
			gradients[min(abs(int(residual-f.residuals[i-1])), 255)]++
		}
	}
	peak, polarity := int(slices.Max(f.residuals)), 1
	if darkest := int(slices.Min(f.residuals)); -darkest > peak {
		peak, polarity = -darkest, -1
	}
	noise := gradients.median()
	if peak < max(1, int(findMaxLevel(plane))/levelsPerContrast, minNoiseRatio*noise, minShadingRatio*magnitudes.median()) {
		return false
	}
	// Up to a quarter of the peak is paper, or more if it is noisy, and from three quarters is solid ink.
	// low and high are in quarters of a level.
	low, high := min(max(peak, 12*noise), 2*peak), 3*peak
	f.ink.Reshape(image.Pt(plane.Width, plane.Height), 1)
	for i, residual := range f.residuals {
		f.ink.Pix[i] = uint8(min(max(255*(4*polarity*int(residual)-low)/(high-low), 0), 255))
	}
	return true
}

// subtractPaper sets f.residuals to plane less the paper, which is modelled as a linear gradient
// between the medians of the four edges.
func (f *Framer) subtractPaper(plane *pixels.Plane) {
	edges := measureEdges(plane)
	// Shading moves opposite edges in opposite directions. Ink along one edge moves only that edge.
	computeRise := func(first, last int) int {
		a, b := edges.border-first, last-edges.border
		return 2 * (max(min(a, b), 0) + min(max(a, b), 0))
	}
	riseX, riseY := computeRise(edges.left, edges.right), computeRise(edges.top, edges.bottom)
	f.residuals = f.residuals[:0]
	for y := range plane.Height {
		rowLevel := edges.border + riseY*(2*y-plane.Height)/(2*plane.Height)
		for x, level := range plane.Row(y) {
			f.residuals = append(f.residuals, int16(int(level)-rowLevel-riseX*(2*x-plane.Width)/(2*plane.Width)))
		}
	}
}

func abs(value int) int { return max(value, -value) }
