package quant

import (
	"image"
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

// testSNR compares two models on the patches that tile each image.
func testSNR(t *testing.T, exact, quantized *modelfmt.Model, images []image.Image) float64 {
	var encoders [2]*runtime.Encoder
	for i, spec := range []*modelfmt.Model{exact, quantized} {
		model, err := runtime.New(spec)
		require.NoError(t, err)
		encoders[i], err = model.NewEncoder(runtime.Options{Stride: spec.Chain()[0].KernelSize.Width, Threads: 1})
		require.NoError(t, err)
		defer encoders[i].Close()
	}
	var signal, noise float64
	for _, img := range images {
		shape, err := encoders[0].Shape(img.Bounds().Size())
		require.NoError(t, err)
		expected, actual := make([]float32, shape.Len()), make([]float32, shape.Len())
		require.NoError(t, encoders[0].EncodeImage(expected, img))
		require.NoError(t, encoders[1].EncodeImage(actual, img))
		for i, code := range expected {
			signal, noise = signal+float64(code*code), noise+float64((actual[i]-code)*(actual[i]-code))
		}
	}
	return 10 * math.Log10(signal/noise)
}

const testPhotos, testDigits = "bsds/test", "mnist/t10k-images-idx3-ubyte.gz"

func readTestSet(t *testing.T, name string) []image.Image {
	if testing.Short() {
		t.Skip("encodes a whole test set")
	}
	return readGray(t, fixture.SharedPath(t, name))
}

func readExact(t *testing.T, path string, settings map[string]string) *modelfmt.Model {
	file, err := checkpoint.Read(path)
	require.NoError(t, err)
	maps.Copy(file.Metadata, settings)
	network, err := file.Network()
	require.NoError(t, err)
	exact, err := network.Model()
	require.NoError(t, err)
	return exact
}

func TestAccuracyWithoutCalibration(t *testing.T) {
	for _, c := range []struct{ name, mean, std, images string }{
		{"natural", "patch", "125", testPhotos}, {"digits", "0", "255", testDigits}, {"strokes", "0", "255", testDigits},
	} {
		t.Run(c.name, func(t *testing.T) {
			images := readTestSet(t, c.images)
			exact := readExact(t, fixture.SharedPath(t, "checkpoints/"+c.name+".npz"),
				map[string]string{"mean": c.mean, "std": c.std, "activation": "logistic"})
			quantized, report, err := Quantize(exact, Options{})
			require.NoError(t, err)
			snr := testSNR(t, exact, quantized, images)
			t.Logf("%.1f dB, estimated %.1f, chains of %d", snr, report.SNR, ChainLength(&quantized.Chain()[0]))
			assert.Greater(t, snr, float64(DefaultLayerSNR))
		})
	}
}

// This fails if a built-in and its float weights are from different runs. bench/ compares them with ONNX Runtime.
func TestAccuracyOfBuiltInModels(t *testing.T) {
	for name, set := range map[string]string{"natural": testPhotos, "topographic": testPhotos, "digits": testDigits, "strokes": testDigits} {
		t.Run(name, func(t *testing.T) {
			images := readTestSet(t, set)
			embedded, err := builtin.Open(name)
			require.NoError(t, err)
			snr := testSNR(t, readExact(t, fixture.Path(t, "encoders/"+name+".safetensors"), nil), embedded.Spec(), images)
			t.Logf("%.1f dB, chains of %d", snr, ChainLength(&embedded.Spec().Chain()[0]))
			assert.Greater(t, snr, float64(DefaultLayerSNR+6))
		})
	}
}
