package input

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImagesAreUpright(t *testing.T) {
	var stored bytes.Buffer
	require.NoError(t, jpeg.Encode(&stored, image.NewGray(image.Rect(0, 0, 16, 8)), nil))
	// This APP1 segment holds the EXIF orientation 6, a quarter turn.
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	data, path := slices.Concat(stored.Bytes()[:2], []byte(exif), stored.Bytes()[2:]), filepath.Join(t.TempDir(), "a.jpg")
	require.NoError(t, os.WriteFile(path, data, 0o666))
	fromFile, err := ReadImage(path)
	require.NoError(t, err)
	fromReader, err := DecodeImage(bytes.NewReader(data))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(8, 16), fromFile.Bounds().Size())
	assert.Equal(t, fromFile, fromReader)
}

func TestFramesOutliveLaterCalls(t *testing.T) {
	reader, err := NewReader(bytes.NewReader([]byte{1, 1, 2, 2, 3}), Options{Raw: "gray", Size: image.Pt(2, 1)})
	require.NoError(t, err)
	defer reader.Close()
	first, err := reader.Next()
	require.NoError(t, err)
	second, err := reader.Next()
	require.NoError(t, err)
	assert.Equal(t, []color.Color{color.Gray{Y: 1}, color.Gray{Y: 2}}, []color.Color{first.Image.At(0, 0), second.Image.At(0, 0)})
	assert.Equal(t, 1, second.Index)
	assert.NotZero(t, second.Time)
	_, err = reader.Next()
	require.ErrorIs(t, err, ErrTruncated)
	_, err = reader.Next()
	require.Equal(t, io.EOF, err)
}

func TestErrorsNameTheirCause(t *testing.T) {
	_, err := ReadImage(filepath.Join(t.TempDir(), "missing.png"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = ReadImage(t.TempDir())
	require.ErrorContains(t, err, "is a directory")
	for _, data := range []string{"", "some text"} {
		_, err = DecodeImage(strings.NewReader(data))
		require.ErrorContains(t, err, "image 0: ")
		assert.NotContains(t, err.Error(), "standard input")
	}
	_, err = NewReader(strings.NewReader(""), Options{Raw: "gray"})
	require.ErrorContains(t, err, "size")
}
