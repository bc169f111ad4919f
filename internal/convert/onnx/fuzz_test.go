package onnx

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
)

const fuzzBudget = 1 << 16

// optimizeGraph runs the passes, which must not panic, and must not break a graph's structure.
func optimizeGraph(t *testing.T, graph *ir.Graph) {
	model, err := passes.Optimize(graph, passes.Standardization{Mean: []float64{0}, Std: []float64{255}})
	require.NoError(t, err)
	if err := model.ValidateGraph(); err != nil {
		require.NotContains(t, err.Error(), "export the model again")
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range loadGraphCases(f) {
		f.Add(c.model)
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		if graph, _, err := parse(data, directory, fuzzBudget, Options{}); err == nil {
			optimizeGraph(t, graph)
		}
	})
}

// FuzzGraph changes parsed graphs, because most changes to the bytes never get past the parser.
func FuzzGraph(f *testing.F) {
	cases := loadGraphCases(f)
	for seed := range uint64(500) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, c := range []graphCase{pick(random, cases), pick(random, cases)} {
			g, err := parseModel(c.model)
			if err != nil {
				continue
			}
			for range 1 + random.IntN(3) {
				mutate(g, random)
			}
			if graph, _, err := (&importer{model: g, Options: c.Options, budget: fuzzBudget}).run(); err == nil {
				optimizeGraph(t, graph)
			}
		}
	})
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func mutate(g *model, random *rand.Rand) {
	numbers := make([]float64, random.IntN(5))
	for i := range numbers {
		numbers[i] = pick(random, []float64{0, 1, 1, 1, 2, 2, 3, 4, -1, -2, 1 << 16, math.MaxInt32, math.MinInt64})
	}
	n := pick(random, g.nodes)
	switch random.IntN(6) {
	case 0:
		n.operator = pick(random, slices.Sorted(maps.Keys(operators)))
		clear(n.attributes)
	case 1:
		names := []string{"axis", "axes", "perm", "group", "pads", "strides", "dilations", "kernel_shape", "transA", "keepdims"}
		n.attributes[pick(random, names)] = attribute{kind: pick(random, []attributeType{intAttribute, intsAttribute}), numbers: numbers}
	case 2:
		n.inputs = append(n.inputs[:random.IntN(len(n.inputs)+1)], pick(random, g.nodes).outputs[0])
	case 3:
		random.Shuffle(len(n.inputs), func(i, j int) { n.inputs[i], n.inputs[j] = n.inputs[j], n.inputs[i] })
	case 4:
		g.inputs[0].shape = ir.ToInts(numbers)
		for i, side := range g.inputs[0].shape {
			if side < 1 {
				g.inputs[0].shape[i] = ir.Unknown
			}
		}
	default:
		n.operator, n.inputs = "Constant", nil
		n.attributes = map[string]attribute{"value_ints": {kind: intsAttribute, numbers: numbers}}
	}
}
