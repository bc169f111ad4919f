package search

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// An index file is a fileHeader, the model's name, the settings, the references and a CRC-32. docs/search.md specifies it.
const (
	fileSignature = "\x89SIDX\r\n\x1a"
	fileVersion   = 1
	checksumBytes = 4
	maxTextLen    = math.MaxUint16
	// maxGridSide bounds the rows, columns and units of a stored grid, so that their product fits an int64.
	maxGridSide = 1 << 20
)

// Every error about an index file's bytes wraps one of these.
var (
	ErrNotIndex = errors.New("not an index of references")
	ErrNewer    = errors.New("the index is too new")
	ErrCorrupt  = errors.New("the index is corrupt or truncated")
)

// Provenance identifies what produced a file's descriptors.
type Provenance struct {
	ModelName     string
	ModelChecksum uint32
	// Settings describes the options that change the codes.
	Settings string
}

type fileHeader struct {
	Signature                         [len(fileSignature)]byte
	Version, ModelChecksum            uint32
	Kind, Rows, Columns, Units, Count uint32
}

// The values of fileHeader.Kind.
const gridKind, embeddingKind = 0, 1

// Write writes the set as an index file.
func (s *Set) Write(w io.Writer, provenance Provenance) error {
	header := fileHeader{
		Signature: [len(fileSignature)]byte([]byte(fileSignature)), Version: fileVersion, ModelChecksum: provenance.ModelChecksum, Kind: gridKind,
		Rows: uint32(s.layout.Rows), Columns: uint32(s.layout.Columns), Units: uint32(s.layout.Units), Count: uint32(s.Len()),
	}
	if s.layout.IsEmbedding {
		header.Kind = embeddingKind
	}
	checksum := crc32.NewIEEE()
	// A bufio.Writer repeats its first error on Flush.
	buffered := bufio.NewWriterSize(io.MultiWriter(w, checksum), 64<<10)
	_ = binary.Write(buffered, binary.LittleEndian, header)
	writeText(buffered, provenance.ModelName)
	writeText(buffered, provenance.Settings)
	for i, d := range s.references {
		writeText(buffered, s.names[i])
		if s.layout.IsEmbedding {
			_ = buffered.WriteByte(uint8(d.zeroPoint))
			_, _ = buffered.Write(d.vector[:s.layout.Units])
		} else {
			_ = binary.Write(buffered, binary.LittleEndian, d.structure)
			_ = binary.Write(buffered, binary.LittleEndian, d.cells)
		}
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, checksum.Sum32())
}

func writeText(w *bufio.Writer, text string) {
	text = text[:min(len(text), maxTextLen)]
	_ = binary.Write(w, binary.LittleEndian, uint16(len(text)))
	_, _ = w.WriteString(text)
}

// Read returns the references and the provenance in an index file of size bytes.
func Read(r io.Reader, size int64) (*Set, Provenance, error) {
	checksum := crc32.NewIEEE()
	body := &fileReader{Reader: bufio.NewReaderSize(io.TeeReader(io.LimitReader(r, size-checksumBytes), checksum), 64<<10)}
	var header fileHeader
	signature, _ := body.Peek(len(fileSignature))
	if string(signature) != fileSignature[:len(signature)] {
		return nil, Provenance{}, fmt.Errorf("%w: it lacks the format's signature; write one with edge index", ErrNotIndex)
	}
	body.read(&header)
	if header.Version > fileVersion {
		return nil, Provenance{}, fmt.Errorf("%w: it has format version %d and this program reads version %d; upgrade the program, or index the images again",
			ErrNewer, header.Version, fileVersion)
	}
	provenance := Provenance{ModelChecksum: header.ModelChecksum, ModelName: body.readText(), Settings: body.readText()}
	set := body.readReferences(&header, size)
	if _, err := body.Peek(1); err == nil {
		body.fail(errors.New("other data follows the last reference"))
	}
	var expected uint32
	body.fail(binary.Read(r, binary.LittleEndian, &expected))
	if expected != checksum.Sum32() {
		body.fail(errors.New("its checksum does not match"))
	}
	if body.err != nil {
		return nil, Provenance{}, fmt.Errorf("%w: %w; copy it again, or index the images again", ErrCorrupt, body.err)
	}
	return set, provenance, nil
}

// fileReader keeps its first error, after which it reads nothing.
type fileReader struct {
	*bufio.Reader
	err error
}

func (r *fileReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *fileReader) read(data any) {
	if r.err != nil {
		return
	}
	if raw, ok := data.([]byte); ok {
		_, r.err = io.ReadFull(r, raw)
	} else {
		r.err = binary.Read(r, binary.LittleEndian, data)
	}
}

func (r *fileReader) readText() string {
	var length uint16
	r.read(&length)
	text := make([]byte, length)
	r.read(text)
	return string(text)
}

func (r *fileReader) readReferences(header *fileHeader, fileSize int64) *Set {
	set := &Set{}
	if header.Count == 0 || r.err != nil {
		return set
	}
	layout, err := header.parseLayout(fileSize)
	if err == nil {
		err = set.checkCapacity(layout, int(header.Count))
	}
	if err != nil {
		r.fail(err)
		return set
	}
	d := Descriptor{layout: layout}
	if layout.IsEmbedding {
		d.vector = make([]uint8, layout.byteCount())
	}
	for r.err == nil && set.Len() < int(header.Count) {
		name := r.readText()
		r.readValues(&d)
		set.add(name, d)
	}
	return set
}

// readValues reuses the memory of d.vector, which Set.add copies.
func (r *fileReader) readValues(d *Descriptor) {
	if d.layout.IsEmbedding {
		var zeroPoint uint8
		r.read(&zeroPoint)
		r.read(d.vector[:d.layout.Units])
		d.zeroPoint = int64(zeroPoint)
		d.computeMoments()
		return
	}
	d.cells = make([]float32, d.layout.byteCount()/4)
	r.read(&d.structure)
	r.read(d.cells)
	if !(d.structure >= 0 && d.structure <= 1) || slices.ContainsFunc(d.cells, isNotFinite) {
		r.fail(errors.New("a reference holds a value outside its range"))
	}
}

// parseLayout validates the header of a non-empty index, so that memory follows the bytes that exist.
func (h *fileHeader) parseLayout(fileSize int64) (Layout, error) {
	if min(h.Version, h.Rows, h.Columns, h.Units) < 1 || max(h.Rows, h.Columns, h.Units) > maxGridSide || h.Kind > embeddingKind ||
		h.Kind == embeddingKind && (h.Rows != 1 || h.Columns != 1 || h.Units > MaxEmbeddingLen) {
		return Layout{}, fmt.Errorf("its header states version %d, kind %d and %dx%dx%d codes", h.Version, h.Kind, h.Rows, h.Columns, h.Units)
	}
	layout := Layout{IsEmbedding: h.Kind == embeddingKind, Rows: int(h.Rows), Columns: int(h.Columns), Units: int(h.Units)}
	if int64(h.Count) > min(fileSize/layout.byteCount(), math.MaxInt32) {
		return Layout{}, fmt.Errorf("its %d bytes cannot hold %d references of %v codes", fileSize, h.Count, layout)
	}
	return layout, nil
}
