package dataset

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 64 << 20

// labelHeaders are the names, as normalizeHeader spells them, that mark a list or a column as labels.
var labelHeaders = []string{"label", "labels", "class", "classes", "classname", "classid", "category", "target"}

func readBounded(name string, reader io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(reader, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s exceeds the limit of %d MiB for a label file", name, maxFileBytes>>20)
	}
	return data, nil
}

// decodeText returns UTF-8 text with \n line endings and without trailing blank lines.
func decodeText(name string, reader io.Reader) (string, error) {
	data, err := readBounded(name, transform.NewReader(reader, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", err
	}
	if !utf8.Valid(data) || slices.Contains(data, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n "), nil
}

func splitLines(name, text string) ([]string, error) {
	var labels []string
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n\t "), "\n") {
		label := unquote(strings.TrimSpace(line))
		if label == "" {
			return nil, fmt.Errorf("line %d of %s is empty: give one label on each line", len(labels)+1, name)
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// unquote removes the quoting that a spreadsheet adds to a single CSV field.
func unquote(field string) string {
	if len(field) >= 2 && field[0] == '"' && field[len(field)-1] == '"' {
		return strings.ReplaceAll(field[1:len(field)-1], `""`, `"`)
	}
	return field
}

var headerSeparators = strings.NewReplacer(" ", "", "_", "", "-", "", "#", "")

func normalizeHeader(cell string) string { return headerSeparators.Replace(strings.ToLower(cell)) }

// hasListHeader reports whether the first line is one of labelHeaders and occurs only once.
func hasListHeader(lines []string) bool {
	return len(lines) > 1 && slices.Contains(labelHeaders, normalizeHeader(lines[0])) && !slices.Contains(lines[1:], lines[0])
}

// hasTextAboveIntegers reports whether every line but the first is an integer.
func hasTextAboveIntegers(lines []string) bool {
	for index, line := range lines {
		if _, isInteger := parseInteger(line); isInteger == (index == 0) {
			return false
		}
	}
	return len(lines) > 2
}

// ReadLines returns a model's class names from text with one on each line, without a header line such as "label".
// Errors refer to the input as name.
func ReadLines(name string, reader io.Reader) ([]string, error) {
	text, err := decodeText(name, reader)
	if err != nil {
		return nil, err
	}
	classNames, err := splitLines(name, text)
	if err != nil {
		return nil, err
	}
	if hasListHeader(classNames) {
		classNames = classNames[1:]
	}
	return simplifyIntegers(classNames), nil
}
