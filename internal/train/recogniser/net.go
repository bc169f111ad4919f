// Package recogniser trains the 50-50-200 convolutional classifier of Ranzato, Poultney, Chopra and LeCun
// on 28x28 gray images. docs/recogniser.md describes it.
package recogniser

import (
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/distort"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Side is the height and width of an image.
const Side = distort.Side

const (
	featureMapCount, hiddenUnits = 50, 200
	batchSize                    = 128
	// A batch is partitioned into the same blocks at any thread count, and each block accumulates its own gradient.
	blockSize = matrix.RowAlignment
)

// net holds the weights and the buffers of one batch.
type net struct {
	executor       matrix.Executor
	first, second  *convolution
	hidden, output *dense
	blocks         [batchSize / blockSize]*block
	// workers is indexed by the first block of a thread's range, and filled on first use.
	workers [batchSize / blockSize]*worker
}

func newNet(classes int, random *rand.Rand, executor matrix.Executor) *net {
	n := &net{executor: executor}
	n.first = newConvolution(newLayer(featureMapCount, filterSide, 1, 1, random), Side)
	n.second = newConvolution(newLayer(featureMapCount, filterSide, featureMapCount, 1, random), n.first.outputSide)
	n.hidden = newDense(newLayer(hiddenUnits, n.second.outputSide, featureMapCount, 1, random), executor)
	n.output = newDense(newLayer(classes, 1, hiddenUnits, 0.3, random), executor)
	for i := range n.blocks {
		n.blocks[i] = &block{
			firstGradient: matrix.New(featureMapCount, n.first.inputs+1), secondGradient: matrix.New(featureMapCount, n.second.inputs+1),
		}
	}
	return n
}

func (n *net) layers() []*layer {
	return []*layer{&n.first.layer, &n.second.layer, &n.hidden.layer, &n.output.layer}
}

// forEachBlock packs the weights and distributes the batch's blocks among the threads.
func (n *net) forEachBlock(work func(w *worker, images parallel.Range)) {
	kernel := n.executor.Kernel()
	n.executor.RunConcurrently(
		func() { n.first.pack(kernel); n.second.pack(kernel); n.second.packTransposed(kernel) },
		func() { n.hidden.pack(); n.output.pack() },
	)
	n.executor.ForRows(batchSize, func(rowRange parallel.Range) {
		w := &n.workers[rowRange.First/blockSize]
		if *w == nil {
			*w = n.newWorker()
		}
		(*w).lower.loadWeights()
		(*w).upper.loadWeights()
		for images := rowRange; images.First < rowRange.End; images.First += blockSize {
			images.End = images.First + blockSize
			work(*w, images)
		}
	})
}

// reduceGradients sets each layer's Gradient after the forward and backward passes of a batch.
func (n *net) reduceGradients() {
	n.executor.RunConcurrently(func() { n.hidden.packedInput.Set(n.hidden.input); n.output.packedInput.Set(n.output.input) }, func() {
		n.first.Gradient.Clear()
		n.second.Gradient.Clear()
		for _, b := range n.blocks {
			for unit := range featureMapCount {
				matrix.AddScaled(n.first.Gradient.Row(unit), 1, b.firstGradient.Row(unit))
				matrix.AddScaled(n.second.Gradient.Row(unit), 1, b.secondGradient.Row(unit))
			}
		}
	})
	for _, d := range []*dense{n.hidden, n.output} {
		n.executor.ForRows(d.units, func(units parallel.Range) { matrix.Multiply(units, d.Gradient, d.gradients.T(), d.packedInput) })
	}
}

func (n *net) export() []fold.Layer {
	pool := modelfmt.Pool{Kind: modelfmt.MaxPool, KernelSize: modelfmt.Square(poolSide), Stride: modelfmt.Square(poolSide)}
	return []fold.Layer{
		n.first.export(modelfmt.ReLU, pool), n.second.export(modelfmt.ReLU, pool),
		n.hidden.export(modelfmt.ReLU, modelfmt.Pool{}), n.output.export(modelfmt.Softmax, modelfmt.Pool{}),
	}
}
