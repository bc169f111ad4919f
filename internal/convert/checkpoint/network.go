package checkpoint

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Network returns the network of a checkpoint that states all its settings.
func (f *File) Network() (*fold.Network, error) {
	settings, err := f.Settings()
	if err != nil {
		return nil, err
	}
	return f.Build(settings, nil)
}

// Build makes a network of the checkpoint's arrays. It reads pixels if base is nil, and otherwise base's codes.
func (f *File) Build(s Settings, base *modelfmt.Model) (*fold.Network, error) {
	if err := f.rejectBatchNorm(); err != nil {
		return nil, err
	}
	net := &fold.Network{Input: s.Input, Preprocessing: s.Preprocessing, Labels: s.Labels}
	if (s.Mean == "" || s.Std == "") && s.Layers[0].Activation == "" {
		return nil, SettingErrorf("%w. Give --activation too: %s", errNoPreprocessing, activations)
	}
	preceding := modelfmt.Model{InputSize: s.Input}
	if preceding.InputSize == (modelfmt.Size{}) {
		preceding.InputSize = s.Preprocessing.Resize
	}
	if base != nil {
		preceding.Graph = base.Clone().Graph
		s.Layers = slices.Clone(s.Layers)
		s.Layers[0].channelsLast = true
	}
	for i, settings := range s.Layers {
		layer, err := f.readLayer(settings, &preceding, len(s.Layers) > 1)
		if err != nil && len(s.Layers) > 1 {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		net.Layers = append(net.Layers, layer)
		preceding.AppendLayer(&layer.Geometry().ConvPool)
	}
	var err error
	net.Standardization, err = f.Standardization(s, &net.Layers[0])
	return net, err
}

// rejectBatchNorm knows PyTorch's and Keras's names. Arrays alone do not say where such a step belongs.
func (f *File) rejectBatchNorm() error {
	for _, name := range f.Names() {
		if (strings.HasSuffix(name, "running_var") || strings.Contains(name, "moving_variance")) && !strings.Contains(name, "decoder") {
			return fmt.Errorf("array %q belongs to a batch normalisation, and the codes would be wrong without it: "+
				"export the model as ONNX or, if that step is no part of the encoder, save the checkpoint without its arrays", name)
		}
	}
	return nil
}

// readLayer reads the layer that follows those of preceding.
func (f *File) readLayer(s LayerSettings, preceding *modelfmt.Model, stacked bool) (fold.Layer, error) {
	weight, err := f.Array(s.Weight)
	if err != nil {
		return fold.Layer{}, fmt.Errorf("%w; name the weights with --weight", err)
	}
	biases, err := f.readBiases(s)
	if err != nil {
		return fold.Layer{}, err
	}
	patch, err := ParsePatch(s.Patch)
	if err != nil {
		return fold.Layer{}, err
	}
	flat, first := len(weight.Shape) == 2, len(preceding.Nodes) == 0
	if flat && first && patch.Size == (modelfmt.Size{}) && preceding.InputSize == (modelfmt.Size{}) {
		return fold.Layer{}, SettingErrorf("%q is flat, %s, so the patch's size is unknown: give --patch HxW or HxWxC",
			s.Weight, formatShape(weight.Shape))
	}
	constraints := shapeConstraints{
		units: len(biases), patch: patch, channels: []int{1, 3}, channelsLast: s.channelsLast && flat,
		flatSize: func(cells int) modelfmt.Size { return inferDensePatch(preceding, cells) },
	}
	if !first {
		constraints.channels = []int{preceding.Output().Channels}
	}
	r, err := constraints.matchShape(weight.Shape, s.Layout)
	if err != nil {
		return fold.Layer{}, fmt.Errorf("array %q: %w", s.Weight, err)
	}

	layer := fold.Layer{
		Units: r.sides['u'], Patch: r.size(), Channels: r.sides['c'], Stride: r.size(),
		Weights: r.filters(weight), Biases: biases,
	}
	if !first {
		layer.Stride = modelfmt.Square(1)
	}
	if stacked && !flat && s.Stride == "" {
		return layer, SettingErrorf("the checkpoint does not state the stride: give --stride with a value for each layer")
	}
	if err := s.ApplyGeometry(&layer.Stride, &layer.Padding, &layer.Pool); err != nil {
		return layer, err
	}
	return layer, parseActivation(s.Activation, &layer)
}

// inferDensePatch returns the size of the grid that a dense layer with the given cell count reads after preceding.
// Where nothing states it, a square is safe to assume: any other grid of as many cells has a side too
// short for the square, so a wrong assumption is an error when the model runs, never a wrong answer.
func inferDensePatch(preceding *modelfmt.Model, cells int) modelfmt.Size {
	switch {
	case len(preceding.Nodes) == 0:
		return preceding.InputSize
	case cells == 1:
		return modelfmt.Square(1)
	case preceding.InputSize != modelfmt.Size{}:
		return preceding.OutputSize(preceding.InputSize)
	case preceding.GetOutputLayer() != nil && preceding.GetOutputLayer().Pool.AdaptiveSize != modelfmt.Size{}:
		return preceding.GetOutputLayer().Pool.AdaptiveSize
	}
	return modelfmt.Square(int(math.Sqrt(float64(cells))))
}

// readBiases returns nil for a layer without any.
func (f *File) readBiases(s LayerSettings) ([]float64, error) {
	name := s.Bias
	if name == "" {
		name = "bias"
		if prefix, ok := strings.CutSuffix(s.Weight, "weight"); ok {
			name = prefix + "bias"
		}
		if len(f.arrays) == 1 {
			name = "none"
		}
	}
	if name == "none" {
		return nil, nil
	}
	bias, err := f.Array(name)
	if err != nil {
		return nil, fmt.Errorf("%w; name the biases with --bias, or give --bias none", err)
	}
	if len(bias.Values) == 0 || len(bias.Shape) > 0 && slices.Max(bias.Shape) != len(bias.Values) {
		return nil, fmt.Errorf("array %q has the shape %s, but biases are [units]: check --bias", name, formatShape(bias.Shape))
	}
	return bias.Values, nil
}

// FromNetwork returns a checkpoint that states all of a network. It keeps the network's memory.
func FromNetwork(net *fold.Network) (*File, error) {
	f := New()
	f.Metadata[VersionKey] = Version
	s := Settings{
		Mean: formatNumbers(net.Standardization.Mean), Std: formatNumbers(net.Standardization.Std), Divide: "1",
		Input: net.Input, Preprocessing: net.Preprocessing, Labels: net.Labels,
	}
	if net.Standardization.PatchMean {
		s.Mean = patchMean
	}
	for i := range net.Layers {
		l := &net.Layers[i]
		pool, grid, err := formatPool(l.Pool)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(l.PadValues, func(v float64) bool { return v != 0 }) {
			return nil, fmt.Errorf("layer %d pads with values other than zero, which a checkpoint cannot state", i+1)
		}
		settings := LayerSettings{Layout: "uhwc", Activation: formatActivation(l), Pool: pool, Grid: grid}
		if l.Stride != (modelfmt.Size{}) {
			settings.Stride = fmt.Sprintf("%dx%d", l.Stride.Height, l.Stride.Width)
		}
		if p := l.Padding; p != (modelfmt.Padding{}) {
			settings.Padding = fmt.Sprintf("%d:%d:%d:%d", p.Top, p.Left, p.Bottom, p.Right)
		}
		shape := []int{l.Units, l.Patch.Height, l.Patch.Width, l.Channels}
		if l.Channels == 1 {
			shape, settings.Layout = shape[:3], "uhw"
		}
		biases := make([]float64, l.Units)
		copy(biases, l.Biases)
		f.SetArray(LayerKey(i, len(net.Layers), "weight"), Array{shape, l.Weights})
		f.SetArray(LayerKey(i, len(net.Layers), "bias"), Array{shape[:1], biases})
		s.Layers = append(s.Layers, settings)
	}
	return f, f.setSettings(s)
}
