package output

import (
	"bufio"
	"encoding/binary"
	"math"
)

// recordTypes are the numbers by which a record's header names its codes.
var recordTypes = map[Codes]uint32{Float32: 0, Uint8: 1, Sparse: 2}

// rawLayout writes each image's codes as little-endian numbers, with or without a header.
type rawLayout struct {
	w       *bufio.Writer
	codes   Codes
	headers bool
	scratch []byte
}

func (l *rawLayout) write(b *RowBlock) error {
	data := l.scratch[:0]
	if l.headers && b.IsFirst() {
		data = binary.LittleEndian.AppendUint64(data, uint64(b.Frame))
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(b.unixSeconds()))
		for _, field := range [...]int{b.Shape.Rows, b.Shape.Columns, b.Shape.Units, int(recordTypes[l.codes])} {
			data = binary.LittleEndian.AppendUint32(data, uint32(field))
		}
	}
	if l.codes == Sparse {
		data = appendSparseRows(data, b)
	}
	l.scratch = data
	if _, err := l.w.Write(data); err != nil || l.codes == Sparse {
		return err
	}
	return b.writeDense(l.w)
}

// appendSparseRows appends each row as a count, then count pairs of an index into the row and a code.
func appendSparseRows(data []byte, b *RowBlock) []byte {
	columns := b.Shape.Columns
	for first := 0; first < b.cellCount(); first += columns {
		data = binary.LittleEndian.AppendUint32(data, uint32(b.Sparse.Starts[first+columns]-b.Sparse.Starts[first]))
		for column := range columns {
			units, codes := b.sparseCell(first + column)
			for i, unit := range units {
				index := uint64(column*b.Shape.Units + int(unit))
				data = binary.LittleEndian.AppendUint64(data, index|uint64(math.Float32bits(codes[i]))<<32)
			}
		}
	}
	return data
}

func (*rawLayout) finish() error { return nil }
