package plot

import (
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestEachFilterHasItsOwnScale(t *testing.T) {
	sheet := Filters([]float32{-4, 4, 0.1, 0, 0, 0}, modelfmt.Size{Height: 1, Width: 2}, 1, 1)
	const weightSide = filterSide / 2
	require.Equal(t, image.Pt(2*weightSide+2*gap, 3*weightSide+4*gap), sheet.Rect.Size())
	var levels []uint8
	for i := range 6 {
		levels = append(levels, sheet.RGBAAt(gap+i%2*weightSide, gap+i/2*(weightSide+gap)).R)
	}
	assert.Equal(t, []uint8{0, 255, 255, 128, 128, 128}, levels)
}

func TestChannelsAreColorsOrLieSideBySide(t *testing.T) {
	assert.Equal(t, color.RGBA{255, 128, 0, 255}, Filter([]float32{1, 0, -1}, modelfmt.Square(1), 3).At(0, 0))
	assert.Equal(t, []uint8{255, 0, 128, 255}, Filter([]float32{1, -1, 0, 1}, modelfmt.Square(1), 4).(*image.Gray).Pix)
}

func TestMapSpansItsCodes(t *testing.T) {
	assert.Equal(t, []uint8{0, 51, 255, 0}, Map([]float32{-1, 0, 4, -1}, 2).Pix)
	assert.Equal(t, []uint8{0, 0}, Map([]float32{3, 3}, 2).Pix)
}

func TestSaveKeepsColor(t *testing.T) {
	for _, expected := range []color.RGBA{{9, 9, 9, 255}, {9, 9, 200, 255}} {
		path := filepath.Join(t.TempDir(), "sheet.png")
		sheet := newWhiteImage(image.Pt(2, 2))
		sheet.SetRGBA(1, 1, expected)
		require.NoError(t, Save(path, sheet))
		file, err := os.Open(path)
		require.NoError(t, err)
		saved, err := png.Decode(file)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		assert.Equal(t, expected, color.RGBAModel.Convert(saved.At(1, 1)))
	}
}

func TestSaveReplacesOnlyAPlot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.png")
	sheet := Filters([]float32{1, -1}, modelfmt.Size{Height: 1, Width: 2}, 1, 1)
	features := Features(newWhiteImage(image.Pt(9, 9)), []image.Image{Map([]float32{0, 1}, 2)}, nil)
	onWhite := newWhiteImage(image.Pt(20, 20))
	onWhite.SetRGBA(9, 9, color.RGBA{A: 255})
	for _, img := range []*image.RGBA{sheet, features, onWhite} {
		require.NoError(t, Save(path, img))
	}
	assert.ErrorContains(t, Save(path, sheet), "is not an image of filters")
}
