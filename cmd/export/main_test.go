package main

import (
	"image"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// requiredArguments holds the flags that filters.safetensors lacks.
const requiredArguments = "filters.safetensors --mean 0 --std 255 --activation logistic "

// enterWorkspace moves to a directory that holds a checkpoint of assorted arrays.
func enterWorkspace(t *testing.T) {
	t.Chdir(t.TempDir())
	file := checkpoint.New()
	for name, shape := range map[string][]int{
		"weight": {4, 3, 3}, "bias": {4}, "nan": {4, 3, 3}, "square": {4, 4}, "top.weight": {1, 16}, "top.bias": {1},
	} {
		count := 1
		for _, n := range shape {
			count *= n
		}
		values := make([]float64, count)
		for i := range values {
			values[i] = math.Sin(float64(i*i + 1))
		}
		if name == "nan" {
			values[10] = math.NaN()
		}
		file.SetArray(name, checkpoint.Array{Shape: shape, Values: values})
	}
	require.NoError(t, file.Write("filters.safetensors"))
}

func exportTo(t *testing.T, out, arguments string) error {
	_, err := cli.Execute(newRoot(&command{}), append(strings.Fields(arguments), "-o", out))
	return err
}

func exportModel(t *testing.T, arguments string) *modelfmt.Model {
	require.NoError(t, exportTo(t, "model.senc", arguments))
	model, err := modelfmt.ReadFile("model.senc")
	require.NoError(t, err)
	return model
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("quantizing is slow")
	}
}

func TestSettingsAreRecorded(t *testing.T) {
	skipIfShort(t)
	enterWorkspace(t)
	flags := requiredArguments + "--stride 2 --pool max --grid 2x3 --crop 40x30+5+6 --resize 20x15 --resize-mode pad --invert --normalize frame --name edges"
	model := exportModel(t, flags)
	assert.Equal(t, modelfmt.Preprocessing{
		Crop: image.Rect(5, 6, 45, 36), Resize: modelfmt.Size{Height: 15, Width: 20},
		ResizeMode: modelfmt.ResizePad, Invert: true, Normalize: modelfmt.DefaultNormalization(),
	}, model.Preprocessing)
	layer := model.Chain()[0]
	assert.Equal(t, modelfmt.Pool{Kind: modelfmt.MaxPool, AdaptiveSize: modelfmt.Size{Height: 2, Width: 3}}, layer.Pool)
	assert.Equal(t, modelfmt.Square(2), layer.Stride)
	assert.Equal(t, modelfmt.Int8, layer.Type)
	assert.Equal(t, "edges", model.Name)
	assert.Equal(t, model, exportModel(t, flags))

	layer = exportModel(t, requiredArguments+"--dtype float32").Chain()[0]
	assert.Equal(t, modelfmt.Square(3), layer.Stride)
	assert.Equal(t, modelfmt.Float32, layer.Type)
}

func TestAHeadOfTwoClasses(t *testing.T) {
	enterWorkspace(t)
	require.NoError(t, exportTo(t, "base.senc", requiredArguments+"--dtype float32 --invert"))
	require.NoError(t, os.WriteFile("labels.txt", []byte("no\nyes\n"), 0o600))
	model := exportModel(t, "filters.safetensors --weight top.weight --on base.senc --grid 1x4 --labels labels.txt")
	head := model.Chain()[1]
	assert.True(t, model.Preprocessing.Invert)
	assert.Equal(t, modelfmt.Size{Height: 1, Width: 4}, head.KernelSize)
	assert.Equal(t, modelfmt.Softmax, head.Activation)
	assert.InDelta(t, math.Sin(1), head.Biases[1]-head.Biases[0], 1e-6)
	for i, weight := range head.Float32Weights[:16] {
		assert.NotZero(t, weight)
		assert.Equal(t, -weight, head.Float32Weights[16+i])
	}
}

func TestAFailureNamesItsRemedyAndKeepsTheOldModel(t *testing.T) {
	enterWorkspace(t)
	require.NoError(t, os.WriteFile("model.senc", []byte("earlier"), 0o600))
	const twoLayers = "--weight weight,square --bias bias,bias --layout uhw,ui "
	for arguments, expected := range map[string]string{
		"filters.safetensors --activation relu":                         "give --mean and --std",
		"filters.safetensors --mean 0 --std 1":                          "give --activation",
		requiredArguments + "--mean 0.5 --std 0.25":                     "--divide 255",
		requiredArguments + "--std 0":                                   "above zero",
		requiredArguments + "--weight nan":                              "unit 1 is NaN",
		requiredArguments + "--weight absent":                           `"top.weight" [1, 16]`,
		requiredArguments + "--weight square --patch 2x2":               "--layout iu",
		requiredArguments + "--min-snr 120":                             "--dtype float32, or a lower budget",
		requiredArguments + "--calibrate absent.png":                    "absent.png",
		requiredArguments + "--pool max:2,none":                         "2 values for 1 layer",
		requiredArguments + twoLayers:                                   "give --stride",
		requiredArguments + twoLayers + "--stride 2":                    "1 value for 2 layers",
		requiredArguments + "--on absent":                               "natural",
		"model.senc":                                                    "also an input",
		requiredArguments + "--mean patch --std 0.25":                   "--divide 255",
		requiredArguments + twoLayers + "--stride 1,1 --output encoder": "ONNX",

		"filters.safetensors --mean 0 --std 255 --activation relu --stride 1,1 " + twoLayers: "give --calibrate",
	} {
		assert.ErrorContains(t, exportTo(t, "model.senc", arguments), expected, arguments)
	}
	assert.Equal(t, "earlier", readText(t, "model.senc"))
}

func TestOnlyAModelIsReplaced(t *testing.T) {
	enterWorkspace(t)
	require.NoError(t, os.WriteFile("bias.npy", []byte("precious"), 0o600))
	assert.ErrorContains(t, exportTo(t, "bias.npy", requiredArguments+"--dtype float32"), "not a .senc model")
	assert.Equal(t, "precious", readText(t, "bias.npy"))
	for range 2 {
		assert.NoError(t, exportTo(t, "model.bin", requiredArguments+"--dtype float32"))
	}
}
