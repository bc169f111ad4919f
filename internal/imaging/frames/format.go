package frames

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// format is a file format that is detected by its first bytes.
type format struct {
	name string
	// signatures are the possible prefixes of a file. A '?' matches any byte.
	signatures []string
	open       func(*input) error
}

var (
	pngSignatures  = []string{pngSignature}
	gifSignatures  = []string{"GIF87a", "GIF89a"}
	tiffSignatures = []string{"II*\x00", "MM\x00*"}
	webpSignatures = []string{"RIFF????WEBP"}
	// "BM" alone would match text, so these extend to the high bytes of the info header's length.
	bmpSignatures = []string{"BM?????????????\x00\x00\x00"}
)

func listFormats() []format {
	return []format{
		{name: "JPEG", signatures: []string{jpegSignature}, open: openJPEG},
		{name: "PNG", signatures: pngSignatures, open: openPNG},
		{name: "Y4M", signatures: []string{y4mSignature}, open: openY4M},
		{name: ".npy", signatures: []string{npySignature}, open: openArray},
		{name: "BMP", signatures: bmpSignatures, open: openBMP},
		{name: "TIFF", signatures: tiffSignatures, open: openTIFF},
		{name: "WebP", signatures: webpSignatures, open: openWebP},
		{name: "GIF", signatures: gifSignatures, open: openGIF},
		{name: "BigTIFF", signatures: []string{"II+\x00\x08\x00", "MM\x00+\x00\x08"}, open: func(*input) error {
			return &unsupportedError{feature: "BigTIFF", command: imageMagickCommand}
		}},
	}
}

// peekFunc returns the next n bytes without consuming them, or fewer at the end of the input.
type peekFunc func(n int) ([]byte, error)

// matchSignature returns the length of the longest prefix of a signature that the input starts with, and
// whether that is a complete signature. It peeks no further than needed, so it does not stall on a pipe.
func matchSignature(peek peekFunc, signatures []string) (matchedLength int, isComplete bool) {
	for _, signature := range signatures {
		length := 0
		for ; length < len(signature); length++ {
			head, _ := peek(length + 1)
			if len(head) <= length || signature[length] != '?' && signature[length] != head[length] {
				break
			}
		}
		if length == len(signature) {
			return length, true
		}
		matchedLength = max(matchedLength, length)
	}
	return matchedLength, false
}

func findFormat(peek peekFunc) (format, bool) {
	formats := listFormats()
	index := slices.IndexFunc(formats, func(f format) bool {
		_, isComplete := matchSignature(peek, f.signatures)
		return isComplete
	})
	return formats[max(index, 0)], index >= 0
}

// detectFormat identifies the input, which starts with head.
func (in *input) detectFormat(head string) (format, bool) {
	switch {
	case isIDX(head):
		return format{name: "IDX", open: openArray}, true
	case isPNM(head):
		return format{name: "PNM", open: openPNM}, true
	case in.isMultipart(head):
		return format{name: "JPEG", open: openMultipart}, true
	}
	return findFormat(in.Peek)
}

// isMultipart detects an HTTP camera's stream: lines of text, one of which states the type image/jpeg, then a JPEG.
func (in *input) isMultipart(head string) bool {
	start := strings.ToLower(strings.TrimLeft(head, "\r\n"))
	if !strings.HasPrefix(start, "--") && !strings.HasPrefix(start, "http/") && !strings.HasPrefix(start, "content-") {
		return false
	}
	for length := len(head); ; length++ {
		headers, err := in.Peek(length)
		if err != nil {
			return false
		}
		if headers[length-1] == markerPrefix {
			return bytes.Contains(bytes.ToLower(headers), []byte("image/jpeg"))
		}
	}
}

func newFormatChangeError(next format) error {
	return fmt.Errorf("%s data follows images of another format, and is not read: give each format as a separate input", next.name)
}

// readConcatenated sets up a format whose files may follow one another, as ffmpeg's image2pipe writes them.
// readImage consumes one file. Bytes between files are skipped, because editors leave data after an image.
func (in *input) readConcatenated(name string, signatures []string, readImage func(*Frame) error) {
	in.markStreamIfPipe()
	in.readNext = func(f *Frame) error {
		if f.Index == 0 {
			return readImage(f)
		}
		if next, ok := findFormat(in.Peek); ok && next.name != name {
			return newFormatChangeError(next)
		}
		isFrameLost, err := in.skipToSignature(signatures)
		if isFrameLost && (err == nil || f.Index > 1) {
			f.setDecodeError(fmt.Errorf("the data here has no %s signature, and was skipped", name))
			return nil
		}
		if err != nil {
			return err
		}
		return readImage(f)
	}
}

// skipToSignature consumes bytes up to the next signature. isFrameLost is set if they are too many to be padding.
func (in *input) skipToSignature(signatures []string) (isFrameLost bool, err error) {
	const maxStrayBytes = 24 // No image file is this short.
	for strayCount := 0; ; {
		matchedLength, isComplete := matchSignature(in.Peek, signatures)
		if isComplete {
			return strayCount > maxStrayBytes, nil
		}
		head, err := in.Peek(matchedLength + 1)
		if errors.Is(err, io.EOF) && matchedLength > 0 && strayCount == 0 {
			return false, io.ErrUnexpectedEOF
		}
		if len(head) == 0 {
			return strayCount > maxStrayBytes, err
		}
		if head[0] != 0 {
			strayCount++
		}
		_, _ = in.Discard(1) // It was just peeked.
	}
}
