package onnx

import (
	"encoding/binary"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is the payload of one protobuf field. A scalar keeps its encoding, so that it reads like a
// packed list of one: writers may store a repeated field either way.
type field []byte

// decoder walks protobuf messages and remembers whether any was malformed.
type decoder struct{ isCorrupt bool }

func (d *decoder) fields(message field) iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		for len(message) > 0 {
			number, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				d.isCorrupt = true
				return
			}
			_, _, tagLength := protowire.ConsumeTag(message)
			payload := message[tagLength:length]
			if kind == protowire.BytesType {
				payload, _ = protowire.ConsumeBytes(payload)
			}
			if !yield(number, payload) {
				return
			}
			message = message[length:]
		}
	}
}

// find follows a path of field numbers through nested messages. It returns nil if one is absent.
func (d *decoder) find(message field, path ...protowire.Number) field {
	for _, expected := range path {
		var found field
		for number, payload := range d.fields(message) {
			if number == expected {
				found = payload
			}
		}
		message = found
	}
	return message
}

func (f field) toInt64() int64 {
	value, _ := protowire.ConsumeVarint(f)
	return int64(value)
}

func (d *decoder) appendIntegers(values []float64, packed field) []float64 {
	for len(packed) > 0 {
		value, length := protowire.ConsumeVarint(packed)
		if length < 0 {
			d.isCorrupt = true
			break
		}
		values, packed = append(values, float64(int64(value))), packed[length:]
	}
	return values
}

func (d *decoder) appendFloats(values []float64, packed field) []float64 {
	for ; len(packed) >= 4; packed = packed[4:] {
		values = append(values, float64(math.Float32frombits(binary.LittleEndian.Uint32(packed))))
	}
	d.isCorrupt = d.isCorrupt || len(packed) > 0
	return values
}
