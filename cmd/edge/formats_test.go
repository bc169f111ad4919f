//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"image"
	"io"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/runtime"
)

func (w *workspace) readDigits() (images []image.Image) {
	inflated, err := gzip.NewReader(bytes.NewReader(w.read("digits.gz")))
	require.NoError(w, err)
	data, err := io.ReadAll(inflated)
	require.NoError(w, err)
	for pixels := range slices.Chunk(data[16:], 28*28) {
		images = append(images, &image.Gray{Pix: pixels, Stride: 28, Rect: image.Rect(0, 0, 28, 28)})
	}
	return images
}

func readArchiveMember(t *testing.T, archive []byte, name string) []byte {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	data, err := fs.ReadFile(reader, name+".npy")
	require.NoError(t, err)
	return data
}

func readValues[T any](t *testing.T, r io.Reader, n int) []T {
	values := make([]T, n)
	require.NoError(t, binary.Read(r, binary.LittleEndian, values))
	return values
}

func parseCSVNumbers(t *testing.T, data []byte) (rows [][]float32) {
	lines, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		var row []float32
		for _, field := range slices.Concat(line[1:2], line[3:]) {
			value, err := strconv.ParseFloat(field, 32)
			require.NoError(t, err)
			row = append(row, float32(value))
		}
		rows = append(rows, row)
	}
	return rows
}

type jsonLine[T any] struct {
	File  string
	Frame int
	Time  float64
	Shape []int
	Codes []T
}

func parseJSONLines[T any](t *testing.T, data []byte) (lines []jsonLine[T]) {
	for text := range bytes.Lines(data) {
		var line jsonLine[T]
		require.NoError(t, json.Unmarshal(text, &line))
		lines = append(lines, line)
	}
	return lines
}

// The cases are the three ways through the pipeline: blocks of an image, batches of patches and batches of images.
func TestEveryFormatHoldsTheCodesOfTheAPI(t *testing.T) {
	for name, c := range map[string]struct {
		model, arguments string
		options          runtime.Options
		shape            []int
	}{
		"blocks":  {"strokes", "a.png", runtime.Options{}, []int{1, 150, 146, 50}},
		"patches": {"digits", "digits.gz --invert", runtime.Options{Invert: true}, []int{100, 1, 1, 196}},
		"batches": {"strokes", "digits.gz --stride 2 --pool max --grid 2x3 --normalize frame", runtime.Options{
			Stride: 2, Pool: runtime.MaxPool, GridRows: 2, GridColumns: 3, Normalize: true,
		}, []int{100, 2, 3, 50}},
		"cropped": {"digits", "digits.gz --crop 20x20+4+2 --resize 28x28", runtime.Options{
			Crop: image.Rect(4, 2, 24, 22), Resize: image.Pt(28, 28),
		}, []int{100, 1, 1, 196}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			images := w.readDigits()
			if c.shape[0] == 1 {
				images = []image.Image{noiseImage(150, 154, 0)}
				w.writePNG("a.png", images[0])
			}
			expected := encodeWithAPI(t, openBuiltin(t, c.model), c.options, images...)
			encode := func(flags string) []byte {
				return w.output("edge encode -m " + c.model + " " + c.arguments + " " + flags)
			}
			checkDense(t, encode, c.shape, expected)
			checkSparse(t, encode, c.shape, expected)
		})
	}
}

func checkDense(t *testing.T, encode func(string) []byte, shape []int, expected []float32) {
	file := encode("-o a.npy && cat a.npy")
	actualShape, actual := readNPY[float32](t, file)
	assert.Equal(t, shape, actualShape)
	assert.True(t, slices.Equal(expected, actual), "npy")
	assert.True(t, bytes.Equal(file, encode("-o - --threads 3")), "piped npy")
	assert.True(t, bytes.Equal(file, readArchiveMember(t, encode("-o a.npz --threads 1 && cat a.npz"), "codes")), "npz")
	assert.True(t, bytes.Equal(file[len(file)-4*len(expected):], encode("-o /dev/stdout --format raw")), "raw")

	_, small := readNPY[uint8](t, encode("-o - --codes uint8"))
	assert.True(t, slices.EqualFunc(expected, small, func(code float32, b uint8) bool { return math.Abs(255*float64(code)-float64(b)) < 0.501 }), "uint8")

	actual = nil
	for cell, row := range parseCSVNumbers(t, encode("-o - --format csv")) {
		require.Equal(t, [3]int{cell / shape[2] / shape[1], cell / shape[2] % shape[1], cell % shape[2]}, [3]int{int(row[0]), int(row[1]), int(row[2])})
		actual = append(actual, row[3:]...)
	}
	assert.True(t, slices.Equal(expected, actual), "csv")

	actual = nil
	for _, line := range parseJSONLines[float32](t, encode("-o - --format jsonl")) {
		require.Equal(t, shape[1:], line.Shape)
		actual = append(actual, line.Codes...)
	}
	assert.True(t, slices.Equal(expected, actual), "jsonl")
}

func checkSparse(t *testing.T, encode func(string) []byte, shape []int, dense []float32) {
	const flags = "--codes sparse --threshold 0.4 -o - "
	rows, columns, units := shape[1], shape[2], shape[3]
	expected := map[int]float32{}
	for i, code := range dense {
		if code >= 0.4 {
			expected[i] = code
		}
	}
	require.NotEmpty(t, expected)
	actual := map[int]float32{}
	check := func(format string) {
		assert.True(t, maps.Equal(expected, actual), format)
		clear(actual)
	}
	at := func(frame int, entry []float32) int {
		return ((frame*rows+int(entry[0]))*columns+int(entry[1]))*units + int(entry[2])
	}

	archive := encode(flags)
	_, starts := readNPY[int64](t, readArchiveMember(t, archive, "indptr"))
	_, indices := readNPY[int32](t, readArchiveMember(t, archive, "indices"))
	_, data := readNPY[float32](t, readArchiveMember(t, archive, "data"))
	_, size := readNPY[int64](t, readArchiveMember(t, archive, "shape"))
	require.Equal(t, []int64{int64(len(dense) / units), int64(units)}, size)
	for cell := range len(dense) / units {
		for i := starts[cell]; i < starts[cell+1]; i++ {
			actual[cell*units+int(indices[i])] = data[i]
		}
	}
	check("npz")

	for _, row := range parseCSVNumbers(t, encode(flags+"--format csv")) {
		actual[at(int(row[0]), row[1:])] = row[4]
	}
	check("csv")

	for _, line := range parseJSONLines[[]float32](t, encode(flags+"--format jsonl")) {
		for _, entry := range line.Codes {
			actual[at(line.Frame, entry)] = entry[3]
		}
	}
	check("jsonl")

	records := bytes.NewReader(encode(flags + "--format records"))
	for frame := range shape[0] {
		require.Equal(t, []uint32{uint32(frame), 0, 0, 0, uint32(rows), uint32(columns), uint32(units), 2}, readValues[uint32](t, records, 8))
		for row := range rows {
			for pair := range slices.Chunk(readValues[uint32](t, records, 2*int(readValues[uint32](t, records, 1)[0])), 2) {
				actual[(frame*rows+row)*columns*units+int(pair[0])] = math.Float32frombits(pair[1])
			}
		}
	}
	assert.Zero(t, records.Len())
	check("records")
}
