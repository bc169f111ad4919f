package cache

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEnsureFileKeepsOnlyCompleteEntries(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	newWriter := func(text string, result error) func(string) error {
		return func(path string) error { return errors.Join(os.WriteFile(path, []byte(text), 0o600), result) }
	}
	_, err := EnsureFile("models/entry", newWriter("partial", os.ErrClosed))
	require.ErrorIs(t, err, os.ErrClosed)
	for _, text := range []string{"first", "second"} {
		path, err := EnsureFile("models/entry", newWriter(text, nil))
		require.NoError(t, err)
		contents, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "first", string(contents))
	}
}
