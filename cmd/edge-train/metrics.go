package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"github.com/sparsedge/sparsedge/internal/train/evaluate"
)

func formatMetric(metric evaluate.Metric) string {
	switch metric.Unit {
	case evaluate.Count:
		return fmt.Sprintf("%.0f", metric.Value)
	case evaluate.Fraction:
		return fmt.Sprintf("%.2f%%", 100*metric.Value)
	default:
		return fmt.Sprintf("%.2f", metric.Value)
	}
}

// writeMetrics prints the metrics whose values are finite, as a table or as one JSON object.
func writeMetrics(w io.Writer, metrics []evaluate.Metric, asJSON bool) error {
	metrics = slices.DeleteFunc(metrics, func(metric evaluate.Metric) bool { return math.IsNaN(metric.Value) || math.IsInf(metric.Value, 0) })
	if asJSON {
		values := map[string]float64{}
		for _, metric := range metrics {
			values[metric.Name] = metric.Value
		}
		return json.NewEncoder(w).Encode(values)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, metric := range metrics {
		fmt.Fprintf(table, "%s\t%s\t%s\n", metric.Name, formatMetric(metric), metric.Description)
	}
	return table.Flush()
}
