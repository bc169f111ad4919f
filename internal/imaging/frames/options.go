package frames

import (
	"errors"
	"fmt"
	"image"
	"io"
	"strings"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Options say how inputs are read. The zero value reads every format that has a header.
type Options struct {
	// Raw takes every input as frames with no header: one of ListRawFormats.
	Raw       string
	Size      image.Point // of a raw frame
	RowStride int         // from one raw row to the next, in the first plane; 0 is no padding
	// Range is "full" or "limited" (luma of 16 to 235), for raw YUV or gray frames, Y4M and JPEG.
	// It is required for raw nv12 and yuyv. Otherwise empty means the header's range for Y4M, and full for the rest.
	Range string
	// Colorspace is the YUV matrix, "bt601" or "bt709". Empty means BT.709 for limited-range HD video, and otherwise BT.601.
	Colorspace string
	// BitDepth is the number of low bits that 16-bit samples use. It overrides the depth that a file states.
	// Any value but 0 also turns off the scaling of arrays that hold only 0 and 1.
	BitDepth int
	// Gray indicates that the model has one channel, so only luma will be used and [3, h, w] arrays are three images.
	Gray bool
	// PatchSize is the size of the model's smallest input, if known. It reveals arrays of flattened images.
	PatchSize image.Point
	Stdin     io.Reader // what "-" reads; nil is os.Stdin
}

const (
	fullRange    = "full"
	limitedRange = "limited"
	bt601        = "bt601"
	bt709        = "bt709"
)

// WithModel returns o with Gray and PatchSize set for model.
func (o Options) WithModel(model *modelfmt.Model) Options {
	size := model.MinInputSize()
	o.Gray, o.PatchSize = model.InputChannels() == 1, image.Pt(size.Width, size.Height)
	return o
}

// rejectYUVOptions returns an error if the options would change YUV samples, which the described input does not have.
func (o Options) rejectYUVOptions(description string) error {
	switch {
	case o.Range == limitedRange:
		return fmt.Errorf("%s is always full range: leave out --range", description)
	case o.Colorspace == bt709:
		return fmt.Errorf("%s has no YUV matrix to choose: leave out --colorspace", description)
	}
	return nil
}

// computeRawLayout validates the options. It returns nil if Raw is empty.
func (o Options) computeRawLayout() (*layout, error) {
	if err := pixels.ValidateBitDepth(o.BitDepth); err != nil {
		return nil, fmt.Errorf("--bit-depth: %w", err)
	}
	switch {
	case o.Range != "" && o.Range != fullRange && o.Range != limitedRange:
		return nil, fmt.Errorf("unknown range %q: use full or limited", o.Range)
	case o.Colorspace != "" && o.Colorspace != bt601 && o.Colorspace != bt709:
		return nil, fmt.Errorf("unknown colorspace %q: use bt601 or bt709", o.Colorspace)
	case o.Raw == "" && (o.Size != image.Point{} || o.RowStride != 0):
		return nil, errors.New("--size and --row-bytes describe raw frames: add --raw FORMAT, or use --resize")
	case o.Raw == "":
		return nil, nil
	case o.Size == image.Point{}:
		return nil, errors.New("raw frames do not state their size: add --size WxH")
	}
	format, ok := rawFormats[o.Raw]
	if !ok {
		return nil, fmt.Errorf("unknown raw format %q: use one of %s", o.Raw, strings.Join(ListRawFormats(), ", "))
	}
	if err := o.rejectYUVOptions("--raw " + o.Raw); err != nil && format.pixelBytes >= 3 {
		return nil, err
	}
	if o.BitDepth > pixels.MinBitDepth {
		return nil, fmt.Errorf("raw frames have 8-bit samples, but --bit-depth is %d: convert them with `ffmpeg ... -f image2pipe -c:v png`", o.BitDepth)
	}
	if o.Range == "" && (format.packing == semiPlanar || format.packing == packedYUYV) {
		return nil, fmt.Errorf("%s frames do not state their range: add --range limited, as for ffmpeg and most webcams, or --range full", o.Raw)
	}
	frame, err := newLayout(format, o.Size, o.RowStride)
	if err != nil {
		return nil, err
	}
	frame.setColorEncoding(o.Range, o.Colorspace)
	return frame, nil
}
