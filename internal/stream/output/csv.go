package output

import (
	"bufio"
	"strconv"
)

// csvLayout writes a line for each cell, or for each sparse code.
type csvLayout struct {
	w             *bufio.Writer
	codes         Codes
	origins       Origins
	started       bool
	origin, lines []byte
}

func (l *csvLayout) write(b *RowBlock) error {
	lines := l.lines[:0]
	if !l.started {
		lines, l.started = l.appendHeader(lines, b), true
	}
	l.origin = append(l.origins.AppendCSV(l.origin[:0], &b.Origin), ',')
	for cell := range b.cellCount() {
		if l.codes == Sparse {
			units, codes := b.sparseCell(cell)
			for i, unit := range units {
				lines = append(appendSparseCode(append(lines, l.origin...), b, cell, unit, codes[i]), '\n')
			}
		} else {
			row, column := b.position(cell)
			lines = append(appendIntegers(append(lines, l.origin...), row, column), ',')
			lines = append(appendCell(lines, b, cell), '\n')
		}
		if _, err := l.w.Write(lines); err != nil {
			return err
		}
		lines = lines[:0]
	}
	l.lines = lines
	return nil
}

func (l *csvLayout) appendHeader(line []byte, b *RowBlock) []byte {
	line = append(l.origins.AppendCSVHeader(line, &b.Origin), ",row,column"...)
	if l.codes == Sparse {
		return append(line, ",unit,code\n"...)
	}
	for unit := range b.Shape.Units {
		line = strconv.AppendInt(append(line, ",u"...), int64(unit), 10)
	}
	return append(line, '\n')
}

func (*csvLayout) finish() error { return nil }
