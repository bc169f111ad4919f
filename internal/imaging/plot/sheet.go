// Package plot draws filters and feature maps.
package plot

import (
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// gap is the width of the lines between tiles.
	gap = 2
	// filterSide is the size in pixels that small filters are enlarged towards.
	filterSide = 36
)

// Filters draws weights, laid out as [unit][row][column][channel], as a sheet of tiles. Zero is
// mid-grey, and each unit is scaled by its own largest weight. Three channels are drawn as colour,
// and any other number side by side. Zero columns makes a sheet about twice as wide as high.
func Filters(weights []float32, patch modelfmt.Size, channels, columns int) *image.RGBA {
	inputs := patch.Height * patch.Width * channels
	tiles := make([]image.Image, len(weights)/inputs)
	for unit := range tiles {
		tiles[unit] = Filter(weights[unit*inputs:][:inputs], patch, channels)
	}
	size := tiles[0].Bounds().Size()
	return Sheet(tiles, columns, size.Mul(max(filterSide/max(size.X, size.Y), 1)))
}

// Filter draws one unit of Filters, a pixel for each weight.
func Filter(weights []float32, patch modelfmt.Size, channels int) image.Image {
	maxMagnitude := math.SmallestNonzeroFloat32
	for _, weight := range weights {
		maxMagnitude = max(maxMagnitude, math.Abs(float64(weight)))
	}
	level := func(i int) uint8 { return uint8(math.Round(127.5 + 127.5*float64(weights[i])/maxMagnitude)) }
	if channels == 3 {
		tile := image.NewRGBA(image.Rect(0, 0, patch.Width, patch.Height))
		for i := range patch.Height * patch.Width {
			tile.SetRGBA(i%patch.Width, i/patch.Width, color.RGBA{level(3 * i), level(3*i + 1), level(3*i + 2), 255})
		}
		return tile
	}
	tileColumns := int(math.Ceil(math.Sqrt(float64(channels))))
	tile := image.NewGray(image.Rect(0, 0, tileColumns*patch.Width, (channels+tileColumns-1)/tileColumns*patch.Height))
	draw.Draw(tile, tile.Rect, image.NewUniform(color.Gray{128}), image.Point{}, draw.Src)
	for i := range weights {
		channel, pixel := i%channels, i/channels
		x, y := channel%tileColumns*patch.Width+pixel%patch.Width, channel/tileColumns*patch.Height+pixel/patch.Width
		tile.SetGray(x, y, color.Gray{level(i)})
	}
	return tile
}

// Sheet lays tiles out in rows on white, each stretched to the given size without smoothing.
// Zero columns makes a sheet about twice as wide as high.
func Sheet(tiles []image.Image, columns int, size image.Point) *image.RGBA {
	step := size.Add(image.Pt(gap, gap))
	if columns == 0 {
		columns = int(math.Ceil(math.Sqrt(2 * float64(len(tiles)) * float64(size.Y) / float64(size.X))))
	}
	columns = min(columns, len(tiles))
	sheet := newWhiteImage(image.Pt(columns*step.X+gap, (len(tiles)+columns-1)/columns*step.Y+gap))
	for i, tile := range tiles {
		target := image.Rectangle{Max: size}.Add(tileCorner(i, columns, size))
		scaleNearest(sheet, target, tile)
	}
	return sheet
}

// scaleNearest fills target with the nearest pixels of tile. x/image/draw would add a quarter of a megabyte to edge.
func scaleNearest(sheet *image.RGBA, target image.Rectangle, tile image.Image) {
	from := tile.Bounds()
	for y := range target.Dy() {
		for x := range target.Dx() {
			sheet.Set(target.Min.X+x, target.Min.Y+y, tile.At(from.Min.X+x*from.Dx()/target.Dx(), from.Min.Y+y*from.Dy()/target.Dy()))
		}
	}
}

func tileCorner(tile, columns int, size image.Point) image.Point {
	return image.Pt(gap+tile%columns*(size.X+gap), gap+tile/columns*(size.Y+gap))
}

func newWhiteImage(size image.Point) *image.RGBA {
	sheet := image.NewRGBA(image.Rectangle{Max: size})
	draw.Draw(sheet, sheet.Rect, image.White, image.Point{}, draw.Src)
	return sheet
}
