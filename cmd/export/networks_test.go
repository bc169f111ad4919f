package main

import (
	"image"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// The reference outputs in testdata/networks come from ONNX Runtime and TensorFlow Lite, through make_networks.py.
const (
	unitRangeFlags    = "--mean 0 --std 255"
	signedRangeFlags  = "--mean 127.5 --std 127.5"
	torchvisionFlags  = "--divide 255 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
	maxReferenceCount = 1024
)

// exportNetwork exports a graph without quantizing it.
func exportNetwork(t *testing.T, path, flags string) *runtime.Model {
	outputPath := filepath.Join(t.TempDir(), "model.senc")
	_, err := cli.Execute(newRoot(&command{}), append(strings.Fields(flags), path, "--dtype", "float32", "-o", outputPath))
	require.NoError(t, err)
	model, err := runtime.Open(outputPath)
	require.NoError(t, err)
	return model
}

// samplePixels resizes the image at path by taking the pixel at each rounded-down position.
func samplePixels(t *testing.T, path string, size modelfmt.Size) *image.RGBA {
	sampled := image.NewRGBA(image.Rect(0, 0, size.Width, size.Height))
	require.NoError(t, frames.ForEach([]string{path}, func(_ string, source image.Image) error {
		for y := range size.Height {
			for x := range size.Width {
				sampled.Set(x, y, source.At(x*source.Bounds().Dx()/size.Width, y*source.Bounds().Dy()/size.Height))
			}
		}
		return nil
	}))
	return sampled
}

func encodeImage(t *testing.T, model *runtime.Model, img image.Image) []float64 {
	encoder, err := model.NewEncoder(runtime.Options{})
	require.NoError(t, err)
	defer encoder.Close()
	shape, err := encoder.Shape(img.Bounds().Size())
	require.NoError(t, err)
	codes := make([]float32, shape.Len())
	require.NoError(t, encoder.EncodeImage(codes, img))
	return reference.ToFloat64(codes)
}

// assertMatchesReference compares the graph at path with the output stored in testdata/networks/directory.
func assertMatchesReference(t *testing.T, directory, path, flags string) {
	model := exportNetwork(t, path, flags)
	codes := encodeImage(t, model, samplePixels(t, fixture.Path(t, "photos/chelsea.png"), model.Spec().InputSize))
	var actual []float64
	for chunk := range slices.Chunk(codes, (len(codes)+maxReferenceCount-1)/maxReferenceCount) {
		actual = append(actual, chunk[0])
	}
	expected := readArray(t, fixture.Path(t, "networks/"+directory+"/"+filepath.Base(path)+".npy"))
	require.Len(t, actual, len(expected))
	if model.Spec().HasWeights(modelfmt.Int8) {
		assert.Greater(t, reference.Cosine(expected, actual), 0.98)
	} else {
		assert.InDeltaSlice(t, expected, actual, 1e-4*(slices.Max(expected)-slices.Min(expected)))
	}
}

func TestGeneratedTFLiteFilesMatchTensorFlowLite(t *testing.T) {
	for _, network := range []string{"residual", "branches"} {
		for _, precision := range []string{"float32", "float16", "int8"} {
			name := network + "_" + precision + ".tflite"
			t.Run(name, func(t *testing.T) {
				assertMatchesReference(t, "generated", fixture.Path(t, "networks/generated/"+name), unitRangeFlags)
			})
		}
	}
}

func TestPublicModelsMatchTheirRuntimes(t *testing.T) {
	skipIfShort(t)
	for name, flags := range map[string]string{
		"fastestdet_shufflenetv2.onnx":                     unitRangeFlags,
		"mcunet_vww_int8.tflite":                           signedRangeFlags,
		"mediapipe_mobilenet_v3_small_embedder_f32.tflite": "",
		"mlperf_resnet8_int8.tflite":                       "--mean 0 --std 1",
		"mlperf_vww_96_int8.tflite":                        unitRangeFlags,
		"mobilenet_v1_0.25_224_f32.tflite":                 "",
		"mobilenet_v1_1.0_224_uint8_embedder.tflite":       "",
		"mobilenet_v2_1.0_224_int8_ptq.tflite":             "",
		"mobilenet_v2_1.0_224_uint8.tflite":                "",
		"mobilenet_v2_1.0_backbone_f32.onnx":               torchvisionFlags,
		"mobilenet_v2_1.0_backbone_qdq.onnx":               torchvisionFlags,
		"mobilenet_v3_small_embedder_f32.onnx":             unitRangeFlags,
		"squeezenet_1.1_f32.onnx":                          torchvisionFlags,
		"tinymaix_mobilenet_v1_0.25_128_int8.tflite":       unitRangeFlags,
		"yunet_n_320.onnx":                                 "--mean 0 --std 1",
	} {
		t.Run(name, func(t *testing.T) { assertMatchesReference(t, "public", fixture.SharedPath(t, "models/"+name), flags) })
	}
}

func TestPersonDetectMatchesTheFloat64Reference(t *testing.T) {
	model := exportNetwork(t, fixture.SharedPath(t, "models/tflm_person_detect_int8.tflite"), signedRangeFlags)
	spec := model.Spec()
	photo := samplePixels(t, fixture.Path(t, "photos/camera.png"), spec.InputSize)
	gray := image.NewGray(photo.Rect)
	for i := range gray.Pix {
		gray.Pix[i] = photo.Pix[4*i]
	}
	tensors := reference.RunGraph(&spec.Graph, reference.FromPixels(spec.InputSize, 1, gray.Pix))
	assert.Greater(t, reference.Cosine(tensors[spec.Outputs[0]].Values, encodeImage(t, model, gray)), 0.98)
}

func TestONNXCasesMatchTheirReferences(t *testing.T) {
	for name, input := range map[string]string{
		"log-softmax": "colour", "unit-length": "colour", "leaky-relu": "colour", "relu6": "colour", "padded-pool": "colour",
		"scaler": "grey", "linear-classifier": "grey",
	} {
		t.Run(name, func(t *testing.T) {
			model := exportNetwork(t, fixture.SharedPath(t, "cases/onnx-"+name+".onnx"), unitRangeFlags)
			expected := readArray(t, fixture.SharedPath(t, "cases/onnx-"+name+".expected.npy"))
			require.NoError(t, frames.ForEach([]string{fixture.SharedPath(t, "cases/input-"+input+".png")}, func(_ string, img image.Image) error {
				assert.InDeltaSlice(t, expected, encodeImage(t, model, img), 1e-4*(slices.Max(expected)-slices.Min(expected)))
				return nil
			}))
		})
	}
}

func TestFloatGraphWithoutMetadataNeedsPreprocessingFlags(t *testing.T) {
	path := fixture.Path(t, "networks/generated/residual_float32.tflite")
	_, err := cli.Execute(newRoot(&command{}), []string{path, "-o", filepath.Join(t.TempDir(), "model.senc")})
	assert.ErrorContains(t, err, "give --mean and --std")
}
