package exporter

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/internal/convert/onnx"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/convert/tflite"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// graphSource is a translated ONNX or TensorFlow Lite file, and the options that describe its input.
type graphSource struct {
	tflite.Result
	// arrays holds the .npy files that --mean and --std name.
	arrays   *checkpoint.File
	settings checkpoint.Settings
}

func (o *Options) hasExtension(extension string) bool {
	return strings.EqualFold(filepath.Ext(o.Path), extension)
}

func (o *Options) isGraph() bool { return o.hasExtension(".onnx") || o.hasExtension(".tflite") }

// ListTensors returns the tensors at which a graph can be cut. After an error, it returns those before the fault.
func (o *Options) ListTensors() ([]ir.TensorInfo, error) {
	if !o.isGraph() {
		return nil, checkpoint.SettingErrorf("--list-tensors needs an .onnx or .tflite file")
	}
	source, err := o.readGraph()
	return source.Listing, err
}

func (o *Options) readGraph() (source graphSource, err error) {
	flags := o.Layers
	if o.On != "" || len(flags.Weight)+len(flags.Bias)+len(flags.Activation)+len(flags.Padding) > 0 {
		return source, checkpoint.SettingErrorf("an ONNX or TensorFlow Lite graph states its own layers: omit --weight, --bias, --activation, --padding and --on")
	}
	// The remaining flags describe the graph's input, as they would a dense layer's.
	source.arrays, source.settings.Layers = checkpoint.New(), make([]checkpoint.LayerSettings, 1)
	if err := o.applyTo(source.arrays, &source.settings, LayerOptions{Patch: flags.Patch, Layout: flags.Layout}); err != nil {
		return source, err
	}
	first := &source.settings.Layers[0]
	patch, err := checkpoint.ParsePatch(first.Patch)
	if err != nil {
		return source, err
	}
	size, order := cmp.Or(patch.Size, source.settings.Input), strings.Trim(first.Layout, "nu")
	if order != "" {
		first.Layout = "u" + order
	}
	if o.hasExtension(".tflite") {
		source.Result, err = tflite.Read(o.Path, tflite.Options{Outputs: o.Outputs, Size: size})
	} else {
		source.Graph, source.Listing, err = onnx.Read(o.Path, onnx.Options{Outputs: o.Outputs, Size: size, Channels: patch.Channels, Layout: order})
	}
	return source, err
}

// getStandardization prefers the flags to what the file states.
func (s *graphSource) getStandardization() (passes.Standardization, error) {
	if flags := s.settings; flags.Mean+flags.Std+flags.Divide == "" && len(s.Std) > 0 {
		return passes.Standardization{Mean: s.Mean, Std: s.Std}, nil
	}
	first := fold.Layer{Patch: modelfmt.Square(1), Channels: s.InputChannels()}
	for _, node := range s.Nodes {
		if convolution, ok := node.Operator.(*modelfmt.Convolution); ok {
			first.Patch = convolution.KernelSize
			break
		}
	}
	return s.arrays.Standardization(s.settings, &first)
}

func (o *Options) importGraph() (*modelfmt.Model, error) {
	source, err := o.readGraph()
	if err != nil {
		return nil, err
	}
	standardization, err := source.getStandardization()
	if err != nil {
		return nil, err
	}
	model, err := passes.Optimize(source.Graph, standardization)
	if err != nil {
		return nil, err
	}
	if _, err := o.Layers.applyGeometry(&model.Graph); err != nil {
		return nil, err
	}
	if o.Layers.hasGeometry() {
		model.InputSize = source.settings.Input // The layer is to slide over images larger than the graph's own.
	}
	if model.Preprocessing = source.settings.Preprocessing; model.Chain() == nil && model.InputSize != (modelfmt.Size{}) {
		model.Preprocessing.ResizeMode = cmp.Or(model.Preprocessing.ResizeMode, modelfmt.ResizeStretch)
	}
	if o.LabelsPath != "" {
		model.Labels = slices.Clone(source.settings.Labels)
	}
	return model, model.ValidateGraph()
}
