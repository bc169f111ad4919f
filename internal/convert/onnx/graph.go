package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

const (
	minOpset = 8
	// maxOpset is the newest whose changes to the supported operators have been checked.
	maxOpset = 26
)

var errCorrupt = errors.New("the file is truncated, corrupt or not ONNX; export or copy it again")

// model is the part of an ONNX ModelProto that decides its result. The field numbers in this package
// are those of onnx.proto.
type model struct {
	opset int64
	nodes []*node
	// initializers holds TensorProto messages, which are decoded only if the output needs them.
	initializers map[string]field
	inputs       []input
	outputs      []string
}

// input is a declared input. A side without a fixed length is unknown.
type input struct {
	name     string
	dataType dataType
	shape    []int
}

func parseModel(data []byte) (*model, error) {
	var d decoder
	g := &model{initializers: map[string]field{}}
	for number, payload := range d.fields(data) {
		switch number {
		case 7:
			if err := g.parseGraph(&d, payload); err != nil {
				return nil, err
			}
		case 8:
			if isStandard(string(d.find(payload, 1))) {
				g.opset = d.find(payload, 2).toInt64()
			}
		}
	}
	if d.isCorrupt || len(g.outputs) == 0 || g.opset == 0 {
		return nil, errCorrupt
	}
	if g.opset < minOpset {
		return nil, fmt.Errorf("opset %d is too old; export with opset %d or later", g.opset, minOpset)
	}
	if g.opset > maxOpset {
		return nil, fmt.Errorf("opset %d is newer than this program knows; export with opset %d or earlier", g.opset, maxOpset)
	}
	// Older files list their weights among the inputs.
	g.inputs = slices.DeleteFunc(g.inputs, func(in input) bool { return g.initializers[in.name] != nil })
	return g, nil
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (g *model) parseGraph(d *decoder, message field) error {
	for number, payload := range d.fields(message) {
		switch number {
		case 1:
			if len(g.nodes) == ir.MaxSourceNodes {
				return fmt.Errorf("the graph has more than %d nodes; export only the encoder", ir.MaxSourceNodes)
			}
			g.nodes = append(g.nodes, parseNode(d, payload))
		case 5:
			g.initializers[string(d.find(payload, 8))] = payload
		case 11:
			g.inputs = append(g.inputs, parseInput(d, payload))
		case 12:
			g.outputs = append(g.outputs, string(d.find(payload, 1)))
		case 15:
			return errors.New("sparse_initializer is not supported; save the weights as dense tensors")
		}
	}
	return nil
}

func parseInput(d *decoder, message field) input {
	tensorType := d.find(message, 2, 1)
	in := input{name: string(d.find(message, 1)), dataType: dataType(d.find(tensorType, 1).toInt64())}
	for _, dimension := range d.fields(d.find(tensorType, 2)) {
		side := ir.Unknown
		if length := d.find(dimension, 1).toInt64(); length > 0 {
			side = ir.ToInt(float64(length))
		}
		in.shape = append(in.shape, side)
	}
	return in
}
