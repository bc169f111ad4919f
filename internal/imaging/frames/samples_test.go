package frames

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// encode16BitFiles returns a 2x1 gray image in each format, with no stated depth.
func encode16BitFiles(t testing.TB, samples [2]uint16) map[string][]byte {
	t.Helper()
	bigEndian, _ := binary.Append(nil, binary.BigEndian, samples)
	littleEndian, _ := binary.Append(nil, binary.LittleEndian, samples)
	return map[string][]byte{
		"PNG":            encodePNG(t, &image.Gray16{Pix: bigEndian, Stride: 4, Rect: image.Rect(0, 0, 2, 1)}),
		"TIFF":           encodeTIFF(littleEndian, map[uint16]uint16{bitsPerSampleTag: 16}),
		"PGM":            append([]byte("P5 2 1 65535\n"), bigEndian...),
		"PPM":            fmt.Appendf(nil, "P3 2 1 65535 %[1]d %[1]d %[1]d %[2]d %[2]d %[2]d", samples[0], samples[1]),
		"npy":            encodeNPY("<u2", "False", "1, 2", littleEndian),
		"big-endian npy": encodeNPY(">u2", "True", "1, 2", bigEndian),
	}
}

func convertFirstFrame(t *testing.T, options Options, data []byte) ([]byte, error) {
	t.Helper()
	options.Stdin = bytes.NewReader(data)
	source, err := Open([]string{"-"}, options)
	require.NoError(t, err)
	var f Frame
	require.True(t, source.Next(&f))
	img, err := f.Decode()
	require.NoError(t, err)
	plane, err := (&pixels.Converter{Channels: 1}).Plane(img)
	return plane.Pix, err
}

func TestCameraBitDepths(t *testing.T) {
	expected := []byte{50, 201}
	for _, depth := range []int{10, 12, 14} {
		samples := [2]uint16{50<<(depth-8) | 1, 201<<(depth-8) | 2}
		files := encode16BitFiles(t, samples)
		for name, data := range files {
			_, err := convertFirstFrame(t, Options{}, data)
			require.ErrorIs(t, err, pixels.ErrUnknownBitDepth, name)
			assert.ErrorContains(t, err, "--bit-depth")
			_, err = convertFirstFrame(t, Options{BitDepth: depth - 1}, data)
			assert.ErrorContains(t, err, "larger --bit-depth", name)
			assert.Equal(t, expected, requireOneImage(t, readFile(t, Options{Gray: true, BitDepth: depth}, data)), name)
		}
		maxValue, sBIT := 1<<depth-1, string([]byte{byte(depth)})
		for name, data := range map[string][]byte{
			"unscaled sBIT":  insertPNGChunk(files["PNG"], "sBIT", sBIT),
			"scaled sBIT":    insertPNGChunk(encode16BitFiles(t, [2]uint16{50 << 8, 201 << 8})["PNG"], "sBIT", sBIT),
			"MaxSampleValue": encodeTIFF(files["TIFF"][8:12], map[uint16]uint16{bitsPerSampleTag: 16, maxSampleValueTag: uint16(maxValue)}),
			"maxval":         fmt.Appendf(nil, "P2 2 1 %d %d %d", maxValue, samples[0], samples[1]),
		} {
			assert.Equal(t, expected, requireOneImage(t, readFile(t, Options{Gray: true}, data)), name)
		}
		mirrored := insertPNGChunk(files["PNG"], "eXIf", string(encodeTIFFBlock(orientationTag, 2)))
		assert.Equal(t, []byte{201, 50}, requireOneImage(t, readFile(t, Options{Gray: true, BitDepth: depth}, mirrored)))
	}
	darkScaled := insertPNGChunk(encode16BitFiles(t, [2]uint16{2 << 8, 9 << 8})["PNG"], "sBIT", "\x0c")
	assert.Equal(t, []byte{2, 9}, requireOneImage(t, readFile(t, Options{Gray: true}, darkScaled)))
}

func TestRangeAppliesToJPEGAndIsRejectedForPNG(t *testing.T) {
	limited := &image.Gray{Pix: bytes.Repeat([]byte{60}, 64), Stride: 8, Rect: image.Rect(0, 0, 8, 8)}
	limitedRGB := &pixels.Plane{Pix: convertPixels(t, limited, false), Stride: 24, Width: 8, Height: 8, Channels: 3}
	for _, img := range []image.Image{limited, limitedRGB} {
		assert.EqualValues(t, (60-16)*255/219, requireOneImage(t, readFile(t, Options{Range: "limited"}, encodeJPEG(t, img)))[0])
	}
	assert.ErrorContains(t, requireOneResult(t, readFile(t, Options{Range: "limited"}, encodePNG(t, limited))).err, "leave out --range")
	assert.ErrorContains(t, requireOneResult(t, readFile(t, Options{Colorspace: "bt709"}, encodePNG(t, limited))).err, "leave out --colorspace")
}

func TestDefaultColorspace(t *testing.T) {
	// Each case stores pure green in the encoding that it should be read with.
	limited601, limited709, full601, full709 := [3]byte{145, 54, 34}, [3]byte{173, 42, 26}, [3]byte{150, 44, 21}, [3]byte{182, 30, 12}
	for _, c := range []struct {
		size    image.Point
		options Options
		green   [3]byte
	}{
		{size: image.Pt(1278, 2), green: limited601},
		{size: image.Pt(2, 576), green: limited601},
		{size: image.Pt(1280, 2), green: limited709},
		{size: image.Pt(2, 578), green: limited709},
		{size: image.Pt(1280, 2), green: limited601, options: Options{Colorspace: "bt601"}},
		{size: image.Pt(1280, 2), green: full601, options: Options{Raw: "yuv420"}},
		{size: image.Pt(1280, 2), green: limited709, options: Options{Raw: "yuv420", Range: "limited"}},
		{size: image.Pt(2, 2), green: full709, options: Options{Raw: "yuv420", Colorspace: "bt709"}},
	} {
		area, header := c.size.X*c.size.Y, fmt.Appendf(nil, "YUV4MPEG2 W%d H%d\nFRAME\n", c.size.X, c.size.Y)
		if c.options.Raw != "" {
			header, c.options.Size = nil, c.size
		}
		frame := slices.Concat(header, bytes.Repeat(c.green[:1], area), bytes.Repeat(c.green[1:2], area/4), bytes.Repeat(c.green[2:], area/4))
		assert.InDeltaSlice(t, []byte{0, 255, 0}, requireOneImage(t, readPipe(t, c.options, frame))[:3], 2, "%+v", c)
		// Training does not always set Gray, and must see the same luma.
		luma, err := convertFirstFrame(t, c.options, frame)
		require.NoError(t, err)
		c.options.Gray = true
		assert.Equal(t, luma, requireOneImage(t, readPipe(t, c.options, frame)))
	}
}

func TestChannelsFirstArrays(t *testing.T) {
	data := generateNoise(0, 2*3*2*5)
	for order, strides := range map[string][4]int{"False": {30, 10, 5, 1}, "True": {1, 2, 6, 12}} {
		images := requirePixels(t, readFile(t, Options{}, encodeNPY("|u1", order, "2, 3, 2, 5", data)))
		require.Len(t, images, 2)
		for index, pix := range images {
			for i, actual := range pix {
				require.Equal(t, data[index*strides[0]+i%3*strides[1]+i/15*strides[2]+i/3%5*strides[3]], actual)
			}
		}
	}
}

func TestAmbiguousArrayShapes(t *testing.T) {
	data := generateNoise(0, 2*784)
	read := func(options Options, shape string, length int) []result {
		return readFile(t, options, encodeNPY("|u1", "False", shape, data[:length]))
	}
	assert.ErrorContains(t, requireOneResult(t, read(Options{}, "3, 2, 5", 30)).err, "channels first")
	assert.Len(t, requirePixels(t, read(Options{Gray: true}, "3, 2, 5", 30)), 3)
	assert.ErrorContains(t, requireOneResult(t, read(Options{}, "2, 784", 2*784)).err, "reshape(-1, 28, 28, 1)")
	assert.ErrorContains(t, requireOneResult(t, read(Options{PatchSize: image.Pt(5, 4)}, "2, 60", 120)).err, "reshape(-1, 4, 5, 3)")
	assert.Equal(t, data, requireOneImage(t, read(Options{Gray: true}, "2, 784, 1", 2*784)))
}

func TestBinaryArrays(t *testing.T) {
	binaryData, gray := []byte{0, 0, 0, 1}, Options{Gray: true}
	for _, data := range [][]byte{encodeNPY("|u1", "False", "2, 1, 2", binaryData), encodeNPY("|b1", "False", "2, 1, 2", binaryData), encodeIDX(binaryData, 2, 1, 2)} {
		assert.Equal(t, [][]byte{{0, 0}, {0, 255}}, requirePixels(t, readFile(t, gray, data)))
	}
	assert.Equal(t, [][]byte{{0, 9}, {0, 1}}, requirePixels(t, readFile(t, gray, encodeIDX([]byte{0, 9, 0, 1}, 2, 1, 2))))
	darkFirst := encodeIDX([]byte{0, 1, 0, 9}, 2, 1, 2)
	assert.ErrorContains(t, readFile(t, gray, darkFirst)[1].err, "--bit-depth 8")
	assert.Equal(t, [][]byte{{0, 1}, {0, 9}}, requirePixels(t, readFile(t, Options{Gray: true, BitDepth: 8}, darkFirst)))
}

func TestColorspaceAppliesToJPEG(t *testing.T) {
	green709 := image.NewYCbCr(image.Rect(0, 0, 1, 1), image.YCbCrSubsampleRatio444)
	green709.Y[0], green709.Cb[0], green709.Cr[0] = 182, 30, 12
	assert.InDeltaSlice(t, []byte{0, 255, 0}, requireOneImage(t, readFile(t, Options{Colorspace: "bt709"}, encodeJPEG(t, green709))), 2)
}

func TestY4M411(t *testing.T) {
	// Eight mid-gray pixels, whose second chroma sample is red.
	frame := "YUV4MPEG2 W8 H1 C411 XCOLORRANGE=FULL\nFRAME\n\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x8a"
	expected := slices.Concat(bytes.Repeat([]byte{128, 128, 128}, 4), bytes.Repeat([]byte{142, 121, 128}, 4))
	assert.Equal(t, expected, requireOneImage(t, readPipe(t, Options{}, []byte(frame))))
}

func TestSmallMaxvalRoundsToNearest(t *testing.T) {
	assert.Equal(t, []byte{36, 73}, requireOneImage(t, readPipe(t, Options{Gray: true}, []byte("P2 2 1 7 1 2"))))
}
