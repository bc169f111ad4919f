package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A markdownTable is a titled table whose first row is the header.
type markdownTable struct {
	title string
	rows  [][]string
}

func newMarkdownTable(title string, columns ...string) *markdownTable {
	return &markdownTable{title, [][]string{columns}}
}

func (r *markdownTable) addRow(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	r.rows = append(r.rows, row)
}

func (r *markdownTable) print() {
	if len(r.rows) == 1 {
		return
	}
	widths, separator := make([]int, len(r.rows[0])), make([]string, len(r.rows[0]))
	for i := range widths {
		for _, row := range r.rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
		separator[i] = strings.Repeat("-", widths[i])
	}
	fmt.Printf("\n### %s\n\n", r.title)
	for _, row := range slices.Insert(r.rows, 1, separator) {
		for i, cell := range row {
			fmt.Printf("| %-*s ", widths[i], cell)
		}
		fmt.Println("|")
	}
}

// A ratio is a baseline's time or memory divided by Sparsedge's. Zero means not measured.
type ratio float64

func (r ratio) String() string {
	if r == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fx", float64(r))
}

// divideDurations returns 0 if either duration was not measured.
func divideDurations(baseline, sparsedge seconds) ratio {
	if sparsedge == 0 {
		return 0
	}
	return ratio(baseline / sparsedge)
}

// formatPeakFraction formats a multiply-add rate as a percentage of peak, which is in multiply-adds per second.
func formatPeakFraction(multiplyAdds float64, duration seconds, peak float64) string {
	if peak == 0 || duration == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*multiplyAdds/float64(duration)/peak)
}
