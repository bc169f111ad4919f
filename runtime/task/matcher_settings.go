package task

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

const (
	defaultGridRows, defaultGridColumns         = 6, 8
	gridDuplicateScore, embeddingDuplicateScore = 0.97, 0.85
)

// defaultMatchSize applies to a model that takes any size, because codes change with the scale.
var defaultMatchSize = modelfmt.Size{Width: 320, Height: 240}

// applyGridDefaults gives all images one contrast, and pools the codes of a one-layer model.
func applyGridDefaults(options *runtime.Options, layers []modelfmt.Conv) {
	options.Normalize = true
	// A multi-layer model's pooling is fixed.
	if options.Pool != 0 || len(layers) > 1 {
		return
	}
	options.Pool = runtime.MeanPool
	if hasCells(options) {
		return
	}
	rows, columns := layers[0].Axes()
	rows.Stride, columns.Stride = cmp.Or(options.Stride, rows.Stride), cmp.Or(options.Stride, columns.Stride)
	options.GridRows = min(defaultGridRows, rows.ConvOutputLen(options.Resize.Y))
	options.GridColumns = min(defaultGridColumns, columns.ConvOutputLen(options.Resize.X))
}

// applyEmbeddingDefaults averages a deep model's feature map, and reports whether the result is one cell.
func applyEmbeddingDefaults(options *runtime.Options) bool {
	options.Pool = cmp.Or(options.Pool, runtime.MeanPool)
	return options.Pool != runtime.NoPool && !hasCells(options)
}

func hasCells(options *runtime.Options) bool {
	return options.PoolSize != 0 || options.GridRows != 0 || options.GridColumns != 0
}

// removeClassifierHead returns the model up to the input of its last layer if it has labels or ends in a softmax.
// Class probabilities are nearly equal for all images of a class, so they cannot identify an image.
func removeClassifierHead(model *runtime.Model, spec *modelfmt.Model, options runtime.Options) (*runtime.Model, error) {
	isClassifier := len(spec.Labels) > 0 || findOutputActivation(&spec.Graph) == modelfmt.Softmax
	if !isClassifier || options.Layer != 0 || options.Tensor != "" {
		return model, nil
	}
	backbone := &modelfmt.Model{InputSize: spec.InputSize, Preprocessing: spec.Preprocessing}
	backbone.Graph, _ = spec.Cut(spec.Outputs[0])
	layers := backbone.ListLayers()
	if len(layers) < 2 {
		return model, nil
	}
	backbone.Graph, _ = backbone.Cut(backbone.Nodes[layers[len(layers)-1]].Inputs[0])
	return runtime.New(backbone)
}

// formatSettings returns the options that change the codes, as flags of the edge command.
// Index files store the result, so it must stay the same for the same options.
func formatSettings(o Options) string {
	var flags []string
	add := func(isSet bool, format string, args ...any) {
		if isSet {
			flags = append(flags, fmt.Sprintf(format, args...))
		}
	}
	background := color.NRGBAModel.Convert(cmp.Or[color.Color](o.Background, color.White)).(color.NRGBA)
	poolName := map[runtime.Pooling]string{runtime.NoPool: "none", runtime.MaxPool: "max", runtime.MeanPool: "mean"}[o.Pool]
	add(o.Rotate != 0, "--rotate %g", o.Rotate)
	add(o.Crop != image.Rectangle{}, "--crop %dx%d+%d+%d", o.Crop.Dx(), o.Crop.Dy(), o.Crop.Min.X, o.Crop.Min.Y)
	add(true, "--resize %dx%d", o.Resize.X, o.Resize.Y)
	add(o.Invert, "--invert")
	add(o.Normalize, "--normalize frame")
	add(background.R&background.G&background.B != 255, "--background %02x%02x%02x", background.R, background.G, background.B)
	add(o.Stride != 0, "--stride %d", o.Stride)
	add(o.Pool != 0 && o.PoolSize == 0, "--pool %s", poolName)
	add(o.PoolSize != 0, "--pool %s:%d", poolName, o.PoolSize)
	add(o.GridRows != 0, "--grid %dx%d", o.GridRows, o.GridColumns)
	add(o.Layer != 0, "--layer %d", o.Layer)
	add(o.Tensor != "", "--tensor %q", o.Tensor)
	return strings.Join(flags, " ")
}
