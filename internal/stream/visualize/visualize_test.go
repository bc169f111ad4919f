package visualize

import (
	"image"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/plot"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

func TestFeatureMapsShowTheUnitsOfHighestVariance(t *testing.T) {
	model, err := runtime.New(&modelfmt.Model{Graph: modelfmt.NewChain(modelfmt.Conv{
		Type: modelfmt.Float32, OutputChannels: 4, KernelSize: modelfmt.Square(1), InputChannels: 1, Stride: modelfmt.Square(1),
		Float32Weights: []float32{0, 1, -3, 2}, Scales: []float32{1, 1, 1, 1}, Biases: []float32{1000, 0, 0, 0}, Activation: modelfmt.Identity,
	})})
	require.NoError(t, err)
	encoder, err := model.NewEncoder(runtime.Options{})
	require.NoError(t, err)
	defer encoder.Close()
	img := &image.Gray{Pix: []uint8{0, 10, 20, 40}, Stride: 2, Rect: image.Rect(0, 0, 2, 2)}
	shape, err := encoder.SetImage(img)
	require.NoError(t, err)

	units, err := SelectHighVarianceUnits(encoder, shape, 2)
	require.NoError(t, err)
	require.Equal(t, []int{2, 3}, units)
	actual, err := DrawFeatureMaps(encoder, shape, img, units, nil)
	require.NoError(t, err)
	expected := plot.Features(img, []image.Image{plot.Map([]float32{0, -30, -60, -120}, 2), plot.Map([]float32{0, 20, 40, 80}, 2)}, nil)
	assert.True(t, assert.ObjectsAreEqual(expected, actual))
}
