package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestDictionaryWithAtomsLastAndACommaInItsName(t *testing.T) {
	t.Chdir(t.TempDir())
	values := make([]float64, 8*8*32)
	for i := range values {
		values[i] = float64(i)
	}
	file := checkpoint.New()
	file.SetArray("8x8x2,8x8x30", checkpoint.Array{Shape: []int{8, 8, 32}, Values: values})
	require.NoError(t, file.Write("atoms.safetensors"))
	const arguments = "atoms.safetensors --weight 8x8x2,8x8x30 --mean 0 --std 1 --activation identity --dtype float32"
	assert.ErrorContains(t, exportTo(t, "model.senc", arguments), "--layout hwu (32 units of 8x8: units last, as in MATLAB)")

	layer := exportModel(t, arguments+" --layout hwu").Chain()[0]
	assert.Equal(t, modelfmt.Square(8), layer.KernelSize)
	require.Equal(t, 32, layer.OutputChannels)
	assert.InDelta(t, 3*32+5, layer.Float32Weights[5*64+3]*layer.Scales[5], 1e-3)
}

func TestMatlabFileErrorGivesAConversionCommand(t *testing.T) {
	path := filepath.Join(t.TempDir(), "atoms.mat")
	require.NoError(t, os.WriteFile(path, []byte("MATLAB 5.0 MAT-file"+strings.Repeat(" ", 109)), 0o600))
	_, err := checkpoint.Read(path)
	assert.ErrorContains(t, err, "scipy.io.loadmat")
}
