package asm

import (
	"math"
	"math/bits"
	"slices"
	"sync"
)

// Sparse holds rows of codes in compressed sparse row (CSR) form: Starts is indptr, Units is indices and
// Codes is data.
type Sparse struct {
	// Row i holds Units[Starts[i]:Starts[i+1]], in ascending order, and the same range of Codes.
	Starts []int32
	Units  []int32
	Codes  []float32
}

// Reset removes all rows and keeps the allocated capacity.
func (s *Sparse) Reset() {
	s.Starts, s.Units, s.Codes = append(s.Starts[:0], 0), s.Units[:0], s.Codes[:0]
}

// AppendRows appends the rows [firstRow, endRow) of source.
func (s *Sparse) AppendRows(source *Sparse, firstRow, endRow int) {
	first, end := source.Starts[firstRow], source.Starts[endRow]
	shift := int32(len(s.Units)) - first
	for _, rowEnd := range source.Starts[firstRow+1 : endRow+1] {
		s.Starts = append(s.Starts, rowEnd+shift)
	}
	s.Units, s.Codes = append(s.Units, source.Units[first:end]...), append(s.Codes, source.Codes[first:end]...)
}

// SpreadRows replaces the last rowCount rows by one row for each element of isPresent, of which rowCount are set.
// The others are empty.
func (s *Sparse) SpreadRows(isPresent []bool, rowCount int) {
	first := len(s.Starts) - rowCount
	s.Starts = slices.Grow(s.Starts, len(isPresent)-rowCount)[:first+len(isPresent)]
	for i, present := range slices.Backward(isPresent) {
		s.Starts[first+i] = s.Starts[first+rowCount-1]
		if present {
			rowCount--
		}
	}
}

// thresholdFilter skips the epilogue for accumulators that cannot reach threshold, typically nearly all.
// The polynomial is not exactly monotonic, so the bounds are conservative and each candidate's code is compared again.
type thresholdFilter struct {
	threshold float32
	stale     bool
	// boundsVersion counts the updates of compress.bounds.
	boundsVersion int
	compress      compressArgs
	// The candidates go through the epilogue as a single row, each with its own unit's scale and bias.
	candidates epilogueArgs
}

// StoreSparse appends rowCount rows to out, with exactly those codes of StoreFloat32 whose magnitude is at
// least threshold. rowCount must be less than 2048.
func (e *Epilogue) StoreSparse(out *Sparse, accumulators []uint32, rowCount int, threshold float32) {
	filter, rowStride := e.prepareThresholdFilter(rowCount, threshold), e.args.rowStride/4
	filter.compress.values, filter.compress.rowCount = accumulators[:rowCount*rowStride], rowCount
	e.kernel.compressIndices[[...]int{int32Accumulator: int32Greater, float32Accumulator: float32Greater}[e.accumulatorType]](&filter.compress)
	indices := filter.compress.indices[:filter.compress.indexCount]
	n, firstRow := len(out.Units), len(out.Starts)
	out.Starts = slices.Grow(out.Starts, rowCount)[:firstRow+rowCount]
	ends := out.Starts[firstRow:]
	for row := range ends {
		ends[row] = int32(n)
	}
	if len(indices) == 0 {
		return
	}

	const columnMask = 1<<rowShift - 1
	gathered, scales, biases := filter.candidates.accumulators[:len(indices)], filter.candidates.scales[:len(indices)], filter.candidates.biases[:len(indices)]
	unitScales, unitBiases := e.args.scales, e.args.biases[:len(e.args.scales)]
	for i, index := range indices {
		unit := int(index & columnMask)
		gathered[i], scales[i], biases[i] = accumulators[int(index>>rowShift)*rowStride+unit], unitScales[unit], unitBiases[unit]
	}
	filter.candidates.unitCount = roundUp(len(indices)+1, maxLaneCount)
	e.microkernels[float32Output](&filter.candidates)

	units := slices.Grow(out.Units, len(indices))[:n+len(indices)]
	codes := slices.Grow(out.Codes, len(indices))[:len(units)]
	for i, code := range Reinterpret[float32](filter.candidates.output)[:len(indices)] {
		if code >= threshold || -code >= threshold {
			units[n], codes[n] = indices[i]&columnMask, code
			n++
			ends[indices[i]>>rowShift] = int32(n)
		}
	}
	for row := firstRow; row < len(out.Starts); row++ {
		out.Starts[row] = max(out.Starts[row], out.Starts[row-1])
	}
	out.Units, out.Codes = units[:n], codes[:n]
}

func (e *Epilogue) prepareThresholdFilter(rowCount int, threshold float32) *thresholdFilter {
	rowStride := e.args.rowStride / 4
	if e.filter == nil {
		e.filter = &thresholdFilter{stale: true, candidates: e.args}
		e.filter.compress = compressArgs{bounds: MakeAligned[uint32](rowStride), rowStride: e.args.rowStride, unitCount: e.args.unitCount, table: getBitIndexTable()}
	}
	filter := e.filter
	capacity := rowCount*rowStride + maxLaneCount
	if len(filter.compress.indices) < capacity {
		candidates := &filter.candidates
		filter.compress.indices, candidates.accumulators, candidates.output = MakeAligned[int32](capacity), MakeAligned[uint32](capacity), MakeAligned[uint8](4*capacity)
		candidates.scales, candidates.biases, candidates.rowCount = MakeAligned[float32](capacity), MakeAligned[float32](capacity), 1
	}
	if filter.stale || filter.threshold != threshold {
		filter.stale, filter.threshold = false, threshold
		filter.boundsVersion++
		minArgument := e.activation.computeMinArgument(float64(threshold))
		for unit := range filter.compress.bounds {
			filter.compress.bounds[unit] = e.computeBound(unit, minArgument)
		}
	}
	return filter
}

// computeMinArgument returns a z below which |f(z)| is guaranteed to be less than threshold.
func (f Activation) computeMinArgument(threshold float64) float64 {
	const safetyFactor = 0.999
	t := threshold * safetyFactor
	switch {
	case f.kind == logistic && t > 1e-15:
		return math.Log(min(t, safetyFactor) / (1 - min(t, safetyFactor)))
	case f.kind == roundedLogistic && t > 2.0/(1<<maxRoundedExponent):
		return Logistic().computeMinArgument(threshold) - math.Ln2/stepsPerExponent
	case f == ReLU() && t > 0:
		return t
	}
	return math.Inf(-1) // a signed activation reaches the threshold in both directions
}

// computeBound returns the value that unit's accumulator must exceed for z to reach minArgument.
func (e *Epilogue) computeBound(unit int, minArgument float64) uint32 {
	bound := math.Inf(1)
	if unit < e.args.unitCount {
		slope := float64(e.activation.slope)
		scale, bias := float64(e.args.scales[unit])/slope, (float64(e.args.biases[unit])-float64(e.activation.offset))/slope
		const relativeError = 1e-6 // covers float32 rounding when the product and the bias nearly cancel
		bound = (minArgument - bias - relativeError*(math.Abs(minArgument)+math.Abs(bias))) / scale
		if scale <= 0 {
			bound = math.Inf(-1)
		}
	}
	if e.accumulatorType == float32Accumulator {
		return math.Float32bits(float32(bound))
	}
	return uint32(int32(min(max(math.Floor(bound), math.MinInt32), math.MaxInt32)))
}

var getBitIndexTable = sync.OnceValue(func() *bitIndexTable {
	var table bitIndexTable
	for mask := range table {
		for i, remaining := 0, uint(mask); remaining != 0; i, remaining = i+1, remaining&(remaining-1) {
			table[mask][i] = uint8(bits.TrailingZeros(remaining))
		}
	}
	return &table
})
