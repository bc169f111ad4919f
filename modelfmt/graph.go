package modelfmt

import "slices"

// Graph is a list of nodes in topological order. Each node writes one NHWC tensor, so a node's index also
// identifies its tensor. Node 0, and no other, is an [Input].
type Graph struct {
	Nodes []Node
	// Outputs lists the tensors that the model offers. The first is the default.
	Outputs []int
}

// Node applies an operator to earlier tensors.
type Node struct {
	Operator Operator
	Inputs   []int
	// Tensor describes the result.
	Tensor
}

// Tensor holds a node's name, channel count and element type. Heights and widths are inferred.
type Tensor struct {
	// Name is empty or unique in the graph.
	Name     string
	Channels int
	// Type is Float32 or Uint8.
	Type DataType
	// Quantization is empty for Float32.
	Quantization
}

// Quantization maps a stored byte q of channel c to the real value Scales[c] * (q - ZeroPoints[c]).
// Both slices have one element for the whole tensor, or both have one for each channel.
type Quantization struct {
	Scales     []float32
	ZeroPoints []uint8
}

// At returns the scale and zero point of a channel: 1 and 0 where the quantization is empty.
func (q *Quantization) At(channel int) (scale float32, zeroPoint uint8) {
	if len(q.Scales) == 0 {
		return 1, 0
	}
	index := min(channel, len(q.Scales)-1)
	return q.Scales[index], q.ZeroPoints[index]
}

// Operator is a pointer to one of this package's operator structs. Except for the convolutions, whose
// filters multiply stored values, every operator is defined on real values and accepts either tensor type
// for each input and for its output.
type Operator interface {
	// Opcode identifies the operator in a file.
	Opcode() Opcode
	visit(v visitor)
	// validate checks the operator's attributes against the tensors that it reads and writes.
	validate(inputs []*Tensor, output *Tensor) error
	// inferSize returns the output size, which has a zero side if the inputs are too small.
	inferSize(inputs []Size) (Size, error)
	// minInputSize returns the smallest input size that gives at least the output size.
	minInputSize(output Size) Size
}

// NewGraph returns a graph that holds only its input: pixels of channelCount channels.
func NewGraph(channelCount int) Graph {
	pixels := Tensor{Channels: channelCount, Type: Uint8, Scales: []float32{1}, ZeroPoints: []uint8{0}}
	return Graph{Nodes: []Node{{Operator: &Input{}, Tensor: pixels}}}
}

// Append adds a node with a Float32 output of channelCount channels, and returns its index.
func (g *Graph) Append(operator Operator, channelCount int, inputs ...int) int {
	g.Nodes = append(g.Nodes, Node{Operator: operator, Inputs: inputs, Channels: channelCount, Type: Float32})
	return len(g.Nodes) - 1
}

// InputChannels returns 1 for a graph that reads gray pixels and 3 for one that reads RGB.
func (g *Graph) InputChannels() int { return g.Nodes[0].Channels }

// Output returns the node of the default output.
func (g *Graph) Output() *Node { return &g.Nodes[g.Outputs[0]] }

// FindTensor returns the index of the tensor with a non-empty name, or -1.
func (g *Graph) FindTensor(name string) int {
	return slices.IndexFunc(g.Nodes, func(n Node) bool { return name != "" && n.Name == name })
}

// ListConsumers returns, for each tensor, the nodes that read it. A node appears once for each such input.
func (g *Graph) ListConsumers() [][]int {
	consumers := make([][]int, len(g.Nodes))
	for index, node := range g.Nodes {
		for _, input := range node.Inputs {
			consumers[input] = append(consumers[input], index)
		}
	}
	return consumers
}

// Cut returns the graph of the given outputs and their ancestors. It shares operators with g.
// newIndexes maps each index of g to the result's, or to -1 for a node that is removed.
func (g *Graph) Cut(outputs ...int) (cut Graph, newIndexes []int) {
	needed := make([]bool, len(g.Nodes))
	needed[0] = true
	for _, output := range outputs {
		needed[output] = true
	}
	for index, node := range slices.Backward(g.Nodes) {
		for _, input := range node.Inputs {
			needed[input] = needed[input] || needed[index]
		}
	}
	newIndexes = slices.Repeat([]int{-1}, len(g.Nodes))
	renumber := func(indexes []int) []int {
		indexes = slices.Clone(indexes)
		for i, index := range indexes {
			indexes[i] = newIndexes[index]
		}
		return indexes
	}
	for index, node := range g.Nodes {
		if needed[index] {
			node.Inputs, newIndexes[index] = renumber(node.Inputs), len(cut.Nodes)
			cut.Nodes = append(cut.Nodes, node)
		}
	}
	cut.Outputs = renumber(outputs)
	return cut, newIndexes
}

// Filter returns the weights of a convolution of either kind, and nil for any other operator.
func (n *Node) Filter() *Filter {
	switch operator := n.Operator.(type) {
	case *Convolution:
		return &operator.Filter
	case *ConvPool:
		return &operator.Filter
	}
	return nil
}

// HasWeights reports whether any convolution has weights of the given type.
func (g *Graph) HasWeights(weightType DataType) bool {
	return slices.ContainsFunc(g.Nodes, func(n Node) bool { return n.Filter() != nil && n.Filter().Type == weightType })
}
