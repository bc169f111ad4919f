package plot

import (
	"image"
	"image/draw"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// photoHeight is the height at which an image is shown beside its feature maps.
const photoHeight = 384

// Map draws one unit's codes, given row by row, from black for the minimum to white for the maximum.
func Map(codes []float32, columns int) *image.Gray {
	low, high := float64(slices.Min(codes)), float64(slices.Max(codes))
	tile := image.NewGray(image.Rect(0, 0, columns, len(codes)/columns))
	if high > low {
		for i, code := range codes {
			tile.Pix[i] = uint8(math.Round(255 * (float64(code) - low) / (high - low)))
		}
	}
	return tile
}

// downscale averages a larger image down to size, so that stretching it skips no thin line.
func downscale(img image.Image, size image.Point) image.Image {
	sourceSize := img.Bounds().Size()
	converter := pixels.Converter{Channels: 3, Resize: image.Pt(min(size.X, sourceSize.X), min(size.Y, sourceSize.Y))}
	if plane, err := converter.Plane(img); err == nil {
		return &plane
	}
	return img
}

// Features draws an image beside a square sheet of its feature maps. Each map has its filter, if
// filters is not nil, in its top left corner.
func Features(photo image.Image, maps, filters []image.Image) *image.RGBA {
	columns := int(math.Ceil(math.Sqrt(float64(len(maps)))))
	rows := (len(maps) + columns - 1) / columns
	aspect := min(max(float64(photo.Bounds().Dx())/float64(photo.Bounds().Dy()), 0.25), 4)
	sizeForHeight := func(height int) image.Point { return image.Pt(int(aspect*float64(height)), height) }

	tile := sizeForHeight(max(photoHeight/rows, 2*filterSide))
	tiles := make([]image.Image, len(maps))
	for i := range maps {
		tiles[i] = downscale(maps[i], tile)
	}
	sheet := Sheet(tiles, columns, tile)
	for i, filter := range filters {
		target := image.Rect(0, 0, filterSide*2/3, filterSide*2/3).Add(tileCorner(i, columns, tile))
		scaleNearest(sheet, target, filter)
	}

	target := image.Rectangle{Max: sizeForHeight(min(sheet.Rect.Dy()-2*gap, 2*photoHeight))}.Add(image.Pt(gap, gap))
	canvas := newWhiteImage(image.Pt(target.Max.X+sheet.Rect.Dx(), sheet.Rect.Dy()))
	scaleNearest(canvas, target, downscale(photo, target.Size()))
	draw.Draw(canvas, sheet.Rect.Add(image.Pt(target.Max.X, 0)), sheet, image.Point{}, draw.Src)
	return canvas
}
