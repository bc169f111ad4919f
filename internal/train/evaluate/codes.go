// Package evaluate measures and draws what an energy model has learned.
package evaluate

import (
	"iter"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

const (
	batchSize = 256
	// The search for the minimum-energy code.
	searchSteps = 100
	searchRate  = 0.3
)

// CodeStats describes the codes of some patches.
type CodeStats struct {
	// Unexplained is sum |X - Wd code|^2 / sum |X|^2.
	Unexplained float64
	// Active is the mean number of active units.
	Active float64
	// Dead counts the units that are active for no patch, or for all of them.
	Dead int
	// Energy is the mean of E.
	Energy float64
}

// statsAccumulator accumulates the statistics of a batch's current codes, S(Z).
type statsAccumulator struct {
	patchCount              int
	input, encoder, decoder float64
	activeCounts            []int
}

func (t *statsAccumulator) add(b *energy.Batch, count int) {
	if t.activeCounts == nil {
		t.activeCounts = make([]int, b.S.Columns)
	}
	t.patchCount += count
	for k := range count {
		encoder, decoder := b.Energies(k)
		t.input += float64(matrix.Dot(b.X.Row(k), b.X.Row(k))) / 2
		t.encoder, t.decoder = t.encoder+encoder, t.decoder+decoder
		for unit, code := range b.S.Row(k) {
			if code > energy.ActiveThreshold {
				t.activeCounts[unit]++
			}
		}
	}
}

func (t *statsAccumulator) computeStats() CodeStats {
	c := CodeStats{Unexplained: t.decoder / t.input, Energy: (t.encoder + t.decoder) / float64(t.patchCount)}
	for _, count := range t.activeCounts {
		c.Active += float64(count) / float64(t.patchCount)
		if count == 0 || count == t.patchCount {
			c.Dead++
		}
	}
	return c
}

// encodeBatches encodes at most maxPatchCount patches, and yields each batch with the number of its rows in use.
func encodeBatches(executor matrix.Executor, model *energy.Model, set energy.Patches, maxPatchCount int) iter.Seq2[*energy.Batch, int] {
	return func(yield func(*energy.Batch, int) bool) {
		b := model.NewBatch(executor, batchSize)
		for indices := range slices.Chunk(dataset.SpaceEvenly(set.Len(), maxPatchCount), batchSize) {
			for k, index := range indices {
				set.Read(b.X.Row(k), index)
			}
			b.Encode()
			if !yield(b, len(indices)) {
				return
			}
		}
	}
}

// MeasureEncoder measures the encoder's own codes on at most maxPatchCount patches.
func MeasureEncoder(executor matrix.Executor, model *energy.Model, set energy.Patches, maxPatchCount int) CodeStats {
	var t statsAccumulator
	for b, count := range encodeBatches(executor, model, set, maxPatchCount) {
		t.add(b, count)
	}
	return t.computeStats()
}

// Comparison holds the statistics of the encoder's codes and of the minimum-energy codes of the same patches.
type Comparison struct {
	Encoder, Minimum CodeStats
	// Cosine is the cosine between the two, with all patches taken as one vector.
	Cosine float64
}

// CompareWithMinimum searches for the minimum-energy codes of at most maxPatchCount patches.
func CompareWithMinimum(executor matrix.Executor, model *energy.Model, set energy.Patches, maxPatchCount int) Comparison {
	var encoder, minimum statsAccumulator
	var product, before, after float64
	for b, count := range encodeBatches(executor, model, set, maxPatchCount) {
		encoder.add(b, count)
		b.Descend(searchSteps, searchRate)
		minimum.add(b, count)
		for k := range count {
			x, y := b.Codes.Row(k), b.S.Row(k)
			product += float64(matrix.Dot(x, y))
			before, after = before+float64(matrix.Dot(x, x)), after+float64(matrix.Dot(y, y))
		}
	}
	return Comparison{Encoder: encoder.computeStats(), Minimum: minimum.computeStats(), Cosine: product / math.Sqrt(before*after)}
}
