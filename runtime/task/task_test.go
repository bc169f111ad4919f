package task

import (
	"image"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
	"github.com/sparsedge/sparsedge/runtime/input"
)

func openModel(t *testing.T, name string) *runtime.Model {
	model, err := builtin.Open(name)
	require.NoError(t, err)
	return model
}

func newTestMatcher(t *testing.T, modelName string, options Options) *Matcher {
	options.Resize = image.Pt(40, 40)
	matcher, err := NewMatcher(openModel(t, modelName), options)
	require.NoError(t, err)
	t.Cleanup(matcher.Close)
	return matcher
}

func generateNoise(seed int) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, 40, 40))
	_, _ = rand.NewChaCha8([32]byte{uint8(seed)}).Read(img.Pix)
	return img
}

func TestConcurrentCallsGiveTheSerialPredictions(t *testing.T) {
	classifier, err := NewClassifier(openModel(t, "recogniser"), Options{Threads: 3, Rotate: 5})
	require.NoError(t, err)
	reader, err := input.Open([]string{fixture.Path(t, "digits/images-idx3-ubyte.gz")}, input.Options{})
	require.NoError(t, err)
	defer reader.Close()
	images, actual := make([]image.Image, 16), make([][]Prediction, 16)
	var group sync.WaitGroup
	for range images {
		group.Go(func() {
			frame, err := reader.Next()
			assert.NoError(t, err)
			images[frame.Index] = frame.Image
			actual[frame.Index], err = classifier.Classify(frame.Image)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	for i, img := range images {
		expected, err := classifier.Classify(img)
		require.NoError(t, err)
		assert.Equal(t, expected, actual[i])
	}
	for _, img := range images {
		group.Go(classifier.Close)
		group.Go(func() {
			if _, err := classifier.Classify(img); err != nil {
				assert.ErrorIs(t, err, ErrClosed)
			}
		})
	}
	group.Wait()
	_, err = classifier.Classify(images[0])
	require.ErrorIs(t, err, ErrClosed)
}

func TestReferencesCanBeAddedDuringSearches(t *testing.T) {
	index := newTestMatcher(t, "strokes", Options{Threads: 3}).NewIndex()
	var group sync.WaitGroup
	for seed := range 12 {
		group.Go(func() {
			assert.NoError(t, index.Add(strconv.Itoa(seed), generateNoise(seed)))
			matches, err := index.Match(generateNoise(seed), 1)
			if assert.NoError(t, err) {
				assert.Equal(t, strconv.Itoa(seed), matches[0].Reference)
			}
		})
	}
	group.Wait()
	assert.Equal(t, 12, index.Len())
}

func TestAnIndexFileSuitsOnlyItsModelAndOptions(t *testing.T) {
	path, index := filepath.Join(t.TempDir(), "a.sidx"), newTestMatcher(t, "strokes", Options{}).NewIndex()
	require.NoError(t, index.Add("a", generateNoise(1)))
	require.NoError(t, index.Save(path))
	require.NoError(t, index.Load(path))
	assert.Equal(t, [][]Duplicate{{{"a", 1}, {"a", 1}}}, index.FindDuplicates(0.999, nil))
	require.NoError(t, newTestMatcher(t, "strokes", Options{Threads: 1, Kernel: "go"}).NewIndex().Load(path))
	require.ErrorIs(t, newTestMatcher(t, "digits", Options{}).NewIndex().Load(path), ErrIndexMismatch)
	for _, options := range []Options{{Rotate: 180}, {Invert: true}, {Crop: image.Rect(0, 0, 9, 9)}, {Stride: 2}, {Pool: runtime.MaxPool}, {Background: image.Black}} {
		require.ErrorIs(t, newTestMatcher(t, "strokes", options).NewIndex().Load(path), ErrIndexMismatch)
	}
	require.NoError(t, os.WriteFile(path, []byte("\x89PNG"), 0o666))
	require.ErrorContains(t, index.Save(path), "holds a PNG image")
}

func TestMisuseGivesErrors(t *testing.T) {
	recogniser := openModel(t, "recogniser")
	for cause, options := range map[string]Options{
		"NaN degrees": {Rotate: math.NaN()}, "default output": {Layer: 1}, "Threads is -1": {Threads: -1}, "invalidate": {Normalize: true},
	} {
		_, err := NewClassifier(recogniser, options)
		require.ErrorContains(t, err, cause)
	}
	_, err := NewClassifier(nil, Options{})
	require.ErrorContains(t, err, "nil")
	_, err = new(Classifier).Classify(generateNoise(1))
	require.ErrorContains(t, err, "zero value")

	classifier, err := NewClassifier(recogniser, Options{Rotate: 90, Crop: image.Rect(0, 0, 30, 10)})
	require.NoError(t, err)
	defer classifier.Close()
	_, err = classifier.Classify(nil)
	require.ErrorContains(t, err, "nil")
	require.NoError(t, classifier.CheckSize(image.Pt(10, 30)))
	require.ErrorContains(t, classifier.CheckSize(image.Pt(30, 10)), "10x30")

	index := newTestMatcher(t, "strokes", Options{}).NewIndex()
	_, err = index.Match(generateNoise(1), 0)
	require.ErrorContains(t, err, "top is 0")
	foreign, err := newTestMatcher(t, "strokes", Options{Invert: true}).Describe(generateNoise(1))
	require.NoError(t, err)
	require.ErrorContains(t, index.AddDescriptor("a", foreign), "not from this index's Matcher")
}
