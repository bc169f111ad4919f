package patches

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

var identityStandardization = passes.Standardization{Mean: []float64{0}, Std: []float64{1}}

// blankEnergyFraction is the fraction of a typical patch's energy below which a patch is blank.
const blankEnergyFraction = 1e-3

// Set is a sample of patches. They are stored as bytes and preprocessed as they are read.
type Set struct {
	inputLen, channels int
	bytes              []uint8
	affines            []affine

	patchMean bool
	// mean and gain have a value for each input.
	mean, gain []float32
}

// Len returns the number of patches.
func (s *Set) Len() int { return len(s.affines) }

// InputLen returns the number of values in a patch.
func (s *Set) InputLen() int { return s.inputLen }

func (s *Set) patch(index int) []uint8 { return s.bytes[index*s.inputLen:][:s.inputLen] }

// Preprocess sets what Read does to the raw inputs.
func (s *Set) Preprocess(p passes.Standardization) {
	s.patchMean, s.mean, s.gain = p.PatchMean, make([]float32, s.inputLen), make([]float32, s.inputLen)
	for i := range s.inputLen {
		s.gain[i] = float32(1 / p.Std[i%len(p.Std)])
		if !p.PatchMean {
			s.mean[i] = float32(p.Mean[i%len(p.Mean)])
		}
	}
}

// Read writes one preprocessed patch to x.
func (s *Set) Read(x []float32, index int) {
	patch, l := s.patch(index), s.affines[index]
	var patchMean float32
	if s.patchMean {
		sum := 0
		for _, b := range patch {
			sum += int(b)
		}
		patchMean, l.offset = float32(sum)/float32(len(patch)), 0
	}
	x, mean, gain := x[:len(patch)], s.mean[:len(patch)], s.gain[:len(patch)]
	for i, b := range patch {
		x[i] = (l.gain*(float32(b)-patchMean) + l.offset - mean[i]) * gain[i]
	}
}

// Standardize chooses and applies the preprocessing under which patches have a given mean energy, |X|^2.
// It subtracts each patch's own mean, or else the background. Blank patches are dropped, so that margins
// and empty sky do not change what is learned; none may remain.
func (s *Set) Standardize(patchMean bool, energy float64) passes.Standardization {
	p := passes.Standardization{PatchMean: patchMean, Std: identityStandardization.Std}
	if !patchMean {
		p.Mean = s.estimateBackground()
	}
	s.Preprocess(p)
	p.Std = []float64{float64(float32(math.Sqrt(s.dropBlanks() / energy)))}
	s.Preprocess(p)
	return p
}

// estimateBackground returns each channel's median.
func (s *Set) estimateBackground() []float64 {
	const maxValueCount = 1 << 18
	s.Preprocess(identityStandardization)
	x, byChannel := make([]float32, s.inputLen), make([][]float32, s.channels)
	for _, index := range dataset.SpaceEvenly(s.Len(), maxValueCount/s.inputLen+1) {
		s.Read(x, index)
		for i, v := range x {
			byChannel[i%s.channels] = append(byChannel[i%s.channels], v)
		}
	}
	medians := make([]float64, s.channels)
	for channel, values := range byChannel {
		slices.Sort(values)
		medians[channel] = float64(values[len(values)/2])
	}
	return medians
}

// dropBlanks returns the mean energy of the patches that remain.
func (s *Set) dropBlanks() float64 {
	x, energies := make([]float32, s.inputLen), make([]float64, s.Len())
	var sum, squares float64
	for index := range energies {
		s.Read(x, index)
		e := float64(matrix.Dot(x, x))
		energies[index], sum, squares = e, sum+e, squares+e*e
	}
	// Weighted by energy, the mean is the same however many patches are blank.
	typical := squares / sum
	kept, keptSum := 0, 0.0
	for index, e := range energies {
		if e > blankEnergyFraction*typical {
			copy(s.patch(kept), s.patch(index))
			s.affines[kept] = s.affines[index]
			kept, keptSum = kept+1, keptSum+e
		}
	}
	s.bytes, s.affines = s.bytes[:kept*s.inputLen], s.affines[:kept]
	return keptSum / float64(kept)
}

// ComputeAutocorrelation returns the correlation of inputs with their right and lower neighbors. rows is the height of a
// patch. White noise gives about 0.
func (s *Set) ComputeAutocorrelation(rows int) float64 {
	const maxSampledPatches = 4096
	x, rowLength := make([]float32, s.inputLen), s.inputLen/rows
	var products, squares float64
	for _, index := range dataset.SpaceEvenly(s.Len(), maxSampledPatches) {
		s.Read(x, index)
		products += float64(matrix.Dot(x[rowLength:], x))
		for row := range slices.Chunk(x, rowLength) {
			products += float64(matrix.Dot(row[s.channels:], row))
		}
		squares += 2 * float64(matrix.Dot(x, x))
	}
	return products / squares
}

// Digest returns a hash of the sample. Its text is part of the checkpoint format.
func (s *Set) Digest() string {
	sum := sha256.Sum256(s.bytes)
	return fmt.Sprintf("%d:%x", s.Len(), sum[:8])
}
