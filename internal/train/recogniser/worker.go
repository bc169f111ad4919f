package recogniser

import (
	"math"
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// labelSmoothing is the fraction of each target that is distributed uniformly over the classes.
const labelSmoothing = 0.1

// block holds one block's contribution to the gradient and loss of its batch.
type block struct {
	firstGradient, secondGradient matrix.Matrix
	loss                          float64
}

// passOptions configure a forward and backward pass. The zero value selects inference.
type passOptions struct {
	dropout    float32
	random     *rand.Rand
	trainFirst bool
}

// worker takes one block of images at a time through the net.
type worker struct {
	*net
	lower, upper *convolver
	images       [blockSize]struct {
		pixels, codes []float32
		lower, upper  forwardCache
	}
	codeGradients []float32
}

func (n *net) newWorker() *worker {
	kernel := n.executor.Kernel()
	w := &worker{net: n, lower: n.first.newConvolver(kernel), upper: n.second.newConvolver(kernel), codeGradients: n.second.newInputTensor()}
	for i := range w.images {
		w.images[i].pixels, w.images[i].codes = n.first.newInputTensor(), n.second.newInputTensor()
	}
	return w
}

// pixels returns the input buffer of an image of the batch.
func (w *worker) pixels(image int) []float32 { return w.images[image%blockSize].pixels[:Side*Side] }

// forward writes the logits to the output layer's accumulators.
func (w *worker) forward(images parallel.Range, p passOptions) {
	for i := range w.images {
		image := &w.images[i]
		var lower *forwardCache
		if p.trainFirst {
			lower = &image.lower
		}
		w.lower.forward(image.codes, image.pixels, lower)
		w.upper.forward(w.hidden.input.Row(images.First+i), image.codes, &image.upper)
	}
	w.hidden.forward(images, p.dropout, p.random)
	for image := images.First; image < images.End; image++ {
		codes := w.output.input.Row(image)
		for unit, sum := range w.hidden.accumulators.Row(image) {
			codes[unit] = max(sum, 0)
		}
	}
	w.output.forward(images, p.dropout, p.random)
}

// backward follows forward. It finds the block's part of the batch's mean cross-entropy, and of its gradient.
func (w *worker) backward(images parallel.Range, classes *[batchSize]int, p passOptions) {
	b := w.blocks[images.First/blockSize]
	b.loss = 0
	for image := images.First; image < images.End; image++ {
		gradients := w.output.gradients.Row(image)
		copy(gradients, w.output.accumulators.Row(image))
		asm.Softmax(gradients)
		b.loss -= math.Log(float64(gradients[classes[image]])+1e-30) / batchSize
		gradients[classes[image]] -= 1 - labelSmoothing
		for class := range gradients {
			gradients[class] = (gradients[class] - labelSmoothing/float32(len(gradients))) / batchSize
		}
	}
	w.output.backward(images, p.dropout)
	for image := images.First; image < images.End; image++ {
		copy(w.hidden.gradients.Row(image), w.output.inputGradients.Row(image))
	}
	w.hidden.backward(images, p.dropout)

	b.firstGradient.Clear()
	b.secondGradient.Clear()
	for i := range w.images {
		w.upper.addGradient(b.secondGradient, w.hidden.inputGradients.Row(images.First+i), w.images[i].codes, &w.images[i].upper)
	}
	if !p.trainFirst {
		return
	}
	for i := range w.images {
		image := &w.images[i]
		w.upper.backward(w.codeGradients, w.hidden.inputGradients.Row(images.First+i), &image.upper)
		w.lower.addPixelGradient(b.firstGradient, w.codeGradients, image.pixels, &image.lower)
	}
}
