package output

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/runtime"
)

// npzLayout writes dense codes as the array "codes", or sparse ones as the arrays of a SciPy CSR
// matrix, beside arrays that describe each image.
type npzLayout struct {
	w     io.Writer
	codes Codes
	shape runtime.Shape
	// densePath, if set, is a .npy file that holds every dense code, which is then not spooled.
	densePath string

	values, units, starts               *spool
	files, regions                      nameColumn
	frames, times, shapes               *spool
	imageCount, cellCount, nonzeroCount int64
	ends                                []int64
}

func newNPZ(codes Codes, w io.Writer, s *spoolSet) *npzLayout {
	return &npzLayout{
		w: w, codes: codes,
		values: s.add(), units: s.add(), starts: s.add(),
		files: nameColumn{spool: s.add()}, regions: nameColumn{spool: s.add()}, frames: s.add(), times: s.add(), shapes: s.add(),
	}
}

func (l *npzLayout) write(b *RowBlock) error {
	if b.IsFirst() {
		if err := l.writeMetadata(b); err != nil {
			return err
		}
	}
	if l.densePath != "" {
		return nil
	}
	if l.codes != Sparse {
		return b.writeDense(l.values)
	}
	starts := b.Sparse.Starts
	from, to := starts[0], starts[len(starts)-1]
	l.ends = l.ends[:0]
	for _, end := range starts[1:] {
		l.ends = append(l.ends, l.nonzeroCount+int64(end-from))
	}
	l.cellCount += int64(len(l.ends))
	l.nonzeroCount += int64(to - from)
	return errors.Join(
		writeNumbers(l.values, b.Sparse.Codes[from:to]),
		writeNumbers(l.units, b.Sparse.Units[from:to]),
		writeNumbers(l.starts, l.ends))
}

func (l *npzLayout) writeMetadata(b *RowBlock) error {
	l.imageCount++
	l.shape = b.Shape
	if b.Region != "" {
		if err := l.regions.add(b.Region); err != nil {
			return err
		}
	}
	return errors.Join(
		l.files.add(b.File),
		writeNumbers(l.frames, []int64{b.Frame}),
		writeNumbers(l.times, []float64{b.unixSeconds()}),
		writeNumbers(l.shapes, []int64{int64(b.Shape.Rows), int64(b.Shape.Columns), int64(b.Shape.Units)}))
}

type npzArray struct {
	name   string
	header []byte
	data   io.Reader
}

func (l *npzLayout) arrays() []npzArray {
	arrays := []npzArray{
		l.files.newArray("files", l.imageCount),
		{"frames", formatNPYHeader("<i8", l.imageCount), l.frames.newReader()},
		{"times", formatNPYHeader("<f8", l.imageCount), l.times.newReader()},
	}
	if l.regions.maxLength > 0 {
		arrays = append(arrays, l.regions.newArray("regions", l.imageCount))
	}
	if l.codes != Sparse {
		return append([]npzArray{{"codes", formatDenseHeader(l.codes, l.imageCount, l.shape), l.values.newReader()}}, arrays...)
	}
	shape := binary.LittleEndian.AppendUint64(nil, uint64(l.cellCount))
	shape = binary.LittleEndian.AppendUint64(shape, uint64(l.shape.Units))
	return append(arrays,
		npzArray{"shapes", formatNPYHeader("<i8", l.imageCount, 3), l.shapes.newReader()},
		npzArray{"format", formatNPYHeader("|S3"), strings.NewReader("csr")},
		npzArray{"shape", formatNPYHeader("<i8", 2), bytes.NewReader(shape)},
		npzArray{"data", formatNPYHeader("<f4", l.nonzeroCount), l.values.newReader()},
		npzArray{"indices", formatNPYHeader("<i4", l.nonzeroCount), l.units.newReader()},
		npzArray{"indptr", formatNPYHeader("<i8", l.cellCount+1), io.MultiReader(bytes.NewReader(make([]byte, 8)), l.starts.newReader())})
}

func (l *npzLayout) finish() error {
	arrays := l.arrays()
	if l.densePath != "" {
		dense, err := os.Open(l.densePath)
		if err != nil {
			return err
		}
		defer dense.Close()
		arrays[0] = npzArray{name: "codes", data: dense}
	}
	archive := zip.NewWriter(l.w)
	for _, array := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: array.name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := writeArray(member, array.header, array.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// nameColumn collects an array of strings.
type nameColumn struct {
	spool     *spool
	maxLength int
}

func (c *nameColumn) add(name string) error {
	name = escape.InvalidUTF8(name)
	c.maxLength = max(c.maxLength, utf8.RuneCountInString(name), 1)
	return writeNumbers(c.spool, []byte(name+"\x00"))
}

func (c *nameColumn) newArray(name string, count int64) npzArray {
	return npzArray{name, formatNPYHeader("<U"+strconv.Itoa(c.maxLength), count), &paddedNames{names: bufio.NewReader(c.spool.newReader()), width: c.maxLength}}
}

// paddedNames reads zero-terminated names as NumPy's fixed-width UTF-32 strings.
type paddedNames struct {
	names   *bufio.Reader
	width   int
	pending bytes.Buffer
}

func (p *paddedNames) Read(data []byte) (int, error) {
	for p.pending.Len() < len(data) {
		name, err := p.names.ReadString(0)
		if errors.Is(err, io.EOF) {
			break
		}
		characters := make([]rune, p.width)
		copy(characters, []rune(name))
		if err := errors.Join(err, writeNumbers(&p.pending, characters)); err != nil {
			return 0, err
		}
	}
	return p.pending.Read(data)
}
