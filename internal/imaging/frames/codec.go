package frames

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"io"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// Commands that convert a file that the libraries cannot decode.
const (
	ffmpegCommand      = "ffmpeg -i INPUT OUTPUT.png"
	imageMagickCommand = "magick INPUT OUTPUT.png"
)

// unsupportedError describes a valid file that uses a feature that is not decoded.
type unsupportedError struct{ feature, command string }

func (e *unsupportedError) Error() string {
	return fmt.Sprintf("%s is not supported: convert the file with `%s`", e.feature, e.command)
}

// newAnimationError reports the frames of an animation that follow its first image.
func newAnimationError(format string, omittedCount int) error {
	return fmt.Errorf("only the first image of an animated %s is read, which omits %d more: "+
		"extract them with `ffmpeg -i INPUT -fps_mode passthrough %%04d.png`", format, omittedCount)
}

// codec is a library's decoder for one compressed format.
type codec struct {
	name         string
	decodeConfig func(io.Reader) (image.Config, error)
	decodeImage  func(io.Reader) (image.Image, error)
	// maxPixelsPerByte is the highest compression ratio that the format allows, or 0 if it is unbounded.
	// Libraries allocate the whole image from the header's size, so this is checked first.
	maxPixelsPerByte int
}

// decodeBytes is decodeSection for a file in one slice.
func (c *codec) decodeBytes(data []byte) (image.Image, error) {
	return c.decodeSection(bytes.NewReader(data), len(data))
}

// decodeSection decodes the first byteCount bytes of file, after checking the size in its header.
func (c *codec) decodeSection(file io.ReaderAt, byteCount int) (image.Image, error) {
	config, err := c.decodeHeader(io.NewSectionReader(file, 0, int64(byteCount)))
	if err != nil {
		return nil, err
	}
	if err := validateHeaderSize(config, byteCount, c.maxPixelsPerByte); err != nil {
		return nil, err
	}
	return decodeWithRecover(c, c.decodeImage, io.NewSectionReader(file, 0, int64(byteCount)))
}

func (c *codec) decodeHeader(r io.Reader) (image.Config, error) {
	config, err := decodeWithRecover(c, c.decodeConfig, r)
	if err != nil {
		return config, err
	}
	return config, pixels.CheckSize(image.Pt(config.Width, config.Height))
}

// validateHeaderSize rejects a large image that byteCount bytes cannot encode, that expands excessively,
// or that does not fit in memory. A failed allocation would end the process and lose the other results.
func validateHeaderSize(config image.Config, byteCount, maxPixelsPerByte int) error {
	const maxUncheckedPixels, maxUncheckedBytes, maxExpansion = 1 << 21, 128 << 20, 1000
	pixelCount := config.Width * config.Height
	if pixelCount <= maxUncheckedPixels {
		return nil
	}
	if maxPixelsPerByte > 0 && pixelCount/maxPixelsPerByte > byteCount {
		return fmt.Errorf("%d bytes cannot hold the %dx%d pixels that the header states: %w", byteCount, config.Width, config.Height, errTruncatedData)
	}
	decodedBytes := int64(pixelCount) * getPixelBytes(config.ColorModel)
	if decodedBytes > maxUncheckedBytes && decodedBytes/maxExpansion > int64(byteCount) {
		return fmt.Errorf("%d bytes would expand to %dx%d pixels in %d MiB, over the limit of %d times the file's size: use a smaller image",
			byteCount, config.Width, config.Height, decodedBytes>>20, maxExpansion)
	}
	// The decoder's buffers and the converted copy take about as much memory as the image.
	if !canAllocate(2 * decodedBytes) {
		return fmt.Errorf("%dx%d pixels need about %d MiB, which is over this process's memory limit: use a smaller image",
			config.Width, config.Height, 2*decodedBytes>>20)
	}
	return nil
}

func getPixelBytes(model color.Model) int64 {
	if _, ok := model.(color.Palette); ok {
		return 1
	}
	switch model {
	case color.GrayModel:
		return 1
	case color.Gray16Model:
		return 2
	case color.YCbCrModel:
		return 3
	case color.RGBA64Model, color.NRGBA64Model:
		return 8
	}
	return 4
}

// libraryError is a decoder's error. It does not unwrap, so that io.EOF in it is not taken as the end of the input.
type libraryError struct {
	format string
	cause  error
}

func (e *libraryError) Error() string {
	return fmt.Sprintf("cannot decode the %s data (%v): if other programs open the file, convert it with `%s`", e.format, e.cause, ffmpegCommand)
}

// decodeWithRecover converts a panic in the library to an error, so that one corrupt file cannot end the run.
func decodeWithRecover[T any](c *codec, decode func(io.Reader) (T, error), r io.Reader) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = &libraryError{format: c.name, cause: err}
		}
	}()
	return decode(r)
}
