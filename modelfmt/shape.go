package modelfmt

import (
	"errors"
	"fmt"
	"slices"
)

// ErrInputTooSmall marks an input size at which some node has no output.
var ErrInputTooSmall = errors.New("gives no output")

// maxTensorSide bounds an inferred side. It leaves room for the padding of every layer of a version 1 model,
// and its product with a resize factor fits a 32-bit int.
const maxTensorSide = 2 * MaxSide

// InferSizes returns the size of every tensor of a valid graph for an input of the given size. It reuses
// the memory of sizes, and allocates nothing once that has sufficed.
func (g *Graph) InferSizes(sizes []Size, input Size) ([]Size, error) {
	sizes = append(sizes[:0], input)
	for index := 1; index < len(g.Nodes); index++ {
		node := &g.Nodes[index]
		for _, input := range node.Inputs {
			sizes = append(sizes, sizes[input])
		}
		size, err := node.Operator.inferSize(sizes[index:])
		switch {
		case size.isWithin(maxTensorSide) && err == nil:
			sizes = append(sizes[:index], size)
		case err != nil:
			return sizes[:0], fmt.Errorf("%s has mismatched sizes: %w", g.Describe(index), err)
		case size.Height < 1 || size.Width < 1:
			return sizes[:0], fmt.Errorf("%s %w", g.Describe(index), ErrInputTooSmall)
		default:
			return sizes[:0], fmt.Errorf("%s is %s, over the limit of %d a side", g.Describe(index), size, maxTensorSide)
		}
	}
	return sizes, nil
}

// Describe identifies a node in a message.
func (g *Graph) Describe(index int) string {
	node := &g.Nodes[index]
	switch {
	case node.Operator == nil:
		return fmt.Sprintf("node %d", index)
	case node.Name == "":
		return fmt.Sprintf("node %d (%s)", index, node.Operator.Opcode())
	}
	return fmt.Sprintf("node %d (%s %q)", index, node.Operator.Opcode(), node.Name)
}

// OutputSize returns the size of the default output, or zero if the graph does not run at the input size.
func (m *Model) OutputSize(input Size) Size {
	sizes, err := m.InferSizes(nil, input)
	if err != nil {
		return Size{}
	}
	return sizes[m.Outputs[0]]
}

// MinInputSize returns the model's fixed input size, or else the smallest at which every node has an output.
func (m *Model) MinInputSize() Size {
	if m.InputSize != (Size{}) {
		return m.InputSize
	}
	sizes := slices.Repeat([]Size{Square(1)}, len(m.Nodes))
	for index, node := range slices.Backward(m.Nodes) {
		for position, input := range node.Inputs {
			needed := sizes[index]
			if position == 0 { // any other input has the output's size
				needed = node.Operator.minInputSize(needed)
			}
			sizes[input] = Size{max(sizes[input].Height, needed.Height), max(sizes[input].Width, needed.Width)}
		}
	}
	return sizes[0]
}

// InferNodeSize validates one node of a graph under construction and returns its size, given those of the earlier nodes.
func (g *Graph) InferNodeSize(index int, sizes []Size) (Size, error) {
	if err := g.validateNode(index); err != nil {
		return Size{}, err
	}
	var inputs []Size
	for _, input := range g.Nodes[index].Inputs {
		inputs = append(inputs, sizes[input])
	}
	size, err := g.Nodes[index].Operator.inferSize(inputs)
	if err == nil && !size.isWithin(maxTensorSide) {
		err = fmt.Errorf("its output is %s; use a kernel no larger than its input, and sides up to %d", size, maxTensorSide)
	}
	return size, err
}
