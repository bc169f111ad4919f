//go:build unix

package atomicfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// readDirectory maps the name of everything in a directory to what it holds.
func readDirectory(t *testing.T, directory string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(directory)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(directory, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func createWithText(t *testing.T, path, text string) *File {
	t.Helper()
	f, err := Create(path)
	require.NoError(t, err)
	t.Cleanup(f.Abort)
	_, err = f.Write([]byte(text))
	require.NoError(t, err)
	return f
}

func TestOnlyCommitReplacesAndTheModeStays(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "a")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))

	aborted := createWithText(t, path, "lost")
	aborted.Abort()
	require.Error(t, aborted.Commit())
	assert.Equal(t, map[string]string{"a": "old"}, readDirectory(t, directory))

	f := createWithText(t, path, "now")
	_, err := f.WriteAt([]byte("e"), 1)
	require.NoError(t, err)
	require.NoError(t, f.Commit())
	assert.Equal(t, map[string]string{"a": "new"}, readDirectory(t, directory))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestAbortReturnsANewFileToWhatWasKept(t *testing.T) {
	directory := t.TempDir()
	f := createWithText(t, filepath.Join(directory, "a"), "whole")
	require.NoError(t, f.Keep())
	assert.Equal(t, map[string]string{"a": "whole"}, readDirectory(t, directory))
	_, err := f.Write([]byte(" and a half"))
	require.NoError(t, err)
	f.Abort()
	assert.Equal(t, map[string]string{"a": "whole"}, readDirectory(t, directory))
}

func TestKeptContentsGrowBesideTheFileTheyReplace(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "a.csv")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	expected := map[string]string{"a.csv": "old"}
	for _, text := range []string{"first", "second"} {
		aborted := createWithText(t, path, text)
		require.NoError(t, aborted.Keep())
		aborted.Abort()
		assert.Regexp(t, `/a\.partial-[-\d]+\.csv$`, aborted.PartialPath())
		expected[filepath.Base(aborted.PartialPath())] = text
	}
	require.Len(t, expected, 3)
	assert.Equal(t, expected, readDirectory(t, directory))

	f := createWithText(t, path, "ne")
	require.NoError(t, f.Keep())
	_, err := f.Write([]byte("w"))
	require.NoError(t, err)
	require.NoError(t, f.Commit())
	expected["a.csv"] = "new"
	assert.Equal(t, expected, readDirectory(t, directory))
}

func TestLinksAreWrittenThrough(t *testing.T) {
	directory := t.TempDir()
	require.NoError(t, os.Symlink("b", filepath.Join(directory, "a")))
	require.NoError(t, os.Symlink("c", filepath.Join(directory, "b")))
	for _, text := range []string{"dangling", "existing"} {
		require.NoError(t, WriteFile(filepath.Join(directory, "a"), []byte(text)))
		assert.Equal(t, map[string]string{"a": text, "b": text, "c": text}, readDirectory(t, directory))
	}
}

func TestPipesAndDescriptorsAreWrittenInPlace(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	written := make(chan error)
	go func() { written <- WriteFile(fifo, []byte("data")) }()
	data, err := os.ReadFile(fifo)
	require.NoError(t, err)
	require.NoError(t, <-written)
	assert.Equal(t, "data", string(data))

	directory := t.TempDir()
	log, err := os.Create(filepath.Join(directory, "log"))
	require.NoError(t, err)
	defer log.Close()
	for _, text := range []string{"one", "two"} {
		require.NoError(t, WriteFile(fmt.Sprint("/dev/fd/", log.Fd()), []byte(text)))
	}
	assert.Equal(t, map[string]string{"log": "onetwo"}, readDirectory(t, directory))
}

func TestErrorsNameTheUsersPath(t *testing.T) {
	directory := t.TempDir()
	missing := filepath.Join(directory, "missing", "a")
	require.EqualError(t, WriteFile(missing, nil), "cannot create "+missing+": no such file or directory")
	require.ErrorIs(t, WriteFile(directory, nil), syscall.EISDIR)
	loop := filepath.Join(directory, "loop")
	require.NoError(t, os.Symlink("loop", loop))
	require.ErrorIs(t, WriteFile(loop, nil), syscall.ELOOP)
}
