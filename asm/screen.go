package asm

import (
	"math"
	"slices"
)

// A patch's gradient energy is the sum of the squared differences between its adjacent pixels. By the Cauchy-Schwarz
// inequality, the product of a patch and a filter whose weights sum to zero is at most the square root of that energy
// times the filter's dual norm. So a smooth patch provably has no active unit, and sparse output need not multiply it.
//
// The energy is the quadratic form of the grid's Laplacian, whose eigenvectors are the basis of the DCT-II.

// PatchShape describes a patch of Height rows of Width pixels with ChannelCount channels.
type PatchShape struct{ Height, Width, ChannelCount int }

// maxScreenedInputs keeps a patch's gradient energy within an int32.
const maxScreenedInputs = math.MaxInt32 / (2 * math.MaxUint8 * math.MaxUint8)

// FilterNorms holds what bounds each unit's accumulator. It is immutable.
type FilterNorms struct {
	shape PatchShape
	// meanTerms is the most that the means of a patch's channels add to each accumulator.
	meanTerms, dualNorms []float64
}

// NewFilterNorms analyzes weights indexed [unit][row][column][channel]. It returns nil if the patch is too large or has one row or column.
func NewFilterNorms(shape PatchShape, weights []int8) *FilterNorms {
	inputCount := shape.Height * shape.Width * shape.ChannelCount
	if inputCount > maxScreenedInputs || min(shape.Height, shape.Width) == 1 {
		return nil
	}
	norms, rows, columns := &FilterNorms{shape: shape}, newCosineBasis(shape.Height), newCosineBasis(shape.Width)
	partial := make([]float64, shape.Height)
	for filter := range slices.Chunk(weights, inputCount) {
		var meanTerm, squaredNorm float64
		for channel := range shape.ChannelCount {
			for u, horizontal := range columns.vectors {
				for y := range partial {
					partial[y] = multiplyStrided(horizontal, filter[y*shape.Width*shape.ChannelCount+channel:], shape.ChannelCount)
				}
				for v, vertical := range rows.vectors {
					if coefficient := multiplyStrided(vertical, partial, 1); u+v > 0 {
						squaredNorm += coefficient * coefficient / (columns.eigenvalues[u] + rows.eigenvalues[v])
					} else {
						meanTerm += max(coefficient, 0) * math.Sqrt(float64(shape.Height*shape.Width)) * math.MaxUint8
					}
				}
			}
		}
		norms.meanTerms, norms.dualNorms = append(norms.meanTerms, meanTerm), append(norms.dualNorms, math.Sqrt(squaredNorm))
	}
	return norms
}

// cosineBasis holds the orthonormal eigenvectors of the Laplacian of a path, and their eigenvalues.
type cosineBasis struct {
	vectors     [][]float64
	eigenvalues []float64
}

func newCosineBasis(length int) (b cosineBasis) {
	for k := range length {
		frequency, vector := math.Pi*float64(k)/float64(length), make([]float64, length)
		for i := range vector {
			vector[i] = math.Sqrt(float64(min(k+1, 2))/float64(length)) * math.Cos(frequency*(float64(i)+0.5))
		}
		b.vectors, b.eigenvalues = append(b.vectors, vector), append(b.eigenvalues, 2-2*math.Cos(frequency))
	}
	return b
}

func multiplyStrided[T int8 | float64](vector []float64, values []T, stride int) (sum float64) {
	for i, factor := range vector {
		sum += factor * float64(values[i*stride])
	}
	return sum
}

// computeEnergyLimit returns a gradient energy below which no accumulator exceeds its bound. It is 0 if there is none.
func (n *FilterNorms) computeEnergyLimit(bounds []uint32) uint32 {
	const safetyFactor = 0.9999
	limit := float64(math.MaxInt32)
	for unit, dualNorm := range n.dualNorms {
		margin := float64(int32(bounds[unit])) - n.meanTerms[unit]
		if margin <= 0 {
			return 0
		}
		limit = min(limit, safetyFactor*margin*margin/(dualNorm*dualNorm))
	}
	return uint32(limit)
}

// PatchScreen finds the patches that may have an active unit. It is not safe for concurrent use.
type PatchScreen struct {
	norms              *FilterNorms
	squaredDifferences func(*rowArgs)
	args               rowArgs
	energyLimit        uint32
	// boundsVersion is that of the thresholdFilter for which energyLimit holds.
	boundsVersion int
	// horizontal and vertical hold the energy of each input column.
	horizontal, vertical []uint32
}

// NewPatchScreen returns a screen for the filters of norms, and for one Epilogue.
func (k *Kernel) NewPatchScreen(norms *FilterNorms) *PatchScreen {
	return &PatchScreen{norms: norms, squaredDifferences: k.ForGraph(false).graph.squaredDifferences}
}

// Prepare selects the threshold of e.StoreSparse, and reports whether any patch can be below it.
func (s *PatchScreen) Prepare(e *Epilogue, threshold float32) bool {
	if filter := e.prepareThresholdFilter(0, threshold); filter.boundsVersion != s.boundsVersion {
		s.boundsVersion, s.energyLimit = filter.boundsVersion, s.norms.computeEnergyLimit(filter.compress.bounds)
	}
	return s.energyLimit > 0
}

// MarkCandidates sets isCandidate[i] if the patch that starts i*stride pixels into a row of pixels may have an active
// unit. It leaves the other elements unchanged.
func (s *PatchScreen) MarkCandidates(isCandidate []bool, pixels []uint8, rowStride, stride int) {
	shape := s.norms.shape
	channelCount, patchLen := shape.ChannelCount, shape.Width*shape.ChannelCount
	width := (len(isCandidate)-1)*stride*channelCount + patchLen
	if width-channelCount < ChannelAlignment { // The microkernel reads whole vectors.
		for i := range isCandidate {
			isCandidate[i] = true
		}
		return
	}
	horizontal := s.sumColumns(&s.horizontal, pixels, channelCount, rowStride, shape.Height, width-channelCount)
	vertical := s.sumColumns(&s.vertical, pixels, rowStride, rowStride, shape.Height-1, width)
	// A patch's energy is a difference of running totals modulo 2^32. Its last pixel has no horizontal difference.
	var total uint32
	for i, energy := range vertical[:len(horizontal)] {
		energy += horizontal[i]
		horizontal[i], total = total, total+energy
	}
	totals, limit, first := append(horizontal, total), s.energyLimit, 0
	for i, wasCandidate := range isCandidate {
		last := first + patchLen - channelCount
		energy := totals[last] - totals[first]
		for channel := range channelCount {
			energy += vertical[last+channel]
		}
		isCandidate[i], first = energy >= limit || wasCandidate, first+stride*channelCount
	}
}

// sumColumns returns, in the memory of buffer, each of width columns' sum of the squared differences between rowCount
// pixels and those at distance bytes after them.
func (s *PatchScreen) sumColumns(buffer *[]uint32, pixels []uint8, distance, rowStride, rowCount, width int) []uint32 {
	*buffer = slices.Grow((*buffer)[:0], width+1)[:width]
	_ = pixels[(rowCount-1)*rowStride+distance+width-1]
	a := &s.args
	a.output, a.input, a.operand = Reinterpret[uint8](*buffer), pixels, pixels[distance:]
	a.inputStride, a.rowCount, a.width = rowStride, rowCount, width
	s.squaredDifferences(a)
	return *buffer
}

func squaredDifferencesGeneric(a *rowArgs) {
	sums := Reinterpret[int32](a.output)[:a.width]
	clear(sums)
	for row := range a.rowCount {
		others := a.operand[row*a.inputStride:][:len(sums)]
		for i, pixel := range a.input[row*a.inputStride:][:len(sums)] {
			difference := int32(pixel) - int32(others[i])
			sums[i] += difference * difference
		}
	}
}
