package frames

import (
	"bytes"
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedAndBlueAreNamedByByteOrder(t *testing.T) {
	const redY, redU, redV, blueY, blueU, blueV = 76, 85, 255, 29, 255, 107
	luma := []byte{redY, redY, blueY, blueY, redY, redY, blueY, blueY}
	expected := bytes.Repeat([]byte{255, 0, 0, 255, 0, 0, 0, 0, 255, 0, 0, 255}, 2)
	for format, frame := range map[string][]byte{
		"rgb":    expected,
		"bgr":    bytes.Repeat([]byte{0, 0, 255, 0, 0, 255, 255, 0, 0, 255, 0, 0}, 2),
		"rgbx":   bytes.Repeat([]byte{255, 0, 0, 0, 255, 0, 0, 9, 0, 0, 255, 0, 0, 0, 255, 255}, 2),
		"bgrx":   bytes.Repeat([]byte{0, 0, 255, 0, 0, 0, 255, 9, 255, 0, 0, 0, 255, 0, 0, 255}, 2),
		"yuv420": slices.Concat(luma, []byte{redU, blueU, redV, blueV}),
		"nv12":   slices.Concat(luma, []byte{redU, redV, blueU, blueV}),
		"yuyv":   bytes.Repeat([]byte{redY, redU, redY, redV, blueY, blueU, blueY, blueV}, 2),
	} {
		options := Options{Raw: format, Size: image.Pt(4, 2), Range: "full"}
		assert.InDeltaSlice(t, expected, requireOneImage(t, readPipe(t, options, frame)), 1, format)
		options.Gray = true
		assert.Equal(t, luma, requireOneImage(t, readPipe(t, options, frame)), format)
	}
}

func TestPaddedRowsGiveTheSameImage(t *testing.T) {
	const rowBytes = 32
	type plane struct{ rows, packedStride, padded int }
	for format, planes := range map[string][]plane{
		"gray":   {{5, 7, rowBytes}},
		"rgb":    {{5, 21, rowBytes}},
		"bgr":    {{5, 21, rowBytes}},
		"bgrx":   {{5, 28, rowBytes}},
		"yuyv":   {{5, 16, rowBytes}},
		"nv12":   {{5, 7, rowBytes}, {3, 8, rowBytes}},
		"yuv420": {{5, 7, rowBytes}, {3, 4, rowBytes / 2}, {3, 4, rowBytes / 2}},
	} {
		var packedStride, padded []byte
		for _, p := range slices.Repeat(planes, 2) {
			for range p.rows {
				row := generateNoise(byte(len(packedStride)), p.padded)
				packedStride, padded = append(packedStride, row[:p.packedStride]...), append(padded, row...)
			}
		}
		options := Options{Raw: format, Size: image.Pt(7, 5), Range: "full"}
		expected := requirePixels(t, readPipe(t, options, packedStride))
		require.Len(t, expected, 2)
		options.RowStride = rowBytes
		assert.Equal(t, expected, requirePixels(t, readPipe(t, options, padded)), format)
	}
}

func TestRange(t *testing.T) {
	stored, expanded := []byte{0, 16, 126, 235}, []byte{0, 0, 128, 255}
	for _, c := range []struct {
		tags, chosen string
		expected     []byte
	}{
		{"C444 XCOLORRANGE=LIMITED", "", expanded}, {"C444", "", expanded}, {"C444 XCOLORRANGE=FULL", "", stored},
		{"C444", "full", stored}, {"Cmono", "", stored}, {"Cmono XCOLORRANGE=LIMITED", "", expanded},
	} {
		results := readPipe(t, Options{Gray: true, Range: c.chosen}, []byte("YUV4MPEG2 W4 H1 F25:1 "+c.tags+"\nFRAME Ip\n"), stored, make([]byte, 8))
		assert.Equal(t, c.expected, results[0].pix, c.tags)
	}
	assert.Equal(t, expanded, requireOneImage(t, readPipe(t, Options{Raw: "gray", Size: image.Pt(4, 1), Range: "limited", Gray: true}, stored)))
}

func TestStreamsDoNotAllocatePerFrame(t *testing.T) {
	cases := map[string]stream{"Y4M": makeStreams(t)["Y4M"]}
	for format := range rawFormats {
		cases[format] = stream{options: Options{Raw: format, Size: image.Pt(4, 4), Range: "full"}, frame: make([]byte, 64)}
	}
	for name, s := range cases {
		s.options.Stdin = bytes.NewReader(append(s.header, bytes.Repeat(s.frame, 20)...))
		source, err := Open([]string{"-"}, s.options)
		require.NoError(t, err)
		var f Frame
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			source.Next(&f)
			_, err = f.Decode()
		}), name)
		assert.NoError(t, err)
		assert.Equal(t, 10, f.Index)
	}
}

func TestInvalidOptions(t *testing.T) {
	size := image.Pt(8, 8)
	for message, options := range map[string]Options{
		"add --size":             {Raw: "gray"},
		"add --raw":              {Size: size},
		"unknown raw format":     {Raw: "rgb888", Size: size},
		"nv12 frames do not":     {Raw: "nv12", Size: size},
		"add --range":            {Raw: "yuyv", Size: size},
		"unknown colorspace":     {Colorspace: "bt2020"},
		"leave out --colorspace": {Raw: "bgrx", Size: size, Colorspace: "bt709"},
		"expected 8 to 16":       {BitDepth: 17},
		"have 8-bit samples":     {Raw: "gray", Size: size, BitDepth: 12},
		"unknown range":          {Range: "tv"},
		"always full range":      {Raw: "rgb", Size: size, Range: "limited"},
		"takes 24 bytes":         {Raw: "rgb", Size: size, RowStride: 8},
		"limit of 65535 pixels":  {Raw: "gray", Size: image.Pt(70000, 8)},
		"limit of 1024 MiB":      {Raw: "gray", Size: size, RowStride: 1 << 30},
	} {
		_, err := Open(nil, options)
		assert.ErrorContains(t, err, message)
	}
}

func TestStreamErrors(t *testing.T) {
	raw, y4m := makeStreams(t)["raw"], makeStreams(t)["Y4M"]
	assert.ErrorContains(t, requireOneResult(t, readPipe(t, raw.options)).err, "holds no frames")
	assert.ErrorContains(t, requireOneResult(t, readPipe(t, raw.options, y4m.header, y4m.frame)).err, "leave out --raw")
	assert.ErrorContains(t, requireOneResult(t, readPipe(t, Options{}, []byte("YUV4MPEG2 W4 H4 C420p10\n"))).err, "-pix_fmt yuv420p")
	assert.ErrorIs(t, requireOneResult(t, readPipe(t, Options{}, y4m.header, y4m.frame[1:])).err, errY4MSync)
}
