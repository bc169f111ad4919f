package frames

import (
	"fmt"
	"image"
	"math/bits"
	"slices"

	"golang.org/x/image/tiff"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// Tags of TIFF 6.0.
const (
	subfileTypeTag     = 254
	bitsPerSampleTag   = 258
	compressionTag     = 259
	photometricTag     = 262
	fillOrderTag       = 266
	samplesPerPixelTag = 277
	maxSampleValueTag  = 281
	planarConfigTag    = 284
	t4OptionsTag       = 292
	extraSamplesTag    = 338
	sampleFormatTag    = 339
)

// Values of photometricTag and compressionTag.
const (
	whiteIsZero, blackIsZero, rgbPhotometric, palettePhotometric = 0, 1, 2, 3
	group3Compression, group4Compression                         = 3, 4
)

var tiffCodec = &codec{name: "TIFF", decodeConfig: tiff.DecodeConfig, decodeImage: tiff.Decode, maxPixelsPerByte: 1 << 16}

// tiffPage decodes one page. The pages of a file share its bytes.
type tiffPage struct{ ifd }

func openTIFF(in *input) error {
	var pages []ifd
	var directoryErr error // It follows the pages that were readable.
	readPage := func(f *Frame) error {
		if len(pages) == 0 {
			return directoryErr
		}
		f.decoder, pages = tiffPage{pages[0]}, pages[1:]
		return nil
	}
	in.readConcatenated("TIFF", tiffSignatures, func(f *Frame) error {
		pages, directoryErr = readTIFFFile(in)
		pages = slices.DeleteFunc(pages, ifd.isThumbnailOrMask)
		if len(pages) == 0 && directoryErr == nil {
			return &unsupportedError{feature: "TIFF whose pages are all thumbnails, as in camera raw files,", command: imageMagickCommand}
		}
		if f.Index == 0 && len(pages) > 1 && !in.isPipe {
			in.imageCount, f.isMultiImage = len(pages), true
		}
		return readPage(f)
	})
	readFile := in.readNext
	in.readNext = func(f *Frame) error {
		if len(pages) > 0 || directoryErr != nil {
			return readPage(f)
		}
		return readFile(f)
	}
	return nil
}

func (d ifd) isThumbnailOrMask() bool {
	const reducedResolution, transparencyMask = 1, 4
	return d.getValue(subfileTypeTag, 0)&(reducedResolution|transparencyMask) != 0
}

func (p tiffPage) isFax() bool {
	compression := p.getValue(compressionTag, 1)
	return compression == group3Compression || compression == group4Compression
}

// findUnsupportedFeature names a feature for which the library returns an error or wrong pixels.
func (p tiffPage) findUnsupportedFeature() string {
	compression, photometric := p.getValue(compressionTag, 1), p.getValue(photometricTag, whiteIsZero)
	sampleBits, sampleCount := p.getValue(bitsPerSampleTag, 1), p.getValue(samplesPerPixelTag, 1)
	faxOptions := p.getValue(t4OptionsTag, 0)
	switch {
	case compression == 6 || compression == 7:
		return "JPEG compression"
	case !slices.Contains([]uint32{0, 1, group3Compression, group4Compression, 5, 8, 32773, 32946}, compression):
		return fmt.Sprintf("compression type %d", compression)
	case compression == group3Compression && faxOptions&1 != 0:
		return "two-dimensional Group 3 coding"
	case compression == group3Compression && faxOptions&4 != 0:
		return "byte-aligned Group 3 coding"
	case photometric > palettePhotometric:
		return fmt.Sprintf("CMYK, YCbCr, Lab or raw color (photometric interpretation %d)", photometric)
	case p.getValue(sampleFormatTag, 1) != 1:
		return "floating-point or signed samples"
	case sampleBits != 1 && sampleBits != 8 && sampleBits != 16, photometric == palettePhotometric && sampleBits == 16:
		return fmt.Sprintf("%d bits per sample", sampleBits)
	case sampleCount > 1 && p.getValue(planarConfigTag, 1) != 1:
		return "separate color planes"
	case sampleCount > 4, sampleCount > 1 && photometric != rgbPhotometric:
		return fmt.Sprintf("gray with alpha or extra channels (%d samples per pixel)", sampleCount)
	case !p.isFax() && p.getValue(fillOrderTag, 1) != 1:
		return "reversed bit order"
	}
	return ""
}

func (p tiffPage) decode(f *Frame) (image.Image, error) {
	const unspecifiedSample, straightAlpha = 0, 2
	if feature := p.findUnsupportedFeature(); feature != "" {
		return nil, &unsupportedError{feature: "TIFF with " + feature, command: imageMagickCommand}
	}
	// The library accepts a fourth sample only as alpha. Writers that omit the tag mean straight alpha.
	directory, extraSample := p.ifd, p.getValue(extraSamplesTag, straightAlpha)
	hasFourthSample := p.getValue(samplesPerPixelTag, 1) == 4
	if hasFourthSample && (extraSample == unspecifiedSample || extraSample == straightAlpha) {
		directory = p.withField(extraSamplesTag, straightAlpha)
	}
	img, err := tiffCodec.decodeSection(directory.makeFirstPage())
	if err != nil {
		return nil, err
	}
	switch img := img.(type) {
	case *image.NRGBA:
		if extraSample == unspecifiedSample {
			setOpaque(img.Pix, 1)
		}
	case *image.NRGBA64:
		if extraSample == unspecifiedSample {
			setOpaque(img.Pix, 2)
		}
	case *image.Gray:
		// The library decodes fax data as if zero were always white.
		if p.isFax() && p.getValue(photometricTag, whiteIsZero) == blackIsZero {
			for i := range img.Pix {
				img.Pix[i] ^= 0xff
			}
		}
	}
	img = applyEXIFOrientation(img, int(p.getValue(orientationTag, 1)), f.options.Gray)
	// MaxSampleValue may also be the brightest pixel, so it states a depth only if all of its bits are set.
	maxValue := p.getValue(maxSampleValueTag, 0)
	depth := bits.Len32(maxValue)
	if depth > pixels.MinBitDepth && depth < pixels.MaxBitDepth && maxValue == 1<<depth-1 && p.getValue(photometricTag, 0) != whiteIsZero {
		return pixels.WithMaxValue(img, int(maxValue)), nil
	}
	return img, nil
}
