package recogniser

import (
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/imaging/plot"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/distort"
	"github.com/sparsedge/sparsedge/internal/train/loop"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/optimize"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	warmUpSteps = 100
	// One image in undistortedPeriod is not distorted, because distortion also blurs.
	undistortedPeriod = 8
	// The seed's streams: one for each block of each step from 0 up, and one for each epoch's order from here down.
	weightStream, firstOrderStream = -1, -2
)

// ErrDiverged means that the loss is not finite.
var ErrDiverged = errors.New("training diverged")

// Trainer learns to classify images.
type Trainer struct {
	*net
	hyperparameters Hyperparameters
	seed            uint64
	images          *Images
	examples        []int
	heldOut         []int
	// The input of the network is (pixel - background) / contrast.
	background, contrast float32

	// order shuffles the examples for one epoch.
	order []int
	epoch int
	loss  float64
}

// NewTrainer returns a random network. examples and heldOut are the indices of the training and validation images.
func NewTrainer(hyperparameters Hyperparameters, images *Images, examples, heldOut []int, seed uint64, executor matrix.Executor) *Trainer {
	background := images.median()
	return &Trainer{
		net:             newNet(slices.Max(images.Classes)+1, loop.NewRandom(seed, weightStream), executor),
		hyperparameters: hyperparameters, seed: seed, images: images, examples: examples, heldOut: heldOut,
		background: float32(background), contrast: float32(images.measureContrast(background)),
	}
}

// Restore implements loop.Restorer. The saved weights are valid only for the contrast that they were trained with.
func (t *Trainer) Restore(file *checkpoint.File) error {
	net, err := file.Network()
	if err != nil {
		return err
	}
	t.contrast = float32(net.Standardization.Std[0])
	return nil
}

// countEpochSteps returns the number of batches in an epoch of examples images.
func countEpochSteps(examples int) int { return (examples + batchSize - 1) / batchSize }

// StepCount returns the length of the run.
func (t *Trainer) StepCount() int {
	return t.hyperparameters.EpochCount * countEpochSteps(len(t.examples))
}

// Step learns from one batch.
func (t *Trainer) Step(step int) error {
	epoch, first := step/countEpochSteps(len(t.examples)), step%countEpochSteps(len(t.examples))*batchSize
	if t.order == nil || epoch != t.epoch {
		t.order, t.epoch = loop.NewRandom(t.seed, firstOrderStream-epoch).Perm(len(t.examples)), epoch
	}
	schedule, trainFirst := optimize.ComputeSchedule(step, t.StepCount()), epoch >= t.hyperparameters.FrozenEpochs
	var classes [batchSize]int
	t.forEachBlock(func(w *worker, images parallel.Range) {
		p := passOptions{
			dropout: t.hyperparameters.Dropout, random: loop.NewRandom(t.seed, step*len(t.blocks)+images.First/blockSize), trainFirst: trainFirst,
		}
		for image := images.First; image < images.End; image++ {
			example := t.examples[t.order[(first+image)%len(t.order)]]
			classes[image] = t.images.Classes[example]
			if t.hyperparameters.Distort && p.random.IntN(undistortedPeriod) > 0 {
				// The strength decays with the learning rate, so that the last epochs see images closer to real ones.
				t.loadDistorted(w.pixels(image), example, p.random, 0.7+0.3*float64(schedule))
			} else {
				t.load(w.pixels(image), example)
			}
		}
		w.forward(images, p)
		w.backward(images, &classes, p)
	})
	t.reduceGradients()
	rate := t.hyperparameters.LearningRate * schedule * min(1, float32(step+1)/warmUpSteps)
	if trainFirst {
		stepsSinceUnfreezing := step - t.hyperparameters.FrozenEpochs*countEpochSteps(len(t.examples))
		t.first.update(parallel.Range{End: featureMapCount}, stepsSinceUnfreezing, rate*firstLayerRate, t.hyperparameters.WeightDecay)
	}
	for _, l := range t.layers()[1:] {
		t.executor.ForRows(l.units, func(units parallel.Range) { l.update(units, step, rate, t.hyperparameters.WeightDecay) })
	}
	return t.recordLoss()
}

// firstLayerRate scales the first layer's learning rate. Its filters have few weights, so each would otherwise change
// the most.
const firstLayerRate = 0.3

func (t *Trainer) recordLoss() error {
	loss := 0.0
	for _, b := range t.blocks {
		loss += b.loss
	}
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return ErrDiverged
	}
	if t.loss == 0 {
		t.loss = loss
	}
	t.loss += (loss - t.loss) / 50
	return nil
}

func (t *Trainer) standardize(pixel float32) float32 {
	return (pixel - t.background) * (1 / t.contrast)
}

func (t *Trainer) load(input []float32, example int) {
	for i, pixel := range t.images.getPixels(example) {
		input[i] = t.standardize(float32(pixel))
	}
}

func (t *Trainer) loadDistorted(input []float32, example int, random *rand.Rand, strength float64) {
	distort.Apply(input, t.images.getPixels(example), random, strength)
	for i, pixel := range input {
		input[i] = t.standardize(pixel)
	}
}

// Evaluate classifies the images whose indices are in examples.
func (t *Trainer) Evaluate(examples []int) *dataset.Score {
	score := &dataset.Score{}
	for batch := range slices.Chunk(examples, batchSize) {
		t.forEachBlock(func(w *worker, images parallel.Range) {
			for image := images.First; image < min(images.End, len(batch)); image++ {
				t.load(w.pixels(image), batch[image])
			}
			w.forward(images, passOptions{})
		})
		for image, example := range batch {
			logits := t.output.accumulators.Row(image)
			score.Add(t.images.Classes[example], max(slices.Index(logits, slices.Max(logits)), 0))
		}
	}
	return score
}

// Status describes the latest steps.
func (t *Trainer) Status() string { return fmt.Sprintf("epoch %d, loss %.3f", t.epoch+1, t.loss) }

// State names the weights and their moments.
func (t *Trainer) State() map[string]matrix.Matrix {
	state := map[string]matrix.Matrix{}
	for i, l := range t.layers() {
		l.AddState(state, fmt.Sprint("layer", i+1))
	}
	return state
}

// Network returns the current classifier.
func (t *Trainer) Network() *fold.Network {
	return &fold.Network{
		Input: inputSize, Preprocessing: t.images.Preprocessing, Layers: t.export(), Labels: t.images.ClassNames,
		Standardization: passes.Standardization{Mean: []float64{float64(t.background)}, Std: []float64{float64(t.contrast)}},
	}
}

// Check rejects a network that misclassifies half of its training images, or is no better than chance.
func (t *Trainer) Check() error {
	// Fewer held-out images than this are too few to reject a network.
	const minHeldOutCount = 10
	score := t.Evaluate(dataset.Subsample(t.examples, 1000))
	if 2*score.ErrorCount >= score.ImageCount || score.IsChance() {
		return fmt.Errorf("the network misclassifies %d of %d of its own training images: check the labels, raise --epochs or lower --rate",
			score.ErrorCount, score.ImageCount)
	}
	if len(t.heldOut) < minHeldOutCount {
		return nil
	}
	return t.Evaluate(t.heldOut).CheckAboveChance()
}

// Checkpoint implements loop.Learner.
func (t *Trainer) Checkpoint() (*checkpoint.File, error) { return checkpoint.FromNetwork(t.Network()) }

// DrawFilters returns an image of the first layer's filters.
func (t *Trainer) DrawFilters() *image.RGBA {
	weights, _ := t.first.getParameters()
	return plot.Filters(matrix.Values[float32](matrix.From(t.first.units, t.first.inputs, weights)), modelfmt.Square(filterSide), 1, 0)
}
