// Package input reads images and streams exactly as the edge command does. It identifies formats by their content,
// applies EXIF orientation, and rejects an image past the size limits before it allocates the pixels.
// docs/inputs.md lists the formats.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"sync"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
)

// These errors concern one frame of a stream. After ErrCorrupt the stream continues.
var (
	ErrCorrupt   = frames.ErrCorrupt
	ErrTruncated = frames.ErrTruncated
)

const standardInput = "-"

// Options correspond to the input flags of the edge command. The zero value reads every format that has a header.
type Options struct {
	// Raw reads frames with no header, in a format that --raw takes, such as "gray", "yuv420" or "rgb".
	Raw string
	// Size is the width and height of a raw frame.
	Size image.Point
	// RowBytes is the stride between raw rows. 0 means no padding.
	RowBytes int
	// Range is "full" or "limited". It is required for "nv12" and "yuyv". Otherwise empty means the header's range
	// for Y4M, and full for the rest.
	Range string
	// Colorspace is the YUV matrix, "bt601" or "bt709". Empty means BT.709 for limited-range HD video, and otherwise BT.601.
	Colorspace string
	// BitDepth is the number of low bits that 16-bit samples use, from 8 to 16. 0 means the depth that the file states.
	BitDepth int
	// Gray states that the model has one channel. YUV frames then omit their chroma, and an array of
	// shape [3, h, w] is three images rather than an error.
	Gray bool
}

// Frame is one image of the inputs.
type Frame struct {
	// Image is upright. It belongs to the caller, and later calls do not change it.
	Image image.Image
	// File is the input's path, or "-" for an io.Reader.
	File string
	// Index counts the file's images from 0, including corrupt ones.
	Index int
	// Time is when a frame of a stream arrived. It is zero for other images.
	Time time.Time
}

// Reader returns the images of its inputs in order. It is safe for concurrent use: each image goes to one caller,
// and callers decode in parallel.
type Reader struct {
	mutex  sync.Mutex
	source *frames.Source
}

// Open returns a reader of files and directories; "-" is standard input. It fails only for invalid options:
// a path that cannot be read gives an error from Next.
func Open(paths []string, options Options) (*Reader, error) { return newReader(paths, nil, options) }

// NewReader returns a reader of one image, an IDX or .npy array, or a Y4M, MJPEG or raw stream. It does not close stream.
func NewReader(stream io.Reader, options Options) (*Reader, error) {
	if stream == nil {
		return nil, errors.New("stream is nil; expected a reader")
	}
	return newReader([]string{standardInput}, stream, options)
}

func newReader(paths []string, stream io.Reader, options Options) (*Reader, error) {
	source, err := frames.Open(paths, frames.Options{
		Raw: options.Raw, Size: options.Size, RowStride: options.RowBytes, Range: options.Range,
		Colorspace: options.Colorspace, BitDepth: options.BitDepth, Gray: options.Gray, Stdin: stream,
	})
	if err != nil {
		return nil, err
	}
	return &Reader{source: source}, nil
}

// Next returns the next image, or io.EOF after the last. It blocks until a whole frame has arrived.
// Any other error concerns one image or file, which the Frame identifies, and the next call continues after it.
func (r *Reader) Next() (Frame, error) {
	source := new(frames.Frame)
	r.mutex.Lock()
	found := r.source.Next(source)
	r.mutex.Unlock()
	if !found {
		return Frame{}, io.EOF
	}
	img, err := source.Decode()
	frame := Frame{Image: img, File: source.Path, Index: source.Index}
	if source.Stream {
		frame.Time = source.Time
	}
	if err != nil && source.Path == standardInput {
		// The outermost error only adds the name "standard input".
		err = fmt.Errorf("image %d: %w", source.Index, cmp.Or(errors.Unwrap(err), err))
	}
	return frame, err
}

// Close releases the open file, after which Next returns io.EOF. It waits for a call of Next that is blocked on a
// stream; close that stream to interrupt the call.
func (r *Reader) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.source.Close()
}

// ReadImage returns the upright image in a file, or the first if it holds several.
func ReadImage(path string) (image.Image, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; expected an image file", path)
	}
	return readFirst(Open([]string{path}, Options{}))
}

// DecodeImage is ReadImage for the bytes of a file, such as the body of an HTTP request.
func DecodeImage(data io.Reader) (image.Image, error) { return readFirst(NewReader(data, Options{})) }

func readFirst(reader *Reader, err error) (image.Image, error) {
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	frame, err := reader.Next()
	return frame.Image, err
}
