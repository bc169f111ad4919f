package quant

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// maxUnitHessianWork bounds units x inputs^3 where each unit gets a covariance of its own.
	maxUnitHessianWork = 1 << 32
	// maxUnitHessianValues bounds units x inputs^2 likewise.
	maxUnitHessianValues = 1 << 25
	// minUnitHessianSamples is the patches that a unit must be active on, for each input, before its own
	// covariance rounds better than the layer's.
	minUnitHessianSamples = 8
)

// layerFit holds what is needed to round one layer for any count of chains.
type layerFit struct {
	// exact is the float32 layer, rewritten to read bytes.
	exact modelfmt.Conv
	shape asm.FilterShape
	// An error matters only where the activation is steep, so patches are weighted by its squared slope.
	// importance is each unit's total weight, and means its weighted mean patch.
	importance, means []float64
	metrics           []*hessianFactor
}

func newLayerFit(exact modelfmt.Conv, readsPixels bool, patches table) (*layerFit, error) {
	weights, err := squaredSlopes(&exact, patches)
	if err != nil {
		return nil, err
	}
	units, n := exact.OutputChannels, exact.FilterLen()
	f := &layerFit{
		exact: exact, shape: shapeOf(&exact).Flatten(),
		importance: make([]float64, units), means: transposedProduct(weights, patches), metrics: make([]*hessianFactor, units),
	}
	overall := make([]float64, patches.rows())
	for i := range overall {
		for unit, w := range weights.row(i) {
			overall[i] += float64(w)
			f.importance[unit] += float64(w)
		}
	}
	mean := f.finishMeans()

	shared, sharedH := &hessianFactor{}, []float64(nil)
	blocks := countBlocks(n)
	for block := range blocks {
		first, end := block*n/blocks, (block+1)*n/blocks
		h := covariance(patches, overall, mean[first:end], first, 8192)
		shrinkCovariance(h, priorCovariance(&exact, readsPixels, first, end-first), end-first, computeEffectiveSampleSize(overall), 0.1)
		sharedH = slices.Clone(h)
		shared.extend(h, end-first, first)
	}
	values := int64(units) * int64(n) * int64(n)
	ownMetrics := exact.Activation != modelfmt.Identity && blocks == 1 && values <= maxUnitHessianValues && values*int64(n) <= maxUnitHessianWork
	parallel.For(units, 0, func(unit int) {
		if f.metrics[unit] = shared; !ownMetrics {
			return
		}
		own := make([]float64, patches.rows())
		for i := range own {
			own[i] = float64(weights.row(i)[unit])
		}
		if computeEffectiveSampleSize(own) < minUnitHessianSamples*float64(n) {
			return
		}
		h := covariance(patches, own, f.means[unit*n:][:n], 0, 4096)
		shrinkCovariance(h, sharedH, n, computeEffectiveSampleSize(own), 0.01)
		f.metrics[unit] = &hessianFactor{}
		f.metrics[unit].extend(h, n, 0)
	})
	return f, nil
}

// countBlocks returns how many blocks n inputs are cut into. Errors pass only within a block, which keeps
// the cost of a wide layer proportional to its weights.
func countBlocks(n int) int {
	const widestWhole, block = 1024, 512
	if n <= widestWhole {
		return 1
	}
	return (n + block - 1) / block
}

// finishMeans turns each unit's weighted sum of patches into a mean, shrunk towards the mean of all units
// where the unit was seldom active. It returns that overall mean.
func (f *layerFit) finishMeans() []float64 {
	n := f.exact.FilterLen()
	mean, total := make([]float64, n), 0.0
	for _, w := range f.importance {
		total += w
	}
	for i, sum := range f.means {
		mean[i%n] += sum / total
	}
	const pull = 2 // as much as this many patches on the steepest slope
	for i := range f.means {
		f.means[i] = (f.means[i] + pull*mean[i%n]) / (f.importance[i/n] + pull)
	}
	return mean
}

// squaredSlopes returns each unit's squared slope at each patch, as a fraction of the maximum.
func squaredSlopes(l *modelfmt.Conv, patches table) (table, error) {
	codes, err := patchCodes(l, patches)
	// No weight is zero, so a layer that is flat on every patch still has a covariance.
	const minSlope = 1e-9
	for i, code := range codes.values {
		slope := float32(1)
		switch l.Activation {
		case modelfmt.Logistic, modelfmt.Softmax:
			slope = 4 * code * (1 - code)
		case modelfmt.Tanh:
			slope = 1 - code*code
		case modelfmt.ReLU, modelfmt.Shrink:
			if code == 0 {
				slope = 0
			}
		case modelfmt.Identity:
		}
		slope = max(slope, minSlope)
		codes.values[i] = slope * slope
	}
	return codes, err
}

// estimateNoise grows with the noise that rounding for the chain count will add.
func (f *layerFit) estimateNoise(chains int) (sum float64) {
	l := newOverflowConstraints(f.shape, chains)
	const mostUnits = 256
	for unit := 0; unit < f.exact.OutputChannels; unit += 1 + f.exact.OutputChannels/mostUnits {
		scale := l.minScale(scaleFilter(&f.exact.Filter, unit))
		sum += f.importance[unit] * scale * scale
	}
	return sum
}

// round returns the int8 layer whose weights are free of overflow for the chain count.
func (f *layerFit) round(chains int) modelfmt.Conv {
	layer, n := f.exact, f.exact.FilterLen()
	effort := chooseSearchEffort(estimateRoundingCost(&layer.Filter))
	layer.Filter, _ = roundWeights(&f.exact.Filter, newOverflowConstraints(f.shape, chains), effort, func(unit int) (*hessianFactor, []float64) {
		return f.metrics[unit], f.means[unit*n:][:n]
	})
	return layer
}

func toByte(v float64) uint8 { return uint8(min(max(math.RoundToEven(v), 0), math.MaxUint8)) }
