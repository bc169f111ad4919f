package checkpoint

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

func counting(shape ...int) Array {
	count, _ := countValues(shape)
	array := Array{shape, make([]float64, count)}
	for i := range array.Values {
		array.Values[i] = float64(i)
	}
	return array
}

func npyFile(header string, data ...byte) []byte {
	start := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	return append(append(start, header...), data...)
}

func safetensorsFile(header string, data ...byte) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), data...)
}

func TestNumPysTypesAndOrders(t *testing.T) {
	file, err := Read("testdata/arrays.npz")
	require.NoError(t, err)
	expected := counting(2, 3, 4)
	for i, v := range expected.Values {
		expected.Values[i] = v/4 - 2
	}
	for _, name := range []string{"half", "single", "big_endian", "fortran"} {
		actual, err := file.Array(name)
		require.NoError(t, err)
		assert.Equal(t, expected, actual, name)
	}
	assert.Equal(t, map[string]string{"std": "255", "mean": "0.5", "activation": "shrink:0.25"}, file.Metadata)
	_, err = file.Array("unreadable")
	assert.ErrorContains(t, err, "save it as float32")
	_, err = file.Array("absent")
	assert.ErrorContains(t, err, `"half" [2, 3, 4]`)
}

func TestBfloat16(t *testing.T) {
	file, err := parse(safetensorsFile(`{"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}}`, 0x80, 0x3f, 0x20, 0xc0))
	require.NoError(t, err)
	array, err := file.Array("w")
	require.NoError(t, err)
	assert.Equal(t, []float64{1, -2.5}, array.Values)
}

func TestPublicNpyFiles(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(fixture.SharedPath(t, "formats/npy"), "*_2x3_?order.npy"))
	require.NoError(t, err)
	require.Len(t, paths, 20)
	for _, path := range paths {
		file, err := Read(path)
		require.NoError(t, err)
		actual, err := file.Array("weight")
		require.NoError(t, err)
		expected := counting(2, 3)
		if strings.HasSuffix(path, "forder.npy") {
			expected.Values = []float64{0, 2, 4, 1, 3, 5}
		}
		assert.Equal(t, expected, actual, path)
	}
}

func TestPublicSafetensorsFile(t *testing.T) {
	file, err := Read(fixture.SharedPath(t, "formats/safetensors/model.safetensors"))
	require.NoError(t, err)
	// The sums are PyTorch's.
	for dtype, sum := range map[string]float64{
		"float16":  1.911491394,
		"bfloat16": 11.53084803,
		"float32":  -11.7463905,
		"float64":  16.84212407,
		"int8":     4907,
		"int64":    5630,
	} {
		actual, err := file.Array(dtype + "_357")
		require.NoError(t, err)
		assert.Equal(t, []int{3, 5, 7}, actual.Shape)
		assert.InEpsilon(t, sum, floats.Sum(actual.Values), 1e-9, dtype)
	}
	_, err = file.Array("float8_e4m3fn_3")
	assert.ErrorContains(t, err, "F8_E4M3")
}

func TestBadFilesNameTheirError(t *testing.T) {
	archive, err := os.ReadFile("testdata/arrays.npz")
	require.NoError(t, err)
	for expected, data := range map[string][]byte{
		"not a .safetensors":     nil,
		"pickle":                 {0x80, 2},
		".npz file is truncated": archive[:len(archive)/2],
		"header is corrupt":      npyFile("{'descr': '<f4'}"),
		"data is truncated":      npyFile("{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }", 0, 0, 0, 0),
		"over the limit":         npyFile("{'descr': '<f4', 'fortran_order': False, 'shape': (99999, 99999, 99999), }"),
		"safetensors file":       safetensorsFile(`{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}`, 0),
	} {
		_, err := parse(data)
		assert.ErrorContains(t, err, expected)
	}
}

func FuzzParse(f *testing.F) {
	archive, err := os.ReadFile("testdata/arrays.npz")
	require.NoError(f, err)
	f.Add(archive)
	f.Add(npyFile("{'descr': '|i1', 'fortran_order': True, 'shape': (1, 2, 2), }", 1, 2, 3, 4))
	f.Add(safetensorsFile(`{"__metadata__":{"mean":"0","std":"1","activation":"relu","patch":"2x1","layout":"ui","pool":"max:2"},`+
		`"weight":{"dtype":"I8","shape":[2,2],"data_offsets":[0,4]}}`, 1, 2, 3, 4))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := parse(data)
		if err != nil {
			return
		}
		for _, name := range file.Names() {
			if array, err := file.Array(name); err == nil {
				require.Len(t, array.Values, len(counting(array.Shape...).Values))
			}
		}
		if network, err := file.Network(); err == nil {
			_, _ = network.Model()
		}
	})
}
