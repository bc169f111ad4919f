package runtime_test

import (
	"image"
	"image/color"
	"image/draw"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/glyph"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// newResizeEncoders returns two encoders of one pointwise layer: with the resize mode, and with no preprocessing.
func newResizeEncoders(t *testing.T, mode modelfmt.ResizeMode, side, channels int, options runtime.Options) (resizing, plain *runtime.Encoder) {
	t.Helper()
	layer := newModelGenerator(1).randomLayer(modelfmt.Float32, 8, modelfmt.Square(1), channels)
	spec := newOneLayerModel(layer)
	spec.InputSize, spec.Preprocessing.ResizeMode = modelfmt.Square(side), mode
	return newEncoder(t, spec, options), newEncoder(t, newOneLayerModel(layer), runtime.Options{})
}

func TestEncoderCropsAndPads(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 8, 4))
	copy(img.Pix, newModelGenerator(2).randomPixels(len(img.Pix)))
	padded := image.NewGray(image.Rect(0, 0, 8, 8))
	draw.Draw(padded, image.Rect(0, 2, 8, 6), img, image.Point{}, draw.Src)
	for mode, c := range map[modelfmt.ResizeMode]struct {
		expected image.Image
		// cells maps a row to the receptive field of its first cell.
		cells map[int]image.Rectangle
	}{
		modelfmt.ResizeCrop: {img.SubImage(image.Rect(2, 0, 6, 4)), map[int]image.Rectangle{1: image.Rect(2, 1, 3, 2)}},
		modelfmt.ResizePad:  {padded, map[int]image.Rectangle{1: {}, 3: image.Rect(0, 1, 1, 2)}},
	} {
		resizing, plain := newResizeEncoders(t, mode, c.expected.Bounds().Dx(), 1, runtime.Options{})
		requireSameBytes(t, encodeImage(t, plain, c.expected), encodeImage(t, resizing, img))
		for row, expected := range c.cells {
			actual, err := resizing.Cell(img.Rect.Size(), row, 0)
			require.NoError(t, err)
			require.Equal(t, expected, actual, "%v, row %d", mode, row)
		}
	}
}

func TestEncoderFramesDigits(t *testing.T) {
	page := image.NewGray(image.Rect(0, 0, 200, 120))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(page, image.Rect(30, 20, 36, 80), image.NewUniform(color.Gray{Y: 20}), image.Point{}, draw.Src)
	framed, err := (&glyph.Framer{Size: image.Pt(28, 28)}).Frame(page)
	require.NoError(t, err)
	for channels, options := range map[int]runtime.Options{1: {}, 3: {Invert: true}} {
		resizing, plain := newResizeEncoders(t, modelfmt.ResizeDigit, 28, channels, options)
		expected := encodeImage(t, plain, &framed)
		requireSameBytes(t, expected, encodeImage(t, resizing, page))
		requireSameBytes(t, expected, encodeImage(t, resizing, &framed))
		require.ErrorIs(t, resizing.EncodeImage(expected, image.NewGray(page.Rect)), glyph.ErrNoInk)
	}
}

func TestTensorsSelectsAnUnnamedOutput(t *testing.T) {
	g := newModelGenerator(3)
	spec := g.randomModel(modelfmt.Int8, 1)
	model, err := runtime.New(spec)
	require.NoError(t, err)
	require.Equal(t, []string{""}, model.Tensors())
	img, _ := g.randomImage(t, g.randomInputSize(spec), model.Channels())
	expected := encodeImage(t, newEncoder(t, spec, runtime.Options{}), img)
	actual := make([]float32, len(expected))
	require.NoError(t, newEncoder(t, spec, runtime.Options{Tensors: model.Tensors()}).EncodeImageTensors([][]float32{actual}, img))
	requireSameBytes(t, expected, actual)
}
