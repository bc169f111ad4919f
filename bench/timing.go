package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
)

// seconds is the time of one run. Zero means not measured.
type seconds float64

func (s seconds) String() string {
	switch {
	case s == 0:
		return "-"
	case s < 0.9995e-3:
		return fmt.Sprintf("%.3g µs", float64(s)*1e6)
	case s < 0.9995:
		return fmt.Sprintf("%.3g ms", float64(s)*1e3)
	default:
		return fmt.Sprintf("%.3g s", float64(s))
	}
}

// measureInterleaved times each runner once a round and returns the median times. Each round has a random order,
// so that load affects the runners equally even if it is periodic. The time of a zero Runner is 0.
func measureInterleaved(runners []job.Runner, total time.Duration, roundCount int) ([]seconds, error) {
	timeSlice := seconds(total.Seconds()) / seconds(roundCount*max(len(runners), 1))
	repeatCounts, samples := make([]int, len(runners)), make([][]seconds, len(runners))
	random := rand.New(rand.NewPCG(1, 2))
	for range roundCount {
		for _, i := range random.Perm(len(runners)) {
			r := runners[i]
			if r.Run == nil {
				continue
			}
			// An untimed warm-up run reloads the weights that other runners evicted from the cache. Long runs skip it.
			if repeatCounts[i] != 1 {
				if err := r.Run(1); err != nil {
					return nil, err
				}
			}
			sample, err := measureTimeSlice(r, &repeatCounts[i], timeSlice)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians := make([]seconds, len(runners))
	for i := range samples {
		slices.Sort(samples[i])
		if samples[i] != nil {
			medians[i] = samples[i][roundCount/2]
		}
	}
	return medians, nil
}

// measureTimeSlice returns the time of one run, after raising repeatCount to fill at least half of timeSlice.
func measureTimeSlice(r job.Runner, repeatCount *int, timeSlice seconds) (seconds, error) {
	for *repeatCount = max(*repeatCount, 1); ; {
		start := time.Now()
		err := r.Run(*repeatCount)
		elapsed := time.Since(start)
		if r.GetElapsed != nil {
			elapsed = r.GetElapsed()
		}
		perRun := seconds(elapsed.Seconds()) / seconds(*repeatCount)
		if err != nil || perRun*seconds(*repeatCount) >= timeSlice/2 {
			return perRun, err
		}
		*repeatCount = int(timeSlice / perRun)
	}
}

func (b *bench) measureInterleaved(runners ...job.Runner) ([]seconds, error) {
	return measureInterleaved(runners, b.timePerCase, b.roundCount)
}

// selectFastest returns the fastest candidate, or a zero Runner if there is none, and closes the others.
func (b *bench) selectFastest(candidates []job.Runner) (fastest job.Runner, err error) {
	defer closeRunners(candidates)
	if len(candidates) == 0 {
		return fastest, nil
	}
	index := 0
	if len(candidates) > 1 {
		durations, err := measureInterleaved(candidates, b.timePerCase/8, min(b.roundCount, 5))
		if err != nil {
			return fastest, err
		}
		index = slices.Index(durations, slices.Min(durations))
	}
	fastest, candidates[index] = candidates[index], job.Runner{}
	return fastest, nil
}

func closeRunners(runners []job.Runner) {
	for _, r := range runners {
		if r.Close != nil {
			r.Close()
		}
	}
}

// The minimum signal-to-noise ratios, in decibels, that show that a runtime computes the same function. The
// int8 peers requantize their accumulators to 8 bits; a wrong graph scores under 10.
const (
	minFloat32SNR = 70
	minInt8SNR    = 20
)

// verifyCodes runs r once and compares its codes with expected, subsampling both if they are long.
func verifyCodes(r job.Runner, expected []float32, minSNR float64) error {
	if err := r.Run(1); err != nil {
		return err
	}
	actual := r.Codes()
	if len(actual) != len(expected) {
		return fmt.Errorf("the output has %d codes; expected %d", len(actual), len(expected))
	}
	if snr := reference.SNR(subsample(expected), subsample(actual)); !(snr >= minSNR) {
		return fmt.Errorf("the SNR against Sparsedge's codes is %.1f dB; expected at least %g", snr, minSNR)
	}
	return nil
}

func subsample(codes []float32) []float64 {
	// A prime stride covers every unit and column.
	const maxUnsampledLen, stride = 1 << 20, 61
	if len(codes) < maxUnsampledLen {
		return reference.ToFloat64(codes)
	}
	var sampled []float64
	for i := 0; i < len(codes); i += stride {
		sampled = append(sampled, float64(codes[i]))
	}
	return sampled
}
