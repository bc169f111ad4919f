package frames

import (
	"bytes"
	"errors"
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// jpegSequence reads JPEGs that follow one another. It distinguishes the frames of MJPEG from the previews,
// depth maps and video that cameras append to a photograph.
type jpegSequence struct {
	in         *input
	buffer     lookaheadBuffer
	queue      []jpegImage // found and not yet delivered
	frameCount int         // frames found

	isMultipart     bool        // HTTP headers separate the frames
	lastSize        image.Point // of the last complete frame
	lastHasExif     bool
	hasPreview      bool // a preview of the last frame has been skipped
	pendingMPFCount int  // MPF images of the last frame that have not been read
	isLastCorrupt   bool // the last frame was corrupt, so its remaining bytes follow
}

var errNoStartMarker = errors.New("the JPEG has no start marker")

func openJPEG(in *input) error {
	in.markStreamIfPipe()
	in.readNext = (&jpegSequence{in: in, buffer: lookaheadBuffer{reader: in.Reader}}).next
	return nil
}

func openMultipart(in *input) error {
	in.isStream, in.imageCount = true, 0
	in.readNext = (&jpegSequence{in: in, buffer: lookaheadBuffer{reader: in.Reader}, isMultipart: true}).next
	return nil
}

func (s *jpegSequence) next(f *Frame) error {
	if len(s.queue) == 0 && !s.queueNextFrame() {
		return s.buffer.err
	}
	scanned := s.queue[0]
	s.queue = s.queue[1:]
	// An excessive size in the first frame ends the input. In a later frame it is treated as corruption.
	if f.Index == 0 && errors.Is(scanned.err, pixels.ErrTooLarge) {
		return scanned.err
	}
	if scanned.err == nil {
		f.decoder, f.data = new(scanned.jpegDecoder), scanned.appendTo(f.data)
	}
	// Only a file can be read ahead to learn whether it is video.
	if f.Index == 0 && !s.in.isPipe && s.queueNextFrame() {
		s.in.isStream, s.in.imageCount, f.Stream = true, 0, true
	}
	if scanned.err != nil && errors.Is(scanned.err, toUnexpectedEOF(s.buffer.err)) {
		return scanned.err
	}
	if scanned.err != nil {
		f.setDecodeError(scanned.err)
	}
	return nil
}

// queueNextFrame queues the next frame, preceded by an error if a frame without a start marker was skipped.
// It reports whether the queue is non-empty.
func (s *jpegSequence) queueNextFrame() bool {
	if !s.buffer.fill(2) && s.in.isStream && bytes.Equal(s.buffer.unread, []byte{markerPrefix}) {
		s.queue = append(s.queue, jpegImage{err: toUnexpectedEOF(s.buffer.err)})
		return true
	}
	if next, ok := findFormat(s.buffer.peek); ok && next.name != "JPEG" {
		s.queue = append(s.queue, jpegImage{err: newFormatChangeError(next)})
		s.buffer.consume(1)
		return true
	}
	var gap jpegGap
	for gap.skip(&s.buffer) {
		scanned := scanJPEG(&s.buffer)
		if s.isAttachment(&scanned, gap.hasData) {
			continue
		}
		s.queueHeaderlessFrame(gap)
		s.frameCount++
		s.isLastCorrupt, s.lastHasExif, s.hasPreview = scanned.err != nil, scanned.hasExif, false
		scanned.deferMissingEnd()
		if scanned.err == nil {
			s.lastSize, s.pendingMPFCount = scanned.size, scanned.mpfImageCount-1
		}
		s.queue = append(s.queue, scanned)
		return true
	}
	if s.frameCount > 1 {
		s.queueHeaderlessFrame(gap)
	}
	return len(s.queue) > 0
}

func (s *jpegSequence) queueHeaderlessFrame(gap jpegGap) {
	if s.isLastCorrupt {
		gap.endMarkerCount--
	}
	if gap.endMarkerCount > 0 {
		s.queue = append(s.queue, jpegImage{err: errNoStartMarker})
		s.isLastCorrupt = true
	}
}

func (s *jpegSequence) isAttachment(p *jpegImage, afterForeignData bool) bool {
	if s.pendingMPFCount > 0 && p.mpfImageCount == 0 {
		s.pendingMPFCount--
		return true
	}
	if s.isMultipart {
		return false
	}
	if p.err != nil || !p.hasScan {
		return afterForeignData && s.frameCount == 1 // A long trailer contains a JPEG signature by chance.
	}
	isPhotograph := s.lastHasExif && s.frameCount == 1 && !s.in.isPipe
	isSmaller := p.size.X*p.size.Y <= s.lastSize.X*s.lastSize.Y/2
	if afterForeignData {
		return isPhotograph && !p.hasExif || isSmaller && (s.frameCount == 1 || s.lastHasExif)
	}
	// A preview with nothing before it has no EXIF of its own. In a stream it must also match the photograph's shape.
	isPreview := s.lastHasExif && !s.hasPreview && !p.hasExif && isSmaller && (isPhotograph || hasSameAspectRatio(p.size, s.lastSize))
	s.hasPreview = s.hasPreview || isPreview
	return isPreview
}

// hasSameAspectRatio allows a difference of 2%.
func hasSameAspectRatio(a, b image.Point) bool {
	first, second := int64(a.X)*int64(b.Y), int64(a.Y)*int64(b.X)
	return 50*max(first-second, second-first) <= first
}

// jpegGap describes the bytes between two frames.
type jpegGap struct {
	hasData        bool // some bytes are not padding
	endMarkerCount int  // in the skipped bytes
}

// skip consumes bytes up to the next JPEG signature, and reports whether there is one.
func (g *jpegGap) skip(w *lookaheadBuffer) bool {
	for w.fill(2) {
		first, second := w.unread[0], w.unread[1]
		if first == markerPrefix && second == startMarker && (!w.fill(3) || w.unread[2] == markerPrefix) {
			return true
		}
		if first == markerPrefix && second == endMarker {
			g.endMarkerCount++
		}
		next, _ := w.find(markerPrefix, 1, len(w.unread))
		skipped := bytes.TrimPrefix(w.consume(next), []byte{markerPrefix})
		g.hasData = g.hasData || len(bytes.TrimLeft(skipped, "\x00\r\n")) > 0
	}
	return false
}
