package frames

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	pngData := encodePNG(t, generateImage(0, 4, 4))
	for name, data := range map[string][]byte{
		"10.png": pngData, "2.JPG": pngData, "B": pngData, "a/z.txt": pngData, "c.png": pngData[:40], "d.jpg": nil,
		"e.heic": []byte("\x00\x00\x00\x18ftypheic"), "f.png": pngData,
		".DS_Store": []byte("\x00\x00\x00\x01Bud1"), "._10.png": []byte("\x00\x05\x16\x07"), ".cache/x.png": pngData,
		"Thumbs.db": []byte("\xd0\xcf\x11\xe0"), "notes.txt": []byte("BMW photos"), "empty": nil,
		"labels.gz": compressGzip(t, encodeIDX([]byte{1}, 1)), "codes.npy": encodeNPY("<f4", "False", "1, 1", make([]byte, 4)),
	} {
		writeFile(t, filepath.Join("in", name), data)
	}
	require.NoError(t, os.Symlink("..", "in/a/loop"))
	require.NoError(t, os.Symlink("a", "in/link"))
	var good, bad []string
	results := readPaths(t, Options{}, "in")
	for _, r := range results {
		assert.False(t, r.stream)
		if r.err != nil {
			assert.ErrorContains(t, r.err, r.name)
			bad = append(bad, r.name)
		} else {
			good = append(good, r.name)
		}
	}
	assert.Equal(t, []string{"in/10.png", "in/2.JPG", "in/B", "in/a/z.txt", "in/f.png"}, good)
	assert.Equal(t, []string{"in/c.png", "in/d.jpg", "in/e.heic"}, bad)
}

func TestLinkedDirectoriesAreReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	var directories, expected []string
	for i := range 6 {
		directory := fmt.Sprintf("in/%d", i)
		directories = append(directories, directory)
		expected = append(expected, writeFile(t, directory+"/z.png", encodePNG(t, generateImage(byte(i), 4, 4))))
		for j := range 6 {
			require.NoError(t, os.Symlink(fmt.Sprintf("../%d", j), fmt.Sprintf("%s/link%d", directory, j)))
		}
	}
	for _, paths := range [][]string{{"in"}, directories} {
		var names []string
		for _, r := range readPaths(t, Options{}, paths...) {
			names = append(names, r.name)
		}
		assert.Equal(t, expected, names)
	}
	assert.ElementsMatch(t, requirePixels(t, readPaths(t, Options{}, "in")), requirePixels(t, readPaths(t, Options{}, "in/3")))
}

func TestErrorsNameTheirArgumentAndReadingContinues(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "stray/notes.txt", []byte("no images here"))
	writeFile(t, "full/a.png", encodePNG(t, generateImage(0, 4, 4)))
	results := readPaths(t, Options{Stdin: strings.NewReader("")}, "full", "stray", "gone\n.png", "stray/notes.txt", "-", "full")
	require.Len(t, results, 6)
	assert.NoError(t, results[0].err)
	assert.EqualError(t, results[1].err, "stray: the directory holds no images")
	assert.ErrorIs(t, results[2].err, fs.ErrNotExist)
	assert.ErrorContains(t, results[2].err, `"gone\n.png"`)
	assert.ErrorContains(t, results[3].err, "known format")
	assert.EqualError(t, results[4].err, "standard input: not images: it is empty")
	assert.NoError(t, results[5].err)
}

func TestTotal(t *testing.T) {
	t.Chdir(t.TempDir())
	array, pngData := writeFile(t, "a", encodeIDX(make([]byte, 12), 3, 2, 2)), writeFile(t, "b", encodePNG(t, generateImage(0, 4, 4)))
	var names []string
	for _, r := range readPaths(t, Options{}, array, pngData) {
		assert.Equal(t, 4, r.total)
		names = append(names, r.name)
	}
	assert.Equal(t, []string{"a#0", "a#1", "a#2", "b"}, names)
	raw := Options{Raw: "gray", Size: image.Pt(2, 2)}
	assert.Equal(t, 5, readFile(t, raw, make([]byte, 20))[0].total)
	assert.Zero(t, readPipe(t, raw, make([]byte, 20))[0].total)
}

func TestForEachKeepsOrder(t *testing.T) {
	directory := t.TempDir()
	var expected, actual [][]byte
	for i := range 30 {
		img := generateImage(byte(i), 1+(30-i)%7*9, 20)
		writeFile(t, filepath.Join(directory, fmt.Sprintf("%02d", i)), encodePNG(t, img))
		expected = append(expected, img.Pix)
	}
	require.NoError(t, ForEach([]string{directory}, func(_ string, img image.Image) error {
		actual = append(actual, convertPixels(t, img, false))
		return nil
	}))
	assert.Equal(t, expected, actual)
	assert.ErrorIs(t, ForEach([]string{filepath.Join(directory, "gone")}, nil), fs.ErrNotExist)
}

func TestForEachBoundsReadAheadAndLeaksNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const frameBytes, readAheadCount = 100 * 100, 2
		stdin := bytes.NewReader(make([]byte, 100*frameBytes))
		source, err := Open([]string{"-"}, Options{Raw: "gray", Size: image.Pt(100, 100), Stdin: stdin})
		require.NoError(t, err)
		errStop := errors.New("stop")
		assert.Equal(t, errStop, source.ForEach(readAheadCount, func(*Frame) error {
			synctest.Wait()
			assert.Equal(t, readAheadCount+1, (int(stdin.Size())-stdin.Len())/frameBytes)
			return errStop
		}))
	})
}

// makeStreams returns a header and one frame of each streaming format.
func makeStreams(t testing.TB) map[string]stream {
	return map[string]stream{
		"raw":   {options: Options{Raw: "yuv420", Size: image.Pt(4, 4)}, frame: generateNoise(0, 24)},
		"Y4M":   {header: []byte("YUV4MPEG2 W4 H4\n"), frame: append([]byte("FRAME\n"), generateNoise(0, 24)...)},
		"MJPEG": {frame: encodeJPEG(t, generateImage(0, 8, 8), encodeEXIFSegment(1, encodeJPEG(t, generateImage(1, 2, 2))))},
		"PNG":   {frame: encodePNG(t, generateImage(0, 4, 4))},
		"BMP":   {frame: encodeLosslessFiles(t, generateImage(0, 4, 4))["BMP"]},
		"TIFF":  {frame: encodeTIFF([]byte{1, 2}, nil)},
		"PGM":   {frame: append([]byte("P5 4 4 255\n"), generateNoise(0, 16)...)},
	}
}

type stream struct {
	options       Options
	header, frame []byte
}

// A reader that waited for the next frame would deadlock, and one that polled would never let the test's Wait return.
func TestAFrameArrivesWithItsLastByteAndAStalledPipeBlocks(t *testing.T) {
	for name, s := range makeStreams(t) {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			s.options.Stdin = iotest.OneByteReader(reader)
			source, err := Open([]string{"-"}, s.options)
			require.NoError(t, err)
			seen, finished := make(chan bool, 3), make(chan error)
			go func() {
				finished <- source.ForEach(2, func(f *Frame) error {
					_, err := f.Decode()
					seen <- f.Stream
					return err
				})
			}()
			for _, data := range [][]byte{slices.Concat(s.header, s.frame), s.frame, s.frame} {
				_, err = writer.Write(data)
				require.NoError(t, err)
				assert.True(t, <-seen, name)
				synctest.Wait()
			}
			require.NoError(t, writer.Close())
			assert.NoError(t, <-finished, name)
		})
	}
}

func TestLastFrameTruncatedAtEveryByte(t *testing.T) {
	for name, s := range makeStreams(t) {
		for length := 1; length < len(s.frame); length++ {
			results := readPipe(t, s.options, s.header, s.frame, s.frame[:length])
			require.Len(t, results, 2, "%s truncated at %d", name, length)
			require.NoError(t, results[0].err)
			if name == "MJPEG" && length >= len(s.frame)-2 || name == "TIFF" && length >= len(s.frame)-4 {
				require.Equal(t, results[0].pix, results[1].pix, "only the terminator is missing")
				continue
			}
			require.ErrorIs(t, results[1].err, ErrTruncated, "%s truncated at %d", name, length)
		}
	}
}

func TestReadErrorIsNotTruncation(t *testing.T) {
	for name, s := range makeStreams(t) {
		s.options.Stdin = io.MultiReader(bytes.NewReader(slices.Concat(s.header, s.frame, s.frame[:13])), iotest.ErrReader(fs.ErrPermission))
		results := readPaths(t, s.options, "-")
		require.Len(t, results, 2, name)
		assert.ErrorIs(t, results[1].err, fs.ErrPermission, name)
		assert.NotErrorIs(t, results[1].err, ErrCorrupt, name)
	}
}
