package quant

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// table is a matrix of one row for each patch.
type table struct {
	values  []float32
	columns int
}

func (t table) rows() int           { return len(t.values) / t.columns }
func (t table) row(i int) []float32 { return t.values[i*t.columns:][:t.columns] }

// transposedProduct returns a' b for tables of the same rows.
func transposedProduct(a, b table) []float64 {
	const rowBlockSize = 512 // rows of b that are packed at a time
	product, pitch := make([]float64, a.columns*b.columns), asm.AccumulatorStride(b.columns)
	sums := asm.MakeAligned[float32](asm.AccumulatorLen(a.columns, b.columns))
	var operand *asm.GEMMOperand
	for first := 0; first < a.rows(); first += rowBlockSize {
		if rows := min(rowBlockSize, a.rows()-first); operand == nil || rows < rowBlockSize {
			operand = asm.Kernels()[0].NewGEMMOperand(rows, b.columns)
		}
		operand.Set(b.values[first*b.columns:], b.columns, 1)
		operand.Multiply(sums, a.values[first*a.columns:], a.columns, 1, a.columns)
		for i := range a.columns {
			for j, v := range sums[i*pitch:][:b.columns] {
				product[i*b.columns+j] += float64(v)
			}
		}
	}
	return product
}

// covariance returns the weighted covariance about mean of the inputs from first on, estimated from at
// most maxPatchCount patches.
func covariance(patches table, weights, mean []float64, first, maxPatchCount int) []float64 {
	var total float64
	for _, w := range weights {
		total += w
	}
	// Systematic resampling: a selected patch carries the weight of those skipped before it.
	chosen, quantum := table{columns: len(mean)}, total/float64(maxPatchCount)
	var waiting float64
	for i, w := range weights {
		if w < quantum {
			if waiting += w; waiting < quantum {
				continue
			}
			waiting, w = waiting-quantum, quantum
		}
		root := math.Sqrt(w / total)
		for j, v := range patches.row(i)[first:][:len(mean)] {
			chosen.values = append(chosen.values, float32(root*(float64(v)-mean[j])))
		}
	}
	return transposedProduct(chosen, chosen)
}

// computeEffectiveSampleSize returns the number of equally weighted patches that is equivalent to weights.
func computeEffectiveSampleSize(weights []float64) float64 {
	var total, squares float64
	for _, w := range weights {
		total, squares = total+w, squares+w*w
	}
	return total * total / squares
}

// priorCovariance is what is assumed of n inputs, from first on, before any are seen: near pixels are
// alike, and so are a pixel's colors. Codes are less alike.
func priorCovariance(l *modelfmt.Conv, readsPixels bool, first, n int) []float64 {
	perPixel, acrossChannels, own := 0.5, 0.0, 0.5
	if readsPixels {
		perPixel, acrossChannels, own = 0.95, 0.9, 0.01
	}
	h := make([]float64, n*n)
	for i := range n {
		for j := range i + 1 {
			a, b := (first+i)/l.InputChannels, (first+j)/l.InputChannels
			likeness := 1 - own
			if (i-j)%l.InputChannels != 0 {
				likeness *= acrossChannels
			}
			if likeness > 0 {
				distance := math.Hypot(float64(a/l.KernelSize.Width-b/l.KernelSize.Width), float64(a%l.KernelSize.Width-b%l.KernelSize.Width))
				likeness *= math.Exp(distance * math.Log(perPixel))
			}
			h[i*n+j], h[j*n+i] = likeness, likeness
		}
		h[i*n+i] = 1
	}
	return h
}

// shrinkCovariance blends the n x n matrix h with prior, scaled to the same trace. The weight of prior is
// max(minWeight, n/(n+4*sampleSize)), which limits overfitting to the calibration set.
func shrinkCovariance(h, prior []float64, n int, sampleSize, minWeight float64) {
	var size, priorSize float64
	for i := range n {
		size, priorSize = size+h[i*n+i], priorSize+prior[i*n+i]
	}
	const faintest = 1e-12
	if size < faintest {
		copy(h, prior)
		return
	}
	fraction := max(minWeight, float64(n)/(float64(n)+4*sampleSize))
	floats.Scale(1-fraction, h)
	floats.AddScaled(h, fraction*size/priorSize, prior)
}
