package quant

import (
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// snrEvaluator holds a validation set for each kind of image: held-out crops and their float32 codes.
type snrEvaluator []validationSet

type validationSet struct {
	crops    []crop
	expected []grid
	signal   float64
	// active is the fraction of codes above inactiveThreshold.
	active float64
}

func newSNREvaluator(exact []modelfmt.Conv, kinds [][]crop) (snrEvaluator, error) {
	var evaluator snrEvaluator
	var inactiveThreshold, maxActiveFraction float64
	if exact[len(exact)-1].Activation == modelfmt.Logistic {
		inactiveThreshold = 0.05
	}
	for _, crops := range kinds {
		expected, err := run(exact, crops)
		if err != nil {
			return nil, err
		}
		t := validationSet{crops: crops, expected: expected}
		codes := 0
		for _, g := range expected {
			codes += len(g.values)
			for _, code := range g.values {
				t.signal += float64(code) * float64(code)
				if math.Abs(float64(code)) > inactiveThreshold {
					t.active++
				}
			}
		}
		t.active /= float64(codes)
		evaluator, maxActiveFraction = append(evaluator, t), max(maxActiveFraction, t.active)
	}
	// A kind of image that activates almost no code is outside the domain of the encoder.
	const minActiveFraction = 1e-3
	evaluator = slices.DeleteFunc(evaluator, func(t validationSet) bool {
		return t.signal == 0 || t.active < min(minActiveFraction, maxActiveFraction)
	})
	if len(evaluator) == 0 {
		return nil, fmt.Errorf("%w: every code was zero, so no error could be measured", ErrNeedsImages)
	}
	return evaluator, nil
}

func (evaluator snrEvaluator) countSamples() (count int) {
	for _, t := range evaluator {
		for _, g := range t.expected {
			count += g.size.Height * g.size.Width
		}
	}
	return count
}

// measureSNR returns the minimum signal-to-noise ratio of layers over the validation sets, in decibels.
func (evaluator snrEvaluator) measureSNR(layers []modelfmt.Conv) (float64, error) {
	worst := math.Inf(1)
	for _, t := range evaluator {
		actual, err := run(layers, t.crops)
		if err != nil {
			return 0, err
		}
		var noise float64
		for i, g := range actual {
			for k, code := range g.values {
				difference := float64(code) - float64(t.expected[i].values[k])
				noise += difference * difference
			}
		}
		worst = min(worst, 10*math.Log10(t.signal/noise))
	}
	return worst, nil
}
