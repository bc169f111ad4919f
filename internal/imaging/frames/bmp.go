package frames

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"slices"

	"golang.org/x/image/bmp"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

var bmpCodec = &codec{name: "BMP", decodeConfig: bmp.DecodeConfig, decodeImage: bmp.Decode, maxPixelsPerByte: 8}

var errBMPHeader = errors.New("the BMP header is corrupt: save the image again")

// The lengths of BITMAPFILEHEADER, BITMAPINFOHEADER and BITMAPV4HEADER.
const bmpFileHeaderBytes, bmpInfoHeaderBytes, bmpV4HeaderBytes = 14, 40, 108

// Values of bmpHeader.Compression.
const bmpUncompressed, bmpBitFields, bmpAlphaBitFields = 0, 3, 6

// bmpHeader is BITMAPFILEHEADER followed by BITMAPINFOHEADER.
type bmpHeader struct {
	Signature                       [2]byte
	FileSize, Reserved, PixelOffset uint32
	InfoSize                        uint32
	Width, Height                   int32
	PlaneCount, BitCount            uint16
	Compression, ImageSize          uint32
	Resolution                      [2]uint32
	ColorCount, ImportantColorCount uint32
}

type bmpDecoder struct{}

func openBMP(in *input) error {
	in.readConcatenated("BMP", bmpSignatures, func(f *Frame) error { return readBMP(in, f) })
	return nil
}

// readBMP stores the file in f.data with a canonical header. The library accepts few header variants, and
// takes the fourth byte of a pixel as alpha exactly when the header is longer than BITMAPINFOHEADER.
func readBMP(in *input, f *Frame) error {
	var header bmpHeader
	if err := binary.Read(in, binary.LittleEndian, &header); err != nil {
		return toUnexpectedEOF(err)
	}
	if feature := header.findUnsupportedFeature(); feature != "" {
		return &unsupportedError{feature: feature, command: ffmpegCommand}
	}
	size := image.Pt(int(header.Width), int(max(header.Height, -header.Height)))
	if err := pixels.CheckSize(size); err != nil {
		return err
	}
	if header.PixelOffset < bmpFileHeaderBytes+header.InfoSize || header.PixelOffset > maxBytes {
		return errBMPHeader
	}
	extra, err := in.appendExactly(nil, int(header.PixelOffset)-bmpFileHeaderBytes-bmpInfoHeaderBytes)
	if err != nil {
		return err
	}
	hasAlpha, err := header.parseMasks(extra)
	if err != nil {
		return err
	}
	var tail []byte // The palette, or the rest of a BITMAPV4HEADER.
	canonical := header
	canonical.InfoSize, canonical.Compression, canonical.ColorCount = bmpInfoHeaderBytes, bmpUncompressed, 0
	if hasAlpha {
		canonical.InfoSize, tail = bmpV4HeaderBytes, make([]byte, bmpV4HeaderBytes-bmpInfoHeaderBytes)
	} else if header.BitCount <= 8 {
		tail = make([]byte, 4<<header.BitCount)
		copy(tail, extra[header.InfoSize-bmpInfoHeaderBytes:])
	}
	canonical.PixelOffset = bmpFileHeaderBytes + bmpInfoHeaderBytes + uint32(len(tail))
	f.data, _ = binary.Append(f.data, binary.LittleEndian, canonical) // The header has a fixed size.
	rowBytes := (size.X*int(header.BitCount) + 31) / 32 * 4
	f.decoder = bmpDecoder{}
	f.data, err = in.appendExactly(append(f.data, tail...), rowBytes*size.Y)
	return err
}

func (h *bmpHeader) findUnsupportedFeature() string {
	switch {
	case !slices.Contains([]uint32{bmpInfoHeaderBytes, 52, 56, bmpV4HeaderBytes, 124}, h.InfoSize):
		return fmt.Sprintf("BMP with a header of %d bytes, as in OS/2,", h.InfoSize)
	case !slices.Contains([]uint16{1, 2, 4, 8, 24, 32}, h.BitCount):
		return fmt.Sprintf("BMP with %d bits per pixel", h.BitCount)
	case h.Compression != bmpUncompressed && h.Compression != bmpBitFields && h.Compression != bmpAlphaBitFields:
		return "BMP with run-length or other compression"
	}
	return ""
}

// parseMasks checks the channel masks at the start of extra, the bytes that follow BITMAPINFOHEADER.
func (h *bmpHeader) parseMasks(extra []byte) (hasAlpha bool, err error) {
	const colorMasks, alphaMask = "\x00\x00\xff\x00\x00\xff\x00\x00\xff\x00\x00\x00", "\x00\x00\x00\xff"
	masks := make([]byte, len(colorMasks+alphaMask))
	copy(masks, extra)
	if h.Compression != bmpUncompressed && string(masks[:len(colorMasks)]) != colorMasks {
		return false, &unsupportedError{feature: "BMP with bit fields other than 8-bit B, G, R", command: imageMagickCommand}
	}
	hasAlphaField := h.InfoSize >= bmpInfoHeaderBytes+uint32(len(masks)) || h.Compression == bmpAlphaBitFields
	return h.BitCount == 32 && hasAlphaField && string(masks[len(colorMasks):]) == alphaMask, nil
}

// decode treats alpha that is zero in every pixel as unused, as browsers do.
func (bmpDecoder) decode(f *Frame) (image.Image, error) {
	img, err := bmpCodec.decodeBytes(f.data)
	withAlpha, ok := img.(*image.NRGBA)
	if err != nil || !ok {
		return img, err
	}
	for i := 3; i < len(withAlpha.Pix); i += 4 {
		if withAlpha.Pix[i] != 0 {
			return img, nil
		}
	}
	setOpaque(withAlpha.Pix, 1)
	return img, nil
}
