package energy

import (
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// Batch finds the codes of a number of patches. Each matrix has one row for each patch.
type Batch struct {
	// X is set by the caller.
	X matrix.Matrix
	// Codes is S(Wc X), which is what the encoder gives on its own.
	Codes matrix.Matrix
	// S is S(Z), and Residual is Wd S(Z) - X.
	S, Residual matrix.Matrix

	model    *Model
	executor matrix.Executor
	// prediction is Wc X, and correction is Z - Wc X.
	centered, prediction, correction matrix.Matrix
	bias, logits, codeGradients      matrix.Matrix
	encoderT, decoder, decoderT      matrix.PackedOperand
	logistic                         matrix.Logistic
}

// NewBatch returns a batch of size patches.
func (m *Model) NewBatch(executor matrix.Executor, size int) *Batch {
	units, inputs := m.Encoder.Rows, m.Encoder.Columns
	b := &Batch{
		model: m, executor: executor, logistic: executor.NewLogistic(units),
		encoderT: executor.NewPackedOperand(inputs, units), decoder: executor.NewPackedOperand(units, inputs), decoderT: executor.NewPackedOperand(inputs, units),
	}
	for _, rows := range []*matrix.Matrix{&b.X, &b.centered, &b.Residual} {
		*rows = matrix.New(size, inputs)
	}
	for _, codes := range []*matrix.Matrix{&b.Codes, &b.S, &b.prediction, &b.correction, &b.bias, &b.logits, &b.codeGradients} {
		*codes = matrix.New(size, units)
	}
	b.packWeights()
	return b
}

// packWeights packs the model's current filters.
func (b *Batch) packWeights() {
	b.executor.RunConcurrently(
		func() { b.encoderT.Set(b.model.Encoder.T()) },
		func() { b.decoderT.Set(b.model.Decoder.T()) },
		func() { b.decoder.Set(b.model.Decoder) },
	)
}

// Encode sets Z to Wc X, with zeta fixed.
func (b *Batch) Encode() {
	b.model.Sparsifier.fillFixedBiases(b.bias)
	b.executor.ForRows(b.X.Rows, func(rows parallel.Range) {
		b.predict(rows)
		b.initializeCodes(rows)
	})
}

// encodeRunning sets Z to Wc X, with zeta running along the batch.
func (b *Batch) encodeRunning(maxLogit float32) {
	b.executor.ForRows(b.X.Rows, b.predict)
	b.executor.ForRows(b.Codes.Columns, func(units parallel.Range) {
		b.model.Sparsifier.updateRunningZeta(units, b.bias, b.prediction, maxLogit)
	})
	b.executor.ForRows(b.X.Rows, b.initializeCodes)
}

func (b *Batch) predict(rows parallel.Range) {
	b.centered.SliceRows(rows).Copy(b.X.SliceRows(rows))
	for k := rows.First; k < rows.End; k++ {
		matrix.AddScaled(b.centered.Row(k), -1, b.model.Center)
	}
	matrix.Multiply(rows, b.prediction, b.centered, b.encoderT)
}

func (b *Batch) initializeCodes(rows parallel.Range) {
	for k := rows.First; k < rows.End; k++ {
		clear(b.correction.Row(k))
	}
	b.decode(rows)
	b.Codes.SliceRows(rows).Copy(b.S.SliceRows(rows))
}

// decode computes S and Residual from Z.
func (b *Batch) decode(rows parallel.Range) {
	beta := b.model.Sparsifier.Beta
	for k := rows.First; k < rows.End; k++ {
		logits := b.logits.Row(k)
		copy(logits, b.bias.Row(k))
		matrix.AddScaled(logits, beta, b.prediction.Row(k))
		matrix.AddScaled(logits, beta, b.correction.Row(k))
	}
	b.logistic.Apply(rows, b.S, b.logits)
	matrix.Multiply(rows, b.Residual, b.S, b.decoder)
	for k := rows.First; k < rows.End; k++ {
		matrix.AddScaled(b.Residual.Row(k), -1, b.X.Row(k))
	}
}

// Descend takes gradient steps on Z towards the minimum-energy code. As in the paper, rate is multiplied by 0.8 every
// ten steps, and zeta is constant.
func (b *Batch) Descend(steps int, rate float32) {
	b.executor.ForRows(b.X.Rows, func(rows parallel.Range) {
		for step, rate := 1, rate; step <= steps; step++ {
			b.stepCodes(rows, rate)
			if step%10 == 0 {
				rate *= 0.8
			}
		}
	})
}

// stepCodes moves Z against dE/dZ = (Z - Wc X) + beta S (1 - S) Wd' (Wd S - X).
func (b *Batch) stepCodes(rows parallel.Range, rate float32) {
	beta := b.model.Sparsifier.Beta
	matrix.Multiply(rows, b.codeGradients, b.Residual, b.decoderT)
	for k := rows.First; k < rows.End; k++ {
		correction, codeGradients := b.correction.Row(k), b.codeGradients.Row(k)
		for i, s := range b.S.Row(k) {
			correction[i] -= rate * (correction[i] + beta*s*(1-s)*codeGradients[i])
		}
	}
	b.decode(rows)
}

// Energies returns the two terms of E for one patch.
func (b *Batch) Energies(k int) (encoder, decoder float64) {
	correction, residual := b.correction.Row(k), b.Residual.Row(k)
	return float64(matrix.Dot(correction, correction)) / 2, float64(matrix.Dot(residual, residual)) / 2
}
