package recogniser

import (
	"math/rand/v2"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// dense is a fully connected layer on rectified inputs, with a row of each matrix for each image of a batch.
type dense struct {
	layer
	// input ends with the 1 that the bias multiplies.
	input, inputGradients                      matrix.Matrix
	accumulators, gradients                    matrix.Matrix
	packedWeightsT, packedWeights, packedInput matrix.PackedOperand
}

func newDense(l layer, executor matrix.Executor) *dense {
	width := l.inputs + 1
	d := &dense{
		layer: l, input: matrix.New(batchSize, width), inputGradients: matrix.New(batchSize, width),
		accumulators: matrix.New(batchSize, l.units), gradients: matrix.New(batchSize, l.units),
		packedWeightsT: executor.NewPackedOperand(width, l.units), packedWeights: executor.NewPackedOperand(l.units, width), packedInput: executor.NewPackedOperand(batchSize, width),
	}
	for image := range batchSize {
		d.input.Row(image)[l.inputs] = 1
	}
	return d
}

func (d *dense) pack() {
	d.packedWeightsT.Set(d.Weights.T())
	d.packedWeights.Set(d.Weights)
}

// forward applies inverted dropout with probability dropout, and writes the accumulators.
func (d *dense) forward(images parallel.Range, dropout float32, random *rand.Rand) {
	if dropout > 0 {
		gains, limit := [2]float32{1 / (1 - dropout), 0}, uint64(dropout*(1<<32))
		for image := images.First; image < images.End; image++ {
			input := d.input.Row(image)[:d.inputs]
			for i := range input {
				input[i] *= gains[(uint64(random.Uint32())-limit)>>63]
			}
		}
	}
	matrix.Multiply(images, d.accumulators, d.input, d.packedWeightsT)
}

// backward propagates gradients through the weights, the dropout and the preceding ReLU.
func (d *dense) backward(images parallel.Range, dropout float32) {
	matrix.Multiply(images, d.inputGradients, d.gradients, d.packedWeights)
	gains := [2]float32{0, 1 / (1 - dropout)}
	for image := images.First; image < images.End; image++ {
		gradients := d.inputGradients.Row(image)
		for i, x := range d.input.Row(image) {
			passed := 0
			if x > 0 {
				passed = 1
			}
			gradients[i] *= gains[passed]
		}
	}
}
