package fold

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Model folds the network into a float32 model, which has no known answer yet. The network is left as it was.
func (n *Network) Model() (*modelfmt.Model, error) {
	layers, err := n.foldedLayers()
	if err != nil {
		return nil, err
	}
	model := &modelfmt.Model{InputSize: n.Input, Preprocessing: n.Preprocessing, Graph: modelfmt.NewChain(layers...), Labels: slices.Clone(n.Labels)}
	return model, model.ValidateGraph()
}

// On returns a copy of base followed by the network, whose Preprocessing then applies to base's codes.
// The result has the network's Input, Preprocessing and Labels, and no known answer.
func (n *Network) On(base *modelfmt.Model) (*modelfmt.Model, error) {
	layers, err := n.foldedLayers()
	if err != nil {
		return nil, err
	}
	model := &modelfmt.Model{InputSize: n.Input, Preprocessing: n.Preprocessing, Graph: base.Clone().Graph, Labels: slices.Clone(n.Labels)}
	for _, layer := range layers {
		model.AppendLayer(&layer.ConvPool)
	}
	return model, model.ValidateGraph()
}

func (n *Network) foldedLayers() ([]modelfmt.Conv, error) {
	if len(n.Layers) == 0 {
		return nil, errors.New("the encoder has no layers")
	}
	graph := ir.NewGraph(n.Layers[0].Channels, modelfmt.Size{})
	for i, source := range n.Layers {
		layer, err := checkedCopy(source)
		if err == nil {
			err = layer.appendTo(graph)
		}
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	model, err := passes.Optimize(graph, n.Standardization)
	if err != nil {
		return nil, err
	}
	layers := model.Chain()
	if layers == nil {
		return nil, fmt.Errorf("the encoder has %d layers; expected at most %d, each with a known activation", len(n.Layers), modelfmt.MaxLayers)
	}
	return layers, nil
}

// appendTo adds the layer's nodes after the last node of graph, and makes the result its output.
func (l *Layer) appendTo(graph *ir.Graph) error {
	last := len(graph.Nodes) - 1
	if channelCount := graph.Nodes[last].Channels; l.Channels != channelCount {
		return fmt.Errorf("it reads %d channels, but its input has %d", l.Channels, channelCount)
	}
	convolution := &modelfmt.Convolution{Filter: l.Geometry().Filter, Activation: modelfmt.Identity, Groups: 1, Dilation: modelfmt.Square(1)}
	graph.Weights[convolution] = &ir.Weights{Values: l.Weights, Biases: l.Biases, PadValues: l.PadValues}
	last = graph.Append(convolution, l.Units, last)
	if l.Activation == modelfmt.Softmax {
		last = graph.Append(&modelfmt.Normalize{Kind: modelfmt.NormalizeSoftmax}, l.Units, last)
	} else {
		last = graph.Append(&modelfmt.Unary{Activation: l.Activation, Threshold: float32(l.Threshold)}, l.Units, last)
	}
	if l.Pool.Kind != modelfmt.NoPool {
		last = graph.Append(&modelfmt.Pooling{Pool: l.Pool}, l.Units, last)
	}
	graph.Outputs = []int{last}
	return nil
}

// checkedCopy returns a layer that shares no memory with l and has its biases and pad values spelt out.
func checkedCopy(l Layer) (Layer, error) {
	l.Weights, l.Biases, l.PadValues = slices.Clone(l.Weights), orZeros(l.Biases, l.Units), orZeros(l.PadValues, l.Channels)
	switch {
	case len(l.Weights) == 0 || len(l.Weights) != l.Units*l.Inputs():
		return l, fmt.Errorf("%d weights do not make %d units of %d inputs", len(l.Weights), l.Units, l.Inputs())
	case len(l.Biases) != l.Units:
		return l, fmt.Errorf("%d biases do not suit %d units", len(l.Biases), l.Units)
	case len(l.PadValues) != l.Channels:
		return l, fmt.Errorf("%d pad values do not suit %d channels", len(l.PadValues), l.Channels)
	}
	const remedy = "training probably diverged, so export an earlier checkpoint or train again"
	if i := slices.IndexFunc(l.Weights, isUnusable); i >= 0 {
		return l, fmt.Errorf("a weight of unit %d is %v, not a finite float32: %s", i/l.Inputs(), l.Weights[i], remedy)
	}
	if i := slices.IndexFunc(l.Biases, isUnusable); i >= 0 {
		return l, fmt.Errorf("the bias of unit %d is %v, not a finite float32: %s", i, l.Biases[i], remedy)
	}
	return l, nil
}

func isUnusable(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }

func orZeros(values []float64, n int) []float64 {
	if values == nil {
		return make([]float64, max(n, 0))
	}
	return slices.Clone(values)
}
