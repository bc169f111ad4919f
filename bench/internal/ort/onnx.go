package ort

import (
	"encoding/binary"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
)

// A message is an encoded protocol buffer. The field numbers in this file are those of onnx.proto.
type message []byte

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) text(field protowire.Number, v string) message { return m.bytes(field, []byte(v)) }

func (m message) ints(field protowire.Number, values ...int) message {
	for _, v := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
	}
	return m
}

// TensorProto.DataType.
const (
	typeFloat = 1
	typeUint8 = 2
	typeInt8  = 3
	typeInt32 = 6
	typeInt64 = 7
)

var dataTypes = map[string]int{"float32": typeFloat, "uint8": typeUint8, "int8": typeInt8, "int32": typeInt32, "int64": typeInt64}

func floatAttribute(name string, v float32) message {
	m := protowire.AppendTag(message{}.text(1, name).ints(20, 1), 2, protowire.Fixed32Type)
	return protowire.AppendFixed32(m, math.Float32bits(v))
}

func intAttribute(name string, v int) message { return message{}.text(1, name).ints(20, 2).ints(3, v) }

func intsAttribute(name string, values ...int) message {
	return message{}.text(1, name).ints(20, 7).ints(8, values...)
}

const (
	inputName       = session.Input
	outputName      = session.Output
	microsoftDomain = "com.microsoft"
)

// A graph is an ONNX graph under construction. currentOutput is the name of its latest value.
type graph struct {
	body          message
	currentOutput string
	valueCount    int
	// pendingNode is the latest node. Its output is named once it is known whether it is the graph's output.
	pendingNode message
}

func (g *graph) newName() string {
	g.valueCount++
	return fmt.Sprint("v", g.valueCount)
}

// addConstant adds an initializer and returns its name. An empty shape makes a scalar.
func addConstant[T float32 | uint8 | int8 | int32 | int64](g *graph, values []T, shape ...int) string {
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // Slices of T always encode.
	name := g.newName()
	g.body = g.body.bytes(5, message{}.ints(1, shape...).ints(2, dataTypes[fmt.Sprintf("%T", values[0])]).text(8, name).bytes(9, raw))
	return name
}

func addScalar[T float32 | uint8 | int8](g *graph, v T) string { return addConstant(g, []T{v}) }

// addNode adds a node whose first input is currentOutput, and makes its output the new currentOutput.
func (g *graph) addNode(domain, operator string, extraInputs []string, attributes ...message) {
	g.flush(g.currentOutput)
	node := message{}.text(1, g.currentOutput).text(4, operator).text(7, domain)
	for _, input := range extraInputs {
		node = node.text(1, input)
	}
	for _, attribute := range attributes {
		node = node.bytes(5, attribute)
	}
	g.pendingNode, g.currentOutput = node, g.newName()
}

func (g *graph) flush(outputs ...string) {
	if g.pendingNode == nil {
		return
	}
	for _, output := range outputs {
		g.pendingNode = g.pendingNode.text(2, output)
	}
	g.body, g.pendingNode = g.body.bytes(1, g.pendingNode), nil
}

func valueInfo(name string, dataType int, shape []int) message {
	var dimensions message
	for _, n := range shape {
		dimensions = dimensions.bytes(1, message{}.ints(1, n))
	}
	return message{}.text(1, name).bytes(2, message{}.bytes(1, message{}.ints(1, dataType).bytes(2, dimensions)))
}

// model makes currentOutput the graph's output and returns the ONNX file.
func (g *graph) model(inputType int, in, out []int) []byte {
	const irVersion, opset = 8, 17
	g.flush(outputName)
	body := g.body.text(2, "encoder").bytes(11, valueInfo(inputName, inputType, in)).bytes(12, valueInfo(outputName, typeFloat, out))
	return message{}.ints(1, irVersion).bytes(7, body).
		bytes(8, message{}.ints(2, opset)).bytes(8, message{}.text(1, microsoftDomain).ints(2, 1))
}
