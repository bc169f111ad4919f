package filekind

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

func TestOnlyTheSameKindReplacesAFile(t *testing.T) {
	readFixture := func(name string) string {
		data, err := os.ReadFile(fixture.Path(t, name))
		require.NoError(t, err)
		return string(data)
	}
	for _, c := range []struct {
		name, contents string
		expected       Kind
	}{
		{"photo.csv", readFixture("photos/camera.png"), PNG},
		{"weights.senc", readFixture("encoders/strokes.safetensors"), Checkpoint},
		{"digits", readFixture("digits/images-idx3-ubyte.gz"), compressed},
		{"labels-idx1-ubyte", readFixture("digits/labels-idx1-ubyte"), media},
		{"photo.png", "\xff\xd8\xff\xe0", media},
		{"plain.PGM", "P2 1 1 255 0", media},
		{"net.onnx", "\x08\x07\x12", foreignModel},
		{"script.py", "print(1)\n", document},
		{"results.out", "a.png\t0\t7\t0.9\n", Table},
		{"results", `{"file":"a.png"}`, Table},
		{"truncated.npy", "\x93N", NPY},
		{"codes.dat", "\x00\x00\x80\x3f", Binary},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		require.NoError(t, os.WriteFile(path, []byte(c.contents), 0o600))
		for _, kind := range []Kind{PNG, NPY, ZIP, Model, Checkpoint, Table, Binary} {
			if err := CheckReplace(path, kind); kind == c.expected {
				assert.NoError(t, err, c.name)
			} else {
				assert.ErrorContains(t, err, "holds "+string(c.expected), c.name)
			}
		}
	}
}

func TestMissingAndEmptyFilesMayBeReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.png")
	require.NoError(t, CheckReplace(path, Table))
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, CheckReplace(path, Table))
}
