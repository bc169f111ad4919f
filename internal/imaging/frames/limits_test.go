package frames

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// makeOversizedHeaders returns short files whose headers state a size of side x side.
func makeOversizedHeaders(t *testing.T, side uint32) map[string][]byte {
	be16, be32 := binary.BigEndian.AppendUint16(nil, uint16(side)), binary.BigEndian.AppendUint32(nil, side)
	le32 := binary.LittleEndian.AppendUint32(nil, side)
	files := encodeLosslessFiles(t, generateImage(0, 4, 4))
	files["JPEG"] = encodeJPEG(t, generateImage(0, 4, 4))
	copy(files["JPEG"][bytes.Index(files["JPEG"], []byte{0xff, 0xc0})+5:], slices.Concat(be16, be16))
	copy(files["PNG"][8:], encodePNGChunk("IHDR", slices.Concat(be32, be32, []byte{8, 0, 0, 0, 0})))
	copy(files["BMP"][18:], slices.Concat(le32, le32))
	directory := files["TIFF"][binary.LittleEndian.Uint32(files["TIFF"][4:]):]
	copy(directory[2+8:], le32)
	copy(directory[2+12+8:], le32)
	files["GIF"] = slices.Concat([]byte("GIF89a"), le32[:2], le32[:2], make([]byte, 20))
	files["PGM"] = fmt.Appendf(nil, "P5 %d %d 255\nabc", side, side)
	files["Y4M"] = fmt.Appendf(nil, "YUV4MPEG2 W%d H%d\nFRAME\nabc", side, side)
	files["IDX"] = encodeIDX(sequentialBytes, 1, side, side)
	files["npy"] = encodeNPY("|u1", "True", fmt.Sprint(side, ",", side), sequentialBytes)
	return files
}

func assertRejectedWithoutAllocation(t *testing.T, name string, data []byte, message string) {
	t.Helper()
	for _, read := range fileAndPipe {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := requireOneResult(t, read(t, Options{}, data)).err
		runtime.ReadMemStats(&after)
		assert.Regexp(t, message, err, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(12<<20), name)
	}
}

func TestHeaderOverLimitIsRejected(t *testing.T) {
	files := makeOversizedHeaders(t, 20000)
	files["images"] = encodeIDX(nil, 4_000_000_000, 28, 28)
	files["npy header"] = []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff")
	files["PNG chunk"] = []byte(pngSignature + "\xff\xff\xff\xfftEXt")
	for name, data := range files {
		// With 32-bit ints, the PNG and TIFF libraries reject first.
		assertRejectedWithoutAllocation(t, name, data, "over the limit|dimension overflow|image too large")
	}
}

func TestOversizedHeaderAllocatesLittle(t *testing.T) {
	for name, data := range makeOversizedHeaders(t, 16000) {
		assertRejectedWithoutAllocation(t, name, data, "truncated")
	}
}

func TestOversizedLossyWebPHeader(t *testing.T) {
	data := "RIFF\x16\x00\x00\x00WEBPVP8 \x0a\x00\x00\x00\x10\x00\x00\x9d\x01\x2a\x80\x3e\x80\x3e"
	assertRejectedWithoutAllocation(t, "WebP", []byte(data), "cannot hold the 16000x16000 pixels")
}

func TestJPEGOverLimitIsNotReadToEnd(t *testing.T) {
	stdin := bytes.NewReader(append(makeOversizedHeaders(t, 20000)["JPEG"], make([]byte, 1<<20)...))
	assert.ErrorContains(t, requireOneResult(t, readPaths(t, Options{Stdin: stdin}, "-")).err, "over the limit")
	assert.NotZero(t, stdin.Len())
}

func TestJPEGByteLimit(t *testing.T) {
	good := encodeJPEG(t, generateImage(0, 8, 8))
	w := lookaheadBuffer{reader: bytes.NewReader(append(good[:len(good)-2], make([]byte, 17<<20)...))}
	w.buffer = make([]byte, 16<<20+1<<10)
	w.unread = w.buffer[:0]
	assert.ErrorIs(t, scanJPEG(&w).err, errNoEndMarker)
}

func TestExcessiveExpansionIsRejected(t *testing.T) {
	// The lossless header holds the width and height less one, in 14 bits each.
	webpData := binary.LittleEndian.AppendUint32([]byte("RIFF\x1e\x00\x00\x00WEBPVP8L\x12\x00\x00\x00\x2f"), 16382<<14|16382)
	assertRejectedWithoutAllocation(t, "WebP", append(webpData, make([]byte, 13)...), "16383x16383 pixels.*over the limit")
	tiffData := encodeTIFF(make([]byte, 5000), map[uint16]uint16{256: 16383, 257: 16383, compressionTag: 8})
	assertRejectedWithoutAllocation(t, "TIFF", tiffData, "16383x16383 pixels.*over the limit")
}
