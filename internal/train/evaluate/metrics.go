package evaluate

import (
	"fmt"
	"math"

	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// searchedPatchCount limits the search for minimum-energy codes, which is slow.
const searchedPatchCount = 2048

// Unit says how to print a metric.
type Unit int

// The units of metrics.
const (
	Number Unit = iota
	Count
	Fraction
)

// Metric is one measurement. Value is not finite where it is undefined, as a fraction of a blank image's energy is.
type Metric struct {
	Name        string
	Value       float64
	Unit        Unit
	Description string
}

type metricList []Metric

func (m *metricList) add(name string, value float64, unit Unit, description string) {
	*m = append(*m, Metric{Name: name, Value: value, Unit: unit, Description: description})
}

// MeasureLayer returns the metrics of the codes of set, and of the filters. Reconstruction metrics need a decoder.
func MeasureLayer(executor matrix.Executor, layer *energy.Layer, set energy.Patches) []Metric {
	var metrics metricList
	stats := MeasureEncoder(executor, layer.Model, set, math.MaxInt)
	metrics.add("patches", float64(set.Len()), Count, "sampled uniformly from the images")
	metrics.add("units", float64(layer.Last().Units), Count, "")
	metrics.add("active", stats.Active, Number, fmt.Sprintf("mean number of codes over %v", energy.ActiveThreshold))
	metrics.add("dead", float64(stats.Dead), Count, "units that are never active, or always")
	if !layer.NoDecoder {
		search := CompareWithMinimum(executor, layer.Model, set, searchedPatchCount)
		metrics.add("unexplained", stats.Unexplained, Fraction, "of the patches' energy, by the encoder's codes")
		metrics.add("filter_cosine", MedianCosine(layer.Model), Number, "median, between a unit's encoder and decoder filters")
		metrics.add("encoder_energy", search.Encoder.Energy, Number,
			fmt.Sprintf("mean E at the encoder's codes, on %d of the patches", min(searchedPatchCount, set.Len())))
		metrics.add("minimum_energy", search.Minimum.Energy, Number, "mean E at the minimum-energy codes of the same patches")
		metrics.add("minimum_active", search.Minimum.Active, Number, "active, in the minimum-energy codes")
		metrics.add("minimum_unexplained", search.Minimum.Unexplained, Fraction, "unexplained, by the minimum-energy codes")
		metrics.add("code_cosine", search.Cosine, Number, "between the minimum-energy codes and the encoder's")
	}
	metrics.addFilterMetrics(layer)
	return metrics
}

func (m *metricList) addFilterMetrics(layer *energy.Layer) {
	filters, patch := layer.Model.Encoder, layer.Last().Patch
	m.add("support", MedianSupport(filters), Fraction, "of a filter's weights hold 90% of its energy, at the median")
	if len(layer.Network.Layers) > 1 || patch == modelfmt.Square(1) {
		return
	}
	orientations := MeasureOrientations(filters, patch)
	m.add("coherence", orientations.MedianCoherence(), Number, "median; 1 is a straight edge, 0 a round spot")
	if layer.MapSide > 0 {
		neighborAngle, pairAngle := orientations.ComputeMeanAngles(layer.MapSide)
		m.add("neighbour_angle", neighborAngle, Number, "mean degrees between the orientations of neighbours on the map")
		m.add("pair_angle", pairAngle, Number, "mean degrees between the orientations of any two units")
	}
}
