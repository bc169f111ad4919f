package output

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
)

// CSVField quotes text as one field, escaped by escape.Name. Text that a spreadsheet would run as a formula
// gets an apostrophe in front, and so does such text after apostrophes, which keeps the two distinct.
func CSVField(text string) string {
	text = escape.Name(text)
	if start := strings.TrimLeft(text, " '"); len(start) > 1 && strings.ContainsAny(start[:1], "=+-@") {
		text = "'" + text
	}
	var line bytes.Buffer
	_ = csv.NewWriter(&line).WriteAll([][]string{{text}}) // A bytes.Buffer takes every write.
	return strings.TrimSuffix(line.String(), "\n")
}

// JSONString quotes text as a JSON string, escaped by escape.InvalidUTF8. Every control character is written as \uNNNN or \n and the like.
func JSONString(text string) string {
	quoted, _ := json.Marshal(escape.InvalidUTF8(text)) //nolint:errchkjson // Every string has a JSON form.
	var escaped []byte
	for _, r := range string(quoted) {
		if escape.IsControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return string(escaped)
}

// Origins writes the fields that say where an image came from. It quotes each file's name once.
type Origins struct{ file, region quotedText }

// quotedText caches the quoted forms of the latest text.
type quotedText struct{ text, csv, json string }

func (q *quotedText) quote(text string) *quotedText {
	if text != q.text {
		*q = quotedText{text: text, csv: CSVField(text), json: JSONString(text)}
	}
	return q
}

// AppendCSVHeader appends the names of the fields of AppendCSV.
func (*Origins) AppendCSVHeader(line []byte, o *Origin) []byte {
	line = append(line, "file,frame,time"...)
	if o.Region != "" {
		line = append(line, ",region"...)
	}
	return line
}

// AppendCSV appends the file, the frame, the time, which is empty outside a stream, and any region.
func (q *Origins) AppendCSV(line []byte, o *Origin) []byte {
	line = strconv.AppendInt(append(append(line, q.file.quote(o.File).csv...), ','), o.Frame, 10)
	line = appendTime(append(line, ','), "", o)
	if o.Region != "" {
		line = append(append(line, ','), q.region.quote(o.Region).csv...)
	}
	return line
}

// AppendJSON opens an object with the file, the frame, the time in a stream, and any region.
func (q *Origins) AppendJSON(line []byte, o *Origin) []byte {
	line = append(append(line, `{"file":`...), q.file.quote(o.File).json...)
	line = strconv.AppendInt(append(line, `,"frame":`...), o.Frame, 10)
	line = appendTime(line, `,"time":`, o)
	if o.Region != "" {
		line = append(append(line, `,"region":`...), q.region.quote(o.Region).json...)
	}
	return line
}

// AppendText appends the file, the frame and any region, separated by tabs.
func (*Origins) AppendText(line []byte, o *Origin) []byte {
	line = fmt.Appendf(line, "%s\t%d", escape.Name(o.File), o.Frame)
	if o.Region != "" {
		line = append(append(line, '\t'), escape.Name(o.Region)...)
	}
	return line
}

func appendTime(line []byte, key string, o *Origin) []byte {
	if !o.Streamed() {
		return line
	}
	return strconv.AppendFloat(append(line, key...), o.unixSeconds(), 'f', 6, 64)
}

// AppendCode appends the shortest text that reads back as the same float32. JSON has no infinity
// and no NaN, so those become null.
func AppendCode(line []byte, code float32) []byte {
	if math.IsInf(float64(code), 0) || math.IsNaN(float64(code)) {
		return append(line, "null"...)
	}
	return strconv.AppendFloat(line, float64(code), 'g', -1, 32)
}

// appendIntegers appends numbers with commas between them.
func appendIntegers(line []byte, numbers ...int) []byte {
	for _, n := range numbers {
		line = append(strconv.AppendInt(line, int64(n), 10), ',')
	}
	return line[:len(line)-1]
}

// appendCell appends one cell's dense codes with commas between them.
func appendCell(line []byte, b *RowBlock, cell int) []byte {
	for i := cell * b.Shape.Units; i < (cell+1)*b.Shape.Units; i++ {
		if b.Floats != nil {
			line = AppendCode(line, b.Floats[i])
		} else {
			line = strconv.AppendUint(line, uint64(b.Bytes[i]), 10)
		}
		line = append(line, ',')
	}
	return line[:len(line)-1]
}

// appendSparseCode appends one sparse code as row, column, unit and code.
func appendSparseCode(line []byte, b *RowBlock, cell int, unit int32, code float32) []byte {
	row, column := b.position(cell)
	return AppendCode(append(appendIntegers(line, row, column, int(unit)), ','), code)
}

// FormatCount returns count followed by noun, in the plural unless count is 1.
func FormatCount(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.FormatInt(count, 10) + " " + noun
}
