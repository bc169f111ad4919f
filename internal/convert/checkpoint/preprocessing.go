package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const patchMean = "patch"

var errNoPreprocessing = SettingErrorf("the preprocessing is not stated: give --mean and --std, where the encoder's input was " +
	"(pixel - mean) / std; for inputs from 0 to 1 that is --mean 0 --std 255, and --mean patch subtracts each patch's own mean")

// Standardization returns the mean and std that the settings state, in the units of first's raw input.
func (f *File) Standardization(s Settings, first *fold.Layer) (passes.Standardization, error) {
	p := passes.Standardization{PatchMean: s.Mean == patchMean}
	if s.Mean == "" || s.Std == "" {
		return p, errNoPreprocessing
	}
	divisor, err := strconv.ParseFloat(cmp.Or(s.Divide, "1"), 64)
	if err != nil || !(divisor > 0) {
		return p, SettingErrorf("--divide %q is not a number above zero", s.Divide)
	}
	settings := s.Layers[0]
	if p.Std, err = f.readStatistic("--std", s.Std, first, settings); err != nil {
		return p, err
	}
	if minValue := slices.Min(p.Std); !(minValue > 0) {
		return p, SettingErrorf("--std must be above zero, not %v; for an input that never varies, give the number that training divided it by", minValue)
	}
	if err := checkScale("std", p.Std, s.Divide); err != nil {
		return p, err
	}
	floats.Scale(divisor, p.Std)
	if p.PatchMean {
		return p, nil
	}
	if p.Mean, err = f.readStatistic("--mean", s.Mean, first, settings); err != nil {
		return p, err
	}
	err = checkScale("mean", p.Mean, s.Divide)
	floats.Scale(divisor, p.Mean)
	return p, err
}

func checkScale(name string, values []float64, divide string) error {
	if maxValue := slices.Max(values); divide == "" && maxValue > 0 && maxValue < 1 {
		return SettingErrorf("a %s of at most %.3g suggests pixels from 0 to 1: give --divide 255 if the input was "+
			"(pixel / 255 - mean) / std, or --divide 1 if it was (pixel - mean) / std", name, maxValue)
	}
	return nil
}

// readStatistic reads a list of numbers, or an array that holds one value for each channel or each input.
func (f *File) readStatistic(flag, text string, first *fold.Layer, s LayerSettings) ([]float64, error) {
	if numbers, ok := parseNumbers(text); ok {
		return numbers, nil
	}
	array, err := f.Array(text)
	if err != nil {
		return nil, SettingErrorf("%s takes numbers, an array's name or an .npy file: %w", flag, err)
	}
	count := len(array.Values)
	switch {
	case count == 0:
		return nil, fmt.Errorf("%s: array %q is empty", flag, text)
	case count != first.Inputs() || first.Channels == 1 || first.Patch == modelfmt.Square(1):
		return slices.Clone(array.Values), nil
	}
	// With several channels the order matters. A flat array is in the order of a unit's weights.
	shape := []int{1, count}
	if rank := len(array.Shape); rank >= 3 && array.Shape[rank-1]*array.Shape[rank-2]*array.Shape[rank-3] == count {
		shape = append([]int{1}, array.Shape[rank-3:]...)
	}
	constraints := shapeConstraints{units: 1, patch: Patch{Size: first.Patch}, channels: []int{first.Channels}, channelsLast: s.channelsLast}
	r, err := constraints.matchShape(shape, "")
	if layouts, _ := candidateLayouts(s.Layout, 0); err != nil && len(layouts) == 1 {
		r, err = constraints.matchShape(shape, "u"+strings.ReplaceAll(layouts[0], "u", ""))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: array %q: %w", flag, text, err)
	}
	return r.filters(array), nil
}
