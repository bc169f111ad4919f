package patches

import (
	"image"
	"math"
	"math/rand/v2"
)

// The limits of a sample.
const (
	maxPatchCount  = 400_000
	maxSampleBytes = 128 << 20
)

// Sampler keeps a uniform sample of all patch positions in all images. It is a reservoir that skips directly to the next
// selected patch (Li's Algorithm L). An unfinished checkpoint holds the digest of its sample, so the selection and its
// order must never change; sample.Reservoir would select other patches.
type Sampler struct {
	// ImageCount counts the images added, and TooSmallCount those that are smaller than one patch.
	ImageCount, TooSmallCount int

	source   *Source
	set      Set
	capacity int
	random   *rand.Rand
	// skipCount is the number of positions before the next selected one, and acceptProbability the probability of selecting
	// each.
	skipCount         int64
	acceptProbability float64
}

// NewSampler returns an empty sampler.
func NewSampler(source *Source, random *rand.Rand) *Sampler {
	inputs := source.layer.Inputs()
	capacity := min(maxPatchCount, maxSampleBytes/inputs)
	set := Set{inputLen: inputs, channels: source.layer.Channels, bytes: make([]uint8, 0, capacity*inputs)}
	return &Sampler{source: source, set: set, capacity: capacity, random: random, acceptProbability: 1}
}

// Add offers every patch of an image.
func (s *Sampler) Add(img image.Image) error {
	g, err := s.source.computeInputPlane(img)
	if err != nil {
		return err
	}
	s.ImageCount++
	patch := s.source.layer.Patch
	rows, columns := int64(g.Height-patch.Height+1), int64(g.Width-patch.Width+1)
	if rows < 1 || columns < 1 {
		s.TooSmallCount++
		return nil
	}
	for ; s.skipCount < rows*columns; s.skipCount += 1 + s.sampleGap() {
		top, left := int(s.skipCount/columns), int(s.skipCount%columns)
		kept, rowLength := s.allocatePatch(g.affine), patch.Width*g.Channels
		for y := range patch.Height {
			copy(kept[y*rowLength:][:rowLength], g.Row(top + y)[left*g.Channels:])
		}
	}
	s.skipCount -= rows * columns
	return nil
}

// allocatePatch returns the storage for one more patch. In a full sample it evicts a random patch.
func (s *Sampler) allocatePatch(l affine) []uint8 {
	set := &s.set
	index := set.Len()
	if index < s.capacity {
		set.bytes, set.affines = set.bytes[:(index+1)*set.inputLen], append(set.affines, l)
	} else {
		index = s.random.IntN(s.capacity)
		set.affines[index] = l
	}
	return set.patch(index)
}

func (s *Sampler) sampleGap() int64 {
	if s.set.Len() < s.capacity {
		return 0
	}
	s.acceptProbability *= math.Exp(-s.random.ExpFloat64() / float64(s.capacity))
	return int64(s.random.ExpFloat64() / -math.Log1p(-s.acceptProbability))
}

// Set returns the sample, as raw inputs. No image may be added afterwards.
func (s *Sampler) Set() *Set {
	s.set.Preprocess(identityStandardization)
	return &s.set
}
