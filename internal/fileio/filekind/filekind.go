// Package filekind prevents an output from replacing a file of another kind, as a forgotten
// argument after -o would otherwise do.
package filekind

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Kind is a class of files that may replace each other. Its value describes it in messages.
type Kind string

// The kinds that the commands write.
const (
	PNG        Kind = "a PNG image"
	NPY        Kind = "a NumPy array"
	ZIP        Kind = "a .npz or ZIP archive"
	Model      Kind = "a .senc model"
	Index      Kind = "an index of references"
	Checkpoint Kind = "a safetensors checkpoint"
	// Table is CSV, JSON Lines or tab-separated text.
	Table Kind = "a table of text"
	// Binary is data with no signature, such as raw codes.
	Binary Kind = "binary data"
)

// The kinds that no command writes.
const (
	media        Kind = "an image or a video"
	foreignModel Kind = "another program's model"
	compressed   Kind = "a compressed file"
	document     Kind = "a document or a program"
)

// headerSize is the number of bytes that identify a file.
const headerSize = 4096

// rule identifies a kind by its signatures, or else by its extensions.
type rule struct {
	kind Kind
	// signatures are prefixes of the file, in which "?" matches any byte.
	signatures []string
	extensions string
}

var rules = []rule{
	{kind: PNG, signatures: []string{"\x89PNG"}, extensions: ".png"},
	{kind: NPY, signatures: []string{"\x93NUMPY"}, extensions: ".npy"},
	{kind: ZIP, signatures: []string{"PK\x03\x04"}, extensions: ".npz .zip"},
	{kind: Model, signatures: []string{"\x89SENC"}, extensions: ".senc"},
	{kind: Index, signatures: []string{"\x89SIDX"}, extensions: ".sidx"},
	{kind: Checkpoint, signatures: []string{"????\x00\x00\x00\x00{\""}},
	{
		kind: media,
		signatures: []string{
			"\xff\xd8\xff", "GIF8", "II*\x00", "MM\x00*", "RIFF", "BM????\x00\x00\x00\x00", "YUV4MPEG2", "????ftyp", "\x1a\x45\xdf\xa3",
		},
		extensions: ".jpg .jpeg .gif .tif .tiff .webp .bmp .pbm .pgm .ppm .pnm .pam .y4m .yuv .mjpeg .h264 .idx",
	},
	{kind: foreignModel, signatures: []string{"????TFL3", "MATLAB ", "\x89HDF"}, extensions: ".onnx .tflite .pt .pth .pb .pkl .mat"},
	{kind: compressed, signatures: []string{"\x1f\x8b\x08", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}, extensions: ".tar .bz2"},
	{kind: document, signatures: []string{"%PDF", "\x7fELF", "SQLite format"}},
	{kind: Table, extensions: ".csv .tsv .txt .jsonl .ndjson .log"},
	{kind: Binary, extensions: ".raw .bin .records"},
}

// resultPattern matches the start of each text format that edge writes.
var resultPattern = regexp.MustCompile(`^((image,)?file,frame,|\{"file":|[^\t\n]+\t\d+\t)`)

// CheckReplace returns an error if path is a regular, non-empty file that is none of the allowed kinds.
func CheckReplace(path string, allowed ...Kind) error {
	info, err := os.Stat(path)
	if path == "-" || err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil //nolint:nilerr // Creating the file reports the error.
	}
	header, err := readHeader(path)
	if err != nil {
		return fmt.Errorf("cannot identify the existing output: %w", err)
	}
	if actual := identify(path, header); !slices.Contains(allowed, actual) {
		return fmt.Errorf("the output %s exists and holds %s, not %s: give the output another name, or delete that file", path, actual, allowed[0])
	}
	return nil
}

// Holds reports whether path is a readable, regular file of the given kind.
func Holds(path string, kind Kind) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	header, err := readHeader(path)
	return err == nil && identify(path, header) == kind
}

func readHeader(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, headerSize))
}

// identify uses the extension only without a signature, so that a truncated output can be replaced.
func identify(path string, header []byte) Kind {
	for _, r := range rules {
		if slices.ContainsFunc(r.signatures, func(signature string) bool { return hasSignature(header, signature) }) {
			return r.kind
		}
	}
	if resultPattern.Match(header) {
		return Table
	}
	for _, r := range rules {
		if slices.Contains(strings.Fields(r.extensions), strings.ToLower(filepath.Ext(path))) {
			return r.kind
		}
	}
	// IDX files often have no extension, and a signature of mostly zeros that raw codes can have too.
	if strings.HasSuffix(path, "-ubyte") {
		return media
	}
	if bytes.ContainsFunc(header, func(r rune) bool { return r < '\t' }) {
		return Binary
	}
	return document
}

func hasSignature(header []byte, signature string) bool {
	return len(header) >= len(signature) &&
		slices.EqualFunc([]byte(signature), header[:len(signature)], func(expected, actual byte) bool { return expected == '?' || expected == actual })
}
