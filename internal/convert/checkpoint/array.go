package checkpoint

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

// MaxValues is the maximum number of values in one array.
const MaxValues = 1 << 26

// Array holds numbers in C order: the last axis varies fastest.
type Array struct {
	Shape  []int
	Values []float64
}

// countValues returns the product of a shape that a file claims.
func countValues(shape []int) (int, error) {
	count := 1
	for _, n := range shape {
		if n < 0 || n > MaxValues || int64(count)*int64(n) > MaxValues {
			return 0, fmt.Errorf("its shape %s is over the limit of %d values", formatShape(shape), MaxValues)
		}
		count *= n
	}
	return count, nil
}

func formatShape(shape []int) string {
	sides := make([]string, len(shape))
	for i, n := range shape {
		sides[i] = strconv.Itoa(n)
	}
	return "[" + strings.Join(sides, ", ") + "]"
}

// transpose returns the array whose axis i is a's axis axes[i].
func (a Array) transpose(axes []int) Array {
	shape, steps := make([]int, len(axes)), make([]int, len(axes))
	for i, axis := range axes {
		shape[i], steps[i] = a.Shape[axis], 1
		for _, n := range a.Shape[axis+1:] {
			steps[i] *= n
		}
	}
	values := make([]float64, len(a.Values))
	for i := range values {
		source, rest := 0, i
		for axis := len(shape) - 1; axis >= 0; axis-- {
			source += rest % shape[axis] * steps[axis]
			rest /= shape[axis]
		}
		values[i] = a.Values[source]
	}
	return Array{shape, values}
}

// numberType is how a file stores one number.
type numberType struct {
	size     int
	fromBits func(uint64) float64
}

// numberTypes is keyed by safetensors' names.
var numberTypes = map[string]numberType{
	"F16":  {2, func(b uint64) float64 { return float64(float16.Frombits(uint16(b)).Float32()) }},
	"BF16": {2, func(b uint64) float64 { return float64(math.Float32frombits(uint32(b) << 16)) }},
	"F32":  {4, func(b uint64) float64 { return float64(math.Float32frombits(uint32(b))) }},
	"F64":  {8, math.Float64frombits},
	"I8":   {1, func(b uint64) float64 { return float64(int8(b)) }},
	"I16":  {2, func(b uint64) float64 { return float64(int16(b)) }},
	"I32":  {4, func(b uint64) float64 { return float64(int32(b)) }},
	"I64":  {8, func(b uint64) float64 { return float64(int64(b)) }},
	"U8":   {1, unsigned},
	"U16":  {2, unsigned},
	"U32":  {4, unsigned},
	"U64":  {8, unsigned},
	"BOOL": {1, unsigned},
}

func unsigned(bits uint64) float64 { return float64(bits) }

func (t numberType) decode(data []byte, bigEndian bool) []float64 {
	values := make([]float64, len(data)/t.size)
	for i := range values {
		var word [8]byte
		if number := data[i*t.size:][:t.size]; bigEndian {
			copy(word[8-t.size:], number)
			values[i] = t.fromBits(binary.BigEndian.Uint64(word[:]))
		} else {
			copy(word[:], number)
			values[i] = t.fromBits(binary.LittleEndian.Uint64(word[:]))
		}
	}
	return values
}
