package frames

import (
	"bytes"
	"encoding/binary"
	"image/jpeg"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func decodeJPEGs(t *testing.T, files ...[]byte) (all [][]byte) {
	t.Helper()
	for _, data := range files {
		img, err := jpeg.Decode(bytes.NewReader(data))
		require.NoError(t, err)
		all = append(all, convertPixels(t, img, false))
	}
	return all
}

var fileAndPipe = []func(testing.TB, Options, ...[]byte) []result{readFile, readPipe}

func TestWebcamFramesWithoutHuffmanTables(t *testing.T) {
	complete := encodeJPEG(t, generateImage(0, 32, 24))
	offset := bytes.Index(complete, []byte{0xff, 0xc4})
	withoutTables := slices.Concat(complete[:offset], complete[offset+2+int(binary.BigEndian.Uint16(complete[offset+2:])):])
	_, err := jpeg.Decode(bytes.NewReader(withoutTables))
	require.Error(t, err)
	assert.Equal(t, decodeJPEGs(t, complete, complete), requirePixels(t, readPipe(t, Options{}, withoutTables, withoutTables)))
}

func TestThumbnailsAndFillersDoNotSplitFrames(t *testing.T) {
	thumbnail := encodeEXIFSegment(1, encodeJPEG(t, generateImage(9, 8, 8)))
	a, b := encodeJPEG(t, generateImage(0, 32, 24), thumbnail), encodeJPEG(t, generateImage(1, 32, 24), encodeSegment(0xfe, []byte("\xff\xd9")), thumbnail)
	for _, read := range fileAndPipe {
		for _, filler := range []string{"", "\x00\x00\x00", "\xff\xff", "\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n"} {
			results := read(t, Options{}, a, []byte(filler), b, []byte(filler), a)
			assert.Equal(t, decodeJPEGs(t, a, b, a), requirePixels(t, results), "%q", filler)
			assert.True(t, results[0].stream)
		}
	}
}

func TestJPEGsOfDifferentSizesMayFollowOneAnother(t *testing.T) {
	a, b := encodeJPEG(t, generateImage(0, 32, 24)), encodeJPEG(t, generateImage(1, 8, 8))
	assert.Equal(t, decodeJPEGs(t, a, b, a), requirePixels(t, readPipe(t, Options{}, a, b, a)))
}

func TestCorruptFrameIsReportedOnceAndSkipped(t *testing.T) {
	a, b, c := encodeJPEG(t, generateImage(0, 16, 16)), encodeJPEG(t, generateImage(1, 16, 16)), encodeJPEG(t, generateImage(2, 16, 16))
	size := bytes.Index(b, []byte{0xff, 0xc0}) + 5
	overwritten := func(offset int, with string) []byte {
		return slices.Concat(b[:offset], []byte(with), b[offset+len(with):])
	}
	corruptFrames := [][]byte{
		overwritten(0, "\x00\x00"), overwritten(4, "\xff\xf0"), overwritten(size, "\xff\xff\xff\xff"), overwritten(size, "\x30\x00\x30\x00"),
		overwritten(len(b)-99, "\xff\xc4\xff\xff"), slices.Concat(b[:len(b)-200], []byte("\xff\xd9")),
		slices.Concat([]byte(jpegSignature), make([]byte, 300), []byte("\xff\xd9")),
	}
	for length := 3; length < len(b); length += 7 {
		corruptFrames = append(corruptFrames, b[:length])
	}
	expected := decodeJPEGs(t, a, c, a)
	for i, bad := range corruptFrames {
		results := fileAndPipe[i%2](t, Options{}, a, bad, c, a)
		require.Len(t, results, 4, "case %d", i)
		require.ErrorIs(t, results[1].err, ErrCorrupt, "case %d", i)
		require.ErrorContains(t, results[1].err, "#1")
		require.Equal(t, expected, requirePixels(t, slices.Delete(results, 1, 2)), "case %d", i)
	}
	results := readFile(t, Options{}, b[:len(b)-50], a)
	require.ErrorIs(t, results[0].err, ErrCorrupt)
	assert.Equal(t, expected[:1], requirePixels(t, results[1:]))
}

func TestAPhotographWithAttachmentsIsOneImage(t *testing.T) {
	img, preview, sameSize := generateImage(0, 32, 24), encodeJPEG(t, generateImage(1, 8, 8)), encodeJPEG(t, generateImage(2, 32, 24))
	plain := encodeJPEG(t, img)
	multiImage := encodeJPEG(t, img, encodeSegment(0xe2, []byte("MPF\x00"), encodeTIFFBlock(0xb001, 3)))
	for name, parts := range map[string][][]byte{
		"padding":      {plain, make([]byte, 100)},
		"preview":      {plain, []byte("trailer"), preview},
		"motion photo": {plain, []byte("\x00\x00\x00\x18ftypmp42\xff\xd8\xff\xe3"), generateNoise(0, 300_000), []byte(jpegSignature)},
		"MPF":          {multiImage, sameSize, preview},
	} {
		for _, read := range fileAndPipe {
			assert.Equal(t, decodeJPEGs(t, plain), requirePixels(t, read(t, Options{}, parts...)), name)
		}
		assert.False(t, readFile(t, Options{}, parts...)[0].stream, name)
	}
	assert.Equal(t, decodeJPEGs(t, plain), requirePixels(t, readFile(t, Options{}, encodeJPEG(t, img, encodeEXIFSegment(1, nil)), []byte("second lens"), sameSize)))
	assert.Equal(t, decodeJPEGs(t, plain, plain), requirePixels(t, readPipe(t, Options{}, multiImage, sameSize, preview, plain)))
}

func TestTruncatedJPEGDoesNotReturnThumbnail(t *testing.T) {
	complete := encodeJPEG(t, generateImage(0, 16, 16), encodeEXIFSegment(1, encodeJPEG(t, generateImage(1, 8, 8))))
	for length := 3; length < len(complete); length += 23 {
		require.ErrorIs(t, requireOneResult(t, readFile(t, Options{}, complete[:length])).err, errTruncatedData)
	}
}
