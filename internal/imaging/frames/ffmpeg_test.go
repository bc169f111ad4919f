package frames

import (
	"fmt"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

func runFFmpeg(t *testing.T, arguments string, paths ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		t.Skip("ffmpeg is not installed")
	}
	words := strings.Fields("-v error " + arguments)
	for i, word := range words {
		if word == "PATH" {
			words[i], paths = paths[0], paths[1:]
		}
	}
	out, err := exec.CommandContext(t.Context(), "ffmpeg", words...).Output()
	require.NoError(t, err, arguments)
	return out
}

func TestFFmpegOutputFormatsAgree(t *testing.T) {
	img := generateImage(0, 62, 46)
	for y := range img.Height {
		for x := range img.Width {
			copy(img.Row(y)[3*x:], []byte{byte(4 * x), byte(5 * y), byte(255 - 2*x - 2*y)})
		}
	}
	directory := t.TempDir()
	source := writeFile(t, filepath.Join(directory, "scene.png"), encodePNG(t, img))
	raw := func(format, levels string) Options {
		return Options{Raw: format, Size: img.Bounds().Size(), Range: levels}
	}
	cases := []struct {
		output  string
		options Options
	}{
		{"-f yuv4mpegpipe -pix_fmt yuv420p", Options{}},
		{"-f yuv4mpegpipe -pix_fmt yuvj420p", Options{}},
		{"-f yuv4mpegpipe -pix_fmt yuv422p", Options{}},
		{"-f yuv4mpegpipe -pix_fmt yuv444p", Options{}},
		{"-f mjpeg -q:v 1", Options{}},
		{"-f image2pipe -c:v ppm", Options{}},
		{"-f image2pipe -c:v png", Options{}},
		{"-f rawvideo -pix_fmt yuvj420p", raw("yuv420", "")},
		{"-f rawvideo -pix_fmt nv12", raw("nv12", "limited")},
		{"-f rawvideo -pix_fmt yuyv422", raw("yuyv", "limited")},
		{"-f rawvideo -pix_fmt bgr24", raw("bgr", "")},
		{"-f webp -frames:v 1 -c:v libwebp -quality 100", Options{}},
		{"-f webp -frames:v 1 -c:v libwebp -lossless 1 -pix_fmt bgra", Options{}},
	}
	arguments, paths := "-loop 1 -t 0.12 -i PATH", []string{source}
	for i, c := range cases {
		arguments, paths = arguments+" "+c.output+" PATH", append(paths, filepath.Join(directory, fmt.Sprint(i)))
	}
	runFFmpeg(t, arguments, paths...)
	for i, c := range cases {
		for gray, tolerance := range map[bool]float64{true: 1, false: 2.5} {
			c.options.Gray = gray
			actual := requirePixels(t, readPaths(t, c.options, paths[1+i]))
			assert.Equal(t, strings.Contains(c.output, "webp"), len(actual) != 3, c.output)
			mean, _ := computeDifference(t, convertPixels(t, img, gray), actual[len(actual)-1])
			assert.Less(t, mean, tolerance, c.output)
		}
	}
}

func TestPngSuiteAgainstFFmpeg(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(fixture.SharedPath(t, "formats/pngsuite"), "*.png"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	directory, arguments := t.TempDir(), strings.Repeat("-threads 1 -i PATH ", len(paths))
	var outputs []string
	for i := range paths {
		arguments += fmt.Sprintf("-map %d -filter_threads 1 -threads 1 -f rawvideo -pix_fmt rgba PATH ", i)
		outputs = append(outputs, filepath.Join(directory, fmt.Sprint(i)))
	}
	runFFmpeg(t, arguments, append(paths, outputs...)...)
	for i, path := range paths {
		actual := requireOneResult(t, readPaths(t, Options{}, path))
		require.NoError(t, actual.err)
		rgba, err := os.ReadFile(outputs[i])
		require.NoError(t, err)
		expected := &image.NRGBA{Pix: rgba, Stride: 4 * actual.size.X, Rect: image.Rectangle{Max: actual.size}}
		_, maxDifference := computeDifference(t, convertPixels(t, expected, false), actual.pix)
		assert.LessOrEqual(t, maxDifference, 2, path)
	}
}

// The photographs differ in the digit drawn on them, and were compressed separately.
func TestPhotographsInEveryOrientation(t *testing.T) {
	results := readPaths(t, Options{Gray: true}, fixture.SharedPath(t, "formats/exif"))
	require.Len(t, requirePixels(t, results), 18)
	for i, r := range results {
		expected := results[i/9*9+1]
		require.Equal(t, expected.size, r.size, r.name)
		mean, _ := computeDifference(t, expected.pix, r.pix)
		assert.Less(t, mean, 4.0, r.name)
	}
}

func TestFFmpegImageSequences(t *testing.T) {
	const source = "-f lavfi -i testsrc=size=34x22:rate=3:duration=1 "
	expected := runFFmpeg(t, source+"-f rawvideo -pix_fmt rgb24 -")
	for _, codec := range []string{"bmp", "bmp -pix_fmt bgra", "tiff", "tiff -compression_algo lzw", "libwebp -lossless 1 -pix_fmt bgra"} {
		data := runFFmpeg(t, source+"-f image2pipe -c:v "+codec+" -")
		assert.Equal(t, expected, slices.Concat(requirePixels(t, readPipe(t, Options{}, data))...), codec)
	}
	for _, format := range []string{"apng", "gif"} {
		results := readPipe(t, Options{}, runFFmpeg(t, source+"-f "+format+" -"))
		require.Len(t, results, 2, format)
		assert.NoError(t, results[0].err)
		assert.ErrorContains(t, results[1].err, "omits 2 more")
	}
}

func TestPngSuitePixelByteCounts(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(fixture.SharedPath(t, "formats/pngsuite"), "*.png"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, requireOneImage(t, readFile(t, Options{}, data)), requireOneImage(t, readFile(t, Options{}, trimPNGPixelData(data))), path)
	}
}
