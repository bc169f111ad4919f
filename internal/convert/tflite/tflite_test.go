package tflite

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const testBudget = 1 << 20

func readGeneratedFiles(t testing.TB) (files [][]byte) {
	paths, err := filepath.Glob(filepath.Join(fixture.Path(t, "networks/generated"), "*.tflite"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		files = append(files, data)
	}
	return files
}

func TestGraphIsCutAtEveryListedTensor(t *testing.T) {
	for _, data := range readGeneratedFiles(t) {
		whole, err := parse(data, testBudget, Options{})
		require.NoError(t, err)
		require.NotEmpty(t, whole.Listing)
		for _, tensor := range whole.Listing {
			cut, err := parse(data, testBudget, Options{Outputs: []string{tensor.Name}})
			require.NoError(t, err, tensor.Name)
			assert.Equal(t, tensor.Name, cut.Output().Name)
		}
	}
}

func TestTruncatedFileIsRejected(t *testing.T) {
	data := readGeneratedFiles(t)[0]
	for length := 0; length < len(data)-8; length += 7 {
		_, err := parse(data[:length:length], testBudget, Options{})
		require.Error(t, err, length)
	}
}

// FuzzParse checks that no input panics, and that a graph that passes validation has an output at its input size.
func FuzzParse(f *testing.F) {
	for _, data := range readGeneratedFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := parse(data, testBudget, Options{})
		if err != nil {
			return
		}
		model, err := passes.Optimize(result.Graph, passes.Standardization{Mean: []float64{0}, Std: []float64{255}})
		if err == nil && model.ValidateGraph() == nil {
			assert.NotEqual(t, modelfmt.Size{}, model.OutputSize(model.MinInputSize()))
		}
	})
}
