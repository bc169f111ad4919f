// Package ort runs jobs on ONNX Runtime.
package ort

import (
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Variant is one of the equivalent graphs for a job.
type Variant struct {
	job.Plan
	// FloatOutput makes int8 matrix products write float32 instead of requantizing.
	FloatOutput bool
	// Interleaved selects NHWC output; otherwise the output stays in ONNX's NCHW order.
	Interleaved bool
	// QDQ writes int8 layers as float operators on dequantized inputs, which is the form that OpenVINO runs in int8.
	QDQ bool
}

// Variants lists the graphs that could be the fastest for a job.
func Variants(j job.Job, t modelfmt.DataType) []Variant {
	variants := []Variant{{Plan: job.Plan{Type: t}}}
	addVariants := func(change func(*Variant)) {
		for _, v := range variants {
			change(&v)
			variants = append(variants, v)
		}
	}
	if t == modelfmt.Int8 {
		addVariants(func(v *Variant) { v.LastLogisticLUT = true })
	}
	if job.Area(j.Model.OutputSize(j.Size)) > 1 {
		addVariants(func(v *Variant) { v.Interleaved = true })
	} else if t == modelfmt.Int8 {
		variants = append(variants, Variant{Plan: job.Plan{Type: t}, FloatOutput: true})
	}
	return variants
}

// Graph is an ONNX file with the shapes of its input and output.
type Graph struct {
	File    []byte
	In, Out []int
	// Planar is true if the output is NCHW.
	Planar bool
}

// InterleaveCodes returns the graph's output in NHWC order.
func (g Graph) InterleaveCodes(output []float32) []float32 {
	if g.Planar {
		return transposeEach(output, g.Out[1], g.Out[2]*g.Out[3])
	}
	return output
}

// Build returns a graph from uint8 pixels to float32 codes.
func Build(j job.Job, variant Variant) (Graph, error) {
	first, last := j.Model.Chain()[0], j.Model.Chain()[len(j.Model.Chain())-1]
	b := builder{graph: graph{currentOutput: inputName}, variant: variant, planar: true}
	var in []int
	switch {
	case (&job.Layer{Conv: first, In: j.Size}).IsDense():
		in, b.planar = []int{j.BatchSize(), first.FilterLen()}, false
	case first.InputChannels == 1:
		in = []int{j.BatchSize(), 1, j.Size.Height, j.Size.Width}
	default:
		in = []int{j.BatchSize(), j.Size.Height, j.Size.Width, first.InputChannels}
		b.addNode("", "Transpose", nil, intsAttribute("perm", 0, 3, 1, 2))
	}
	if err := j.Lower(&b, variant.Plan); err != nil {
		return Graph{}, err
	}
	outputSize, out := j.Model.OutputSize(j.Size), []int{j.BatchSize(), last.OutputChannels}
	if b.planar && variant.Interleaved {
		b.transposeToNHWC()
		out, b.planar = []int{j.BatchSize(), outputSize.Height, outputSize.Width, last.OutputChannels}, false
	} else if b.planar {
		out = append(out, outputSize.Height, outputSize.Width)
	}
	return Graph{File: b.model(typeUint8, in, out), In: in, Out: out, Planar: b.planar}, nil
}

// New returns a one-thread session with its input and output bound.
func New(j job.Job, variant Variant) (job.Runner, error) {
	g, err := Build(j, variant)
	if err != nil {
		return job.Runner{}, err
	}
	s, err := session.New(g.File, j.Pixels, g.In, g.Out)
	if err != nil {
		return job.Runner{}, err
	}
	return job.Runner{Run: job.Repeat(s.Run), Codes: func() []float32 { return g.InterleaveCodes(s.Codes) }, Close: s.Close}, nil
}
