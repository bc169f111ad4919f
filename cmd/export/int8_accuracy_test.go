package main

import (
	"image"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/runtime"
)

// listImagenette returns every stride-th file of an Imagenette split.
func listImagenette(t *testing.T, split string, stride int) (paths []string) {
	all, err := filepath.Glob(filepath.Join(fixture.SharedPath(t, "imagenette/"+split), "*", "*"))
	require.NoError(t, err)
	for i := 0; i < len(all); i += stride {
		paths = append(paths, all[i])
	}
	return paths
}

// computeEmbeddings exports a model with the given arguments, and returns its output for each image.
func computeEmbeddings(t *testing.T, arguments, imagePaths []string) (embeddings [][]float64) {
	path := filepath.Join(t.TempDir(), "model.senc")
	_, err := cli.Execute(newRoot(&command{}), append([]string{"-o", path}, arguments...))
	require.NoError(t, err)
	model, err := runtime.Open(path)
	require.NoError(t, err)
	encoder, err := model.NewEncoder(runtime.Options{Threads: 1})
	require.NoError(t, err)
	defer encoder.Close()
	codes := make([]float32, encoder.Units())
	require.NoError(t, frames.ForEach(imagePaths, func(_ string, img image.Image) error {
		err := encoder.EncodeImage(codes, img)
		embeddings = append(embeddings, reference.ToFloat64(codes))
		return err
	}))
	return embeddings
}

func TestInt8AccuracyOfPublicNetworks(t *testing.T) {
	skipIfShort(t)
	calibrationPaths, testPaths := listImagenette(t, "train", 3), listImagenette(t, "test", 5)
	for _, c := range []struct {
		file, flags string
		minCosine   float64
	}{
		{"mediapipe_mobilenet_v3_small_embedder_f32.tflite", "", 0.97},
		{"mobilenet_v2_1.0_backbone_f32.onnx", torchvisionFlags, 0.985},
		{"squeezenet_1.1_f32.onnx", torchvisionFlags, 0.99},
	} {
		t.Run(c.file, func(t *testing.T) {
			arguments := append(strings.Fields(c.flags), fixture.SharedPath(t, "models/"+c.file))
			expected := computeEmbeddings(t, append([]string{"--dtype", "float32"}, arguments...), testPaths)
			for _, path := range calibrationPaths {
				arguments = append(arguments, "--calibrate", path)
			}
			var cosine float64
			for i, actual := range computeEmbeddings(t, arguments, testPaths) {
				cosine += reference.Cosine(expected[i], actual) / float64(len(expected))
			}
			t.Logf("mean cosine %.4f", cosine)
			assert.Greater(t, cosine, c.minCosine)
		})
	}
}
