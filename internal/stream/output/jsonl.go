package output

import "bufio"

// jsonLayout writes a line for each image.
type jsonLayout struct {
	w       *bufio.Writer
	codes   Codes
	origins Origins
	// separator goes before the next element of the list of codes.
	separator string
	text      []byte
}

func (l *jsonLayout) write(b *RowBlock) error {
	text := l.text[:0]
	if b.IsFirst() {
		text = append(l.origins.AppendJSON(text, &b.Origin), `,"shape":[`...)
		text = append(appendIntegers(text, b.Shape.Rows, b.Shape.Columns, b.Shape.Units), `],"codes":[`...)
		l.separator = ""
	}
	for cell := range b.cellCount() {
		if _, err := l.w.Write(text); err != nil {
			return err
		}
		text = l.appendElements(text[:0], b, cell)
	}
	if b.IsLast() {
		text = append(text, "]}\n"...)
	}
	l.text = text
	_, err := l.w.Write(text)
	return err
}

func (l *jsonLayout) appendElements(text []byte, b *RowBlock, cell int) []byte {
	if l.codes != Sparse {
		text, l.separator = append(text, l.separator...), ","
		return appendCell(text, b, cell)
	}
	units, codes := b.sparseCell(cell)
	for i, unit := range units {
		text, l.separator = append(append(text, l.separator...), '['), ","
		text = append(appendSparseCode(text, b, cell, unit, codes[i]), ']')
	}
	return text
}

func (*jsonLayout) finish() error { return nil }
