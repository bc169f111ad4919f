package runtime

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// compiler builds an executor, one node at a time.
type compiler struct {
	*executor
	weights *weightCache
	// kernel runs ConvPool nodes, and graphKernel all others.
	kernel, graphKernel *asm.Kernel
	invert              bool
	// isExact is set if the model must give the same bytes on every kernel.
	isExact   bool
	consumers [][]int

	nodeIndex int
	// results holds each node's own tensor, and copies the other layouts in which it is needed.
	results []*tensor
	copies  map[copyKey]*tensor
	tensors []*tensor
	layers  []*layer
	// scratchLen is the float32 elements of each scratch buffer of a worker.
	scratchLen int
}

type copyKey struct {
	source *tensor
	layout layout
}

// compile returns an executor for spec, all of whose nodes are ancestors of its outputs, that runs on pool.
func (m *Model) compile(spec *modelfmt.Model, kernel *asm.Kernel, pool *parallel.Pool) *executor {
	isExact := m.spec.HasWeights(modelfmt.Int8)
	graphKernel, consumers := kernel.ForGraph(isExact), spec.ListConsumers()
	graph := m.weights.reorderChannels(&spec.Graph, consumers, graphKernel)
	c := compiler{
		executor: &executor{graph: graph, ranges: make([]indexRange, len(spec.Nodes)), outputs: make([]outputBuffer, len(spec.Outputs))},
		weights:  &m.weights, kernel: kernel, graphKernel: graphKernel, isExact: isExact, invert: spec.Preprocessing.Invert,
		consumers: consumers, results: make([]*tensor, len(spec.Nodes)), copies: map[copyKey]*tensor{},
	}
	c.input = &tensor{layout: layout{isPacked: true}, channelCount: spec.InputChannels(), quantization: spec.Nodes[0].Quantization}
	c.results[0] = c.input
	for c.nodeIndex = 1; c.nodeIndex < len(spec.Nodes); c.nodeIndex++ {
		c.results[c.nodeIndex] = c.compileNode(&graph.Nodes[c.nodeIndex])
		for position, output := range spec.Outputs {
			if output == c.nodeIndex && c.results[output] != nil {
				c.addOutput(position, c.getInput(output))
			}
		}
	}
	c.listTensors()
	c.linkProducers()
	c.scheduler = newScheduler(pool, c.layers, c.graphKernel, c.scratchLen)
	return c.executor
}

// compileNode adds the operators of a node. It returns the node's tensor, or nil if they write an output directly.
func (c *compiler) compileNode(node *modelfmt.Node) *tensor {
	switch operator := node.Operator.(type) {
	case *modelfmt.ConvPool:
		return c.addConvPool(node, operator)
	case *modelfmt.Convolution:
		return c.addConvolution(node, operator)
	case *modelfmt.Unfold:
		return c.addUnfold(node, operator)
	case *modelfmt.Pooling:
		return c.addPooling(node, operator)
	case *modelfmt.Unary:
		return c.addUnary(node, operator)
	case *modelfmt.Binary:
		return c.addBinary(node, operator)
	case *modelfmt.Concat:
		return c.addConcat(node)
	case *modelfmt.Gather:
		return c.addGather(node, operator)
	case *modelfmt.Reduce:
		return c.addReduce(node, operator)
	case *modelfmt.Normalize:
		return c.addNormalize(node, operator)
	case *modelfmt.Pad:
		return c.addPad(node, operator)
	case *modelfmt.Resize:
		return c.addResize(node, operator)
	case *modelfmt.Reshape:
		return c.addReshape(node)
	case *modelfmt.Constant:
		return c.addConstant(node, operator)
	}
	panic(fmt.Sprintf("runtime: a valid graph has the operator %T", node.Operator))
}

// addStep appends an operator, and extends the live ranges of the tensors that it reads and writes.
func (c *compiler) addStep(o operator, tensors ...*tensor) {
	for _, t := range tensors {
		t.firstUse, t.lastUse = min(t.firstUse, len(c.steps)), len(c.steps)
		t.useCount++
	}
	c.steps = append(c.steps, step{o, c.nodeIndex})
}

// getNativeLayout returns the layout that the graph microkernels read and write.
func (c *compiler) getNativeLayout(isFloat bool) layout {
	if isFloat {
		return layout{isFloat: true}
	}
	return layout{signMask: c.graphKernel.SignMask()}
}

// newTensor returns a tensor in the native layout with the size of a node. An empty quantization means float32.
func (c *compiler) newTensor(nodeIndex, channelCount int, quantization modelfmt.Quantization) *tensor {
	t := &tensor{
		layout: c.getNativeLayout(len(quantization.Scales) == 0), nodeIndex: nodeIndex, channelCount: channelCount,
		quantization: quantization, firstUse: len(c.steps),
	}
	c.tensors = append(c.tensors, t)
	return t
}

// newResult returns the tensor that the current node declares.
func (c *compiler) newResult(node *modelfmt.Node) *tensor {
	return c.newTensor(c.nodeIndex, node.Channels, node.Quantization)
}

// getInput returns a node's values in the native layout. The pixels are float32, so normalization does not round them.
func (c *compiler) getInput(nodeIndex int) *tensor {
	return c.getStoredValues(nodeIndex, c.getNativeLayout(nodeIndex == 0 || c.results[nodeIndex].isFloat))
}

// getStoredValues returns a node's stored values in a layout, copying them on first use if theirs differs.
// The caller's pixels are always copied, which inverts and normalizes them and allows a border.
func (c *compiler) getStoredValues(nodeIndex int, l layout) *tensor {
	key := copyKey{c.results[nodeIndex], l}
	if key.source.layout == l && nodeIndex != 0 {
		return key.source
	}
	if c.copies[key] == nil {
		t := c.newTensor(nodeIndex, key.source.channelCount, key.source.quantization)
		t.layout, c.copies[key] = l, t
		if l.isFloat {
			t.quantization = modelfmt.Quantization{}
		}
		c.addCopy(t, key.source)
	}
	return c.copies[key]
}

// listTensors fills executor.owners and executor.views. A view follows its parent, whose live range covers it.
func (c *compiler) listTensors() {
	for _, t := range slices.Backward(c.tensors) {
		storage := t.getStorage()
		storage.firstUse, storage.lastUse = min(storage.firstUse, t.firstUse), max(storage.lastUse, t.lastUse)
		if t == storage {
			c.owners = append(c.owners, t)
		} else {
			c.views = append(c.views, t)
		}
	}
	slices.SortStableFunc(c.owners, func(a, b *tensor) int { return cmp.Compare(a.firstUse, b.firstUse) })
	slices.SortStableFunc(c.views, func(a, b *tensor) int { return cmp.Compare(a.countAncestors(), b.countAncestors()) })
}

func (t *tensor) countAncestors() (count int) {
	for ; t.parent != nil; t = t.parent {
		count++
	}
	return count
}
