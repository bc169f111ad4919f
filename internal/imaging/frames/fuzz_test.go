package frames

import (
	"bytes"
	"image"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

// fuzzPipe checks that any input gives complete images or errors, and the same ones however a pipe divides it.
// The prefix is fixed, so that the fuzzer stays on one parser.
func fuzzPipe(f *testing.F, prefix string, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed[len(prefix):])
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		data := append([]byte(prefix), rest...)
		complete := readPipe(t, Options{}, data)
		require.NotEmpty(t, complete)
		require.Equal(t, complete, readPaths(t, Options{Stdin: iotest.OneByteReader(bytes.NewReader(data))}, "-"))
	})
}

func FuzzJPEG(f *testing.F) {
	tiny := encodeJPEG(f, image.NewGray(image.Rect(0, 0, 3, 2)))
	multiImage := encodeJPEG(f, generateImage(0, 3, 2), encodeEXIFSegment(6, tiny), encodeSegment(0xe2, []byte("MPF\x00"), encodeTIFFBlock(0xb001, 2)))
	fuzzPipe(f, jpegSignature, tiny, slices.Concat(tiny[:30], tiny, []byte("gap"), tiny), slices.Concat(multiImage, tiny))
}

// FuzzMJPEG leaves the slow decoder out, to try many more ways of splitting a stream.
func FuzzMJPEG(f *testing.F) {
	frame := []byte("\xff\xd8\xff\xc0\x00\x0b\x08\x00\x02\x00\x02\x01\x01\x11\x00\xff\xda\x00\x02scan\xff\xd9")
	described := slices.Concat(frame[:2], encodeEXIFSegment(6, frame), encodeSegment(0xe2, []byte("MPF\x00"), encodeTIFFBlock(0xb001, 2)), frame[2:])
	f.Add(slices.Concat(frame, frame[:9], frame, []byte("gap"), frame))
	f.Add(slices.Concat(described, frame, frame))
	split := func(r io.Reader) (all []any) {
		sequence := jpegSequence{in: &input{isPipe: true, isStream: true}, buffer: lookaheadBuffer{reader: r, buffer: make([]byte, 16)}}
		for frame := (Frame{}); sequence.next(&frame) == nil; frame = (Frame{Index: frame.Index + 1}) {
			all = append(all, string(frame.data), frame.decoder, frame.err)
		}
		return all
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Equal(t, split(bytes.NewReader(data)), split(iotest.OneByteReader(bytes.NewReader(data))))
	})
}

func FuzzPNG(f *testing.F) {
	tiny := encodePNG(f, generateImage(0, 3, 2))
	fuzzPipe(f, pngSignature, readTestFile(f, "png-extra-pixel-data.png"), insertPNGChunk(encode16BitFiles(f, [2]uint16{1, 2})["PNG"], "sBIT", "\x0c"),
		slices.Concat(tiny, tiny[:33], encodePNGChunk("eXIf", encodeTIFFBlock(0x0112, 6)), tiny[33:]))
}

func FuzzPNM(f *testing.F) {
	var seeds [][]byte
	for _, text := range pnmSamples {
		seeds = append(seeds, []byte(text))
	}
	fuzzPipe(f, "P", seeds...)
}

func FuzzY4M(f *testing.F) {
	fuzzPipe(f, y4mSignature, []byte("YUV4MPEG2 W3 H1 C420jpeg XCOLORRANGE=FULL\nFRAME\nabcdefgFRAME\nab"),
		[]byte("YUV4MPEG2 W5 H1 C411\nFRAME\nabcdefghi"), []byte("YUV4MPEG2 W1 H1 Cmono\nFRAME\na"))
}

func FuzzIDX(f *testing.F) {
	fuzzPipe(f, "\x00\x00", encodeIDX(sequentialBytes, 2, 2, 3), encodeIDX(sequentialBytes, 1, 2, 2, 3))
}

func FuzzNPY(f *testing.F) {
	fuzzPipe(f, npySignature, encodeNPY("<u2", "True", "1, 3, 1, 2", sequentialBytes),
		encodeNPY("|u1", "False", "3, 4", sequentialBytes), encodeNPY("|u1", "True", "2, 1, 2, 3", sequentialBytes))
}

func FuzzExif(f *testing.F) {
	f.Add(encodeTIFFBlock(0x0112, 6))
	f.Add(append([]byte("RIFF\x00\x00\x00\x00WEBPEXIF\x1a\x00\x00\x00"), encodeTIFFBlock(0x0112, 6)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.GreaterOrEqual(t, readTIFFField(data, orientationTag), 0)
		require.GreaterOrEqual(t, readTIFFField(findWebPEXIF(data), orientationTag), 0)
	})
}

func FuzzRaw(f *testing.F) {
	formats := ListRawFormats()
	for i := range formats {
		f.Add(uint8(i), uint8(3), uint8(3), uint8(13), false, generateNoise(0, 100))
	}
	f.Fuzz(func(t *testing.T, format, width, height, rowBytes uint8, gray bool, data []byte) {
		options := Options{Raw: formats[int(format)%len(formats)], Size: image.Pt(int(width), int(height)), RowStride: int(rowBytes), Range: fullRange, Gray: gray}
		if _, err := Open(nil, options); err != nil {
			return
		}
		results := readPipe(t, options, data)
		for _, r := range results[:len(results)-1] {
			require.NoError(t, r.err)
			require.Equal(t, options.Size, r.size)
		}
	})
}

func FuzzTIFF(f *testing.F) {
	pages := encodeTIFF([]byte{1, 2, 3, 4}, nil, map[uint16]uint16{bitsPerSampleTag: 16, maxSampleValueTag: 4095, 34665: 12})
	fuzzPipe(f, "II*\x00", slices.Concat(pages, pages), encodeLosslessFiles(f, generateImage(0, 3, 2))["TIFF"])
}

func FuzzBMP(f *testing.F) {
	tiny := encodeLosslessFiles(f, generateImage(0, 3, 2))["BMP"]
	fuzzPipe(f, "BM", slices.Concat(tiny, tiny), overwrite(readTestFile(f, "bmp-unused-byte-v5.bmp"), 22, "\x01")[:266])
}

func FuzzGIF(f *testing.F) {
	const frame = "!\xf9\x04\x00\x00\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02\x44\x01\x00"
	fuzzPipe(f, "GIF89a", []byte("GIF89a\x02\x00\x01\x00\x80\x00\x00abcdef"+frame+frame+";"))
}

func FuzzPNGText(f *testing.F) {
	f.Add([]byte("Raw profile type exif\x00\x00\x00\x00\x00exif 4 4d4d002a"))
	f.Add([]byte("XML:com.adobe.xmp\x00\x00\x00\x00\x00tiff:Orientation='6'"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, kind := range []string{"tEXt", "zTXt", "iTXt"} {
			require.GreaterOrEqual(t, parseTextOrientation(kind, payload), 0)
		}
	})
}
