package modelfmt

// Conv is a ConvPool with the quantization of its output: one element of a chain.
type Conv struct {
	ConvPool
	// OutputScale and OutputZero quantize the output to Uint8. Both are zero for a Float32 output.
	OutputScale float32
	OutputZero  uint8
}

// NewChain returns the graph in which each layer reads the one before it. It shares the layers' weights.
func NewChain(layers ...Conv) Graph {
	if len(layers) == 0 {
		return Graph{}
	}
	g := NewGraph(layers[0].InputChannels)
	for i, layer := range layers {
		node := &g.Nodes[g.Append(&layer.ConvPool, layer.OutputChannels, i)]
		if layer.OutputScale != 0 || layer.OutputZero != 0 {
			node.Type, node.Quantization = Uint8, Quantization{[]float32{layer.OutputScale}, []uint8{layer.OutputZero}}
		}
	}
	g.Outputs = []int{len(layers)}
	return g
}

// Chain returns copies of the layers of a graph that NewChain could have made, and nil for any other graph.
// The layers share the graph's weights.
func (g *Graph) Chain() []Conv {
	if len(g.Outputs) != 1 || g.Outputs[0] != len(g.Nodes)-1 {
		return nil
	}
	var layers []Conv
	for i, node := range g.Nodes[1:] {
		operator, ok := node.Operator.(*ConvPool)
		if !ok || len(node.Inputs) != 1 || node.Inputs[0] != i {
			return nil
		}
		layer := Conv{ConvPool: *operator}
		if node.Type == Uint8 {
			layer.OutputScale, layer.OutputZero = node.At(0)
		}
		layers = append(layers, layer)
	}
	return layers
}

// GetLayer returns the operator of layer index, counted from 0, of a chain. It is nil if that node is no ConvPool.
func (g *Graph) GetLayer(index int) *ConvPool {
	layer, _ := g.Nodes[index+1].Operator.(*ConvPool)
	return layer
}

// GetOutputLayer returns the operator of the default output, or nil if it is no ConvPool.
func (g *Graph) GetOutputLayer() *ConvPool { return g.GetLayer(g.Outputs[0] - 1) }

// AppendLayer adds a float32 layer that reads the default output, and makes it the only output.
func (g *Graph) AppendLayer(layer *ConvPool) {
	if len(g.Nodes) == 0 {
		*g = NewChain(Conv{ConvPool: *layer})
		return
	}
	g.Outputs = []int{g.Append(layer, layer.OutputChannels, g.Outputs[0])}
}
