package energy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const units, inputs = 16, 6

// matrixPatches serves a matrix's rows as patches.
type matrixPatches struct{ matrix.Matrix }

func (r matrixPatches) Len() int                { return r.Rows }
func (r matrixPatches) InputLen() int           { return r.Columns }
func (r matrixPatches) Read(x []float32, i int) { copy(x, r.Row(i)) }

func randomize(m matrix.Matrix, seed uint64) matrix.Matrix {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range m.Rows {
		for j := range m.Columns {
			m.Row(i)[j] = float32(0.3 + 0.5*random.NormFloat64())
		}
	}
	return m
}

func newSmallTrainer(mapSide int) *Trainer {
	hyperparameters := Hyperparameters{UnitCount: units, MapSide: mapSide, Eta: 0.2, Beta: 1.5, StepCount: 400, LearningRate: 0.02, L2: 0.01, MaxDecoderNorm: 1}
	t := NewTrainer(hyperparameters, matrixPatches{randomize(matrix.New(500, inputs), 1)}, 1, matrix.NewExecutor(2))
	randomize(t.Model.Decoder, 2)
	randomize(t.Model.Sparsifier.LogZeta, 3)
	t.sampleBatch(0)
	t.batch.packWeights()
	t.batch.Encode()
	return t
}

// computeReferenceEnergy is E for patch k, in float64 and as the paper writes it.
func computeReferenceEnergy(t *Trainer, k int, z, encoder, decoder []float64) float64 {
	x, centered := reference.ToFloat64(t.batch.X.Row(k)), make([]float64, inputs)
	floats.SubTo(centered, x, reference.ToFloat64(t.Model.Center))
	eta, beta, side := float64(t.hyperparameters.Eta), float64(t.hyperparameters.Beta), t.hyperparameters.MapSide
	var linear, prediction [units]float64
	for i := range units {
		linear[i] = floats.Dot(encoder[i*inputs:][:inputs], centered)
	}
	if side == 0 {
		prediction = linear
	}
	for i := range side * side {
		for j := range side * side {
			getDistance := func(a, b int) int { return min((a-b+side)%side, (b-a+side)%side) }
			if dy, dx := getDistance(i/side, j/side), getDistance(i%side, j%side); dy <= 1 && dx <= 1 {
				prediction[i] += []float64{.23, .12, .08}[dy+dx] * linear[j]
			}
		}
	}
	for i := range units {
		zeta := math.Exp(float64(t.Model.Sparsifier.LogZeta.Row(0)[i]))
		s := eta * math.Exp(beta*z[i]) / (eta*math.Exp(beta*z[i]) + (1-eta)*zeta)
		floats.AddScaled(x, -s, decoder[i*inputs:][:inputs])
	}
	return (math.Pow(floats.Distance(z, prediction[:], 2), 2) + floats.Dot(x, x)) / 2
}

func getCode(b *Batch, k int) []float64 {
	return floats.AddTo(make([]float64, units), reference.ToFloat64(b.prediction.Row(k)), reference.ToFloat64(b.correction.Row(k)))
}

func computeNumericalGradient(x []float64, f func([]float64) float64) []float64 {
	return fd.Gradient(nil, f, x, &fd.Settings{Formula: fd.Central})
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for _, mapSide := range []int{0, 4} {
		t.Run(fmt.Sprint("map of ", mapSide), func(t *testing.T) {
			trainer := newSmallTrainer(mapSide)
			b := trainer.batch
			b.Descend(2, 0.3)
			encoder, decoder := matrix.Values[float64](trainer.encoder.Weights), matrix.Values[float64](trainer.Model.Decoder)
			mean := func(encoder, decoder []float64) (e float64) {
				for k := range batchSize {
					e += computeReferenceEnergy(trainer, k, getCode(b, k), encoder, decoder) / batchSize
				}
				return e
			}
			trainer.computeGradients()
			assert.InDeltaSlice(t, computeNumericalGradient(encoder, func(w []float64) float64 { return mean(w, decoder) }), matrix.Values[float64](trainer.encoder.Gradient), 1e-5)
			assert.InDeltaSlice(t, computeNumericalGradient(decoder, func(w []float64) float64 { return mean(encoder, w) }), matrix.Values[float64](trainer.decoder.Gradient), 1e-5)

			const k = batchSize - 1
			energy := func(z []float64) float64 { return computeReferenceEnergy(trainer, k, z, encoder, decoder) }
			z := getCode(b, k)
			encoderEnergy, decoderEnergy := b.Energies(k)
			assert.InDelta(t, energy(z), encoderEnergy+decoderEnergy, 1e-4)
			b.Descend(1, 0.25)
			assert.InDeltaSlice(t, floats.AddScaledTo(make([]float64, units), z, -0.25, computeNumericalGradient(z, energy)), getCode(b, k), 1e-5)

			b.Descend(100, 0.3)
			assert.Less(t, floats.Norm(computeNumericalGradient(getCode(b, k), energy), 2), 1e-3, "descent ends at a minimum")
		})
	}
}

func TestRunningZetaFollowsThePapersRecurrence(t *testing.T) {
	for _, maxLogit := range []float64{math.Inf(1), 0.5} {
		trainer := newSmallTrainer(0)
		b, s := trainer.batch, trainer.Model.Sparsifier
		eta, first := float64(s.Eta), matrix.Values[float64](s.LogZeta)
		b.encodeRunning(float32(maxLogit))
		for unit := range units {
			zeta := math.Exp(first[unit])
			for k := range batchSize {
				gained := float64(s.Beta * b.prediction.Row(k)[unit])
				require.InDelta(t, eta*math.Exp(gained)/(eta*math.Exp(gained)+(1-eta)*zeta), b.Codes.Row(k)[unit], 1e-5)
				zeta = eta*math.Exp(min(gained, maxLogit)) + (1-eta)*zeta
			}
		}
	}
}

func TestTrainedZetaMakesEachMeanCodeEta(t *testing.T) {
	trainer := newSmallTrainer(0)
	for step := range trainer.hyperparameters.StepCount {
		require.NoError(t, trainer.Step(step))
	}
	for unit := range units {
		var mean float32
		for k := range batchSize {
			mean += trainer.batch.Codes.Row(k)[unit] / batchSize
		}
		assert.InDelta(t, trainer.hyperparameters.Eta, mean, 0.06)
		assert.LessOrEqual(t, matrix.Norm(trainer.Model.Decoder.Row(unit)), float32(1.0001))
	}
}

func TestCheckpointKeepsTheCodes(t *testing.T) {
	one := modelfmt.Square(1)
	input := passes.Standardization{Mean: []float64{0.1, 0.2, 0.3}, Std: []float64{0.5}}
	last := fold.Layer{Units: units, Patch: modelfmt.Size{Height: 2, Width: 1}, Channels: 3, Stride: one}
	below := fold.Layer{Units: 3, Patch: one, Channels: 1, Stride: one, Weights: []float64{1, 2, 3}, Activation: modelfmt.Logistic}
	for _, layers := range [][]fold.Layer{{last}, {below, last}} {
		trainer := newSmallTrainer(4)
		net := &fold.Network{Standardization: passes.Standardization{Mean: []float64{0}, Std: []float64{255}}, Layers: layers}
		file, err := (&Layer{Model: trainer.Model, Network: net, Input: input, MapSide: 4}).Checkpoint()
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "model.safetensors")
		require.NoError(t, file.Write(path))
		file, err = checkpoint.Read(path)
		require.NoError(t, err)
		settings, err := file.Settings()
		require.NoError(t, err)
		loaded, err := Load(file, settings)
		require.NoError(t, err)
		assert.Equal(t, input, loaded.Input)
		assert.Equal(t, 4, loaded.MapSide)

		again := loaded.Model.NewBatch(matrix.NewExecutor(1), batchSize)
		again.X.Copy(trainer.batch.X)
		again.Encode()
		again.Descend(3, 0.3)
		trainer.batch.Descend(3, 0.3)
		assert.InDeltaSlice(t, matrix.Values[float32](trainer.batch.S), matrix.Values[float32](again.S), 1e-5)

		exported, err := loaded.Network.Model()
		require.NoError(t, err)
		raw := reference.Tensor{Size: last.Patch, Channels: 3}
		for i, x := range again.X.Row(0) {
			raw.Values = append(raw.Values, float64(x)*input.Std[0]+input.Mean[i%3])
		}
		assert.InDeltaSlice(t, trainer.batch.Codes.Row(0), reference.Layer(&exported.Chain()[len(layers)-1], raw).Values, 1e-5)
	}
}

func TestDescentRateDecaysEveryTenSteps(t *testing.T) {
	expected, actual := newSmallTrainer(0).batch, newSmallTrainer(0).batch
	expected.Descend(10, 0.05)
	expected.Descend(1, 0.04)
	actual.Descend(11, 0.05)
	assert.InDeltaSlice(t, getCode(expected, 0), getCode(actual, 0), 1e-6)
}
