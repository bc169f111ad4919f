package onnx

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// externalPair returns a TensorProto of two bytes, with the given keys and values as its external data.
func externalPair(entries ...string) field {
	tensor := slices.Concat(varint(1, 2), varint(2, uint64(uint8Type)), varint(14, 1))
	for entry := range slices.Chunk(entries, 2) {
		tensor = append(tensor, message(13, message(1, []byte(entry[0])), message(2, []byte(entry[1])))...)
	}
	return tensor
}

func TestExternalDataComesOnlyFromBesideTheModel(t *testing.T) {
	parent := t.TempDir()
	im := importer{directory: filepath.Join(parent, "model"), constantTypes: map[*ir.Tensor]dataType{}}
	decode := func(message field) (tensor *ir.Tensor, err error) {
		err = ir.Catch(func() { tensor = im.decodeTensor(ir.NewBuilder(ir.MaxValues), message) })
		return tensor, err
	}
	outside := filepath.Join(parent, "other.data")
	require.NoError(t, os.Mkdir(im.directory, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(im.directory, "weights.data"), []byte{1, 2, 3, 4}, 0o600))
	require.NoError(t, os.WriteFile(outside, []byte{5, 6}, 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(im.directory, "link")))

	actual, err := decode(externalPair("location", "weights.data", "offset", "1", "length", "2"))
	require.NoError(t, err)
	require.Equal(t, []float64{2, 3}, actual.Values)

	for _, location := range []string{"missing.data", "../other.data", outside, "link", ".", ""} {
		_, err := decode(externalPair("location", location))
		require.ErrorContains(t, err, "must be a file beside the model", location)
	}
	for words, entry := range map[string][]string{"truncated": {"offset", "3"}, "length": {"length", "4"}, "offset": {"offset", "-1"}} {
		_, err := decode(externalPair(append(entry, "location", "weights.data")...))
		require.ErrorContains(t, err, words)
	}
}
