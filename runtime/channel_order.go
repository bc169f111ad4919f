package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// reorderChannels returns a graph with the same outputs, in which the tensors that only convolutions read have the
// order of channels that suits kernel. Integer sums do not depend on that order.
func (c *weightCache) reorderChannels(g *modelfmt.Graph, consumers [][]int, kernel *asm.Kernel) *modelfmt.Graph {
	result := &modelfmt.Graph{Nodes: slices.Clone(g.Nodes), Outputs: g.Outputs}
	for index := range g.Nodes {
		chain := findReorderableChain(g, consumers, index)
		if chain == nil {
			continue
		}
		var nodes []modelfmt.Node
		for _, member := range chain {
			nodes = append(nodes, result.Nodes[member])
		}
		for i, node := range c.getReorderedChain(nodes, kernel) {
			result.Nodes[chain[i]].Operator, result.Nodes[chain[i]].Quantization = node.Operator, node.Quantization
		}
	}
	return result
}

// findReorderableChain returns the dense convolution at index first, any depthwise ones after it, and the dense int8
// convolution that ends the chain. It returns nil if another node or the caller reads a tensor between them.
func findReorderableChain(g *modelfmt.Graph, consumers [][]int, first int) []int {
	getInt8Convolution := func(index int) *modelfmt.Convolution {
		if c, ok := g.Nodes[index].Operator.(*modelfmt.Convolution); ok && c.Type == modelfmt.Int8 {
			return c
		}
		return nil
	}
	if c := getInt8Convolution(first); c == nil || c.Groups > 1 {
		return nil
	}
	chain := []int{first}
	for index := first; len(g.Nodes[index].Inputs) == 1 && len(consumers[index]) == 1 && !slices.Contains(g.Outputs, index); {
		next := consumers[index][0]
		c := getInt8Convolution(next)
		switch chain = append(chain, next); {
		case c == nil || g.Nodes[next].Inputs[0] != index:
			return nil
		case c.Groups == 1:
			return chain
		case c.InputChannels > 1 || c.OutputChannels > c.Groups:
			return nil
		}
		index = next
	}
	return nil
}

// chainKey identifies a chain as weightKey does a filter.
type chainKey struct {
	kernelName              string
	firstScales, lastScales *float32
}

// getReorderedChain returns copies of a chain's nodes with reordered channels, or nil if that gains nothing.
func (c *weightCache) getReorderedChain(nodes []modelfmt.Node, kernel *asm.Kernel) []modelfmt.Node {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	last := nodes[len(nodes)-1].Filter()
	key := chainKey{kernel.Name(), &nodes[0].Filter().Scales[0], &last.Scales[0]}
	if reordered, ok := c.chains[key]; ok {
		return reordered
	}
	if c.chains == nil {
		c.chains = map[chainKey][]modelfmt.Node{}
	}
	order := kernel.OrderInputChannels(last.Int8Weights, last.InputChannels)
	if order == nil {
		nodes = nil
	}
	for i := range nodes {
		convolution := *nodes[i].Operator.(*modelfmt.Convolution)
		f := &convolution.Filter
		if i > 0 {
			f.PadValues = permuteBlocks(f.PadValues, order, 1)
		}
		if i == len(nodes)-1 {
			f.Int8Weights, f.Scales = permuteBlocks(f.Int8Weights, order, 1), slices.Clone(f.Scales) // See weightKey.
		} else {
			f.Int8Weights = permuteBlocks(f.Int8Weights, order, f.FilterLen())
			f.Scales, f.Biases = permuteBlocks(f.Scales, order, 1), permuteBlocks(f.Biases, order, 1)
			nodes[i].Quantization = selectChannels(nodes[i].Quantization, len(order), func(channel int) int { return order[channel] })
		}
		nodes[i].Operator = &convolution
	}
	c.chains[key] = nodes
	return nodes
}

// permuteBlocks returns a copy of values in which each group of len(order) blocks of blockLen values has the given order.
func permuteBlocks[T any](values []T, order []int, blockLen int) []T {
	permuted := slices.Grow([]T(nil), len(values))
	for group := range slices.Chunk(values, len(order)*blockLen) {
		for _, index := range order {
			permuted = append(permuted, group[index*blockLen:][:blockLen]...)
		}
	}
	return permuted
}
