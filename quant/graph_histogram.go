package quant

import (
	"math"
	"slices"
)

// A histogram's bin is a float32's exponent and two leading mantissa bits: four bins an octave, from 2^-16 to 2^16.
// The first and the last bin also take all magnitudes beyond them.
const (
	binShift = 21
	binCount = 128
	firstBin = (127 - 16) << 2
)

// valueRange is the real values that a channel's bytes span. It always includes zero.
type valueRange struct{ low, high float64 }

// histogram counts the magnitudes of each channel's nonzero values.
type histogram struct{ channels []channelHistogram }

// channelHistogram is indexed by the sign bit: 0 for positive values and 1 for negative ones.
type channelHistogram struct {
	// maxBits holds the bits of the maximum magnitudes, which are ordered as the magnitudes are.
	maxBits [2]uint32
	counts  [2][binCount]uint32
}

func newHistogram(channelCount int) *histogram {
	return &histogram{make([]channelHistogram, channelCount)}
}

func (h *histogram) add(values []float32) {
	for pixel := range slices.Chunk(values, len(h.channels)) {
		for channel, value := range pixel {
			c, bits := &h.channels[channel], math.Float32bits(value)
			sign, magnitude := bits>>31, bits&math.MaxInt32
			count := &c.counts[sign][min(max(int(magnitude>>binShift)-firstBin, 0), binCount-1)]
			*count = min(*count+min(magnitude, 1), math.MaxUint32-1)
			c.maxBits[sign] = max(c.maxBits[sign], magnitude)
		}
	}
}

// isFinite reports whether no value was NaN or infinite.
func (h *histogram) isFinite() bool {
	return !slices.ContainsFunc(h.channels, func(c channelHistogram) bool {
		return max(c.maxBits[0], c.maxBits[1]) > math.Float32bits(math.MaxFloat32)
	})
}

// selectRange returns the range that minimizes the sum of the squared errors of rounding and of clipping.
func (c *channelHistogram) selectRange() valueRange {
	var valueCount float64
	var limits [2]float64
	for sign, counts := range &c.counts {
		limits[sign] = float64(math.Float32frombits(c.maxBits[sign]))
		for _, count := range counts {
			valueCount += float64(count)
		}
	}
	for sign, maxMagnitude := range limits {
		minError := math.Inf(1)
		for candidate := maxMagnitude; candidate > maxMagnitude/8; candidate *= 0.95 {
			step := (candidate + limits[1-sign]) / math.MaxUint8
			squaredError := valueCount*step*step/12 + c.computeClippingError(sign, candidate, maxMagnitude)
			if squaredError < minError {
				minError, limits[sign] = squaredError, candidate
			}
		}
	}
	return valueRange{-limits[1], limits[0]}
}

// computeClippingError returns the sum of squared excesses over limit, taking each bin's values to be uniform.
func (c *channelHistogram) computeClippingError(sign int, limit, maxMagnitude float64) (sum float64) {
	end := maxMagnitude
	for bin := binCount - 1; bin >= 0 && end > limit; bin-- {
		start := float64(math.Float32frombits(uint32(firstBin+bin) << binShift))
		if bin == 0 {
			start = 0
		}
		if start <= end {
			// The bound on the width handles a maximum that is exactly a bin's start, as a clip's bound may be.
			start = min(start, end*0.999)
			upper, lower := end-limit, max(start-limit, 0)
			sum += float64(c.counts[sign][bin]) * (upper*upper*upper - lower*lower*lower) / (3 * (end - start))
			end = start
		}
	}
	return sum
}
