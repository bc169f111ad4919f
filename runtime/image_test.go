package runtime_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

func getTrialCount(fullCount int) int {
	if testing.Short() {
		return fullCount / 5
	}
	return fullCount
}

func (g modelGenerator) randomInputSize(spec *modelfmt.Model) modelfmt.Size {
	minSize, extra := spec.MinInputSize(), g.randomSize(0, []int{0, 8, 45}[g.randomInt(0, 2)])
	return modelfmt.Size{Height: minSize.Height + extra.Height, Width: minSize.Width + extra.Width}
}

func TestAnyLayerMatchesTheReference(t *testing.T) {
	for seed := range getTrialCount(240) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newModelGenerator(seed)
			spec := g.randomModel([]modelfmt.DataType{modelfmt.Int8, modelfmt.Float32}[seed%2], 1)
			channels := spec.Chain()[0].InputChannels
			var encoders []*runtime.Encoder
			for _, kernel := range runtime.Kernels() {
				encoders = append(encoders, newEncoder(t, spec, runtime.Options{Kernel: kernel}))
			}
			for range 2 { // The second size reuses the offset tables of the first.
				size := g.randomInputSize(spec)
				img, packed := g.randomImage(t, size, channels)
				expected := reference.Run(spec, reference.FromPixels(size, channels, packed))
				for _, e := range encoders {
					requireClose(t, expected, encodeImage(t, e, img))
				}
			}
		})
	}
}

func TestMultiLayerModelsMatchTheReference(t *testing.T) {
	for seed := range getTrialCount(80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newModelGenerator(seed)
			spec := g.randomModel([]modelfmt.DataType{modelfmt.Int8, modelfmt.Float32}[seed%2], 2+seed/2%2)
			size, channels := g.randomInputSize(spec), spec.Chain()[0].InputChannels
			img, packed := g.randomImage(t, size, channels)
			in := reference.FromPixels(size, channels, packed)
			// A code midway between two quantized values may round either way, so each layer starts from the runtime's own codes.
			for i := range spec.Chain() {
				l := &spec.Chain()[i]
				expected := reference.Layer(l, in)
				codes := encodeImage(t, newEncoder(t, spec, runtime.Options{Layer: i + 1}), img)
				requireClose(t, expected, codes)
				in = reference.Tensor{Size: expected.Size, Channels: l.OutputChannels, Values: reference.ToFloat64(codes)}
				for j := 0; l.OutputScale != 0 && j < len(codes); j++ {
					in.Values[j] = min(max(math.RoundToEven(float64(codes[j]/l.OutputScale+float32(l.OutputZero))), 0), 255)
				}
			}
		})
	}
}

// The digest was taken on x86. Every processor, kernel and thread count must reproduce it.
func TestInt8GivesTheSameBytesEverywhere(t *testing.T) {
	for i, kernel := range runtime.Kernels() {
		digest := sha256.New()
		for seed := range 40 {
			g := newModelGenerator(seed)
			g.maxInnerChannels = 17 // The digest is of these models.
			spec := g.randomModel(modelfmt.Int8, 1+seed%2)
			img, _ := g.randomImage(t, g.randomInputSize(spec), spec.Chain()[0].InputChannels)
			e := newEncoder(t, spec, runtime.Options{Kernel: kernel, Threads: 1 + i, Invert: seed%3 == 0, Normalize: seed%5 < 2})
			require.NoError(t, binary.Write(digest, binary.LittleEndian, encodeImage(t, e, img)))
		}
		require.Equal(t, "8bbe1484ebaf25f09c3740f0", fmt.Sprintf("%x", digest.Sum(nil)[:12]), kernel)
	}
}

func toSparse(dense []float32, units int, threshold float32) runtime.Sparse {
	s := runtime.Sparse{Starts: []int32{0}}
	for cell := range slices.Chunk(dense, units) {
		for unit, code := range cell {
			if max(code, -code) >= threshold {
				s.Units, s.Codes = append(s.Units, int32(unit)), append(s.Codes, code)
			}
		}
		s.Starts = append(s.Starts, int32(len(s.Units)))
	}
	return s
}

func requireSameSparse(t *testing.T, expected, actual runtime.Sparse) {
	t.Helper()
	require.True(t, slices.Equal(expected.Starts, actual.Starts) && slices.Equal(expected.Units, actual.Units) && slices.Equal(expected.Codes, actual.Codes))
}

func toUint8(dense []float32) []uint8 {
	quantized := make([]uint8, len(dense))
	for i, code := range dense {
		quantized[i] = uint8(math.RoundToEven(float64(255 * code)))
	}
	return quantized
}

func TestBandsAndOtherCodesAgreeWithTheDenseImage(t *testing.T) {
	for seed := range getTrialCount(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newModelGenerator(seed)
			spec := g.randomModel(modelfmt.Int8, 1+seed%3)
			img, _ := g.randomImage(t, g.randomInputSize(spec), spec.Chain()[0].InputChannels)
			e := newEncoder(t, spec, runtime.Options{})
			dense := encodeImage(t, e, img)
			shape, err := e.SetImage(img)
			require.NoError(t, err)
			activation := spec.Chain()[len(spec.Chain())-1].Activation
			var sparse runtime.Sparse
			var rows int
			for first := 0; first < shape.Rows; first += rows {
				rows = g.randomInt(1, shape.Rows-first)
				expected := dense[first*shape.Columns*shape.Units:][:rows*shape.Columns*shape.Units]
				band, quantized := make([]float32, len(expected)), make([]uint8, len(expected))
				require.NoError(t, e.EncodeRows(band, first))
				requireSameBytes(t, expected, band)
				require.NoError(t, e.EncodeRowsSparse(&sparse, first, rows, 0.3))
				requireSameSparse(t, toSparse(expected, shape.Units, 0.3), sparse)
				err := e.EncodeRowsUint8(quantized, first)
				if activation == modelfmt.Logistic || activation == modelfmt.Softmax {
					require.NoError(t, err)
					require.Equal(t, toUint8(expected), quantized)
				} else {
					require.ErrorContains(t, err, "within [0, 1]")
				}
			}
		})
	}
}

func TestFoldedNormalizationMatchesNormalizedPixels(t *testing.T) {
	g, size := newModelGenerator(1), modelfmt.Size{Height: 30, Width: 41}
	for _, weights := range []modelfmt.DataType{modelfmt.Int8, modelfmt.Float32} {
		spec := newOneLayerModel(g.randomLayer(weights, 20, modelfmt.Square(5), 1))
		spec.GetLayer(0).Pool = modelfmt.Pool{Kind: modelfmt.MaxPool, AdaptiveSize: modelfmt.Square(4)}
		if weights == modelfmt.Float32 {
			spec.GetLayer(0).Padding, spec.GetLayer(0).PadValues = modelfmt.Padding{Top: 3, Right: 4}, []float32{100}
		}
		e := newEncoder(t, spec, runtime.Options{Invert: true, Normalize: true})
		for _, divisor := range []uint8{1, 4, 64} { // the last is under the noise floor
			img, packed := g.randomImage(t, size, 1)
			for i := range img.Pix {
				img.Pix[i] /= divisor
			}
			in := reference.FromPixels(size, 1, packed)
			var mean, variance float64
			for i, x := range packed {
				in.Values[i] = float64(255 - x/divisor)
				mean += in.Values[i] / float64(len(packed))
			}
			for _, x := range in.Values {
				variance += (x - mean) * (x - mean) / float64(len(packed))
			}
			for i, x := range in.Values {
				in.Values[i] = 128 + (x-mean)*50/max(math.Sqrt(variance), 8)
			}
			requireClose(t, reference.Run(spec, in), encodeImage(t, e, img))
		}
	}
}

func TestOptionsSetTheGeometry(t *testing.T) {
	l := newModelGenerator(1).randomLayer(modelfmt.Int8, 3, modelfmt.Square(12), 1)
	l.Stride = modelfmt.Square(4)
	for _, c := range []struct {
		options       runtime.Options
		rows, columns int
		lastCell      image.Rectangle
	}{
		{runtime.Options{}, 118, 158, image.Rect(628, 468, 640, 480)},
		{runtime.Options{Stride: 100}, 5, 7, image.Rect(600, 400, 612, 412)},
		{runtime.Options{Pool: runtime.MaxPool, PoolSize: 8}, 15, 20, image.Rect(608, 448, 640, 480)},
		{runtime.Options{Pool: runtime.MeanPool}, 1, 1, image.Rect(0, 0, 640, 480)},
		{runtime.Options{Pool: runtime.MeanPool, GridRows: 2, GridColumns: 1}, 2, 1, image.Rect(0, 236, 640, 480)},
		{runtime.Options{Crop: image.Rect(40, 20, 240, 120), Resize: image.Pt(20, 20)}, 3, 3, image.Rect(120, 60, 240, 120)},
	} {
		e := newEncoder(t, newOneLayerModel(l), c.options)
		shape, err := e.Shape(image.Pt(640, 480))
		require.NoError(t, err)
		require.Equal(t, runtime.Shape{Rows: c.rows, Columns: c.columns, Units: 3}, shape)
		cell, err := e.Cell(image.Pt(640, 480), c.rows-1, c.columns-1)
		require.NoError(t, err)
		require.Equal(t, c.lastCell, cell)
	}
}

func TestCellClampsPaddingAndRoundsOutwards(t *testing.T) {
	l := newModelGenerator(1).randomLayer(modelfmt.Int8, 1, modelfmt.Square(3), 1)
	l.Padding, l.PadValues = modelfmt.Padding{Top: 1, Left: 1}, []float32{0}
	e := newEncoder(t, newOneLayerModel(l), runtime.Options{Resize: image.Pt(4, 4)})
	// The first cell reads [-1, 2) of the resized image, which is [0, 5.5) of 11 pixels.
	require.Equal(t, image.Rect(0, 0, 6, 6), must(e.Cell(image.Pt(11, 11), 0, 0)))
}

func TestBackgroundReplacesTransparentPixels(t *testing.T) {
	spec := newOneLayerModel(newModelGenerator(1).randomLayer(modelfmt.Int8, 8, modelfmt.Square(2), 1))
	e, bounds := newEncoder(t, spec, runtime.Options{Background: color.Black}), image.Rect(0, 0, 2, 2)
	requireSameBytes(t, encodeImage(t, e, image.NewGray(bounds)), encodeImage(t, e, image.NewNRGBA(bounds)))
}

func TestNormalizeOptionKeepsTheModelsParameters(t *testing.T) {
	g := newModelGenerator(1)
	spec := newOneLayerModel(g.randomLayer(modelfmt.Int8, 8, modelfmt.Square(2), 1))
	spec.Preprocessing.Normalize = modelfmt.Normalization{Mean: 100, Std: 20, Floor: 1}
	img, _ := g.randomImage(t, modelfmt.Square(5), 1)
	expected := encodeImage(t, newEncoder(t, spec, runtime.Options{}), img)
	requireSameBytes(t, expected, encodeImage(t, newEncoder(t, spec, runtime.Options{Normalize: true}), img))
}

// A GEMM takes several parts of a large cell at once. The digest was recorded with one part at a time.
func TestMeansOfLargeCellsKeepTheSpecifiedOrder(t *testing.T) {
	g := newModelGenerator(3)
	l := g.randomLayer(modelfmt.Int8, 200, modelfmt.Size{Height: 2, Width: 171}, 3)
	l.Pool = modelfmt.Pool{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Size{Height: 1, Width: 2}}
	img, _ := g.randomImage(t, modelfmt.Size{Height: 8, Width: 171 + 25}, 3)
	digest := sha256.Sum256(asm.Reinterpret[uint8](encodeImage(t, newEncoder(t, newOneLayerModel(l), runtime.Options{}), img)))
	require.Equal(t, "560df65cf4ca91fa60079657", fmt.Sprintf("%x", digest[:12]))
}
