// Package ir is what the importers translate to: a graph on real values, with float64 weights.
//
// A [Builder] offers the operations of a tensor library, on tensors of any rank. It folds those on constants, and
// turns the others into nodes on NHWC tensors. Its methods report a failure by panicking, as the standard
// library's decoders do internally; [Catch] turns that into an error at the importer's boundary.
package ir

import (
	"fmt"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Graph is a model before the passes. It differs from a finished one in three ways: node 0 stands for the
// network's standardized input, a convolution multiplies the real values of its input whatever their type, and
// its parameters are in Weights.
type Graph struct {
	modelfmt.Graph
	// InputSize is zero if the graph takes any size.
	InputSize modelfmt.Size
	Weights   map[*modelfmt.Convolution]*Weights
	Labels    []string
}

// Weights holds the parameters of a convolution.
type Weights struct {
	// Values is [output channel][row][column][input channel].
	Values, Biases []float64
	// PadValues has one element for each channel of the input.
	PadValues []float64
	// Steps is empty or, for quantized weights, holds the number of which each output channel's are multiples.
	Steps []float64
}

// GetFilter returns the weights of one output channel.
func (w *Weights) GetFilter(channel int) []float64 {
	filterLen := len(w.Values) / len(w.Biases)
	return w.Values[channel*filterLen:][:filterLen]
}

// NewGraph returns a graph that holds only its input.
func NewGraph(channelCount int, inputSize modelfmt.Size) *Graph {
	return &Graph{Graph: modelfmt.NewGraph(channelCount), InputSize: inputSize, Weights: map[*modelfmt.Convolution]*Weights{}}
}

// failure is the value of the panics that Catch recovers.
type failure struct{ error }

// Failf aborts the current translation with a formatted error.
func Failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Check aborts the current translation if err is not nil.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Catch calls translate, and returns the error with which it aborts, if any.
func Catch(translate func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case failure:
			err = recovered.error
		default:
			panic(recovered)
		}
	}()
	translate()
	return nil
}
