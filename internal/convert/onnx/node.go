package onnx

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

// node is one operator of the graph.
type node struct {
	name, operator  string
	inputs, outputs []string
	attributes      map[string]attribute
}

// attributeType is AttributeProto.AttributeType.
type attributeType int64

const (
	floatAttribute   attributeType = 1
	intAttribute     attributeType = 2
	stringAttribute  attributeType = 3
	tensorAttribute  attributeType = 4
	floatsAttribute  attributeType = 6
	intsAttribute    attributeType = 7
	stringsAttribute attributeType = 8
)

type attribute struct {
	kind    attributeType
	numbers []float64
	// bytes holds a string or a TensorProto.
	bytes   field
	strings []string
}

func parseNode(d *decoder, message field) *node {
	n := &node{attributes: map[string]attribute{}}
	domain := ""
	for number, payload := range d.fields(message) {
		switch number {
		case 1:
			n.inputs = append(n.inputs, string(payload))
		case 2:
			n.outputs = append(n.outputs, string(payload))
		case 3:
			n.name = string(payload)
		case 4:
			n.operator = string(payload)
		case 5:
			n.attributes[string(d.find(payload, 1))] = parseAttribute(d, payload)
		case 7:
			domain = string(payload)
		}
	}
	if !isStandard(domain) {
		n.operator = domain + "." + n.operator
	}
	return n
}

func parseAttribute(d *decoder, message field) attribute {
	var a attribute
	for number, payload := range d.fields(message) {
		switch number {
		case 2, 7:
			a.numbers = d.appendFloats(a.numbers, payload)
		case 3, 8:
			a.numbers = d.appendIntegers(a.numbers, payload)
		case 4, 5:
			a.bytes = payload
		case 9:
			a.strings = append(a.strings, string(payload))
		case 20:
			a.kind = attributeType(payload.toInt64())
		}
	}
	return a
}

// getScalar returns the value of a FLOAT or INT attribute. Writers that use proto3 leave a zero out.
func (a attribute) getScalar() float64 {
	if len(a.numbers) == 0 {
		return 0
	}
	return a.numbers[0]
}

// attributes holds those of a node's attributes that its operator has yet to take. What is left at the
// end is rejected, so none can be ignored by accident.
type attributes map[string]attribute

func (a attributes) take(name string, kind attributeType) (attribute, bool) {
	found, ok := a[name]
	if !ok || found.kind != kind {
		return attribute{}, false
	}
	delete(a, name)
	return found, true
}

func (a attributes) takeFloat(name string, fallback float32) float64 {
	if found, ok := a.take(name, floatAttribute); ok {
		return found.getScalar()
	}
	return float64(fallback)
}

func (a attributes) takeInt(name string, fallback int) int {
	if found, ok := a.take(name, intAttribute); ok {
		return ir.ToInt(found.getScalar())
	}
	return fallback
}

func (a attributes) takeBool(name string) bool { return a.takeInt(name, 0) != 0 }

func (a attributes) takeInts(name string, fallback ...int) []int {
	if found, ok := a.take(name, intsAttribute); ok {
		return ir.ToInts(found.numbers)
	}
	return fallback
}

func (a attributes) takeFloats(name string) []float64 {
	found, _ := a.take(name, floatsAttribute)
	return found.numbers
}

func (a attributes) takeString(name, fallback string) string {
	found, _ := a.take(name, stringAttribute)
	return cmp.Or(string(found.bytes), fallback)
}

func (a attributes) rejectUnusedAttributes() {
	if len(a) > 0 {
		ir.Failf("attribute %q is not supported", slices.Min(slices.Collect(maps.Keys(a))))
	}
}
