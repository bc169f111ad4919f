package output

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
	"github.com/sparsedge/sparsedge/runtime"
)

// ErrShape rejects an image before any of it is written, so the table can still be committed.
var ErrShape = errors.New("table cannot hold")

// Table writes every image's codes to one file.
type Table struct {
	file    *File
	path    string
	format  Format
	codes   Codes
	layout  layout
	spools  spoolSet
	index   *indexWriter
	journal *journal

	firstOrigin Origin
	firstShape  runtime.Shape
}

// NewTable starts a file of codes. Without a format, it is raw for a stream and NumPy's for anything
// else. The caller must Commit or Abort it.
func NewTable(path string, format Format, codes Codes, options FileOptions) (*Table, error) {
	file, err := Create(path, options)
	if err != nil {
		return nil, err
	}
	t := &Table{file: file, path: path, format: format, codes: codes}
	if file.file.IsAtomic() {
		// The system's temporary directory is often held in memory.
		t.spools.directory = filepath.Dir(path)
	}
	return t, nil
}

// AddIndex lists the table's images in a CSV file. Given no path, it lists them beside a file whose
// format does not name them, unless they are simply one input's images in order.
func (t *Table) AddIndex(path string, inputs *Inputs) error {
	x := &indexWriter{path: path, needed: path != ""}
	if path == "" {
		if !t.file.file.IsAtomic() || t.format.storesNames() {
			return nil
		}
		x.path = t.path + ".index.csv"
		_, err := os.Stat(x.path)
		x.needed = err == nil // An earlier list must not outlive its table.
	}
	own, _ := filepath.Abs(t.path)
	if other, _ := filepath.Abs(x.path); other == own {
		return errors.New("the index and the codes need different files")
	}
	err := inputs.CheckOutput(x.path, filekind.Table)
	if err == nil {
		x.file, err = Create(x.path, FileOptions{})
	}
	if err == nil {
		t.index = x
	}
	return err
}

// WriteBlock adds the next block.
func (t *Table) WriteBlock(b *RowBlock) error {
	if b.IsFirst() {
		if err := t.validateShape(b); err != nil {
			return err
		}
	}
	if err := t.writeJournal(b); err != nil {
		return err
	}
	if err := t.layout.write(b); err != nil {
		return err
	}
	if b.IsLast() && b.Streamed() {
		return t.endFrame()
	}
	return nil
}

// writeJournal copies b to the journal of a .npz file, which it creates at the first frame of a stream.
func (t *Table) writeJournal(b *RowBlock) (err error) {
	archive, isArchive := t.layout.(*npzLayout)
	if t.journal == nil && isArchive && b.Streamed() && t.file.file.IsAtomic() {
		t.journal, err = newJournal(t.path, t.codes)
		if err == nil && t.codes != Sparse && archive.imageCount == 0 {
			archive.densePath = t.journal.path
		}
	}
	if t.journal == nil {
		return err
	}
	return t.journal.WriteBlock(b)
}

// endFrame makes the frames so far, and their index, survive a crash.
func (t *Table) endFrame() error {
	if array, isArray := t.layout.(*npyLayout); isArray {
		if err := array.updateHeader(); err != nil {
			return err
		}
	}
	if err := t.file.EndFrame(); err != nil {
		return err
	}
	if t.journal != nil {
		t.file.announcePartial(t.journal.path)
	}
	if t.index == nil || !t.index.needed {
		return nil
	}
	if err := t.index.file.Flush(); err != nil {
		return err
	}
	// The index must not appear beside the table that is being replaced.
	if t.file.file.Replaces() {
		return t.index.file.file.KeepAsPartial()
	}
	return t.index.file.file.Keep()
}

func (t *Table) validateShape(b *RowBlock) error {
	if t.layout == nil {
		if t.format == "" && b.Streamed() {
			t.format = Raw
			t.file.logf("each frame is %s raw %s codes", DescribeShape(b.Shape), t.codes)
		}
		t.format = cmp.Or(t.format, ArrayFormat(t.codes))
		t.layout = newLayout(t.format, t.codes, t.file, &t.spools)
		t.firstOrigin, t.firstShape = b.Origin, b.Shape
	}
	if b.Shape != t.firstShape && t.format.needsOneShape(t.codes) {
		return fmt.Errorf("%v gives %s codes and %v gives %s, which one %s %w: "+
			"use --pool mean, --grid RxC or --resize WxH, or write one file each with -o DIR/",
			&t.firstOrigin, DescribeShape(t.firstShape), &b.Origin, DescribeShape(b.Shape), t.format, ErrShape)
	}
	if t.index == nil {
		return nil
	}
	t.index.needed = t.index.needed || b.File != t.firstOrigin.File || b.Frame != t.index.imageCount || b.Region != ""
	return t.index.add(&b.Origin)
}

// Commit completes the file and its index.
func (t *Table) Commit() error {
	defer t.Abort()
	if t.journal != nil {
		if err := t.journal.Commit(); err != nil {
			return err
		}
	}
	err := t.commitFiles()
	if err == nil && t.journal != nil {
		t.journal.remove()
	}
	return err
}

func (t *Table) commitFiles() error {
	if err := t.layout.finish(); err != nil {
		return err
	}
	if t.index == nil || !t.index.needed {
		return t.file.Commit()
	}
	// A full disk must show before either file is replaced.
	if err := t.index.file.Flush(); err != nil {
		return err
	}
	if err := t.file.Commit(); err != nil {
		return err
	}
	t.file.logf("%s lists the image at each index", t.index.path)
	return t.index.file.Commit()
}

// Abort discards whatever has not been made permanent.
func (t *Table) Abort() {
	t.file.Abort()
	t.spools.discard()
	if t.index != nil {
		t.index.file.Abort()
	}
	if t.journal != nil {
		t.journal.Abort()
		if t.journal.exists() {
			t.file.reportPartial(t.journal.path)
		}
		t.journal = nil
	}
}

// indexWriter says which image each index of a table holds.
type indexWriter struct {
	path       string
	file       *File
	needed     bool
	imageCount int64
	origins    Origins
}

func (x *indexWriter) add(origin *Origin) error {
	line := x.file.AvailableBuffer()
	if x.imageCount == 0 {
		line = append(x.origins.AppendCSVHeader(append(line, "image,"...), origin), '\n')
	}
	line = append(strconv.AppendInt(line, x.imageCount, 10), ',')
	x.imageCount++
	_, err := x.file.Write(append(x.origins.AppendCSV(line, origin), '\n'))
	return err
}
