package energy

import (
	"errors"
	"fmt"
	"math"

	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/loop"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/optimize"
)

const (
	batchSize = 256
	codeSteps = 2
	codeRate  = 0.5
	// encoderRateFactor is the ratio of the encoder's learning rate to the decoder's.
	encoderRateFactor = 3
	zetaRate          = 0.3
	// initialDecoderNorm is small, so that units compete for patches before any can explain much.
	initialDecoderNorm = 0.1
	// statusInterval is the number of steps between measurements of the energy.
	statusInterval = 16
)

// ErrDiverged means that the energy is not finite.
var ErrDiverged = errors.New("training diverged")

// Hyperparameters configure training. The norms and penalties are relative, so that one set suits any contrast, patch
// size and unit count.
type Hyperparameters struct {
	UnitCount int
	// MapSide lays the units on a torus of that side, for the topographic model. It is 0 otherwise.
	MapSide   int
	Eta, Beta float32
	StepCount int
	// RunningZetaFraction is the fraction of the steps that use the running zeta. The other steps train zeta.
	RunningZetaFraction float32
	// ProjectGradient makes the encoder's gradient keep each mean code constant while zeta is trained. A preset that
	// trains zeta for many steps needs it. On photographs it turns some oriented filters into noise.
	ProjectGradient bool
	// MaxLogit clamps beta z in the running zeta.
	MaxLogit float32
	// LearningRate is the approximate norm of a decoder filter's update.
	LearningRate float32
	// L1 penalizes both sets of filters and L2 the encoder's. Both are multiplied by Eta, because a filter's gradient is
	// proportional to its activation frequency.
	L1, L2 float32
	// MaxDecoderNorm bounds the norm of a decoder filter. Without it the filters grow until near-zero codes reconstruct
	// everything, and the model becomes linear and learns noise.
	MaxDecoderNorm float32
	// EnergyPerCode is the mean |X|^2 divided by the mean sum of the codes.
	EnergyPerCode float32
}

// PatchEnergy returns the mean |X|^2 that the patches should be scaled to.
func (r Hyperparameters) PatchEnergy() float64 {
	return float64(r.EnergyPerCode) * float64(r.Eta) * float64(r.UnitCount)
}

// Patches is a set of inputs X.
type Patches interface {
	Len() int
	InputLen() int
	Read(x []float32, index int)
}

// Trainer fits a Model to patches.
type Trainer struct {
	Model *Model

	hyperparameters  Hyperparameters
	set              Patches
	seed             uint64
	executor         matrix.Executor
	batch            *Batch
	encoder, decoder *optimize.Adam
	// centered and residual are the right-hand operands of the two gradient products.
	centered, residual matrix.PackedOperand
	// blurredGradient is the gradient for Model.Encoder, which a topographic model does not train directly.
	blurredGradient matrix.Matrix
	status          string
}

// NewTrainer starts a model from random filters.
func NewTrainer(hyperparameters Hyperparameters, set Patches, seed uint64, executor matrix.Executor) *Trainer {
	units, inputs := hyperparameters.UnitCount, set.InputLen()
	encoder, decoder := matrix.New(units, inputs), matrix.New(units, inputs)
	random := loop.NewRandom(seed, -1)
	for unit := range units {
		filter := encoder.Row(unit)
		for i := range filter {
			filter[i] = float32(random.NormFloat64())
		}
		matrix.Scale(filter, 1/matrix.Norm(filter))
		matrix.AddScaled(decoder.Row(unit), initialDecoderNorm, filter)
	}
	l1 := hyperparameters.L1 * hyperparameters.Eta / float32(math.Sqrt(float64(inputs)))
	t := &Trainer{
		Model: &Model{
			Encoder: encoder, Decoder: decoder, Center: computeMeanPatch(set), Sparsifier: NewSparsifier(units, hyperparameters.Eta, hyperparameters.Beta),
		},
		hyperparameters: hyperparameters, set: set, seed: seed, executor: executor,
		encoder:  optimize.NewAdam(encoder, optimize.Penalty{L1: l1, L2: hyperparameters.L2 * hyperparameters.Eta}),
		decoder:  optimize.NewAdam(decoder, optimize.Penalty{L1: l1}),
		centered: executor.NewPackedOperand(batchSize, inputs), residual: executor.NewPackedOperand(batchSize, inputs),
	}
	t.blurredGradient = t.encoder.Gradient
	if hyperparameters.MapSide > 0 {
		t.Model.Encoder, t.blurredGradient = matrix.New(units, inputs), matrix.New(units, inputs)
		t.blur(t.Model.Encoder, encoder)
	}
	t.batch = t.Model.NewBatch(executor, batchSize)
	return t
}

func computeMeanPatch(set Patches) []float32 {
	mean, x := make([]float32, set.InputLen()), make([]float32, set.InputLen())
	for i := range set.Len() {
		set.Read(x, i)
		matrix.AddScaled(mean, 1/float32(set.Len()), x)
	}
	return mean
}

// blur does nothing unless the model is topographic: the two matrices are then one.
func (t *Trainer) blur(blurred, filters matrix.Matrix) {
	if side := t.hyperparameters.MapSide; side > 0 {
		t.executor.ForRows(t.hyperparameters.UnitCount, func(units parallel.Range) { blur(units, blurred, filters, side) })
	}
}

// Step makes the two-phase update on one batch: it finds the codes for the current filters, then moves
// the filters for those codes.
func (t *Trainer) Step(step int) error {
	running := float32(step) < t.hyperparameters.RunningZetaFraction*float32(t.hyperparameters.StepCount)
	t.sampleBatch(step)
	t.batch.packWeights()
	if running {
		t.batch.encodeRunning(t.hyperparameters.MaxLogit)
	} else {
		t.batch.Encode()
	}
	t.batch.Descend(codeSteps, codeRate)
	if step%statusInterval == 0 || t.status == "" {
		if err := t.updateStatus(); err != nil {
			return err
		}
	}

	schedule := optimize.ComputeSchedule(step, t.hyperparameters.StepCount)
	if !running {
		t.executor.ForRows(t.hyperparameters.UnitCount, func(units parallel.Range) { t.stepZeta(units, schedule*zetaRate) })
	}
	t.computeGradients()
	t.executor.ForRows(t.hyperparameters.UnitCount, func(units parallel.Range) {
		t.encoder.Update(units, step, schedule*t.hyperparameters.LearningRate*encoderRateFactor)
		t.decoder.Update(units, step, schedule*t.hyperparameters.LearningRate)
		t.clipDecoderNorms(units)
	})
	t.blur(t.Model.Encoder, t.encoder.Weights)
	return nil
}

func (t *Trainer) sampleBatch(step int) {
	var batchIndices [batchSize]int
	random := loop.NewRandom(t.seed, step)
	for k := range batchIndices {
		batchIndices[k] = random.IntN(t.set.Len())
	}
	t.executor.ForRows(batchSize, func(rows parallel.Range) {
		for k := rows.First; k < rows.End; k++ {
			t.set.Read(t.batch.X.Row(k), batchIndices[k])
		}
	})
}

// computeGradients takes the batch's means of dE/dWc = -(Z - Wc X) X' and dE/dWd = (Wd S - X) S'.
func (t *Trainer) computeGradients() {
	b := t.batch
	t.executor.RunConcurrently(func() { t.centered.Set(b.centered) }, func() { t.residual.Set(b.Residual) })
	t.executor.ForRows(t.hyperparameters.UnitCount, func(units parallel.Range) {
		matrix.Multiply(units, t.blurredGradient, b.correction.T(), t.centered)
		matrix.Multiply(units, t.decoder.Gradient, b.S.T(), t.residual)
		for unit := units.First; unit < units.End; unit++ {
			matrix.Scale(t.blurredGradient.Row(unit), -1.0/batchSize)
			matrix.Scale(t.decoder.Gradient.Row(unit), 1.0/batchSize)
		}
	})
	t.blur(t.encoder.Gradient, t.blurredGradient)
}

func (t *Trainer) clipDecoderNorms(units parallel.Range) {
	for unit := units.First; unit < units.End; unit++ {
		filter := t.Model.Decoder.Row(unit)
		if length := matrix.Norm(filter); length > t.hyperparameters.MaxDecoderNorm {
			matrix.Scale(filter, t.hyperparameters.MaxDecoderNorm/length)
		}
	}
}

func (t *Trainer) updateStatus() error {
	var encoder, decoder, active float64
	for k := range batchSize {
		e, d := t.batch.Energies(k)
		encoder, decoder = encoder+e/batchSize, decoder+d/batchSize
		for _, code := range t.batch.Codes.Row(k) {
			if code > ActiveThreshold {
				active++
			}
		}
	}
	if sum := encoder + decoder; math.IsNaN(sum) || math.IsInf(sum, 0) {
		return ErrDiverged
	}
	t.status = fmt.Sprintf("energy: encoder %.3f, decoder %.3f; %.1f%% active", encoder, decoder, 100*active/batchSize/float64(t.hyperparameters.UnitCount))
	return nil
}

// Status returns both energies and the percentage of active units on a recent batch.
func (t *Trainer) Status() string { return t.status }

// State returns the matrices that persist between steps.
func (t *Trainer) State() map[string]matrix.Matrix {
	state := map[string]matrix.Matrix{"log_zeta": t.Model.Sparsifier.LogZeta}
	t.encoder.AddState(state, "encoder")
	t.decoder.AddState(state, "decoder")
	if t.hyperparameters.MapSide > 0 {
		state["blurred"] = t.Model.Encoder
	}
	return state
}
