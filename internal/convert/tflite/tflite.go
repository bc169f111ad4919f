// Package tflite translates a TensorFlow Lite file to an ir.Graph. Whatever it cannot translate is rejected by
// name. docs/importing.md lists the operators.
package tflite

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Options holds what a file may leave open.
type Options struct {
	// Outputs names the tensors at which to cut the graph. Empty means the graph's own outputs.
	Outputs []string
	// Size replaces the input's declared size, if it is set.
	Size modelfmt.Size
}

// Result is a translated file.
type Result struct {
	*ir.Graph
	// Mean and Std are empty, or say that the graph's input is (pixel - Mean) / Std.
	Mean, Std []float64
	// Listing holds the tensors that were translated, even after an error.
	Listing []ir.TensorInfo
}

const (
	fileIdentifier, schemaVersion = "TFL3", 3
	maxTensorCount                = 4 * ir.MaxSourceNodes
)

var errCorrupt = errors.New("the file is truncated, corrupt or not TensorFlow Lite; convert or copy it again")

// Read translates the graph of the chosen outputs.
func Read(path string, options Options) (Result, error) {
	data, err := ir.ReadFile(path)
	if err != nil {
		return Result{}, err
	}
	result, err := parse(data, ir.MaxValues, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}

func parse(data []byte, budget int, options Options) (result Result, err error) {
	if len(data) < 8 || !flatbuffers.BufferHasIdentifier(data, fileIdentifier) {
		return result, errCorrupt
	}
	err = ir.Catch(func() {
		defer recoverBounds()
		im := &importer{data: data, model: getRoot(data), Options: options, indexes: map[string]int{}}
		im.run(budget, &result)
	})
	return result, err
}

// recoverBounds turns the panic of a corrupt offset into a translation failure.
func recoverBounds() {
	switch recovered := recover().(type) {
	case nil:
	case runtime.Error:
		ir.Failf("%w (%w)", errCorrupt, recovered)
	default:
		panic(recovered)
	}
}

// importer translates the first subgraph of a model.
type importer struct {
	data            []byte
	model, subgraph table
	Options
	// names holds a unique name for each tensor, and indexes is its inverse.
	names   []string
	indexes map[string]int
}

func (im *importer) run(budget int, result *Result) {
	if version := im.model.getInt(modelVersion, 0); version != schemaVersion {
		ir.Failf("its schema version is %d; expected %d", version, schemaVersion)
	}
	im.subgraph = im.model.getElement(modelSubgraphs, 0)
	im.nameTensors()
	inputs, outputs := im.getNames(im.subgraph, subgraphInputs), im.getNames(im.subgraph, subgraphOutputs)
	if len(inputs) != 1 || inputs[0] == "" || len(outputs) == 0 {
		ir.Failf("it has %d inputs and %d outputs; convert a model that takes only the image", len(inputs), len(outputs))
	}
	if len(im.Outputs) == 0 {
		im.Outputs = outputs
	}
	t := &ir.Translation{Builder: ir.NewBuilder(budget), Tensors: map[string]*ir.Tensor{}, LoadConstant: im.loadConstant}
	metadata := im.findMetadata()
	t.Tensors[inputs[0]] = im.addInput(t.Builder, im.getTensor(inputs[0]), metadata, result)
	err := t.Run(ir.ListAncestors(im.listNodes(), im.Outputs))
	result.Listing = t.Listing
	ir.Check(err)
	result.Graph, err = t.Finish(im.Outputs)
	ir.Check(err)
	if position := slices.Index(outputs, im.Outputs[0]); position >= 0 {
		result.Labels = im.readLabels(metadata, position, result.Output().Channels)
	}
}

func (im *importer) nameTensors() {
	count := im.subgraph.countTables(subgraphTensors)
	if count > maxTensorCount || im.subgraph.countTables(subgraphOperators) > ir.MaxSourceNodes {
		ir.Failf("the graph has more than %d operators or %d tensors; convert only the encoder", ir.MaxSourceNodes, maxTensorCount)
	}
	for index := range count {
		name := im.subgraph.getElement(subgraphTensors, index).getString(tensorName)
		for _, isTaken := im.indexes[name]; isTaken || name == ""; _, isTaken = im.indexes[name] {
			name = fmt.Sprintf("%s#%d", name, index)
		}
		im.names, im.indexes[name] = append(im.names, name), index
	}
}

// getNames returns the names of a list of tensor indexes, in which -1 is an omitted tensor.
func (im *importer) getNames(t table, field int) (names []string) {
	for _, index := range t.getInts(field, modelfmt.MaxNodeInputs) {
		names = append(names, "")
		if index != -1 {
			names[len(names)-1] = im.names[index]
		}
	}
	return names
}

func (im *importer) getTensor(name string) table {
	return im.subgraph.getElement(subgraphTensors, im.indexes[name])
}

// addInput starts the graph, and records what the file says of its preprocessing.
func (im *importer) addInput(b *ir.Builder, tensor, metadata table, result *Result) *ir.Tensor {
	shape := tensor.getInts(tensorShape, ir.MaxRank)
	if len(shape) != 4 {
		ir.Failf("the input has the shape %v; expected [batch, height, width, channels]", shape)
	}
	layout := ir.ChannelsLast
	if shape[3] != 1 && shape[3] != 3 { // PyTorch's converter keeps the channels first.
		layout = ir.ChannelsFirst
	}
	size := im.Size
	if size == (modelfmt.Size{}) {
		if signature := tensor.getInts(tensorShapeSignature, ir.MaxRank); len(signature) == 4 && slices.Contains(signature[1:], -1) {
			ir.Failf("the input: %w", ir.ErrSizeNeeded)
		}
		size.Height, size.Width, _ = layout.Split(shape[1:])
	}
	_, _, channelCount := layout.Split(shape[1:])
	image := b.SetInput(layout, shape[0], size, channelCount)
	result.Mean, result.Std = readNormalization(metadata)
	if scales, zeroPoints := getQuantization(tensor); tensorType(tensor.getByte(tensorKind)) == uint8Type {
		result.Mean, result.Std = []float64{0}, []float64{1}
		if len(scales) > 0 {
			result.Mean[0], result.Std[0] = zeroPoints[0], 1/scales[0]
		}
	}
	return quantizeActivation(b, image, tensor)
}

// getQuantization returns a tensor's scales and, if it has any, as many zero points.
func getQuantization(tensor table) (scales, zeroPoints []float64) {
	parameters := tensor.getTable(tensorQuantization)
	scales = parameters.getNumbers(quantizationScale, float32Type, modelfmt.MaxChannels)
	zeroPoints = parameters.getNumbers(quantizationZeroPoint, int64Type, modelfmt.MaxChannels)
	if len(zeroPoints) == 0 {
		zeroPoints = make([]float64, len(scales))
	}
	return scales, zeroPoints
}

// quantizeActivation rounds t as the tensor that holds it does.
func quantizeActivation(b *ir.Builder, t *ir.Tensor, tensor table) *ir.Tensor {
	scales, zeroPoints := getQuantization(tensor)
	switch kind := tensorType(tensor.getByte(tensorKind)); {
	case t.IsConstant() || kind == float32Type || kind == float16Type || kind == uint8Type && len(scales) == 0 && len(b.Weights) == 0:
		return t
	case kind == uint8Type && len(scales) == 1:
		return b.Quantize(t, scales[0], zeroPoints[0])
	case kind == int8Type && len(scales) == 1:
		return b.Quantize(t, scales[0], zeroPoints[0]+128)
	default:
		ir.Failf("activations of tensor type %d with %d scales are not supported; convert the model as float32, int8 or uint8", kind, len(scales))
		return nil
	}
}

func (im *importer) getBuffer(index int) []byte {
	buffer := im.model.getElement(modelBuffers, index)
	if offset := buffer.getUint64(bufferOffset); offset > 1 { // Large models keep their weights after the FlatBuffer.
		return im.data[offset:len(im.data):len(im.data)][:buffer.getUint64(bufferSize)]
	}
	return buffer.getBytes(bufferData)
}

// loadConstant returns the real values of a tensor that has data.
func (im *importer) loadConstant(b *ir.Builder, name string) *ir.Tensor {
	tensor := im.getTensor(name)
	data, kind, shape := im.getBuffer(tensor.getInt(tensorBuffer, 0)), tensorType(tensor.getByte(tensorKind)), tensor.getInts(tensorShape, ir.MaxRank)
	if len(data) == 0 && ir.Product(shape...) != 0 {
		return nil
	}
	if encodings[kind].width == 0 || tensor.locate(tensorSparsity) != 0 {
		ir.Failf("the constant %q is sparse or has tensor type %d; convert the model as dense float32, float16 or int8", name, kind)
	}
	if len(data) != b.Reserve(shape...)*encodings[kind].width {
		ir.Failf("the %d bytes of %q do not fill the shape %v: %w", len(data), name, shape, errCorrupt)
	}
	t := ir.NewConstant(shape, kind.decode(data))
	t.IsInteger = kind != float32Type && kind != float16Type
	scales, zeroPoints := getQuantization(tensor)
	if !t.IsInteger || len(scales) == 0 {
		return t
	}
	// Some converters give a depthwise layer's biases the axis of its weights, which TensorFlow Lite Micro ignores.
	return b.Dequantize(t, scales, zeroPoints, min(tensor.getTable(tensorQuantization).getInt(quantizationAxis, 0), len(shape)-1))
}
