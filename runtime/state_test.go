package runtime_test

import (
	"image"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// requireEveryCallFails calls each method that uses scratch memory, with valid arguments for newFloat32Encoder.
func requireEveryCallFails(t *testing.T, e *runtime.Encoder, expectedMessage string) {
	t.Helper()
	img, floats, bytes, sparse := newSinglePixel(), make([]float32, 1), make([]uint8, 1), new(runtime.Sparse)
	_, setImageErr := e.SetImage(img)
	for i, err := range []error{
		setImageErr, e.EncodeFloatPatches(floats, []float32{0}),
		e.EncodeImage(floats, img), e.EncodeImageUint8(bytes, img), e.EncodeImageSparse(sparse, img, 0),
		e.EncodeRows(floats, 0), e.EncodeRowsUint8(bytes, 0), e.EncodeRowsSparse(sparse, 0, 1, 0),
		e.EncodePatches(floats, img.Pix), e.EncodePatchesUint8(bytes, img.Pix), e.EncodePatchesSparse(sparse, img.Pix, 0),
	} {
		require.ErrorContains(t, err, expectedMessage, "call %d", i)
	}
}

func newSinglePixel() *image.Gray { return image.NewGray(image.Rect(0, 0, 1, 1)) }

func newFloat32Encoder(t *testing.T) *runtime.Encoder {
	t.Helper()
	return newEncoder(t, newOneLayerModel(newModelGenerator(1).randomLayer(modelfmt.Float32, 1, modelfmt.Square(1), 1)), runtime.Options{})
}

// hookedImage calls hook from Bounds, while an encoder is reading it.
type hookedImage struct {
	image.Image
	hook func()
}

func (h hookedImage) Bounds() image.Rectangle {
	h.hook()
	return h.Image.Bounds()
}

func TestACallInProgressRejectsOtherCallsAndDelaysClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, resume := newFloat32Encoder(t), make(chan struct{})
		expected, actual := encodeImage(t, e, newSinglePixel()), make([]float32, 1)
		var group sync.WaitGroup
		group.Go(func() { assert.NoError(t, e.EncodeImage(actual, hookedImage{newSinglePixel(), func() { <-resume }})) })
		synctest.Wait()
		var closed atomic.Bool
		group.Go(func() { e.Close(); closed.Store(true) })
		synctest.Wait()
		assert.False(t, closed.Load())
		requireEveryCallFails(t, e, "in use by another goroutine")
		close(resume)
		group.Wait()
		requireSameBytes(t, expected, actual)
		requireEveryCallFails(t, e, "closed")
		require.Equal(t, runtime.Shape{Rows: 2, Columns: 3, Units: 1}, must(e.Shape(image.Pt(3, 2))))
	})
}

func TestASharedEncoderGivesCorrectCodesOrAnError(t *testing.T) {
	e := newEncoder(t, newParallelModel(), runtime.Options{Threads: 2, Pool: runtime.MaxPool})
	var images [3]image.Image
	var expected [3][]float32
	for i := range images {
		images[i], _ = newModelGenerator(i).randomImage(t, modelfmt.Square(20+10*i), 1)
		expected[i] = encodeImage(t, e, images[i])
	}
	var group sync.WaitGroup
	for i, img := range images {
		group.Go(func() {
			for successCount := 0; successCount < 5 && !t.Failed(); {
				actual := make([]float32, 64)
				if err := e.EncodeImage(actual, img); err != nil {
					assert.ErrorContains(t, err, "in use by another goroutine")
					continue
				}
				assert.Equal(t, expected[i], actual)
				successCount++
			}
		})
	}
	group.Wait()
}

func TestEncodeRowsNeverEncodesTheImageOfEncodeImage(t *testing.T) {
	e := newFloat32Encoder(t)
	must(e.SetImage(newSinglePixel()))
	codes := encodeImage(t, e, newSinglePixel())
	require.ErrorContains(t, e.EncodeRows(codes, 0), "call SetImage")
}

func TestAPanickingImageReleasesTheEncoder(t *testing.T) {
	e, codes := newFloat32Encoder(t), make([]float32, 1)
	require.Panics(t, func() { _ = e.EncodeImage(codes, hookedImage{newSinglePixel(), func() { panic("Bounds") }}) })
	require.NoError(t, e.EncodeImage(codes, newSinglePixel()))
}

func TestNilAndZeroValuesAreRejected(t *testing.T) {
	for _, model := range []*runtime.Model{nil, {}} {
		_, err := model.NewEncoder(runtime.Options{})
		require.ErrorContains(t, err, "Model is nil or zero")
		_, err = model.RunGeneric(modelfmt.Square(1), []uint8{0})
		require.ErrorContains(t, err, "Model is nil or zero")
		require.ErrorContains(t, model.Check(""), "Model is nil or zero")
		require.Nil(t, model.Spec())
		require.Nil(t, model.Labels())
		require.Zero(t, model.Channels())
	}
	for _, e := range []*runtime.Encoder{nil, {}} {
		e.Close()
		requireEveryCallFails(t, e, "Encoder is nil or zero")
		_, err := e.Shape(image.Pt(1, 1))
		require.ErrorContains(t, err, "Encoder is nil or zero")
		_, err = e.Cell(image.Pt(1, 1), 0, 0)
		require.ErrorContains(t, err, "Encoder is nil or zero")
		require.Zero(t, e.Kernel())
		require.Zero(t, e.Units())
		require.Zero(t, e.PatchSize())
		require.Zero(t, e.PatchCodes())
	}
	for _, spec := range []*modelfmt.Model{nil, {}} {
		_, err := runtime.New(spec)
		require.Error(t, err)
	}
}
