package dataset

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// maxTitleRowCount is the number of rows above a table's header that are ignored.
const maxTitleRowCount = 10

// fileHeaders are the names of a column of file names, in order of preference, as normalizeHeader spells them.
var fileHeaders = []string{"file", "filename", "filepath", "path", "imagepath", "imagename", "image", "img", "imageid", "name", "id"}

var extensionPattern = regexp.MustCompile(`.\.[A-Za-z][A-Za-z0-9]{1,4}$`)

// findDelimiter returns the separator of a table, or 0 for a list. Every line of a table holds the separator,
// except for blank lines, a title and a footer.
func findDelimiter(text string) rune {
	for _, delimiter := range "\t;," {
		rowCount, otherCount := 0, 0
		for line := range strings.Lines(text) {
			if strings.ContainsRune(strings.TrimRight(line, "\t\n "), delimiter) {
				rowCount++
			} else if strings.TrimSpace(line) != "" {
				otherCount++
			}
		}
		if rowCount > 2*otherCount && otherCount <= maxTitleRowCount {
			return delimiter
		}
	}
	return 0
}

type tableRow struct {
	lineNumber int
	cells      []string
}

// getCell returns "" for a column that the row lacks.
func (r tableRow) getCell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// readRows returns the rows that are not blank, with each cell trimmed and without trailing empty cells.
func readRows(text string, delimiter rune) ([]tableRow, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	var rows []tableRow
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		lineNumber, _ := reader.FieldPos(0)
		cellCount := 0
		for column := range cells {
			cells[column] = strings.TrimSpace(cells[column])
			if cells[column] != "" {
				cellCount = column + 1
			}
		}
		if cellCount > 0 {
			rows = append(rows, tableRow{lineNumber: lineNumber, cells: cells[:cellCount]})
		}
	}
}

// findColumn returns the index of the cell that holds the earliest of headers, or -1.
func findColumn(row tableRow, headers []string) int {
	for _, header := range headers {
		if column := slices.IndexFunc(row.cells, func(cell string) bool { return normalizeHeader(cell) == header }); column >= 0 {
			return column
		}
	}
	return -1
}

// findFileColumn returns the index of the first cell that ends in a file extension, or -1.
func findFileColumn(row tableRow) int {
	return slices.IndexFunc(row.cells, extensionPattern.MatchString)
}

// tableLayout holds the indices of a table's first data row and of its columns. fileColumn is -1 if there is none.
type tableLayout struct{ firstRow, fileColumn, labelColumn, columnCount int }

func findLayout(rows []tableRow) (tableLayout, error) {
	for index, row := range rows[:min(len(rows), maxTitleRowCount+1)] {
		layout := tableLayout{firstRow: index, fileColumn: findFileColumn(row), columnCount: len(row.cells)}
		if layout.fileColumn >= 0 && layout.columnCount == 2 {
			layout.labelColumn = 1 - layout.fileColumn
			return layout, nil
		}
		layout.labelColumn = findColumn(row, labelHeaders)
		if layout.fileColumn >= 0 || layout.labelColumn < 0 || index+1 == len(rows) {
			continue
		}
		layout.firstRow, layout.fileColumn = index+1, findFileColumn(rows[index+1])
		if layout.fileColumn < 0 || layout.fileColumn == layout.labelColumn {
			layout.fileColumn = findColumn(row, fileHeaders)
		}
		return layout, nil
	}
	return tableLayout{}, errors.New("it has several columns, and no header that names them: start it with the line file,label")
}

// parseTable pairs by name, or by position if the table has a header and no column of file names.
func parseTable(name, text string, delimiter rune) (GroundTruth, error) {
	rows, err := readRows(text, delimiter)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	layout, err := findLayout(rows)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	list, table := &labelList{name: name}, &labelTable{name: name, entries: map[string]*tableEntry{}}
	for _, row := range rows[layout.firstRow:] {
		if len(row.cells) > layout.columnCount {
			return nil, fmt.Errorf("line %d of %s has %d columns; expected %d: quote a value that contains %q",
				row.lineNumber, name, len(row.cells), layout.columnCount, delimiter)
		}
		entry := &tableEntry{label: row.getCell(layout.labelColumn), lineNumber: row.lineNumber}
		switch {
		case layout.fileColumn >= 0:
			err = table.add(row.getCell(layout.fileColumn), entry)
		case entry.label == "":
			err = fmt.Errorf("line %d of %s has no label", row.lineNumber, name)
		default:
			list.labels = append(list.labels, entry.label)
		}
		if err != nil {
			return nil, err
		}
	}
	if layout.fileColumn < 0 {
		return list, nil
	}
	return table, nil
}

// labelTable pairs labels with images by file name. It may have rows for files that are not inputs.
type labelTable struct {
	name    string
	entries map[string]*tableEntry
}

type tableEntry struct {
	label      string
	lineNumber int
	// matchedPath is the absolute path of the file that the entry labels, or "" before one is found.
	matchedPath string
}

// normalizePath returns a path in NFC with forward slashes, and without leading / and ../ elements.
func normalizePath(name string) string {
	return path.Clean("/" + norm.NFC.String(strings.ReplaceAll(name, `\`, "/")))[1:]
}

func (t *labelTable) add(fileName string, entry *tableEntry) error {
	key := normalizePath(fileName)
	if other := t.entries[key]; key != "" && other != nil && canonicalize(other.label) != canonicalize(entry.label) {
		return fmt.Errorf("lines %d and %d of %s give %q different labels", other.lineNumber, entry.lineNumber, t.name, fileName)
	}
	t.entries[key] = entry
	return nil
}

// findEntry returns the entry for the longest trailing part of absolutePath, with or without its extension, or nil.
func (t *labelTable) findEntry(absolutePath string) *tableEntry {
	for suffix := normalizePath(absolutePath); suffix != ""; _, suffix, _ = strings.Cut(suffix, "/") {
		for _, key := range []string{suffix, strings.TrimSuffix(suffix, path.Ext(suffix))} {
			if entry := t.entries[key]; entry != nil && key != "" {
				return entry
			}
		}
	}
	return nil
}

func (t *labelTable) GetLabel(_ int64, imagePath string) (string, error) {
	absolutePath, err := filepath.Abs(imagePath)
	if err != nil {
		return "", err
	}
	entry := t.findEntry(absolutePath)
	switch {
	case entry == nil:
		return "", fmt.Errorf("%s has no row for the file %q", t.name, imagePath)
	case entry.label == "":
		return "", fmt.Errorf("line %d of %s has no label", entry.lineNumber, t.name)
	case entry.matchedPath != "" && entry.matchedPath != absolutePath:
		return "", fmt.Errorf("line %d of %s matches both %q and %q: give each file's directory and extension too",
			entry.lineNumber, t.name, entry.matchedPath, absolutePath)
	}
	entry.matchedPath = absolutePath
	return entry.label, nil
}

func (t *labelTable) CheckCount(int64) error { return nil }
