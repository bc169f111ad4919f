package frames

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readTestFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func TestFileVariantsMatchOtherDecoders(t *testing.T) {
	const jpegTolerance = 11 // Decoders upsample chroma differently.
	for name, c := range map[string]struct {
		options   Options
		tolerance int
	}{
		"jpeg-preview-appended.jpg":   {tolerance: jpegTolerance},
		"jpeg-no-end-marker.jpg":      {tolerance: jpegTolerance},
		"mjpeg-no-end-markers.mjpeg":  {tolerance: jpegTolerance},
		"mjpeg-multipart.mjpeg":       {tolerance: jpegTolerance},
		"png-profile-checksum.png":    {},
		"png-extra-pixel-data.png":    {},
		"png-orientation-in-text.png": {},
		"tiff-fourth-sample.tif":      {},
		"bmp-unused-byte-v5.bmp":      {},
		"bmp-bit-fields.bmp":          {},
		"raw-rgbx-32x24.raw":          {options: Options{Raw: "rgbx", Size: image.Pt(32, 24)}},
		"raw-bt709-64x16.yuv":         {options: Options{Raw: "yuv420", Size: image.Pt(64, 16), Range: "limited", Colorspace: "bt709"}, tolerance: 3},
	} {
		t.Run(name, func(t *testing.T) {
			paths, err := filepath.Glob(filepath.Join("testdata", strings.TrimSuffix(name, filepath.Ext(name))+".expected.*"))
			require.NoError(t, err)
			expected := readPaths(t, Options{}, paths...)
			require.NotEmpty(t, requirePixels(t, expected))
			for _, read := range fileAndPipe {
				actual := read(t, c.options, readTestFile(t, name))
				require.Len(t, requirePixels(t, actual), len(expected))
				for i := range expected {
					require.Equal(t, expected[i].size, actual[i].size)
					_, maxDifference := computeDifference(t, expected[i].pix, actual[i].pix)
					assert.LessOrEqual(t, maxDifference, c.tolerance)
				}
			}
		})
	}
}

// encodeTIFF returns a little-endian file with one uncompressed 2x1 page for each map of short fields. Each page uses strip.
func encodeTIFF(strip []byte, pages ...map[uint16]uint16) []byte {
	data := append([]byte("II*\x00\x00\x00\x00\x00"), strip...)
	link := 4
	for _, overrides := range pages {
		fields := map[uint16]uint16{256: 2, 257: 1, 258: 8, 262: 1, 273: 8, 279: uint16(len(strip))}
		maps.Copy(fields, overrides)
		binary.LittleEndian.PutUint32(data[link:], uint32(len(data)))
		data = binary.LittleEndian.AppendUint16(data, uint16(len(fields)))
		for _, tag := range slices.Sorted(maps.Keys(fields)) {
			data, _ = binary.Append(data, binary.LittleEndian, [6]uint16{tag, 3, 1, 0, fields[tag], 0})
		}
		link, data = len(data), append(data, 0, 0, 0, 0)
	}
	return data
}

func overwrite(data []byte, offset int, replacement string) []byte {
	return slices.Concat(data[:offset], []byte(replacement), data[offset+len(replacement):])
}

func TestUnsupportedFeatureIsNamedWithCommand(t *testing.T) {
	bmpData, jpegData := readTestFile(t, "bmp-bit-fields.bmp"), encodeJPEG(t, generateImage(0, 8, 8))
	frameHeader, strip := bytes.Index(jpegData, []byte{0xff, 0xc0}), []byte{1, 2, 3, 4}
	for feature, data := range map[string][]byte{
		"restart markers":       readTestFile(t, "jpeg-progressive-restarts-420.jpg"),
		"arithmetic coding":     overwrite(jpegData, frameHeader+1, "\xc9"),
		"lossless":              overwrite(jpegData, frameHeader+1, "\xc3"),
		"JPEG with 12 bits":     overwrite(jpegData, frameHeader+4, "\x0c"),
		"separate color planes": readTestFile(t, "tiff-planes-tiled.tif"),
		"two-dimensional":       readTestFile(t, "tiff-fax-2d.tif"),
		"byte-aligned":          readTestFile(t, "tiff-fax-aligned.tif"),
		"JPEG compression":      readTestFile(t, "tiff-jpeg.tif"),
		"gray with alpha":       encodeTIFF(strip, map[uint16]uint16{samplesPerPixelTag: 2}),
		"reversed bit order":    encodeTIFF(strip, map[uint16]uint16{fillOrderTag: 2}),
		"TIFF with 12 bits":     encodeTIFF(strip, map[uint16]uint16{bitsPerSampleTag: 12}),
		"signed samples":        encodeTIFF(strip, map[uint16]uint16{sampleFormatTag: 2}),
		"camera raw":            encodeTIFF(strip, map[uint16]uint16{subfileTypeTag: 1}),
		"BigTIFF":               []byte("II+\x00\x08\x00\x00\x00"),
		"16 bits per pixel":     overwrite(bmpData, 28, "\x10"),
		"run-length":            overwrite(bmpData, 30, "\x01"),
		"bit fields other":      overwrite(bmpData, 54, "\xff\x00\x00"),
		"animated WebP":         []byte("RIFF\x0c\x00\x00\x00WEBPANIM\x00\x00\x00\x00"),
	} {
		for _, read := range fileAndPipe {
			err := requireOneResult(t, read(t, Options{}, data)).err
			require.ErrorContains(t, err, feature)
			assert.ErrorContains(t, err, "convert the file with `")
			assert.NotErrorIs(t, err, ErrCorrupt, feature)
		}
	}
}

func TestBMPHeaderVariants(t *testing.T) {
	data := readTestFile(t, "bmp-unused-byte-v5.bmp")
	expected := requireOneImage(t, readFile(t, Options{}, data))
	withAlphaMask := overwrite(data, 66, "\x00\x00\x00\xff")
	for name, variant := range map[string][]byte{
		"reserved field":    overwrite(data, 6, "abcd"),
		"wrong file size":   overwrite(data, 2, "\x00\x00"),
		"all alpha is zero": withAlphaMask,
		"no alpha mask":     overwrite(data, len(data)-1, "\x80"),
		"gap before pixels": overwrite(slices.Insert(slices.Clone(data), 138, 7, 7), 10, "\x8c"),
	} {
		assert.Equal(t, expected, requireOneImage(t, readFile(t, Options{}, variant)), name)
	}
	// The last stored pixel is the top right one.
	onePixelOpaque := bytes.Repeat([]byte{255}, len(expected))
	copy(onePixelOpaque[3*31:], expected[3*31:3*32])
	assert.Equal(t, onePixelOpaque, requireOneImage(t, readFile(t, Options{}, overwrite(withAlphaMask, len(data)-1, "\xff"))))
}

func insertPNGChunk(data []byte, kind, payload string) []byte {
	const afterHeader = 33
	return slices.Concat(data[:afterHeader], encodePNGChunk(kind, []byte(payload)), data[afterHeader:])
}

func TestPNGOrientationInEachTextChunk(t *testing.T) {
	data := encodePNG(t, generateImage(0, 3, 2))
	profile := "\nexif\n  32\n" + hex.EncodeToString(append([]byte(exifPrefix), encodeTIFFBlock(orientationTag, 6)...))
	var compressed bytes.Buffer
	writer := zlib.NewWriter(&compressed)
	_, _ = writer.Write([]byte(profile))
	require.NoError(t, writer.Close())
	for _, chunk := range [][2]string{
		{"tEXt", "Raw profile type APP1\x00" + profile},
		{"iTXt", "Raw profile type exif\x00\x01\x00en\x00\x00" + compressed.String()},
		{"iTXt", "XML:com.adobe.xmp\x00\x00\x00\x00\x00<tiff:Orientation>6</tiff:Orientation>"},
	} {
		rotated := insertPNGChunk(data, chunk[0], chunk[1])
		assert.Equal(t, image.Pt(2, 3), requireOneResult(t, readFile(t, Options{}, rotated)).size, chunk)
		overridden := insertPNGChunk(rotated, "eXIf", string(encodeTIFFBlock(orientationTag, 1)))
		assert.Equal(t, image.Pt(3, 2), requireOneResult(t, readFile(t, Options{}, overridden)).size, chunk)
	}
}

func TestCorruptPNGPixelDataIsRejected(t *testing.T) {
	data := readTestFile(t, "png-extra-pixel-data.png")
	assert.Error(t, requireOneResult(t, readFile(t, Options{}, overwrite(data, len(data)-14, "xx"))).err)
}

func TestConcatenatedFiles(t *testing.T) {
	first, second := generateImage(0, 7, 5), generateImage(1, 4, 6)
	secondFiles := encodeLosslessFiles(t, second)
	for name, data := range encodeLosslessFiles(t, first) {
		for _, read := range fileAndPipe {
			for _, gap := range []string{"", "\n", "\x89", "BI\r\n", strings.Repeat("\x00", 100)} {
				results := read(t, Options{}, data, []byte(gap), secondFiles[name], []byte(gap), data)
				assert.Equal(t, [][]byte{first.Pix, second.Pix, first.Pix}, requirePixels(t, results), "%s %q", name, gap)
			}
			results := read(t, Options{}, data, secondFiles[name][1:], data)
			require.Len(t, results, 3, name)
			assert.ErrorContains(t, results[1].err, "no "+name+" signature")
			assert.Equal(t, first.Pix, results[2].pix)

			jpegData := encodeJPEG(t, second)
			for _, results := range [][]result{read(t, Options{}, data, jpegData), read(t, Options{}, jpegData, data)} {
				require.GreaterOrEqual(t, len(results), 2, name)
				assert.ErrorContains(t, results[1].err, "follows images of another format")
			}
		}
	}
}

func TestMultiPageTIFF(t *testing.T) {
	data := encodeTIFF([]byte{10, 20}, nil, map[uint16]uint16{subfileTypeTag: 1}, map[uint16]uint16{photometricTag: whiteIsZero})
	results := readFile(t, Options{Gray: true}, data)
	assert.Equal(t, [][]byte{{10, 20}, {245, 235}}, requirePixels(t, results))
	assert.True(t, strings.HasSuffix(results[0].name, "#0"))

	cyclic := overwrite(data, len(data)-4, "\x0a")
	assert.Len(t, requirePixels(t, readFile(t, Options{}, cyclic)), 2)

	results = readFile(t, Options{}, data[:len(data)-20])
	require.Len(t, results, 2)
	assert.NoError(t, results[0].err)
	assert.ErrorIs(t, results[1].err, errTruncatedData)
}

func TestSmallerJPEGFramesAreNotPreviews(t *testing.T) {
	large, small := encodeJPEG(t, generateImage(0, 32, 24)), encodeJPEG(t, generateImage(1, 8, 8))
	photograph := encodeJPEG(t, generateImage(0, 32, 24), encodeEXIFSegment(1, nil))
	smallPhotograph := encodeJPEG(t, generateImage(1, 16, 12), encodeEXIFSegment(1, nil))
	boundary := []byte("\r\n--b\r\nContent-Type: image/jpeg\r\n\r\n")
	assert.Len(t, requirePixels(t, readPipe(t, Options{}, photograph, small)), 2)
	for _, read := range fileAndPipe {
		assert.Len(t, requirePixels(t, read(t, Options{}, photograph, smallPhotograph)), 2)
		assert.Len(t, requirePixels(t, read(t, Options{}, boundary, large, boundary, small, boundary)), 2)
		assert.Len(t, requirePixels(t, read(t, Options{}, large, boundary, large, boundary, small)), 3)
	}
}

func TestProgressiveJPEGWithoutLaterScansIsRejected(t *testing.T) {
	data := encodeJPEG(t, generateImage(0, 8, 8))
	progressive := overwrite(data, bytes.Index(data, []byte{0xff, 0xc0})+1, "\xc2")
	scanned := scanJPEG(&lookaheadBuffer{reader: bytes.NewReader(progressive[:len(progressive)-2])})
	scanned.deferMissingEnd()
	assert.Error(t, scanned.err)
}

func TestTIFFAndWebPOrientation(t *testing.T) {
	rotated := encodeTIFF([]byte{10, 20}, map[uint16]uint16{orientationTag: 8})
	r := requireOneResult(t, readFile(t, Options{Gray: true}, rotated))
	assert.Equal(t, image.Pt(1, 2), r.size)
	assert.Equal(t, []byte{20, 10}, r.pix)

	// A lossless 2x1 image whose five prefix codes each have one symbol, followed by little-endian EXIF.
	webpData := slices.Concat([]byte("RIFF\x00\x00\x00\x00WEBPVP8L\x08\x00\x00\x00\x2f\x01\x00\x00\x00\x88\x88\x08EXIF"),
		binary.LittleEndian.AppendUint32(nil, uint32(len(rotated))), rotated)
	binary.LittleEndian.PutUint32(webpData[4:], uint32(len(webpData)-8))
	assert.Equal(t, image.Pt(1, 2), requireOneResult(t, readFile(t, Options{}, webpData)).size)
}

func TestTIFFSignatureInMakerNoteIsNotAnotherFile(t *testing.T) {
	const exifIFDTag = 34665
	length := len(encodeTIFF([]byte{1, 2}, map[uint16]uint16{exifIFDTag: 0}))
	// The EXIF directory has one maker note of 8 bytes, which follows it.
	exif, _ := binary.Append(nil, binary.LittleEndian, [9]uint16{1, 37500, 7, 8, 0, uint16(length + 18), 0, 0, 0})
	data := slices.Concat(encodeTIFF([]byte{1, 2}, map[uint16]uint16{exifIFDTag: uint16(length)}), exif, []byte("MM\x00*\x00\x00\x00\x08"))
	assert.Equal(t, []byte{1, 2}, requireOneImage(t, readFile(t, Options{Gray: true}, data)))
}

func TestJPEGMetadataVariants(t *testing.T) {
	img, preview := generateImage(0, 32, 24), encodeJPEG(t, generateImage(1, 8, 6))
	twoEXIFSegments := encodeJPEG(t, img, encodeEXIFSegment(6, nil), encodeEXIFSegment(1, nil))
	assert.Equal(t, image.Pt(24, 32), requireOneResult(t, readFile(t, Options{}, twoEXIFSegments)).size)

	photoshopThumbnail := encodeJPEG(t, img, encodeSegment(photoshopMarker, preview), []byte("padding"))
	assert.Equal(t, decodeJPEGs(t, encodeJPEG(t, img)), requirePixels(t, readFile(t, Options{}, photoshopThumbnail)))

	assert.Len(t, requirePixels(t, readFile(t, Options{}, twoEXIFSegments, preview, preview, preview)), 3, "only one can be a preview")
}

func TestFileNamedDashInDirectoryIsNotStandardInput(t *testing.T) {
	t.Chdir(t.TempDir())
	img := generateImage(0, 4, 4)
	writeFile(t, "-", encodePNG(t, img))
	assert.Equal(t, img.Pix, requireOneImage(t, readPaths(t, Options{Stdin: strings.NewReader("")}, ".")))
}
