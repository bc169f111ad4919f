package frames

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// result records the observable fields of one frame.
type result struct {
	name   string
	stream bool
	total  int
	size   image.Point
	pix    []byte // RGB, or luma under Options.Gray
	err    error
}

func readPaths(t testing.TB, options Options, paths ...string) []result {
	t.Helper()
	source, err := Open(paths, options)
	require.NoError(t, err)
	var results []result
	var f Frame
	for source.Next(&f) {
		img, err := f.Decode()
		r := result{name: f.Name(), stream: f.Stream, total: f.Total, err: err}
		if err == nil {
			r.size = img.Bounds().Size()
			r.pix, r.err = tryConvertPixels(img, options.Gray)
		}
		results = append(results, r)
	}
	return results
}

func convertPixels(t testing.TB, img image.Image, gray bool) []byte {
	t.Helper()
	pix, err := tryConvertPixels(img, gray)
	require.NoError(t, err)
	return pix
}

func tryConvertPixels(img image.Image, gray bool) (pix []byte, err error) {
	converter := pixels.Converter{Channels: 3}
	if gray {
		converter.Channels = 1
	}
	plane, err := converter.Plane(img)
	for y := range plane.Height {
		pix = append(pix, plane.Row(y)...)
	}
	return pix, err
}

func readPipe(t testing.TB, options Options, parts ...[]byte) []result {
	t.Helper()
	options.Stdin = bytes.NewReader(slices.Concat(parts...))
	return readPaths(t, options, "-")
}

func readFile(t testing.TB, options Options, parts ...[]byte) []result {
	t.Helper()
	return readPaths(t, options, writeFile(t, filepath.Join(t.TempDir(), "input"), slices.Concat(parts...)))
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// requirePixels returns each frame's pixels, and fails the test if any frame has an error.
func requirePixels(t testing.TB, results []result) (all [][]byte) {
	t.Helper()
	for _, r := range results {
		require.NoError(t, r.err)
		all = append(all, r.pix)
	}
	return all
}

func requireOneResult(t testing.TB, results []result) result {
	t.Helper()
	require.Len(t, results, 1)
	return results[0]
}

func requireOneImage(t testing.TB, results []result) []byte {
	t.Helper()
	r := requireOneResult(t, results)
	require.NoError(t, r.err)
	return r.pix
}

func generateNoise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func generateImage(seed byte, width, height int) *pixels.Plane {
	return &pixels.Plane{Pix: generateNoise(seed, 3*width*height), Stride: 3 * width, Width: width, Height: height, Channels: 3}
}

func encodePNG(t testing.TB, img image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, img))
	return data.Bytes()
}

// encodeJPEG inserts segments after the start marker.
func encodeJPEG(t testing.TB, img image.Image, segments ...[]byte) []byte {
	t.Helper()
	var data bytes.Buffer
	require.NoError(t, jpeg.Encode(&data, img, &jpeg.Options{Quality: 100}))
	return slices.Insert(data.Bytes(), 2, slices.Concat(segments...)...)
}

func encodeSegment(marker byte, parts ...[]byte) []byte {
	payload := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(len(payload)+2)), payload...)
}

// encodeTIFFBlock returns a big-endian TIFF header and an IFD with one 16-bit field.
func encodeTIFFBlock(tag uint16, value byte) []byte {
	return []byte{'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, byte(tag >> 8), byte(tag), 0, 3, 0, 0, 0, 1, 0, value, 0, 0, 0, 0, 0, 0}
}

func encodeEXIFSegment(orientation byte, thumbnail []byte) []byte {
	return encodeSegment(0xe1, []byte("Exif\x00\x00"), encodeTIFFBlock(0x0112, orientation), thumbnail)
}

func encodeNPY(element, order, shape string, data []byte) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }  \n", element, order, shape)
	return slices.Concat([]byte("\x93NUMPY\x01\x00"), []byte{byte(len(header)), 0}, []byte(header), data)
}

func encodeIDX(data []byte, shape ...uint32) []byte {
	out := []byte{0, 0, 8, byte(len(shape))}
	for _, length := range shape {
		out = binary.BigEndian.AppendUint32(out, length)
	}
	return append(out, data...)
}

func compressGzip(t testing.TB, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

// computeDifference returns the mean and maximum absolute difference.
func computeDifference(t testing.TB, expected, actual []byte) (mean float64, maxDifference int) {
	t.Helper()
	require.Equal(t, len(expected), len(actual))
	for i := range expected {
		d := int(max(expected[i], actual[i]) - min(expected[i], actual[i]))
		mean, maxDifference = mean+float64(d)/float64(len(expected)), max(maxDifference, d)
	}
	return mean, maxDifference
}
