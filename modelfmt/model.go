// Package modelfmt reads, writes and validates .senc model files. docs/format.md specifies them.
package modelfmt

import "slices"

// Model is a graph with everything needed to run it on raw pixels.
type Model struct {
	// Name describes the model to people. It has no effect on the codes.
	Name string
	// InputSize is the only image size, after preprocessing, that the graph takes. Zero means any.
	InputSize     Size
	Preprocessing Preprocessing
	Graph
	// Labels is empty, or names each channel of the first output.
	Labels []string
	// Metadata holds the settings of tasks that interpret the outputs. The runtime ignores it.
	Metadata []Property
	Known    KnownAnswer
}

// Property is one entry of a model's metadata.
type Property struct{ Key, Value string }

// LookupProperty returns the metadata value of key, and whether the model has one.
func (m *Model) LookupProperty(key string) (string, bool) {
	index := slices.IndexFunc(m.Metadata, func(p Property) bool { return p.Key == key })
	if index < 0 {
		return "", false
	}
	return m.Metadata[index].Value, true
}

// Size is an extent or a step, in pixels or in positions of a tensor.
type Size struct{ Height, Width int }

// Square returns the size n x n.
func Square(n int) Size { return Size{n, n} }

// Padding counts the rows and columns that are added around a tensor.
type Padding struct{ Top, Left, Bottom, Right int }

// DataType is the element type of weights or of a tensor.
type DataType uint8

// Weights are Int8 or Float32, and tensors are Uint8 or Float32.
const (
	Int8 DataType = iota + 1
	Float32
	Uint8
)
