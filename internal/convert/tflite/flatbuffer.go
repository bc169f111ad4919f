package tflite

import (
	"encoding/binary"
	"math"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/x448/float16"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

// table reads the fields of a FlatBuffers table by their index in the schema. The zero table is an absent one,
// whose fields all have their defaults. The library checks no offsets, so a corrupt one panics with a bounds
// error, which recoverBounds converts.
type table struct{ flatbuffers.Table }

func getRoot(data []byte) table {
	return table{flatbuffers.Table{Bytes: data[:len(data):len(data)], Pos: flatbuffers.GetUOffsetT(data)}}
}

// locate returns the position of a field, or 0 if it is absent.
func (t table) locate(field int) flatbuffers.UOffsetT {
	if t.Bytes == nil {
		return 0
	}
	offset := flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*field)))
	if offset == 0 {
		return 0
	}
	return t.Pos + offset
}

func (t table) getByte(field int) int {
	if position := t.locate(field); position != 0 {
		return int(t.GetByte(position))
	}
	return 0
}

func (t table) getInt(field, fallback int) int {
	if position := t.locate(field); position != 0 {
		return ir.ToInt(float64(t.GetInt32(position)))
	}
	return fallback
}

func (t table) getUint64(field int) uint64 {
	if position := t.locate(field); position != 0 {
		return t.GetUint64(position)
	}
	return 0
}

func (t table) getFloat(field int) float64 {
	if position := t.locate(field); position != 0 {
		return float64(t.GetFloat32(position))
	}
	return 0
}

func (t table) getTable(field int) table {
	if position := t.locate(field); position != 0 {
		return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
	}
	return table{}
}

// getVector returns the position of a vector's elements, and their bytes.
func (t table) getVector(field, elementBytes int) (flatbuffers.UOffsetT, []byte) {
	position := t.locate(field)
	if position == 0 {
		return 0, nil
	}
	start := t.Indirect(position)
	byteCount := int64(t.GetUint32(start)) * int64(elementBytes)
	return start + 4, t.Bytes[start+4:][:byteCount]
}

func (t table) getBytes(field int) []byte {
	_, data := t.getVector(field, 1)
	return data
}

// getString truncates a text, since every table of a file could refer to one long one.
func (t table) getString(field int) string {
	const maxLen = 1024
	data := t.getBytes(field)
	return string(data[:min(len(data), maxLen)])
}

// countTables and getElement read a vector of tables.
func (t table) countTables(field int) int {
	_, data := t.getVector(field, 4)
	return len(data) / 4
}

func (t table) getElement(field, index int) table {
	start, data := t.getVector(field, 4)
	if index < 0 || index >= len(data)/4 {
		ir.Failf("index %d lies outside a list of %d: %w", index, len(data)/4, errCorrupt)
	}
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(start + 4*flatbuffers.UOffsetT(index))}}
}

// getNumbers reads a vector of at most maxLen numbers.
func (t table) getNumbers(field int, kind tensorType, maxLen int) []float64 {
	_, data := t.getVector(field, encodings[kind].width)
	if len(data) > maxLen*encodings[kind].width {
		ir.Failf("a list has more than %d numbers: %w", maxLen, errCorrupt)
	}
	return kind.decode(data)
}

func (t table) getInts(field, maxLen int) []int {
	return ir.ToInts(t.getNumbers(field, int32Type, maxLen))
}

// tensorType is the schema's TensorType.
type tensorType int

const (
	float32Type tensorType = 0
	float16Type tensorType = 1
	int32Type   tensorType = 2
	uint8Type   tensorType = 3
	int64Type   tensorType = 4
	int8Type    tensorType = 9
)

var encodings = map[tensorType]struct {
	width  int
	decode func(data []byte) float64
}{
	float32Type: {4, func(data []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(data))) }},
	float16Type: {2, func(data []byte) float64 {
		return float64(float16.Frombits(binary.LittleEndian.Uint16(data)).Float32())
	}},
	int32Type: {4, func(data []byte) float64 { return float64(int32(binary.LittleEndian.Uint32(data))) }},
	uint8Type: {1, func(data []byte) float64 { return float64(data[0]) }},
	int64Type: {8, func(data []byte) float64 { return float64(int64(binary.LittleEndian.Uint64(data))) }},
	int8Type:  {1, func(data []byte) float64 { return float64(int8(data[0])) }},
}

func (t tensorType) decode(data []byte) []float64 {
	encoding := encodings[t]
	values := make([]float64, len(data)/encoding.width)
	for i := range values {
		values[i] = encoding.decode(data[i*encoding.width:])
	}
	return values
}
