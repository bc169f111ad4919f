package runtime

import (
	"cmp"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// operator is one step of an executor.
type operator interface {
	// reshape prepares for the tensors' current sizes and strides, and for up to imageCount images.
	// It returns the estimated number of vector instructions for one image.
	reshape(imageCount int) (cost int64, err error)
	// run computes x.imageCount images. It allocates nothing once each worker has run it.
	run(x *executor)
}

// step is an operator with the node that it computes, in whole or in part.
type step struct {
	operator
	nodeIndex int
}

// executor runs a graph in three phases. Compiling, once, chooses the operators and the tensors' layouts.
// Reshaping, once for each input size, plans the arena and the tasks. Running allocates nothing.
type executor struct {
	graph     *modelfmt.Graph
	steps     []step
	scheduler *scheduler
	// input describes the caller's pixels. owners and views are the other tensors, by whether they own their memory.
	input         *tensor
	owners, views []*tensor
	arena         arena

	// plan describes the last reshape, or is zero.
	plan   plan
	sizes  []modelfmt.Size
	ranges []indexRange
	// cost is the estimated number of vector instructions for one image.
	cost int64

	// These describe the current run. outputs has one element for each of the graph's.
	imageCount  int
	inputAffine pixels.Affine
	outputs     []outputBuffer
	// durations, if set, accumulates each node's time.
	durations []time.Duration
}

// plan holds the arguments of a reshape.
type plan struct {
	inputSize     modelfmt.Size
	maxImageCount int
	// isBatch says that the input has no gaps between its rows or images.
	isBatch bool
	// rowRange holds the rows of the first output to compute. Empty means all rows of every output.
	rowRange indexRange
}

// reshape prepares the executor for p, unless it is prepared already.
func (x *executor) reshape(p plan) (err error) {
	if p == x.plan {
		return nil
	}
	x.plan = p
	defer func() {
		if err != nil {
			x.plan = plan{}
		}
	}()
	if x.sizes, err = x.graph.InferSizes(x.sizes, p.inputSize); err != nil {
		return err
	}
	clear(x.ranges)
	for _, output := range x.graph.Outputs {
		x.ranges[output] = indexRange{0, x.sizes[output].Height}
	}
	if p.rowRange.len() > 0 {
		x.ranges[x.graph.Outputs[0]] = p.rowRange
	}
	propagateRanges(x.graph, x.sizes, vertical, x.ranges)
	x.input.size, x.input.rowRange = p.inputSize, indexRange{0, p.inputSize.Height}
	for _, t := range x.owners {
		t.size, t.rowRange = x.sizes[t.nodeIndex], x.ranges[t.nodeIndex]
	}
	x.planPipelines()
	if err := x.arena.allocate(x.owners, p.maxImageCount, x.scheduler.pool.ThreadCount()); err != nil {
		return err
	}
	for _, t := range x.views {
		t.size, t.rowRange = t.parent.size, t.parent.rowRange
		t.bindToParent()
	}
	x.cost = 0
	for _, s := range x.steps {
		cost, err := s.reshape(p.maxImageCount)
		if err != nil {
			return err
		}
		x.cost += cost
	}
	return nil
}

// run computes imageCount images, which follow each other in input, into x.outputs. The input's values are
// inputAffine of its pixels.
func (x *executor) run(input tensorView, inputAffine pixels.Affine, imageCount int) {
	in := x.input
	in.data, in.isFloat, in.rowStride = input.data, input.isFloat32, input.rowStride
	in.pixelStride, in.imageStride = in.channelCount*in.getElementBytes(), cmp.Or(input.imageStride, in.size.Height*in.rowStride)
	x.inputAffine, x.imageCount = inputAffine, imageCount
	if len(x.steps) > 1 && x.cost*int64(imageCount) >= 2*minThreadCost {
		x.scheduler.hold()
		defer x.scheduler.release()
	}
	for _, s := range x.steps {
		if x.durations == nil {
			s.run(x)
			continue
		}
		start := time.Now()
		s.run(x)
		x.durations[s.nodeIndex] += time.Since(start)
	}
}
