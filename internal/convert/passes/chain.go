package passes

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// lowerToChain returns the ConvPool layers that compute a plain float32 chain, and nil for any other graph.
// They have the sparse encoders' fused kernels, options and decibel budgets.
func lowerToChain(g *modelfmt.Graph) (layers []modelfmt.Conv) {
	for index, node := range g.Nodes[1:] {
		if len(g.Outputs) > 1 || node.Type != modelfmt.Float32 || !slices.Equal(node.Inputs, []int{index}) {
			return nil
		}
		if c, ok := node.Operator.(*modelfmt.Convolution); ok {
			if c.Groups != 1 || c.Dilation != modelfmt.Square(1) || c.Activation > modelfmt.Softmax || len(layers) == modelfmt.MaxLayers {
				return nil
			}
			layers = append(layers, modelfmt.Conv{Filter: c.Filter, Activation: c.Activation})
		} else if len(layers) == 0 || !fuseIntoLayer(&layers[len(layers)-1].ConvPool, node.Operator) {
			return nil
		}
	}
	return layers
}

// fuseIntoLayer appends an activation or a pool to a layer, and reports whether the layer can hold it.
func fuseIntoLayer(layer *modelfmt.ConvPool, operator modelfmt.Operator) bool {
	hasActivation, hasPool := layer.Activation != modelfmt.Identity, layer.Pool.Kind != modelfmt.NoPool
	switch operator := operator.(type) {
	case *modelfmt.Unary:
		layer.Activation, layer.Threshold = operator.Activation, operator.Threshold
		return !hasActivation && !hasPool && !hasAffine(operator) && operator.Activation < modelfmt.Softmax
	case *modelfmt.Normalize:
		layer.Activation = modelfmt.Softmax
		return !hasActivation && !hasPool && operator.Kind == modelfmt.NormalizeSoftmax
	case *modelfmt.Pooling:
		layer.Pool = operator.Pool
		return !hasPool && operator.Padding == modelfmt.Padding{} && !operator.Overlap
	}
	return false
}
