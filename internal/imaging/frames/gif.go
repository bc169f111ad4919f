package frames

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"io"
)

var gifCodec = &codec{name: "GIF", decodeConfig: gif.DecodeConfig, decodeImage: gif.Decode, maxPixelsPerByte: 4096}

type gifDecoder struct{}

func openGIF(in *input) error {
	in.readConcatenated("GIF", gifSignatures, func(f *Frame) error {
		frameCount, err := readGIFBlocks(in, f)
		if err != nil {
			return err
		}
		if frameCount > 1 {
			in.pendingErr = newAnimationError("GIF", frameCount-1)
		}
		f.decoder = gifDecoder{}
		return nil
	})
	return nil
}

// readGIFBlocks appends one GIF to f.data, up to its trailer, and counts its frames.
func readGIFBlocks(in *input, f *Frame) (frameCount int, err error) {
	const headerBytes, descriptorBytes, extension, descriptor, trailer = 13, 9, '!', ',', ';'
	// readLastByte appends n bytes and returns the last. It returns 0 once there is an error.
	readLastByte := func(n int) byte {
		if err == nil {
			f.data, err = in.appendExactly(f.data, n)
		}
		if err != nil {
			return 0
		}
		return f.data[len(f.data)-1]
	}
	getPaletteBytes := func(flags byte) int { return int(flags>>7) * 3 << (flags&7 + 1) }
	screenFlags := readLastByte(headerBytes - 2)
	readLastByte(2 + getPaletteBytes(screenFlags))
	if err == nil {
		_, err = gifCodec.decodeHeader(bytes.NewReader(f.data))
	}
	for err == nil {
		if frameCount > 0 && errors.Is(in.checkEOF(), io.EOF) {
			break // Some encoders omit the trailer.
		}
		switch readLastByte(1) {
		case trailer:
			return frameCount, nil
		case extension:
			readLastByte(1)
		case descriptor:
			frameCount++
			readLastByte(getPaletteBytes(readLastByte(descriptorBytes)) + 1)
		default:
			continue // Padding between blocks.
		}
		for length := readLastByte(1); length > 0; {
			length = readLastByte(int(length) + 1)
		}
	}
	return frameCount, err
}

// decode returns the first frame on the file's canvas, which it need not fill.
func (gifDecoder) decode(f *Frame) (image.Image, error) {
	config, err := gifCodec.decodeHeader(bytes.NewReader(f.data))
	if err != nil {
		return nil, err
	}
	first, err := gifCodec.decodeBytes(f.data)
	bounds := image.Rect(0, 0, config.Width, config.Height)
	if err != nil || first.Bounds() == bounds {
		return first, err
	}
	config.ColorModel = color.RGBAModel
	if err := validateHeaderSize(config, len(f.data), 0); err != nil {
		return nil, err
	}
	canvas := image.NewRGBA(bounds)
	draw.Draw(canvas, bounds, first, image.Point{}, draw.Src)
	return canvas, nil
}
