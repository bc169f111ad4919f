package frames

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	tiffHeaderBytes = 8
	ifdEntryBytes   = 12
	maxIFDCount     = 1 << 16
)

// TIFF field types.
const byteType, shortType, longType, ifdType = 1, 3, 4, 13

// ifdEntry is one field of an image file directory: its tag, type, count, and value or offset.
type ifdEntry [ifdEntryBytes]byte

// tiffFile reads a TIFF from a stream. A TIFF does not state its length, so the file ends with the last
// byte that any of its directories refers to.
type tiffFile struct {
	reader io.Reader
	data   bytes.Buffer
	order  binary.ByteOrder
	// visited holds the offsets of the directories that have been read.
	visited    map[uint32]bool
	entryCount int64 // in all of those directories
	stripCount int   // likewise, including tiles
}

// ifd is an image file directory.
type ifd struct {
	file    *tiffFile
	entries map[uint16]ifdEntry
}

func readTIFFFile(r io.Reader) (pages []ifd, err error) {
	file := &tiffFile{reader: r, order: binary.BigEndian, visited: map[uint32]bool{}}
	if err := file.readUpTo(tiffHeaderBytes); err != nil {
		return nil, err
	}
	if file.data.Bytes()[0] == 'I' {
		file.order = binary.LittleEndian
	}
	for offset := file.order.Uint32(file.data.Bytes()[4:]); offset != 0 && !file.visited[offset]; {
		var page ifd
		page, offset, err = file.readIFD(offset)
		if err != nil {
			return pages, err
		}
		pages = append(pages, page)
		page.readReferencedData(0)
	}
	if len(pages) == 0 {
		return nil, errors.New("the TIFF has no image directory: save it again")
	}
	return pages, nil
}

// readUpTo reads until the file has at least end bytes.
func (t *tiffFile) readUpTo(end int64) error {
	if end > maxBytes {
		return errTooManyBytes
	}
	_, err := io.CopyN(&t.data, t.reader, max(end-int64(t.data.Len()), 0))
	return toUnexpectedEOF(err)
}

func (t *tiffFile) readIFD(offset uint32) (directory ifd, nextOffset uint32, err error) {
	if len(t.visited) == maxIFDCount {
		return ifd{}, 0, fmt.Errorf("the TIFF is over the limit of %d directories: split it", maxIFDCount)
	}
	t.visited[offset] = true
	start := int64(offset) + 2
	if err := t.readUpTo(start); err != nil {
		return ifd{}, 0, err
	}
	end := start + ifdEntryBytes*int64(t.order.Uint16(t.data.Bytes()[offset:]))
	if err := t.readUpTo(end); err != nil {
		return ifd{}, 0, err
	}
	directory = ifd{file: t, entries: map[uint16]ifdEntry{}}
	t.entryCount += (end - start) / ifdEntryBytes
	if t.entryCount*ifdEntryBytes > int64(t.data.Len()) {
		return ifd{}, 0, errors.New("the TIFF is corrupt: its directories overlap")
	}
	for entry := range slices.Chunk(t.data.Bytes()[start:end], ifdEntryBytes) {
		directory.entries[t.order.Uint16(entry)] = ifdEntry(entry)
	}
	if t.readUpTo(end+4) == nil { // Some writers omit the last offset.
		nextOffset = t.order.Uint32(t.data.Bytes()[end:])
	}
	return directory, nextOffset, nil
}

// readReferencedData reads the field values, pixel data and subdirectories of d. It ignores errors: invalid
// metadata does not affect the image, and the decoder reports missing pixel data.
func (d ifd) readReferencedData(depth int) {
	const maxDepth, subIFDsTag, exifIFDTag, gpsIFDTag, interoperabilityIFDTag = 2, 330, 34665, 34853, 40965
	for _, entry := range d.entries {
		if start, length := d.locateValue(entry); length > 4 {
			_ = d.file.readUpTo(start + length)
		}
	}
	// The offset and byte count tags of strips, tiles and an embedded JPEG.
	for _, tags := range [][2]uint16{{273, 279}, {324, 325}, {513, 514}} {
		// Each strip takes several bytes of the file, which bounds the work even if pages share their tables.
		maxCount := d.file.data.Len() - d.file.stripCount
		offsets := d.getValues(tags[0], maxCount)
		byteCounts := d.getValues(tags[1], len(offsets))
		d.file.stripCount += len(offsets)
		for i := range min(len(offsets), len(byteCounts)) {
			_ = d.file.readUpTo(int64(offsets[i]) + int64(byteCounts[i]))
		}
	}
	for _, tag := range []uint16{subIFDsTag, exifIFDTag, gpsIFDTag, interoperabilityIFDTag} {
		for _, offset := range d.getValues(tag, 16) {
			if depth == maxDepth || offset == 0 || d.file.visited[offset] {
				continue
			}
			if child, _, err := d.file.readIFD(offset); err == nil {
				child.readReferencedData(depth + 1)
			}
		}
	}
}

// locateValue returns the offset and length of an entry's value. A value of up to 4 bytes is in the entry instead.
func (d ifd) locateValue(entry ifdEntry) (start, length int64) {
	typeBytes := [...]int64{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0}
	order := d.file.order
	return int64(order.Uint32(entry[8:])), typeBytes[min(int(order.Uint16(entry[2:])), len(typeBytes)-1)] * int64(order.Uint32(entry[4:]))
}

// getValues returns up to maxCount unsigned integers of a field, or nil if it is absent or invalid.
func (d ifd) getValues(tag uint16, maxCount int) (values []uint32) {
	entry, order := d.entries[tag], d.file.order
	start, length := d.locateValue(entry)
	data := entry[8:][:min(length, 4)]
	if length > 4 {
		if start+length > int64(d.file.data.Len()) {
			return nil
		}
		data = d.file.data.Bytes()[start : start+length]
	}
	for len(data) > 0 && len(values) < maxCount {
		switch order.Uint16(entry[2:]) {
		case byteType:
			values, data = append(values, uint32(data[0])), data[1:]
		case shortType:
			values, data = append(values, uint32(order.Uint16(data))), data[2:]
		case longType, ifdType:
			values, data = append(values, order.Uint32(data)), data[4:]
		default:
			return nil
		}
	}
	return values
}

// getValue returns the first integer of a field, or defaultValue.
func (d ifd) getValue(tag uint16, defaultValue uint32) uint32 {
	return append(d.getValues(tag, 1), defaultValue)[0]
}

// withField returns a copy of d in which tag holds one short.
func (d ifd) withField(tag, value uint16) ifd {
	var entry ifdEntry
	d.file.order.PutUint16(entry[:], tag)
	d.file.order.PutUint16(entry[2:], shortType)
	d.file.order.PutUint32(entry[4:], 1)
	d.file.order.PutUint16(entry[8:], value)
	d.entries = maps.Clone(d.entries)
	d.entries[tag] = entry
	return d
}

// makeFirstPage returns a view of the file whose first directory is d, which is the only one that the library reads.
func (d ifd) makeFirstPage() (view io.ReaderAt, byteCount int) {
	data, order := d.file.data.Bytes(), d.file.order
	header, directory := slices.Clone(data[:tiffHeaderBytes]), make([]byte, 2)
	order.PutUint32(header[4:], uint32(len(data)))
	order.PutUint16(directory, uint16(len(d.entries)))
	for _, tag := range slices.Sorted(maps.Keys(d.entries)) {
		entry := d.entries[tag]
		directory = append(directory, entry[:]...)
	}
	return concatenation{header, data[tiffHeaderBytes:], directory}, len(data) + len(directory)
}

// concatenation is an io.ReaderAt over consecutive slices.
type concatenation [][]byte

// ReadAt implements io.ReaderAt.
func (c concatenation) ReadAt(out []byte, offset int64) (count int, err error) {
	for _, part := range c {
		skipped := min(offset, int64(len(part)))
		offset -= skipped
		count += copy(out[count:], part[skipped:])
	}
	if count < len(out) {
		return count, io.EOF
	}
	return count, nil
}
