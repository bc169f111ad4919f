package onnx

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// graphCase is written by testdata/make_graphs.py. It has either ONNX Runtime's codes or a Rejection.
type graphCase struct {
	Name      string
	Options   Options
	Size      modelfmt.Size
	Channels  int
	Pixels    []uint8
	Std       float64
	Codes     []float64
	Tolerance float64
	// NodeCount, if set, is the number of nodes that the passes must leave.
	NodeCount int
	Rejection string
	model     []byte
}

func loadGraphCases(t testing.TB) []graphCase {
	archive, err := zip.OpenReader("testdata/graphs.zip")
	require.NoError(t, err)
	defer archive.Close()
	index, err := fs.ReadFile(archive, "cases.json")
	require.NoError(t, err)
	var cases []graphCase
	require.NoError(t, json.Unmarshal(index, &cases))
	for i := range cases {
		cases[i].model, err = fs.ReadFile(archive, fmt.Sprint(i, ".onnx"))
		require.NoError(t, err)
	}
	return cases
}

func TestGraphsMatchONNXRuntimeOrAreRejected(t *testing.T) {
	for _, c := range loadGraphCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			graph, _, err := parse(c.model, "", ir.MaxValues, c.Options)
			if c.Rejection != "" {
				require.ErrorContains(t, err, c.Rejection)
				return
			}
			require.NoError(t, err)
			require.Contains(t, []modelfmt.Size{{}, c.Size}, graph.InputSize)
			model, err := passes.Optimize(graph, passes.Standardization{Mean: []float64{0}, Std: []float64{c.Std}})
			require.NoError(t, err)
			require.NoError(t, model.ValidateGraph())
			if c.NodeCount > 0 {
				require.Len(t, model.Nodes[1:], c.NodeCount, "nodes after fusion")
			}
			actual := reference.Run(model, reference.FromPixels(c.Size, c.Channels, c.Pixels)).Values
			require.Len(t, actual, len(c.Codes))
			largest := max(slices.Max(c.Codes), -slices.Min(c.Codes), 0.01)
			require.InDeltaSlice(t, c.Codes, actual, c.Tolerance*largest)
		})
	}
}

func TestEveryTruncationIsRejected(t *testing.T) {
	model := loadGraphCases(t)[0].model
	for length := range model {
		_, _, err := parse(model[:length], "", ir.MaxValues, Options{})
		require.ErrorIs(t, err, errCorrupt, "%d bytes", length)
	}
}

func TestTheBudgetLimitsWeights(t *testing.T) {
	_, _, err := parse(loadGraphCases(t)[0].model, "", 100, Options{})
	require.ErrorContains(t, err, "use a smaller model")
}
