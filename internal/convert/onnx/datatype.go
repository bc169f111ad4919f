package onnx

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/x448/float16"
)

// dataType is TensorProto.DataType.
type dataType int64

const (
	float32Type  dataType = 1
	uint8Type    dataType = 2
	int8Type     dataType = 3
	int32Type    dataType = 6
	int64Type    dataType = 7
	boolType     dataType = 9
	float16Type  dataType = 10
	float64Type  dataType = 11
	bfloat16Type dataType = 16
)

// encodings gives the width in bytes of each supported type, and the value of its bits.
var encodings = map[dataType]struct {
	width int
	value func(bits uint64) float64
}{
	float32Type:  {4, func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }},
	uint8Type:    {1, func(bits uint64) float64 { return float64(uint8(bits)) }},
	int8Type:     {1, func(bits uint64) float64 { return float64(int8(bits)) }},
	int32Type:    {4, func(bits uint64) float64 { return float64(int32(bits)) }},
	int64Type:    {8, func(bits uint64) float64 { return float64(int64(bits)) }},
	boolType:     {1, func(bits uint64) float64 { return float64(bits) }},
	float16Type:  {2, func(bits uint64) float64 { return float64(float16.Frombits(uint16(bits)).Float32()) }},
	float64Type:  {8, math.Float64frombits},
	bfloat16Type: {2, func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits) << 16)) }},
}

func (t dataType) String() string {
	names := []string{
		"UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16",
		"DOUBLE", "UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BFLOAT16",
	}
	if t >= 0 && t < dataType(len(names)) {
		return names[t]
	}
	return fmt.Sprintf("data type %d", int64(t))
}

func (t dataType) isFloat() bool {
	return t == float32Type || t == float64Type || t == float16Type || t == bfloat16Type
}

// decode reads little-endian values of a supported type.
func (t dataType) decode(raw []byte) []float64 {
	encoding := encodings[t]
	values := make([]float64, len(raw)/encoding.width)
	var bits [8]byte
	for i := range values {
		copy(bits[:encoding.width], raw[i*encoding.width:])
		values[i] = encoding.value(binary.LittleEndian.Uint64(bits[:]))
	}
	return values
}
