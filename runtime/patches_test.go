package runtime_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/guard"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

func TestABatchGivesTheBytesOfItsInputsAsImages(t *testing.T) {
	for seed := range getTrialCount(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newModelGenerator(seed)
			spec := g.randomModel([]modelfmt.DataType{modelfmt.Int8, modelfmt.Float32}[seed%2], 1+seed%3)
			if seed%4 == 0 {
				spec = newOneLayerModel(g.randomLayer(modelfmt.Int8, g.randomInt(30, 210), g.randomSize(8, 16), 1))
			} else if len(spec.Chain()) == 1 {
				spec.InputSize = spec.MinInputSize()
			}
			e := newEncoder(t, spec, runtime.Options{Invert: seed%5 == 0, Normalize: seed%7 == 0})
			size, channels, count := e.PatchSize(), spec.Chain()[0].InputChannels, []int{1, 2, 7, 70}[g.randomInt(0, 3)]
			length := size.X * size.Y * channels
			batch := guard.Copy(t, g.randomPixels(count*length), true)
			for i := 0; seed%8 == 0 && i < len(batch); i++ {
				batch[i] *= uint8(i % 40 / 39) // mostly black, as digits are
			}
			var expected []float32
			for i := range count {
				input := &pixels.Plane{Pix: batch[i*length:], Stride: size.X * channels, Width: size.X, Height: size.Y, Channels: channels}
				expected = append(expected, encodeImage(t, e, input)...)
			}
			codes := guard.Copy(t, make([]float32, count*e.PatchCodes()), true)
			require.NoError(t, e.EncodePatches(codes, batch))
			requireSameBytes(t, expected, codes)

			var sparse runtime.Sparse
			require.NoError(t, e.EncodePatchesSparse(&sparse, batch, 0.5))
			requireSameSparse(t, toSparse(expected, e.Units(), 0.5), sparse)
			if spec.Chain()[len(spec.Chain())-1].Activation == modelfmt.Logistic {
				quantized := guard.Copy(t, make([]uint8, len(expected)), true)
				require.NoError(t, e.EncodePatchesUint8(quantized, batch))
				require.Equal(t, toUint8(expected), quantized)
			}
		})
	}
}

func TestPatchesIgnoreAOneLayerModelsStrideAndPooling(t *testing.T) {
	g := newModelGenerator(3)
	spec := newOneLayerModel(g.randomLayer(modelfmt.Int8, 50, modelfmt.Square(5), 3))
	patch, codes := g.randomPixels(75), make([]float32, 50)
	e := newEncoder(t, spec, runtime.Options{Stride: 9, Pool: runtime.MeanPool, GridRows: 3, GridColumns: 3})
	require.NoError(t, e.EncodePatches(codes, patch))
	requireClose(t, reference.Run(spec, reference.FromPixels(modelfmt.Square(5), 3, patch)), codes)
}

func TestFloatPatchesAreNotRounded(t *testing.T) {
	g := newModelGenerator(4)
	spec := newOneLayerModel(g.randomLayer(modelfmt.Float32, 21, modelfmt.Size{Height: 1, Width: 7}, 1))
	spec.GetLayer(0).Stride.Width = 7
	var patches []float32
	for _, x := range g.randomPixels(7 * 300) {
		patches = append(patches, float32(x)*1.37-20)
	}
	codes := make([]float32, 21*300)
	require.NoError(t, newEncoder(t, spec, runtime.Options{}).EncodeFloatPatches(codes, patches))
	row := reference.Tensor{Size: modelfmt.Size{Height: 1, Width: len(patches)}, Channels: 1, Values: reference.ToFloat64(patches)}
	requireClose(t, reference.Run(spec, row), codes)
}
