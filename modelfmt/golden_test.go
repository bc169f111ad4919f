package modelfmt_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// requireKnownAnswer loads a file and runs its known-answer test on every kernel.
func requireKnownAnswer(t *testing.T, data []byte) *runtime.Model {
	t.Helper()
	model, err := runtime.Load(data)
	require.NoError(t, err)
	for _, kernel := range runtime.Kernels() {
		require.NoError(t, model.Check(kernel), kernel)
	}
	return model
}

// The file has every operator, and fixes the order of their fields and their arithmetic: never write it again.
func TestVersion2File(t *testing.T) {
	data, err := os.ReadFile("testdata/v2-graph.senc")
	require.NoError(t, err)
	m := requireKnownAnswer(t, data).Spec()
	written, err := modelfmt.Marshal(m)
	require.NoError(t, err)
	assert.Equal(t, data, written)

	tensors := reference.RunGraph(&m.Graph, reference.FromPixels(m.Known.Size, m.InputChannels(), m.Known.GeneratePixels(m.InputChannels())))
	var expected []float64
	for _, output := range m.Outputs {
		expected = append(expected, tensors[output].Values...)
	}
	assert.InDeltaSlice(t, expected, reference.ToFloat64(m.Known.Codes), 1e-4)
}

// The files stand for those that users already have: never write them again.
func TestVersion1Files(t *testing.T) {
	for _, name := range []string{"int8", "float32", "stack"} {
		t.Run(name, func(t *testing.T) {
			data, err := os.ReadFile("testdata/v1-" + name + ".senc")
			require.NoError(t, err)
			m, err := modelfmt.Unmarshal(data)
			require.NoError(t, err)
			again, err := modelfmt.Marshal(m)
			require.NoError(t, err)
			migrated, err := modelfmt.Unmarshal(again)
			require.NoError(t, err)
			assert.Equal(t, m, migrated)

			loaded := requireKnownAnswer(t, data)
			expected := reference.Run(m, reference.FromPixels(m.Known.Size, loaded.Channels(), m.Known.Pixels))
			assert.InDeltaSlice(t, expected.Values, reference.ToFloat64(m.Known.Codes), 1e-4)
		})
	}
}
