package corpus

import (
	"image"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/imaging/plot"
)

type silentProgress struct{}

func (silentProgress) Add(int)             {}
func (silentProgress) Logf(string, ...any) {}
func (silentProgress) Close()              {}

func TestFiltersImageIsReadOnlyWhenNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("brick", 0o700))
	for _, name := range []string{"1.png", "model.filters.png"} {
		require.NoError(t, plot.Save(filepath.Join("brick", name), image.NewRGBA(image.Rect(0, 0, 2, 2))))
	}
	reader := Reader{
		Open:        func(paths []string) (*frames.Source, error) { return frames.Open(paths, frames.Options{}) },
		NewProgress: func() Progress { return silentProgress{} },
	}
	for _, path := range []string{"brick", "brick/model.filters.png"} {
		labels, err := reader.ReadLabeled([]string{path}, "", func(image.Image) error { return nil })
		require.NoError(t, err)
		assert.Equal(t, []string{"brick"}, labels, path)
	}
}
