// Package fold turns an encoder as it was trained, in float64 and on standardised inputs, into a
// float32 model that multiplies raw pixels.
package fold

import (
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Network is an encoder as its training framework defines it.
type Network struct {
	// Input is the only frame size that the network takes. Zero means any.
	Input           modelfmt.Size
	Preprocessing   modelfmt.Preprocessing
	Standardization passes.Standardization
	Layers          []Layer
	Labels          []string
}

// Layer computes activation(weight[u] . patch + Biases[u]) for each unit u and each patch, then pools.
// A dense layer is a patch as large as its input.
type Layer struct {
	Units    int
	Patch    modelfmt.Size
	Channels int
	Stride   modelfmt.Size
	Padding  modelfmt.Padding
	// PadValues holds what lies outside the input, one value a channel, after Preprocessing. Nil means zeros.
	PadValues []float64

	// Weights is [unit][row][column][channel].
	Weights []float64
	// Biases is nil for a layer without any.
	Biases []float64

	Activation modelfmt.Activation
	Threshold  float64
	Pool       modelfmt.Pool
}

// Inputs returns the number of weights in one unit.
func (l *Layer) Inputs() int { return l.Patch.Height * l.Patch.Width * l.Channels }

// Filter returns one unit's weights.
func (l *Layer) Filter(unit int) []float64 { return l.Weights[unit*l.Inputs():][:l.Inputs()] }

// Geometry returns the layer's sizes, stride, padding and pooling as a model's layer, without weights.
func (l *Layer) Geometry() *modelfmt.Conv {
	return &modelfmt.Conv{
		OutputChannels: l.Units, KernelSize: l.Patch, InputChannels: l.Channels, Stride: l.Stride, Padding: l.Padding, Pool: l.Pool,
	}
}
