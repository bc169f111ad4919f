package frames

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"io"
	"sync"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

const jpegSignature = "\xff\xd8\xff"

// The byte that follows 0xff in a marker.
const (
	firstFrameMarker      = 0xc0
	progressiveMarker     = 0xc2
	huffmanMarker         = 0xc4
	lastFrameMarker       = 0xcf
	firstRestart          = 0xd0
	startMarker           = 0xd8
	endMarker             = 0xd9
	scanMarker            = 0xda
	restartIntervalMarker = 0xdd
	exifMarker            = 0xe1
	mpfMarker             = 0xe2
	photoshopMarker       = 0xed
	markerPrefix          = 0xff
)

var (
	errInterrupted = errors.New("the next JPEG starts before this one ends")
	errNoEndMarker = errors.New("the JPEG has no end marker within the byte limit for its size")
)

// jpegImage holds the bytes of one JPEG and the fields parsed from its segments.
type jpegImage struct {
	jpegDecoder
	data           []byte // valid until the next read
	err            error
	size           image.Point
	mpfImageCount  int // that an MPF index announces, this one included
	hasTables      bool
	hasExif        bool
	hasScan        bool
	componentCount int
	// isSingleScan is set if the first scan holds the complete image.
	isSingleScan bool
}

// scanJPEG consumes the JPEG at the start of w. A corrupt one ends at the next start marker.
func scanJPEG(w *lookaheadBuffer) (p jpegImage) {
	end := 2
	// The last segment: if its length is corrupt, it may contain the start of the next JPEG.
	var uncheckedStart, uncheckedEnd int
	findStartInSegment := func() bool {
		i := bytes.Index(w.unread[uncheckedStart:min(uncheckedEnd+2, len(w.unread))], []byte(jpegSignature))
		if uncheckedStart > 0 && i >= 0 {
			end, p.err = uncheckedStart+i, errInterrupted
		}
		uncheckedStart, uncheckedEnd = 0, 0
		return p.err != nil
	}
	defer func() { p.data = w.consume(min(end, len(w.unread))) }()
	for p.err == nil {
		offset, found := w.find(markerPrefix, end, p.maxByteCount())
		found = found && w.fill(offset+2)
		if uncheckedStart > 0 && (!found || offset > end || !startsSegment(w.unread[offset+1])) && findStartInSegment() {
			break
		}
		if !found {
			end, p.err = len(w.unread), toUnexpectedEOF(w.err)
			if p.err == nil {
				p.err = errNoEndMarker
			}
			break
		}
		end, uncheckedStart = offset+1, 0
		switch marker := w.unread[offset+1]; {
		case marker == endMarker:
			end++
			return p
		case marker == startMarker && w.fill(offset+3) && w.unread[offset+2] == markerPrefix:
			end, p.err = offset, errInterrupted
		case !p.hasScan && startsSegment(marker) && w.fill(offset+4):
			end = offset + 2 + max(2, int(binary.BigEndian.Uint16(w.unread[offset+2:])))
			w.fill(end)
			payload := w.unread[offset+4 : min(end, len(w.unread))]
			if mayHoldThumbnail := marker == photoshopMarker || bytes.HasPrefix(payload, []byte(exifPrefix)); !mayHoldThumbnail {
				uncheckedStart, uncheckedEnd = offset+2, end
			}
			p.parseSegment(marker, payload)
		}
	}
	return p
}

func startsSegment(marker byte) bool {
	return marker >= firstFrameMarker && marker != markerPrefix && (marker < firstRestart || marker > endMarker)
}

// maxByteCount bounds the memory used by a JPEG that has no end marker.
func (p *jpegImage) maxByteCount() int {
	const metadata, bytesPerPixel = 16 << 20, 8
	return metadata + bytesPerPixel*min(p.size.X*p.size.Y, maxBytes/4/bytesPerPixel)
}

func (p *jpegImage) parseSegment(marker byte, payload []byte) {
	const mpfPrefix = "MPF\x00"
	switch {
	case marker == huffmanMarker:
		p.hasTables = true
	case marker == scanMarker:
		p.hasScan = true
		p.isSingleScan = p.frameMarker < progressiveMarker && len(payload) > 0 && int(payload[0]) == p.componentCount
	case marker == restartIntervalMarker:
		p.hasRestartInterval = !bytes.Equal(payload, []byte{0, 0})
	case marker == exifMarker && !p.hasExif && bytes.HasPrefix(payload, []byte(exifPrefix)):
		p.hasExif, p.orientation = true, readTIFFField(payload[len(exifPrefix):], orientationTag)
	case marker == mpfMarker && bytes.HasPrefix(payload, []byte(mpfPrefix)):
		p.mpfImageCount = readTIFFField(payload[len(mpfPrefix):], imageCountTag)
	case marker <= lastFrameMarker && len(payload) > 6 && len(payload) == 6+3*int(payload[5]):
		p.frameMarker, p.precision, p.componentCount = marker, int(payload[0]), int(payload[5])
		p.isSubsampled = payload[7] != 0x11
		size := image.Pt(int(binary.BigEndian.Uint16(payload[3:])), int(binary.BigEndian.Uint16(payload[1:])))
		p.err = pixels.CheckSize(size)
		if p.err == nil {
			p.size = size
		}
	}
}

// appendTo appends the JPEG to out. It inserts the standard Huffman tables if there are none, as in webcam frames.
func (p *jpegImage) appendTo(out []byte) []byte {
	out = append(out, p.data[:2]...)
	if !p.hasTables {
		out = append(out, getStandardHuffmanTables()...)
	}
	out = append(out, p.data[2:]...)
	if p.missingEndErr != nil {
		out = append(out, markerPrefix, endMarker)
	}
	return out
}

// deferMissingEnd postpones the error for a missing end marker until decoding, which fails if the scan is
// incomplete. An image of several scans keeps its error, because it would decode without its later scans.
func (p *jpegImage) deferMissingEnd() {
	if p.isSingleScan && (errors.Is(p.err, io.ErrUnexpectedEOF) || errors.Is(p.err, errInterrupted)) {
		p.missingEndErr, p.err = p.err, nil
	}
}

// getStandardHuffmanTables returns a DHT segment with the tables of the JPEG standard's annex K.3, which image/jpeg always writes.
var getStandardHuffmanTables = sync.OnceValue(func() []byte {
	var sample bytes.Buffer
	_ = jpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // a buffer cannot fail
	segment := sample.Bytes()[bytes.Index(sample.Bytes(), []byte{markerPrefix, huffmanMarker}):]
	return segment[:2+binary.BigEndian.Uint16(segment[2:])]
})
