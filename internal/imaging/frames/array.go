package frames

import (
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strings"
)

// maxImageCount is the maximum length of an array axis. The sum of two such counts fits in 32 bits.
const maxImageCount = 1_000_000_000

// arrayHeader describes an IDX or .npy array.
type arrayHeader struct {
	dataType     string // a NumPy dtype, with the byte order first
	shape        []int
	fortranOrder bool
}

func readArrayHeader(in *input) (arrayHeader, error) {
	head, _ := in.Peek(len(npySignature))
	switch {
	case string(head) == npySignature:
		return readNPYHeader(in)
	case isIDX(string(head)):
		return readIDXHeader(in)
	}
	return arrayHeader{}, errors.New("it is not an IDX or .npy file")
}

// arrayReader reads the images of one array.
type arrayReader struct {
	arrayShape
	header      arrayHeader
	layout      *layout
	sampleBytes int
	// buffer holds all of a Fortran-order array, or one image whose channels come first.
	buffer []byte
	// These record whether any image so far had a sample above 1, and whether any was scaled from 0 and 1.
	hasGrayLevels, hasBinaryImage bool
}

func openArray(in *input) error {
	header, err := readArrayHeader(in)
	if err != nil {
		return err
	}
	r := &arrayReader{header: header, sampleBytes: 1}
	switch strings.TrimLeft(header.dataType, "|<>=") {
	case "u1", "b1":
	case "u2":
		r.sampleBytes = 2
	default:
		return fmt.Errorf("%w: the array's type is %q: scale it to 0..255 and save it as uint8", errNotImages, header.dataType)
	}
	r.arrayShape, err = interpretShape(header.shape, in.options)
	if err != nil {
		return err
	}
	r.layout, err = newLayout(makeInterleavedFormat(r.channelCount, r.sampleBytes), image.Pt(r.width, r.height), 0)
	if err != nil {
		return err
	}
	total := int64(r.imageCount) * int64(r.layout.byteCount)
	if in.size > 0 && total > in.size {
		return fmt.Errorf("the header states %d bytes of pixels and the file has %d: %w", total, in.size, errTruncatedData)
	}
	if header.fortranOrder {
		if total > maxBytes {
			return fmt.Errorf("a Fortran-order array is read whole, up to a limit of %d MiB: "+
				"save it with numpy.ascontiguousarray", maxBytes>>20)
		}
		r.buffer, err = in.appendExactly(nil, int(total))
		if err != nil {
			return err
		}
	}
	in.imageCount = r.imageCount
	in.readNext = func(f *Frame) error { return r.readImage(in, f) }
	return nil
}

func (r *arrayReader) readImage(in *input, f *Frame) (err error) {
	f.decoder = r.layout
	switch {
	case f.Index == r.imageCount:
		return checkArrayEnd(in)
	case r.header.fortranOrder:
		f.data = r.appendInterleaved(f.data, r.buffer[f.Index*r.sampleBytes:], r.computeStrides(true), r.sampleBytes)
	case r.isChannelsFirst:
		r.buffer, err = in.appendExactly(r.buffer[:0], r.layout.byteCount)
		if err != nil {
			return err
		}
		f.data = r.appendInterleaved(f.data, r.buffer, r.computeStrides(false), r.sampleBytes)
	default:
		if err := r.layout.read(in, f); err != nil {
			return err
		}
	}
	if r.sampleBytes == 1 && (in.options.BitDepth == 0 || strings.HasSuffix(r.header.dataType, "b1")) {
		return r.scaleBinaryImage(f.data)
	}
	if r.sampleBytes == 2 && r.header.dataType[0] != '>' {
		for sample := range slices.Chunk(f.data, 2) {
			sample[0], sample[1] = sample[1], sample[0]
		}
	}
	return nil
}

// scaleBinaryImage maps 1 to 255 while the array has held only 0 and 1.
func (r *arrayReader) scaleBinaryImage(samples []byte) error {
	if r.hasGrayLevels {
		return nil
	}
	maxSample := slices.Max(samples)
	r.hasGrayLevels = maxSample > 1
	if r.hasGrayLevels && r.hasBinaryImage {
		return fmt.Errorf("earlier images held only 0 and 1 and were read as black and white, but this one has a sample of %d: "+
			"give --bit-depth 8 to read every value as it is", maxSample)
	}
	if maxSample == 1 {
		r.hasBinaryImage = true
		for i := range samples {
			samples[i] *= 255
		}
	}
	return nil
}

// checkArrayEnd returns io.EOF if no data follows the array. Reading to the end also verifies gzip's checksum.
func checkArrayEnd(in *input) error {
	switch err := in.checkEOF(); {
	case err == nil:
		return errors.New("more data follows than the array's header states: save one array to a file")
	case errors.Is(err, io.EOF):
		return io.EOF
	default:
		return fmt.Errorf("the file is corrupt, so what was read from it may be wrong: %w", err)
	}
}

func validateAxisLength(length uint64) (int, error) {
	if length > maxImageCount {
		return 0, fmt.Errorf("an axis of %d is over the limit of %d: split the array", length, maxImageCount)
	}
	return int(length), nil
}
