package runtime_test

import (
	"image"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

func addKnownAnswer(t *testing.T, spec *modelfmt.Model) *modelfmt.Model {
	t.Helper()
	model, err := runtime.New(spec)
	require.NoError(t, err)
	known := &spec.Known
	known.Size = spec.MinInputSize()
	known.Pixels = newModelGenerator(9).randomPixels(known.Size.Height * known.Size.Width * model.Channels())
	known.Codes, err = model.RunGeneric(known.Size, known.Pixels)
	require.NoError(t, err)
	return spec
}

func TestCheckDetectsAKnownAnswerMismatch(t *testing.T) {
	for weights, deviation := range map[modelfmt.DataType]float32{modelfmt.Int8: 2e-7, modelfmt.Float32: 2e-4} {
		spec := addKnownAnswer(t, newOneLayerModel(newModelGenerator(1).randomLayer(weights, 9, modelfmt.Square(4), 1)))
		spec.Preprocessing.Invert = true // The known-answer test skips preprocessing.
		valid, err := runtime.New(spec)
		require.NoError(t, err)
		spec.Known.Codes[8] += deviation
		corrupt, err := runtime.New(spec)
		require.NoError(t, err)
		for _, kernel := range runtime.Kernels() {
			require.NoError(t, valid.Check(kernel))
			require.ErrorContains(t, corrupt.Check(kernel), "code 8 of the known answer")
		}
	}
}

func TestInvalidOptionsAreRejected(t *testing.T) {
	singleLayer, err := runtime.New(newParallelModel())
	require.NoError(t, err)
	for expectedMessage, options := range map[string]runtime.Options{
		"stride is -1x-1":       {Stride: -1},
		"no layer 2":            {Layer: 2},
		"Options.Threads is -1": {Threads: -1},
		`no kernel "mmx"`:       {Kernel: "mmx"},
		"Options.Pool is 9":     {Pool: 9},
		"needs pooling":         {PoolSize: 2},
		"give one of them":      {Pool: runtime.MaxPool, PoolSize: 2, GridRows: 2, GridColumns: 2},
		"2 rows and 0 col":      {Pool: runtime.MaxPool, GridRows: 2},
		"the crop of 10x9":      {Crop: image.Rect(-1, 0, 9, 9)},
		"0x30 holds no pix":     {Resize: image.Pt(0, 30)},
		"1x1, smaller than":     {Resize: image.Pt(1, 1)},
	} {
		_, err := singleLayer.NewEncoder(options)
		require.ErrorContains(t, err, expectedMessage)
	}
	multiLayer, err := runtime.New(newModelGenerator(1).randomModel(modelfmt.Int8, 2))
	require.NoError(t, err)
	_, err = multiLayer.NewEncoder(runtime.Options{Stride: 2})
	require.ErrorContains(t, err, "multi-layer")
}

func TestInvalidCallsAreRejected(t *testing.T) {
	e := newEncoder(t, newParallelModel(), runtime.Options{})
	newGray := func(width, height int) *image.Gray { return image.NewGray(image.Rect(0, 0, width, height)) }
	codes, truncated := make([]float32, 64), newGray(6, 6)
	truncated.Pix = truncated.Pix[:35]
	require.ErrorContains(t, e.EncodeRows(codes, 0), "call SetImage")
	require.ErrorContains(t, e.EncodePatches(codes, nil), "whole patches of 36")
	require.ErrorContains(t, e.EncodePatches(codes, make([]uint8, 37)), "whole patches of 36")
	require.ErrorContains(t, e.EncodePatches(codes, make([]uint8, 72)), "expected 128")
	require.ErrorContains(t, e.EncodeFloatPatches(codes, make([]float32, 36)), "export the model as float32")
	require.ErrorContains(t, e.EncodeImage(codes, nil), "nil")
	require.ErrorContains(t, e.EncodeImage(codes, (*image.Gray)(nil)), "nil")
	require.ErrorContains(t, e.EncodeImage(codes, truncated), "cannot hold")
	require.ErrorContains(t, e.EncodeImage(codes, newGray(5, 100)), "5x100, smaller than the 6x6")
	require.ErrorContains(t, e.EncodeImage(codes, newGray(7, 7)), "expected 256")
	_, err := e.SetImage(newGray(7, 7))
	require.NoError(t, err)
	require.ErrorContains(t, e.EncodeRows(codes, 0), "expected 128")
	require.ErrorContains(t, e.EncodeRows(make([]float32, 128), 2), "the codes have 2 rows")
	require.ErrorContains(t, e.EncodeImageSparse(nil, newGray(6, 6), 0.1), "nil")
	require.ErrorContains(t, e.EncodeImageSparse(new(runtime.Sparse), newGray(6, 6), float32(math.NaN())), "threshold")
	_, err = e.Cell(image.Pt(7, 7), 2, 0)
	require.ErrorContains(t, err, "no cell at row 2")

	fixed := newOneLayerModel(newModelGenerator(1).randomLayer(modelfmt.Float32, 1, modelfmt.Square(1), 1))
	fixed.InputSize = modelfmt.Square(1)
	e = newEncoder(t, fixed, runtime.Options{})
	require.ErrorContains(t, e.EncodeImage(codes, newGray(8, 8)), "takes only 1x1")
	require.ErrorContains(t, e.EncodeFloatPatches(codes[:1], []float32{float32(math.Inf(1))}), "finite")
}

func TestCropAndResizeMayBeAsLargeAsAnImage(t *testing.T) {
	model, err := builtin.Open("natural")
	require.NoError(t, err)
	for _, options := range []runtime.Options{{Resize: image.Pt(1280, 960)}, {Crop: image.Rect(8, 8, 1288, 968)}} {
		options.Stride, options.Pool, options.PoolSize = 1, runtime.MaxPool, 8
		encoder, err := model.NewEncoder(options)
		require.NoError(t, err)
		shape, err := encoder.Shape(image.Pt(4056, 3040))
		require.NoError(t, err)
		require.Equal(t, runtime.Shape{Rows: 119, Columns: 159, Units: 200}, shape)
		encoder.Close()
	}
}
