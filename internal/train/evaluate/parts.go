package evaluate

import (
	"cmp"
	"image"
	"slices"

	"golang.org/x/image/draw"

	"github.com/sparsedge/sparsedge/internal/imaging/plot"
	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	shownInputCount = 12
	shownPartCount  = 10
	// tileSide is the size in pixels that patches are enlarged towards.
	tileSide = 56
)

// DrawParts draws a row for each of a few patches: the input, its reconstruction, and the largest terms
// of that, each a decoder filter times its code. A row has one scale, with zero at mid-gray.
func DrawParts(executor matrix.Executor, model *energy.Model, set energy.Patches, patch modelfmt.Size) *image.RGBA {
	channels := set.InputLen() / (patch.Height * patch.Width)
	if channels != 1 && channels != 3 {
		patch, channels = modelfmt.Size{Height: patch.Height * patch.Width, Width: channels}, 1
	}
	columns := 2 + min(shownPartCount, model.Decoder.Rows)
	var tiles []image.Image
	for b, count := range encodeBatches(executor, model, set, 4*shownInputCount) {
		// Most patches of a photograph are nearly flat, so show those with the largest norm.
		strongest := argsortDescending(count, func(k int) float32 { return matrix.Norm(b.X.Row(k)) })
		for _, k := range strongest[:min(shownInputCount, count)] {
			strip := plot.Filter(computeTerms(model, b, k, columns-2), modelfmt.Size{Height: columns * patch.Height, Width: patch.Width}, channels)
			for column := range columns {
				tile := image.NewRGBA(image.Rect(0, 0, patch.Width, patch.Height))
				draw.Draw(tile, tile.Rect, strip, image.Pt(0, column*patch.Height), draw.Src)
				tiles = append(tiles, tile)
			}
		}
	}
	return plot.Sheet(tiles, columns, image.Pt(patch.Width, patch.Height).Mul(max(tileSide/max(patch.Width, patch.Height), 1)))
}

// computeTerms returns a patch, its reconstruction and its largest parts, end to end.
func computeTerms(model *energy.Model, b *energy.Batch, k, parts int) []float32 {
	x, codes := b.X.Row(k), b.Codes.Row(k)
	values := slices.Concat(x, x)
	matrix.AddScaled(values[len(x):], 1, b.Residual.Row(k))
	largest := argsortDescending(len(codes), func(unit int) float32 { return codes[unit] * matrix.Norm(model.Decoder.Row(unit)) })
	for _, unit := range largest[:parts] {
		values = append(values, model.Decoder.Row(unit)...)
		matrix.Scale(values[len(values)-len(x):], codes[unit])
	}
	return values
}

// argsortDescending returns the indices up to count, in descending order of size.
func argsortDescending(count int, size func(int) float32) []int {
	indices := make([]int, count)
	for i := range indices {
		indices[i] = i
	}
	slices.SortStableFunc(indices, func(a, b int) int { return cmp.Compare(size(b), size(a)) })
	return indices
}
