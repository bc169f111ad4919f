package checkpoint

import (
	"image"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestMultiLayerNetworkSurvivesWritingAndReading(t *testing.T) {
	one, two := modelfmt.Square(1), modelfmt.Square(2)
	expected := &fold.Network{
		Preprocessing: modelfmt.Preprocessing{
			Crop: image.Rect(1, 2, 30, 40), Resize: modelfmt.Size{Height: 20, Width: 30},
			ResizeMode: modelfmt.ResizePad, Invert: true, Normalize: modelfmt.DefaultNormalization(),
		},
		Standardization: passes.Standardization{Mean: []float64{0.1, 0.2, 0.3}, Std: []float64{50}},
		Labels:          []string{"a, b", `"c"`},
		Layers: []fold.Layer{{
			Units: 3, Patch: modelfmt.Square(3), Channels: 3, Stride: modelfmt.Size{Height: 1, Width: 2},
			Padding: modelfmt.Padding{Top: 1, Right: 2}, Weights: counting(81).Values, Biases: []float64{0.1, 2, 3},
			Activation: modelfmt.Shrink, Threshold: 0.3, Pool: modelfmt.Pool{Kind: modelfmt.MaxPool, KernelSize: two, Stride: two},
		}, {
			Units: 2, Patch: one, Channels: 3, Stride: one, Weights: counting(6).Values, Biases: []float64{4, 5},
			Activation: modelfmt.Softmax, Pool: modelfmt.Pool{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Size{Height: 2, Width: 3}},
		}},
	}
	file, err := FromNetwork(expected)
	require.NoError(t, err)
	file.SetArray("optimiser.momentum", counting(7))
	path := filepath.Join(t.TempDir(), "stack.safetensors")
	require.NoError(t, file.Write(path))

	file, err = Read(path)
	require.NoError(t, err)
	actual, err := file.Network()
	require.NoError(t, err)
	assert.Equal(t, expected, actual)
}

func build(weight Array, units int, layer LayerSettings) (*fold.Network, error) {
	file := New()
	file.SetArray("weight", weight)
	file.SetArray("bias", counting(units))
	layer.Weight, layer.Activation = "weight", "relu"
	return file.Build(Settings{Mean: "0", Std: "1", Layers: []LayerSettings{layer}}, nil)
}

// stored lays out 5 filters of 2x4x3, whose weights count up in the order uhwc, as the layout says.
func stored(layout string, flat bool) Array {
	sides, steps := map[rune]int{'u': 5, 'h': 2, 'w': 4, 'c': 3}, map[rune]int{'u': 24, 'h': 12, 'w': 3, 'c': 1}
	array := Array{Values: []float64{0}}
	for _, axis := range layout {
		var values []float64
		for _, v := range array.Values {
			for i := range sides[axis] {
				values = append(values, v+float64(i*steps[axis]))
			}
		}
		array = Array{append(array.Shape, sides[axis]), values}
	}
	if flat && layout[0] == 'u' {
		array.Shape = []int{5, 24}
	} else if flat {
		array.Shape = []int{24, 5}
	}
	return array
}

func TestEveryLayoutGivesTheSameFilters(t *testing.T) {
	for name, c := range map[string]struct {
		weight   Array
		settings LayerSettings
	}{
		"native":        {stored("uhwc", false), LayerSettings{}},
		"PyTorch":       {stored("uchw", false), LayerSettings{}},
		"Keras":         {stored("hwcu", false), LayerSettings{}},
		"unusual":       {stored("cwuh", false), LayerSettings{Layout: "IWOH"}},
		"PyTorch dense": {stored("uchw", true), LayerSettings{Patch: "2x4", Layout: "uchw"}},
		"Keras dense":   {stored("hwcu", true), LayerSettings{Patch: "2x4x3", Layout: "hwcu"}},
	} {
		network, err := build(c.weight, 5, c.settings)
		require.NoError(t, err, name)
		assert.Equal(t, counting(120).Values, network.Layers[0].Weights, name)
		assert.Equal(t, modelfmt.Size{Height: 2, Width: 4}, network.Layers[0].Patch, name)
	}
}

func TestALayoutIsNeverGuessed(t *testing.T) {
	for _, c := range []struct {
		weight   Array
		units    int
		settings LayerSettings
		expected string
	}{
		{counting(16, 16), 16, LayerSettings{Patch: "4x4"}, "--layout iu"},
		{counting(8, 3, 3, 3), 8, LayerSettings{}, "--layout uchw"},
		{counting(8, 12), 8, LayerSettings{Patch: "2x2x3"}, "--layout uchw"},
		{counting(8, 12), 8, LayerSettings{Patch: "2x2x3", Layout: "ui"}, "--layout uhwc"},
		{counting(8, 16), 8, LayerSettings{}, "give --patch"},
		{counting(8, 16), 8, LayerSettings{Patch: "5x5"}, "does not go with"},
		{counting(8, 4, 4), 7, LayerSettings{}, "the 7 units of its bias"},
		{counting(8), 8, LayerSettings{}, "2 to 4 axes"},
	} {
		_, err := build(c.weight, c.units, c.settings)
		assert.ErrorContains(t, err, c.expected)
	}
}

func TestAColorMeanFollowsItsOwnLayout(t *testing.T) {
	file := New()
	file.SetArray("weight", stored("uhwc", false))
	file.SetArray("mean", Array{[]int{3, 2, 4}, stored("uchw", false).Values[:24]})
	s := Settings{Mean: "mean", Std: "2", Divide: "10", Layers: []LayerSettings{{Weight: "weight", Bias: "none", Activation: "tanh", Layout: "uhwc"}}}
	network, err := file.Build(s, nil)
	require.NoError(t, err)
	assert.Equal(t, []float64{20}, network.Standardization.Std)
	assert.Equal(t, []float64{0, 10, 20, 30}, network.Standardization.Mean[:4])
}

func TestBatchNormalisationIsNotIgnored(t *testing.T) {
	file := New()
	file.Metadata = map[string]string{"mean": "0", "std": "1", "activation": "relu"}
	file.SetArray("weight", Array{Shape: []int{2, 3, 3}, Values: counting(18).Values})
	file.SetArray("bias", counting(2))
	file.SetArray("decoder.1.running_var", counting(2))
	_, err := file.Network()
	require.NoError(t, err)
	file.SetArray("bn1.running_var", counting(2))
	_, err = file.Network()
	assert.ErrorContains(t, err, `"bn1.running_var" belongs to a batch normalisation`)
}

func TestANewerLayoutIsRejected(t *testing.T) {
	file, path := New(), filepath.Join(t.TempDir(), "newer.safetensors")
	file.Metadata[VersionKey] = "2"
	file.SetArray("weight", counting(2))
	require.NoError(t, file.Write(path))
	_, err := Read(path)
	assert.ErrorContains(t, err, "newer release")
}
