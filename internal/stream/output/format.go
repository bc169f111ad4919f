package output

import (
	"path/filepath"
	"strings"

	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
)

// Format is a layout of codes in a file.
type Format string

// The formats.
const (
	NPY     Format = "npy"
	NPZ     Format = "npz"
	CSV     Format = "csv"
	JSONL   Format = "jsonl"
	Raw     Format = "raw"
	Records Format = "records"
)

// FormatOf returns the format that a path's extension names, or "".
func FormatOf(path string) Format {
	switch extension := Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); extension {
	case NPY, NPZ, CSV, JSONL, Raw, Records:
		return extension
	case "ndjson":
		return JSONL
	case "bin":
		return Raw
	default:
		return ""
	}
}

// ArrayFormat returns the NumPy format that holds a form of codes.
func ArrayFormat(codes Codes) Format {
	if codes == Sparse {
		return NPZ
	}
	return NPY
}

// Kinds returns the kinds of file that an output in this format may replace.
func (f Format) Kinds() []filekind.Kind {
	switch f {
	case NPY:
		return []filekind.Kind{filekind.NPY}
	case NPZ:
		return []filekind.Kind{filekind.ZIP}
	case Raw, Records:
		return []filekind.Kind{filekind.Binary}
	case "":
		return []filekind.Kind{filekind.NPY, filekind.ZIP, filekind.Binary}
	default:
		return []filekind.Kind{filekind.Table}
	}
}

// Text reports whether the format is text.
func (f Format) Text() bool { return f == CSV || f == JSONL }

// StatesShapes reports whether each image carries its own shape, so that any can follow any other.
func (f Format) StatesShapes() bool { return f == JSONL || f == Records }

func (f Format) storesNames() bool { return f == NPZ || f.Text() }

// needsOneShape reports whether the format is a plain array of images.
func (f Format) needsOneShape(codes Codes) bool {
	return f == NPY || f == Raw || f == NPZ && codes != Sparse
}

// layout turns blocks into the bytes of one format.
type layout interface {
	write(*RowBlock) error
	finish() error
}

func newLayout(format Format, codes Codes, file *File, spools *spoolSet) layout {
	w := file.Writer
	switch format {
	case NPY:
		return newNPY(codes, file.file, w, spools)
	case NPZ:
		return newNPZ(codes, w, spools)
	case CSV:
		return &csvLayout{w: w, codes: codes}
	case JSONL:
		return &jsonLayout{w: w, codes: codes}
	default:
		return &rawLayout{w: w, codes: codes, headers: format == Records}
	}
}
