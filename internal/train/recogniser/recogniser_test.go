package recogniser

import (
	"image"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/internal/train/loop"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/optimize"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// newNoiseTrainer returns a trainer of three classes on random images, in which no two patches tie.
func newNoiseTrainer(t *testing.T, hyperparameters Hyperparameters, count, threads int) *Trainer {
	images, random := &Images{}, loop.NewRandom(7, 0)
	var examples []int
	for i := range count {
		img := image.NewGray(image.Rect(0, 0, Side, Side))
		for j := range img.Pix {
			img.Pix[j] = uint8(random.Uint32())
		}
		require.NoError(t, images.Add(img))
		images.Classes, examples = append(images.Classes, 2-i%3), append(examples, i)
	}
	return NewTrainer(hyperparameters, images, examples, nil, 1, matrix.NewExecutor(threads))
}

// computeReferenceLoss is the smoothed cross-entropy of the exported net on the first image, in float64.
func computeReferenceLoss(t *testing.T, trainer *Trainer, net *fold.Network) (loss float64) {
	model, err := net.Model()
	require.NoError(t, err)
	probabilities := reference.Run(model, reference.FromPixels(inputSize, 1, trainer.images.getPixels(0))).Values
	for _, p := range probabilities {
		loss -= labelSmoothing / float64(len(probabilities)) * math.Log(p)
	}
	return loss - (1-labelSmoothing)*math.Log(probabilities[trainer.images.Classes[0]])
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	trainer := newNoiseTrainer(t, Hyperparameters{EpochCount: 1}, 1, 2)
	for _, l := range trainer.layers() {
		for unit := range l.units {
			*l.bias(unit) = float32(unit%5-2) / 20
		}
	}
	require.NoError(t, trainer.Step(0)) // A rate of 0 leaves the weights as they are.
	random := loop.NewRandom(3, 0)
	for i, l := range trainer.layers() {
		for trial := range 3 {
			// One direction through every weight and bias: the gradient's signs, or some of them.
			direction, expected := matrix.New(l.units, l.inputs+1), 0.0
			for unit := range l.units {
				for j, g := range l.Gradient.Row(unit) {
					if trial == 0 && j == l.inputs || trial == 1 || trial == 2 && random.IntN(4) == 0 {
						direction.Row(unit)[j] = float32(math.Copysign(1, float64(g)))
						expected += math.Abs(float64(g))
					}
				}
			}
			lossAt := func(distance float64) float64 {
				net := trainer.Network()
				for unit := range l.units {
					for j := range l.inputs {
						net.Layers[i].Filter(unit)[j] += distance * float64(direction.Row(unit)[j])
					}
					net.Layers[i].Biases[unit] += distance * float64(direction.Row(unit)[l.inputs])
				}
				return computeReferenceLoss(t, trainer, net)
			}
			const h = 1e-5
			assert.InEpsilon(t, expected, (lossAt(h)-lossAt(-h))/(2*h), 0.01, "layer %d, direction %d", i+1, trial)
		}
	}
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	train := func(threads int) *fold.Network {
		trainer := newNoiseTrainer(t, DefaultHyperparameters(9, true), 9, threads)
		for step := range 2 {
			require.NoError(t, trainer.Step(step))
		}
		return trainer.Network()
	}
	assert.True(t, assert.ObjectsAreEqual(train(1), train(3)))
}

func TestTheFirstLayerComesFromTheEncoderAndIsFrozen(t *testing.T) {
	trainer := newNoiseTrainer(t, Hyperparameters{EpochCount: 2, FrozenEpochs: 1, LearningRate: 0.1}, 3, 2)
	encoder := &modelfmt.Model{Graph: modelfmt.NewChain(modelfmt.Conv{
		Type: modelfmt.Float32, OutputChannels: featureMapCount, KernelSize: modelfmt.Square(filterSide), InputChannels: 1, Activation: modelfmt.Logistic,
		Float32Weights: make([]float32, featureMapCount*25), Scales: make([]float32, featureMapCount), Biases: make([]float32, featureMapCount),
	})}
	for unit := range featureMapCount {
		encoder.Chain()[0].Float32Weights[unit*25+unit%25], encoder.Chain()[0].Scales[unit] = -0.1, 1
	}
	encoder.Chain()[0].Biases[27] = 50
	require.NoError(t, CheckEncoder(encoder))
	trainer.SetFirstLayer(encoder)
	start := trainer.Network().Layers[0]
	assert.InDelta(t, -filterNorm, start.Filter(27)[2], 1e-6)
	assert.Zero(t, start.Biases[27], "a blank patch must not activate the unit")

	require.NoError(t, trainer.Step(0))
	assert.Equal(t, start, trainer.Network().Layers[0])
	require.NoError(t, trainer.Step(1))
	assert.NotEqual(t, start, trainer.Network().Layers[0])
}

func TestDigitFramingIsDetectedOnlyForMNISTFraming(t *testing.T) {
	for name, c := range map[string]struct {
		ink               image.Rectangle
		background, level uint8
		expected          modelfmt.ResizeMode
	}{
		"MNIST":      {ink: image.Rect(12, 4, 17, 24), level: 255, expected: modelfmt.ResizeDigit},
		"full frame": {ink: image.Rect(12, 1, 17, 28), level: 255},
		"off center": {ink: image.Rect(2, 4, 7, 24), level: 255},
		"dark ink":   {ink: image.Rect(12, 4, 17, 24), background: 255},
		"faint ink":  {ink: image.Rect(12, 4, 17, 24), level: 1},
	} {
		img, images := image.NewGray(image.Rect(0, 0, Side, Side)), &Images{}
		for i := range img.Pix {
			img.Pix[i] = c.background
			if image.Pt(i%Side, i/Side).In(c.ink) {
				img.Pix[i] = c.level
			}
		}
		require.NoError(t, images.Add(img))
		images.DetectDigitFraming()
		assert.Equal(t, c.expected, images.Preprocessing.ResizeMode, name)
	}
}

func TestContrastDoesNotChangeTheInput(t *testing.T) {
	loadInput := func(background, ink uint8) (*Trainer, []float32) {
		images := &Images{pixels: slices.Repeat([]uint8{background}, Side*Side), Classes: []int{1}}
		images.pixels[9] = ink
		trainer, input := NewTrainer(Hyperparameters{}, images, []int{0}, nil, 1, matrix.NewExecutor(1)), make([]float32, Side*Side)
		trainer.load(input, 0)
		return trainer, input
	}
	fullTrainer, expected := loadInput(0, 255)
	_, binary := loadInput(0, 1)
	assert.InDeltaSlice(t, expected, binary, 1e-6)
	faintTrainer, faint := loadInput(100, 122)
	assert.InDeltaSlice(t, expected, faint, 1e-6)
	assert.Equal(t, []float64{22}, faintTrainer.Network().Standardization.Std)

	file, err := fullTrainer.Checkpoint()
	require.NoError(t, err)
	require.NoError(t, faintTrainer.Restore(file))
	assert.Equal(t, []float64{255}, faintTrainer.Network().Standardization.Std, "a resumed run keeps the stored contrast")
}

func TestDropoutScalesActivationsAndGradients(t *testing.T) {
	const dropout, inputCount = 0.25, 4000
	d, rows := newDense(newLayer(1, 1, inputCount, 1, loop.NewRandom(1, 0)), matrix.NewExecutor(1)), parallel.Range{End: 1}
	d.pack()
	copy(d.input.Row(0), slices.Repeat([]float32{1}, inputCount))
	d.gradients.Row(0)[0] = 1
	d.forward(rows, dropout, loop.NewRandom(2, 0))
	d.backward(rows, dropout)
	var sum float32
	for i, x := range d.input.Row(0)[:inputCount] {
		sum += x
		require.InDelta(t, x*d.filter(0)[i], d.inputGradients.Row(0)[i], 1e-6)
	}
	assert.InDelta(t, 1, sum/inputCount, 0.03, "dropout preserves the mean")
}

func TestWeightDecayShrinksFiltersButNotBiases(t *testing.T) {
	l := layer{Adam: optimize.NewAdam(matrix.From(1, 2, []float32{2, 3}), optimize.Penalty{}), units: 1, inputs: 1}
	l.update(parallel.Range{End: 1}, 0, 0.5, 0.2)
	assert.InDeltaSlice(t, []float32{1.8, 3}, l.Weights.Row(0), 1e-6)
}

func TestDistortChangesTheTrainingImages(t *testing.T) {
	computeLoss := func(distort bool) float64 {
		trainer := newNoiseTrainer(t, Hyperparameters{EpochCount: 1, Distort: distort}, 3, 1)
		require.NoError(t, trainer.Step(0))
		return trainer.loss
	}
	assert.NotEqual(t, computeLoss(false), computeLoss(true))
}

func TestSplitHoldsOutOneImageInTwelve(t *testing.T) {
	images := &Images{Classes: slices.Repeat([]int{0, 1}, 12)}
	for holdOut, expected := range map[bool]int{true: 2, false: 0} {
		training, heldOut, err := images.Split(holdOut, 0)
		require.NoError(t, err)
		assert.Len(t, heldOut, expected)
		assert.Len(t, training, 24-expected)
	}
}
