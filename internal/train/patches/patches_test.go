package patches

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func newGray(width int, pixels ...uint8) *image.Gray {
	return &image.Gray{Pix: pixels, Stride: width, Rect: image.Rect(0, 0, width, len(pixels)/width)}
}

func newSingleLayerNetwork(side int) *fold.Network {
	return &fold.Network{Layers: []fold.Layer{{Units: 1, Patch: modelfmt.Square(side), Channels: 1}}}
}

func samplePatches(t *testing.T, net *fold.Network, capacity int, images ...image.Image) *Sampler {
	source, err := NewSource(net, 1)
	require.NoError(t, err)
	defer source.Close()
	sampler := NewSampler(source, rand.New(rand.NewPCG(1, 2)))
	sampler.capacity = capacity
	for _, img := range images {
		require.NoError(t, sampler.Add(img))
	}
	return sampler
}

func readValues(set *Set) []float64 {
	all := make([]float32, set.Len()*set.InputLen())
	for i := range set.Len() {
		set.Read(all[i*set.InputLen():], i)
	}
	return reference.ToFloat64(all)
}

func TestSmallInputsAreKeptWhole(t *testing.T) {
	sampler := samplePatches(t, newSingleLayerNetwork(2), 10, newGray(3, 1, 2, 3, 4, 5, 6), newGray(1, 7, 8), newGray(2, 9, 8, 7, 6))
	assert.Equal(t, []float64{1, 2, 4, 5, 2, 3, 5, 6, 9, 8, 7, 6}, readValues(sampler.Set()))
	assert.Equal(t, []int{3, 1}, []int{sampler.ImageCount, sampler.TooSmallCount})
}

func TestSampleIsBoundedAndUniform(t *testing.T) {
	const capacity, groups = 5000, 10
	var images []image.Image
	for i := range 1000 {
		images = append(images, newGray(20, slices.Repeat([]uint8{uint8(i / 100)}, 400)...))
	}
	kept := readValues(samplePatches(t, newSingleLayerNetwork(1), capacity, images...).Set())
	require.Len(t, kept, capacity)
	counts := make([]float64, groups)
	for _, group := range kept {
		counts[int(group)]++
	}
	// A uniform sample passes 27.9 one time in a thousand.
	assert.Less(t, stat.ChiSquare(counts, slices.Repeat([]float64{capacity / groups}, groups)), 27.9)
}

func TestStandardizeIgnoresContrastPolarityAndMargins(t *testing.T) {
	standardize := func(paper, ink uint8, margin int) []float64 {
		page := slices.Repeat([]uint8{paper}, 9*(9+margin))
		page[30], page[31], page[40] = ink, ink, ink
		set := samplePatches(t, newSingleLayerNetwork(3), 1000, newGray(9, page...)).Set()
		assert.Equal(t, []float64{float64(paper)}, set.Standardize(false, 5).Mean)
		x := readValues(set)
		for i := range x {
			x[i] *= x[i]
		}
		assert.InDelta(t, 5, stat.Mean(x, nil)*9, 1e-4)
		return x
	}
	assert.InDeltaSlice(t, standardize(0, 255, 0), standardize(230, 200, 40), 1e-4)
}

func TestPatchMeanAndBlankImages(t *testing.T) {
	set := samplePatches(t, newSingleLayerNetwork(2), 10, newGray(2, 10, 30, 10, 30), newGray(2, 99, 99, 99, 99)).Set()
	assert.Equal(t, []float64{10}, set.Standardize(true, 4).Std)
	assert.InDeltaSlice(t, []float64{-1, 1, -1, 1}, readValues(set), 1e-6)

	set = samplePatches(t, newSingleLayerNetwork(2), 10, newGray(2, 99, 99, 99, 99)).Set()
	set.Standardize(true, 4)
	assert.Zero(t, set.Len())
}

func TestAutocorrelation(t *testing.T) {
	assert.InDelta(t, 0, samplePatches(t, newSingleLayerNetwork(3), 1, newGray(3, 0, 0, 0, 0, 9, 0, 0, 0, 0)).Set().ComputeAutocorrelation(3), 1e-9)
	assert.InDelta(t, 2.0/6, samplePatches(t, newSingleLayerNetwork(3), 1, newGray(3, 0, 0, 0, 9, 9, 9, 0, 0, 0)).Set().ComputeAutocorrelation(3), 1e-9)
}

func TestPreprocessing(t *testing.T) {
	net := newSingleLayerNetwork(2)
	net.Preprocessing.Invert = true
	assert.Equal(t, []float64{245, 215, 245, 215}, readValues(samplePatches(t, net, 1, newGray(2, 10, 40, 10, 40)).Set()))
	net.Preprocessing.Normalize = modelfmt.DefaultNormalization()
	assert.InDeltaSlice(t, []float64{178, 78, 178, 78}, readValues(samplePatches(t, net, 1, newGray(2, 10, 40, 10, 40)).Set()), 1e-4)
}

func TestStackedLayerReadsPooledCodes(t *testing.T) {
	two := modelfmt.Square(2)
	net := &fold.Network{Standardization: identityStandardization, Layers: []fold.Layer{{
		Units: 2, Patch: modelfmt.Square(1), Channels: 1, Stride: modelfmt.Square(1), Weights: []float64{0.1, -0.2},
		Activation: modelfmt.Logistic, Pool: modelfmt.Pool{Kind: modelfmt.MaxPool, KernelSize: two, Stride: two},
	}}}
	below, err := net.Model()
	require.NoError(t, err)
	net.Layers = append(net.Layers, fold.Layer{Units: 1, Patch: modelfmt.Size{Height: 1, Width: 2}, Channels: 2})
	img := newGray(4, 1, 5, 9, 20, 3, 4, 12, 7)
	sampler := samplePatches(t, net, 10, img, newGray(1, 0))
	expected := reference.Run(below, reference.FromPixels(modelfmt.Size{Height: 2, Width: 4}, 1, img.Pix))
	assert.InDeltaSlice(t, expected.Values, readValues(sampler.Set()), 0.5/255+1e-6)
	assert.Equal(t, 1, sampler.TooSmallCount)
}
