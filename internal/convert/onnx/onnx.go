// Package onnx translates an ONNX file to an ir.Graph. Whatever it cannot translate exactly is rejected by name.
// docs/importing.md lists the operators.
package onnx

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Options holds what a graph may leave open.
type Options struct {
	// Outputs names the tensors at which to cut the graph. Empty means the graph's own outputs.
	Outputs []string
	// Size and Channels describe the image, for an input that is flat or has no fixed size. They are
	// checked against any other. Zero means whatever the graph says.
	Size     modelfmt.Size
	Channels int
	// Layout is "chw" or "hwc": the order of a color image's values, where the graph does not show it.
	Layout string
}

// Read returns the graph of the chosen outputs, and the tensors that it translated, even after an error.
func Read(path string, options Options) (*ir.Graph, []ir.TensorInfo, error) {
	data, err := ir.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	graph, listing, err := parse(data, filepath.Dir(path), ir.MaxValues, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return graph, listing, err
}

func parse(data []byte, directory string, budget int, options Options) (*ir.Graph, []ir.TensorInfo, error) {
	m, err := parseModel(data)
	if err != nil {
		return nil, nil, err
	}
	return (&importer{model: m, Options: options, directory: directory, budget: budget}).run()
}

// importer translates one model.
type importer struct {
	*model
	Options
	// directory holds the external data.
	directory string
	budget    int

	ancestors []ir.SourceNode
	input     input
	// rawInput is the input while it is UINT8 that no Cast has converted.
	rawInput map[*ir.Tensor]bool
	// constantTypes holds the type of each constant that was read from the file.
	constantTypes map[*ir.Tensor]dataType
	// isProbingShape is set while a flat input's sides are being looked for.
	isProbingShape bool
}

func (im *importer) run() (*ir.Graph, []ir.TensorInfo, error) {
	if len(im.Outputs) == 0 {
		im.Outputs = slices.DeleteFunc(slices.Clone(im.outputs), im.isClassLabel)
	}
	var nodes []ir.SourceNode
	for _, n := range im.nodes {
		nodes = append(nodes, im.describeNode(n))
	}
	im.ancestors = ir.ListAncestors(nodes, im.Outputs)
	if len(im.ancestors) == 0 {
		return nil, nil, fmt.Errorf("no node gives %q; --output takes a tensor that --list-tensors shows", im.Outputs)
	}
	if err := im.findInput(); err != nil {
		return nil, nil, err
	}
	return im.tryLayouts()
}

// isClassLabel reports whether a tensor is the winning label of a scikit-learn classifier, which its scores imply.
func (im *importer) isClassLabel(name string) bool {
	for _, n := range slices.Backward(im.nodes) {
		switch {
		case len(n.outputs) == 0 || n.outputs[0] != name:
		case (n.operator == "Cast" || n.operator == "Identity") && len(n.inputs) > 0:
			name = n.inputs[0]
		default:
			return n.operator == "ai.onnx.ml.LinearClassifier"
		}
	}
	return false
}

// findInput finds the one input that the outputs depend on.
func (im *importer) findInput() error {
	isRead := map[string]bool{}
	for _, n := range im.ancestors {
		for _, name := range n.Inputs {
			isRead[name] = true
		}
	}
	found := slices.DeleteFunc(slices.Clone(im.inputs), func(in input) bool { return !isRead[in.name] })
	switch len(found) {
	case 0:
		return errors.New("the output does not depend on an input; choose another with --output")
	case 1:
		im.input = found[0]
		return nil
	}
	return fmt.Errorf("the output depends on the inputs %q and %q; export a graph that takes only the image, with its weights inside",
		found[0].name, found[1].name)
}

// translate runs the graph on one interpretation of its input.
func (im *importer) translate(image imageShape) (*ir.Graph, []ir.TensorInfo, error) {
	t := &ir.Translation{Builder: ir.NewBuilder(im.budget), Tensors: map[string]*ir.Tensor{}, LoadConstant: func(b *ir.Builder, name string) *ir.Tensor {
		if im.initializers[name] == nil {
			return nil
		}
		return im.decodeTensor(b, im.initializers[name])
	}}
	im.constantTypes = map[*ir.Tensor]dataType{}
	err := ir.Catch(func() { t.Tensors[im.input.name] = image.addInput(t.Builder, im.input.shape) })
	im.rawInput = map[*ir.Tensor]bool{t.Tensors[im.input.name]: !im.input.dataType.isFloat()}
	if err == nil {
		err = t.Run(im.ancestors)
	}
	if err != nil {
		return nil, t.Listing, err
	}
	graph, err := t.Finish(im.Outputs)
	return graph, t.Listing, err
}
