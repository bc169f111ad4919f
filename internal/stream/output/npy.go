package output

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
	"github.com/sparsedge/sparsedge/runtime"
)

// npyHeaderSize fits any shape, so that the header can be rewritten in place.
const npyHeaderSize = 128

func formatNPYHeader(dtype string, shape ...int64) []byte {
	var sides strings.Builder
	for _, side := range shape {
		fmt.Fprintf(&sides, "%d,", side)
	}
	const lead = "\x93NUMPY\x01\x00\x76\x00" // version 1.0, and the 118 bytes that follow
	fields := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", dtype, sides.String())
	return fmt.Appendf([]byte(lead), "%-*s\n", npyHeaderSize-len(lead)-1, fields)
}

func formatDenseHeader(codes Codes, images int64, shape runtime.Shape) []byte {
	dtype := "<f4"
	if codes == Uint8 {
		dtype = "|u1"
	}
	return formatNPYHeader(dtype, images, int64(shape.Rows), int64(shape.Columns), int64(shape.Units))
}

// npyLayout writes one array of [images, rows, columns, units].
type npyLayout struct {
	codes Codes
	file  *atomicfile.File
	w     *bufio.Writer
	// spool keeps the codes back from a pipe, whose header cannot be filled in afterwards.
	spool      *spool
	imageCount int64
	shape      runtime.Shape
}

func newNPY(codes Codes, file *atomicfile.File, w *bufio.Writer, spools *spoolSet) *npyLayout {
	l := &npyLayout{codes: codes, file: file, w: w}
	if file.IsAtomic() {
		_, _ = w.Write(make([]byte, npyHeaderSize)) // A bufio.Writer repeats its error on Flush.
	} else {
		l.spool = spools.add()
	}
	return l
}

func (l *npyLayout) write(b *RowBlock) error {
	if b.IsFirst() {
		l.imageCount++
		l.shape = b.Shape
	}
	if l.spool != nil {
		return b.writeDense(l.spool)
	}
	return b.writeDense(l.w)
}

func (l *npyLayout) finish() error {
	if l.spool != nil {
		return writeArray(l.w, formatDenseHeader(l.codes, l.imageCount, l.shape), l.spool.newReader())
	}
	return l.updateHeader()
}

// updateHeader makes a file valid for the images so far. It writes their codes first, so that the
// header never counts an image that the file lacks.
func (l *npyLayout) updateHeader() error {
	if l.spool != nil {
		return nil
	}
	if err := l.w.Flush(); err != nil {
		return err
	}
	_, err := l.file.WriteAt(formatDenseHeader(l.codes, l.imageCount, l.shape), 0)
	return err
}

func writeArray(w io.Writer, header []byte, data io.Reader) error {
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err := io.Copy(w, data)
	return err
}
