package glyph

import (
	"image"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

const (
	// speckRatio is how many times smaller than the largest component a speck is.
	speckRatio = 12
	// maxScatterRatio bounds the area of all strokes relative to the largest. Past it, the ink is noise or texture.
	maxScatterRatio = 8
)

// components holds the 8-connected components of a packed plane's nonzero pixels.
type components struct {
	visited []bool
	// offsets lists the pixels of each component in turn, and ends[i] is the end of component i in it.
	offsets []int32
	ends    []int
}

func (c *components) find(ink *pixels.Plane) {
	pixelCount := ink.Width * ink.Height
	c.visited, c.offsets, c.ends = slices.Grow(c.visited[:0], pixelCount)[:pixelCount], c.offsets[:0], c.ends[:0]
	clear(c.visited)
	visit := func(offset int) {
		if ink.Pix[offset] != 0 && !c.visited[offset] {
			c.visited[offset], c.offsets = true, append(c.offsets, int32(offset))
		}
	}
	for seed := range pixelCount {
		start := len(c.offsets)
		visit(seed)
		for next := start; next < len(c.offsets); next++ {
			x, y := int(c.offsets[next])%ink.Width, int(c.offsets[next])/ink.Width
			for row := max(y-1, 0); row <= min(y+1, ink.Height-1); row++ {
				for column := max(x-1, 0); column <= min(x+1, ink.Width-1); column++ {
					visit(row*ink.Width + column)
				}
			}
		}
		if len(c.offsets) > start {
			c.ends = append(c.ends, len(c.offsets))
		}
	}
}

// removeSpecks erases the small components of ink and returns the bounds of the others, or an empty
// rectangle if those are too scattered to be one symbol.
func (c *components) removeSpecks(ink *pixels.Plane) (box image.Rectangle) {
	c.find(ink)
	maxArea, strokeArea, start := 0, 0, 0
	for _, end := range c.ends {
		maxArea, start = max(maxArea, end-start), end
	}
	start = 0
	for _, end := range c.ends {
		for _, offset := range c.offsets[start:end] {
			if (end-start)*speckRatio < maxArea {
				ink.Pix[offset] = 0
				continue
			}
			x, y := int(offset)%ink.Width, int(offset)/ink.Width
			box = box.Union(image.Rect(x, y, x+1, y+1))
			strokeArea++
		}
		start = end
	}
	if strokeArea > maxScatterRatio*maxArea {
		return image.Rectangle{}
	}
	return box
}

// estimateStrokeWidth returns twice the ink's area over the length of its outline.
func estimateStrokeWidth(ink *pixels.Plane) float64 {
	getLevel := func(x, y int) int {
		if x < 0 || y < 0 || x >= ink.Width || y >= ink.Height {
			return 0
		}
		return int(ink.Pix[y*ink.Stride+x])
	}
	area, outline := 0, 0.0
	for y := -1; y < ink.Height; y++ {
		for x := -1; x < ink.Width; x++ {
			level := getLevel(x, y)
			dx, dy := getLevel(x+1, y)-level, getLevel(x, y+1)-level
			area += level
			outline += math.Sqrt(float64(dx*dx + dy*dy))
		}
	}
	return float64(2*area) / outline
}

// dilate returns the part of ink inside window, dilated by a disk of the given radius, in the memory
// of buffer. window may extend past ink.
func dilate(buffer, ink *pixels.Plane, window image.Rectangle, radius int) pixels.Plane {
	padded, inked := window.Inset(-radius), window.Intersect(ink.Bounds())
	buffer.Reshape(padded.Size(), 1)
	clear(buffer.Pix)
	for y := inked.Min.Y; y < inked.Max.Y; y++ {
		for x := inked.Min.X; x < inked.Max.X; x++ {
			level := ink.Pix[y*ink.Stride+x]
			for dy := -radius; dy <= radius && level > 0; dy++ {
				halfWidth := int(math.Sqrt(float64(radius*radius - dy*dy)))
				row := buffer.Row(y + dy - padded.Min.Y)[x-halfWidth-padded.Min.X:][:2*halfWidth+1]
				for i := range row {
					row[i] = max(row[i], level)
				}
			}
		}
	}
	return pixels.Plane{Pix: buffer.Pix[radius*buffer.Stride+radius:], Stride: buffer.Stride, Width: window.Dx(), Height: window.Dy(), Channels: 1}
}
