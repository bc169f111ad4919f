package frames

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"slices"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

const (
	pngSignature                          = "\x89PNG\r\n\x1a\n"
	pngChunkHeaderBytes, pngChecksumBytes = 8, 4
)

// Deflate packs at most 1032 bytes into one, and a byte holds at most 8 pixels.
var pngCodec = &codec{name: "PNG", decodeConfig: png.DecodeConfig, decodeImage: png.Decode, maxPixelsPerByte: 1032 * 8}

// pngDecoder holds the metadata of one PNG.
type pngDecoder struct {
	exifOrientation, textOrientation int
	significantBits                  int // from the sBIT chunk, or 0
}

func openPNG(in *input) error {
	in.readConcatenated("PNG", pngSignatures, func(f *Frame) error { return readPNGChunks(in, f) })
	return nil
}

// readPNGChunks keeps in f.data only the chunks that affect pixels, so that a corrupt ancillary chunk is harmless.
func readPNGChunks(in *input, f *Frame) (err error) {
	f.data, err = in.appendExactly(f.data, len(pngSignature))
	if err != nil {
		return err
	}
	decoder := &pngDecoder{}
	f.decoder = decoder
	for hasPixelData, omittedCount := false, 0; ; {
		start := len(f.data)
		f.data, err = in.appendExactly(f.data, pngChunkHeaderBytes)
		if err != nil {
			return err
		}
		length, kind := int(min(binary.BigEndian.Uint32(f.data[start:]), maxBytes)), string(f.data[start+4:])
		if kind == "IDAT" && !hasPixelData {
			if _, err := pngCodec.decodeHeader(bytes.NewReader(f.data)); err != nil {
				return err
			}
			hasPixelData = true
		}
		f.data, err = in.appendExactly(f.data, length+pngChecksumBytes)
		if err != nil {
			return err
		}
		switch {
		case kind == "IEND":
			if omittedCount > 0 {
				in.pendingErr = newAnimationError("PNG", omittedCount)
			}
			return nil
		case kind == "fcTL" && hasPixelData:
			omittedCount++
		}
		if isAncillary := kind[0]&0x20 != 0; isAncillary && kind != "tRNS" {
			decoder.parseAncillaryChunk(kind, f.data[start+pngChunkHeaderBytes:][:length])
			f.data = f.data[:start]
		}
	}
}

func (d *pngDecoder) parseAncillaryChunk(kind string, payload []byte) {
	switch kind {
	case "eXIf":
		d.exifOrientation = readTIFFField(bytes.TrimPrefix(payload, []byte(exifPrefix)), orientationTag)
	case "tEXt", "zTXt", "iTXt":
		if d.textOrientation == 0 {
			d.textOrientation = parseTextOrientation(kind, payload)
		}
	case "sBIT":
		if len(payload) > 0 {
			d.significantBits = int(payload[0])
		}
	}
}

func (d *pngDecoder) decode(f *Frame) (image.Image, error) {
	img, err := pngCodec.decodeBytes(f.data)
	if libraryErr, ok := errors.AsType[*libraryError](err); ok && errors.Is(libraryErr.cause, png.FormatError("too much pixel data")) {
		if trimmed := trimPNGPixelData(f.data); trimmed != nil {
			img, err = pngCodec.decodeBytes(trimmed)
		}
	}
	if err != nil {
		return nil, err
	}
	img = applyEXIFOrientation(img, cmp.Or(d.exifOrientation, d.textOrientation), f.options.Gray)
	if samples, ok := pixels.ViewSamples16(img); ok && d.significantBits >= pixels.MinBitDepth && d.significantBits <= pixels.MaxBitDepth {
		return pixels.WithMaxValue(img, findPNGMaxValue(samples, d.significantBits)), nil
	}
	return img, nil
}

// findPNGMaxValue returns the white level of samples with depth significant bits. The specification scales
// them to 16 bits, by shifting or in proportion, but camera software also stores them unscaled.
func findPNGMaxValue(samples pixels.Samples16, depth int) int {
	const maxValue16 = 1<<16 - 1
	maxValue, shift := 1<<depth-1, 16-depth
	isScaled, fitsDepth := true, true
	samples.ForEach(samples.Rect, func(value int, isAlpha bool) {
		if !isAlpha {
			code := value >> shift
			deviation := int64(value) - int64(code)*maxValue16/int64(maxValue)
			isScaled = isScaled && (value == code<<shift || deviation >= -1 && deviation <= 1)
			fitsDepth = fitsDepth && value <= maxValue
		}
	})
	if fitsDepth && !isScaled {
		return maxValue
	}
	return maxValue16
}

// trimPNGPixelData returns the PNG without the surplus bytes in its zlib stream, or nil if it is also corrupt.
// The library has already accepted the header, and data holds complete chunks.
func trimPNGPixelData(data []byte) []byte {
	trimmed, compressed := []byte(pngSignature), &bytes.Buffer{}
	var header []byte
	for rest := data[len(pngSignature):]; len(rest) > 0; {
		end := pngChunkHeaderBytes + int(binary.BigEndian.Uint32(rest))
		kind, payload := string(rest[4:pngChunkHeaderBytes]), rest[pngChunkHeaderBytes:end]
		switch {
		case crc32.ChecksumIEEE(rest[4:end]) != binary.BigEndian.Uint32(rest[end:]):
			return nil
		case kind == "IDAT":
			compressed.Write(payload)
		case kind != "IEND":
			trimmed = appendPNGChunk(trimmed, kind, payload)
		}
		if kind == "IHDR" && header == nil {
			header = payload
		}
		rest = rest[end+pngChecksumBytes:]
	}
	reader, err := zlib.NewReader(compressed)
	if err != nil {
		return nil
	}
	var recompressed bytes.Buffer
	writer, _ := zlib.NewWriterLevel(&recompressed, zlib.BestSpeed) // The level is valid.
	if _, err := io.CopyN(writer, reader, countPNGPixelBytes(header)); err != nil || writer.Close() != nil {
		return nil
	}
	return appendPNGChunk(appendPNGChunk(trimmed, "IDAT", recompressed.Bytes()), "IEND", nil)
}

// countPNGPixelBytes returns the length of the filtered rows that an IHDR payload describes.
func countPNGPixelBytes(header []byte) (total int64) {
	width, height := int64(binary.BigEndian.Uint32(header)), int64(binary.BigEndian.Uint32(header[4:]))
	pixelBits := int64(header[8]) * map[byte]int64{0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[header[9]]
	// Each pass is its first column, first row, column step and row step.
	passes := [][4]int64{{0, 0, 1, 1}}
	if isInterlaced := header[12] == 1; isInterlaced {
		passes = [][4]int64{{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}}
	}
	for _, pass := range passes {
		columnCount, rowCount := (width-pass[0]+pass[2]-1)/pass[2], (height-pass[1]+pass[3]-1)/pass[3]
		if columnCount > 0 {
			total += rowCount * (1 + (columnCount*pixelBits+7)/8)
		}
	}
	return total
}

func appendPNGChunk(out []byte, kind string, payload []byte) []byte {
	body := slices.Concat([]byte(kind), payload)
	out = append(binary.BigEndian.AppendUint32(out, uint32(len(payload))), body...)
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(body))
}
