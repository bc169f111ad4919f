// Package benchmark measures an encoder's latency and throughput on random pixels.
package benchmark

import (
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/glyph"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/runtime"
)

const (
	// maxCallElements bounds the codes or pixels of one timed call.
	maxCallElements = 1 << 28
	// Each figure is taken from minSamples to maxSamples calls.
	minSamples, maxSamples = 3, 200_000
)

// ErrTooLarge marks a batch or frame past maxCallElements.
var ErrTooLarge = errors.New("the workload is too large")

// Workload describes the calls to time.
type Workload struct {
	FrameSize image.Point
	// BatchSize is the number of patches in a batch.
	BatchSize int
	// Duration is the time spent on each figure.
	Duration time.Duration
	// ClockOverhead is subtracted from each sample. See MeasureClockOverhead.
	ClockOverhead time.Duration
}

// Timing holds the figures of one kernel.
type Timing struct {
	Kernel           string        `json:"kernel"`
	PatchP50         time.Duration `json:"patch_p50_ns"`
	PatchP99         time.Duration `json:"patch_p99_ns"`
	PatchesPerSecond float64       `json:"batch_patches_per_second"`
	FramesPerSecond  float64       `json:"frames_per_second"`
}

// MeasureClockOverhead returns the median time of an empty call, sampled for duration.
func MeasureClockOverhead(duration time.Duration) time.Duration {
	samples, _ := collectSamples(duration, func() error { return nil })
	return percentile(samples, 50)
}

// Measure times one patch, a batch of patches and a frame. channelCount is that of the encoder's model.
func (w Workload) Measure(encoder *runtime.Encoder, channelCount int) (Timing, error) {
	shape, err := encoder.Shape(w.FrameSize)
	if err != nil {
		return Timing{}, err
	}
	patchPixels, patchCodes := encoder.PatchSize().X*encoder.PatchSize().Y*channelCount, encoder.PatchCodes()
	elementCount := max(int64(w.BatchSize)*int64(max(patchPixels, patchCodes)), int64(shape.Rows)*int64(shape.Columns)*int64(shape.Units))
	if elementCount > maxCallElements {
		return Timing{}, fmt.Errorf("%w: one call would hold %d values, and the limit is %d", ErrTooLarge, elementCount, maxCallElements)
	}
	patches, codes := randomPixels(w.BatchSize*patchPixels), make([]float32, max(w.BatchSize*patchCodes, shape.Len()))
	frame := w.newFrame(encoder, channelCount)

	var samples [3][]time.Duration
	for i, call := range []func() error{
		func() error { return encoder.EncodePatches(codes[:patchCodes], patches[:patchPixels]) },
		func() error { return encoder.EncodePatches(codes[:w.BatchSize*patchCodes], patches) },
		func() error { return encoder.EncodeImage(codes[:shape.Len()], frame) },
	} {
		samples[i], err = collectSamples(w.Duration, call)
		if err != nil {
			return Timing{}, err
		}
	}
	netTime := func(sorted []time.Duration, rank int) time.Duration {
		return max(percentile(sorted, rank)-w.ClockOverhead, 1)
	}
	return Timing{
		Kernel: encoder.Kernel(), PatchP50: netTime(samples[0], 50), PatchP99: netTime(samples[0], 99),
		PatchesPerSecond: float64(w.BatchSize) / netTime(samples[1], 50).Seconds(),
		FramesPerSecond:  1 / netTime(samples[2], 50).Seconds(),
	}, nil
}

// Profile returns each node's shortest time for a frame, over the runs that fit in w.Duration.
func (w Workload) Profile(encoder *runtime.Encoder, channelCount int) ([]runtime.NodeProfile, error) {
	shape, err := encoder.Shape(w.FrameSize)
	if err != nil {
		return nil, err
	}
	if shape.Len() > maxCallElements {
		return nil, fmt.Errorf("%w: one call would hold %d values, and the limit is %d", ErrTooLarge, shape.Len(), maxCallElements)
	}
	frame, start := w.newFrame(encoder, channelCount), time.Now()
	if _, err := encoder.Profile(frame, 1); err != nil {
		return nil, err
	}
	return encoder.Profile(frame, int(min(max(w.Duration/max(time.Since(start), 1), minSamples), maxSamples)))
}

// newFrame returns random pixels that the encoder reads without a color conversion.
// For an encoder that frames digits, which rejects noise, it returns one vertical stroke.
func (w Workload) newFrame(encoder *runtime.Encoder, channelCount int) image.Image {
	width, height := w.FrameSize.X, w.FrameSize.Y
	frame := &pixels.Plane{Pix: randomPixels(width * height * channelCount), Stride: width * channelCount, Width: width, Height: height, Channels: channelCount}
	if _, err := encoder.SetImage(frame); !errors.Is(err, glyph.ErrNoInk) {
		return frame // The timed call reports any other error.
	}
	area, _ := encoder.Cell(w.FrameSize, 0, 0) // SetImage has validated the crop.
	left, strokeWidth := area.Min.X+area.Dx()/2, max(min(area.Dx(), area.Dy())/12, 1)
	clear(frame.Pix)
	for y := area.Min.Y + area.Dy()/6; y < area.Max.Y-area.Dy()/6; y++ {
		for i := range strokeWidth * channelCount {
			frame.Row(y)[left*channelCount+i] = 255
		}
	}
	return frame
}

// collectSamples returns the sorted times of repeated calls, after one warm-up call.
func collectSamples(duration time.Duration, call func() error) ([]time.Duration, error) {
	samples := make([]time.Duration, 0, maxSamples)
	err := call()
	start := time.Now()
	for err == nil && len(samples) < maxSamples && (len(samples) < minSamples || time.Since(start) < duration) {
		before := time.Since(start)
		err = call()
		samples = append(samples, time.Since(start)-before)
	}
	slices.Sort(samples)
	return samples, err
}

func percentile(sorted []time.Duration, rank int) time.Duration { return sorted[len(sorted)*rank/100] }

func randomPixels(count int) []uint8 {
	levels := make([]uint8, count)
	_, _ = rand.NewChaCha8([32]byte{}).Read(levels)
	return levels
}
