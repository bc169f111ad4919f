package modelfmt

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInferSizes(t *testing.T) {
	m := newGraphModel()
	sizes, err := m.InferSizes(nil, m.InputSize)
	require.NoError(t, err)
	actual := map[string]Size{}
	for index, size := range sizes {
		actual[m.Nodes[index].Name] = size
	}
	assert.Equal(t, map[string]Size{
		"input": {12, 13}, "conv-pool": {4, 7}, "convolution": {4, 7}, "pointwise": {4, 7}, "pooling": {4, 4}, "global": {1, 1},
		"shrink": {1, 1}, "binary": {4, 4}, "unary": {4, 4}, "concat": {4, 4}, "gather": {4, 4}, "pad": {5, 9}, "upsample": {10, 27},
		"resize": {3, 4}, "reshape": {4, 2}, "reduce": {4, 2}, "constant": {1, 2}, "sum": {4, 2}, "normalize": {4, 2},
	}, actual)
	assert.Zero(t, testing.AllocsPerRun(3, func() { sizes, _ = m.InferSizes(sizes, m.InputSize) }))

	m = newOneLayerModel(Int8, 3, 2)
	_, err = m.InferSizes(sizes, Size{3, 2})
	require.ErrorIs(t, err, ErrInputTooSmall)
	assert.Zero(t, m.OutputSize(Size{3, 2}))
}

func TestCutKeepsOnlyAncestors(t *testing.T) {
	m := newGraphModel()
	constant := m.FindTensor("constant")
	cut, newIndexes := m.Cut(constant, m.FindTensor("convolution"))
	assert.Equal(t, []Node{m.Nodes[0], m.Nodes[1], m.Nodes[2], m.Nodes[constant]}, cut.Nodes)
	assert.Equal(t, []int{3, 2}, cut.Outputs)
	assert.Equal(t, []int{0, 1, 2, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 3, -1, -1}, newIndexes)

	m.Outputs = []int{m.Append(&Binary{Kind: Multiply}, 1, constant, constant)}
	cut, _ = m.Cut(m.Outputs...)
	assert.Equal(t, []int{1, 1}, cut.Output().Inputs)
	assert.Equal(t, []int{constant, constant}, m.Output().Inputs, "the original graph")
}

func TestGraphQueries(t *testing.T) {
	m := newGraphModel()
	consumers := m.ListConsumers()
	assert.Equal(t, []int{2, 2}, consumers[m.FindTensor("conv-pool")])
	assert.Equal(t, []int{m.FindTensor("global"), m.FindTensor("binary"), m.FindTensor("concat")}, consumers[m.FindTensor("pooling")])
	assert.Empty(t, consumers[m.Outputs[0]])

	unnamed := newOneLayerModel(Float32, 1, 1)
	assert.Equal(t, -1, unnamed.FindTensor(""))
	assert.True(t, unnamed.HasWeights(Float32))
	assert.False(t, unnamed.HasWeights(Int8))

	value, isPresent := m.LookupProperty("key")
	assert.Equal(t, "value", value)
	assert.True(t, isPresent)
	_, isPresent = m.LookupProperty("value")
	assert.False(t, isPresent)
}

func TestChainRoundTrip(t *testing.T) {
	m := newGraphModel()
	layers := []Conv{
		{ConvPool: *m.Nodes[1].Operator.(*ConvPool), OutputScale: 0.5, OutputZero: 3},
		{Filter: *getNode(m, "pointwise").Filter(), Activation: Softmax},
	}
	chain := NewChain(layers...)
	require.NoError(t, (&Model{Graph: chain}).ValidateGraph())
	assert.Equal(t, layers, chain.Chain())
	assert.Nil(t, m.Chain())
	chain.Nodes[2].Inputs[0] = 0
	assert.Nil(t, chain.Chain(), "a branch")
}

func TestFunctionBounds(t *testing.T) {
	for activation, expected := range map[Activation][2]float32{
		Identity: {-math.MaxFloat32, math.MaxFloat32}, ReLU: {0, math.MaxFloat32}, Clip: {-1, 6},
	} {
		low, high, isClamp := (&Function{Activation: activation, Min: -1, Max: 6}).Bounds()
		assert.Equal(t, expected, [2]float32{low, high}, activation)
		assert.True(t, isClamp, activation)
	}
	_, _, isClamp := (&Function{Activation: HardSwish}).Bounds()
	assert.False(t, isClamp)
}

// The states from seed 0 are 3C6EF35F, 47502932, D1CCF6E9, AAF95334.
func TestKnownAnswerNoise(t *testing.T) {
	known := KnownAnswer{Size: Square(2), Noise: Noise{Max: 255}}
	assert.Equal(t, []uint8{0x3c, 0x47, 0xd1, 0xaa}, known.GeneratePixels(1))
	known.Noise = Noise{Min: 100, Max: 115}
	assert.Equal(t, []uint8{100 + 0x3, 100 + 0x4, 100 + 0xd, 100 + 0xa}, known.GeneratePixels(1))
	known.Pixels = []uint8{1, 2, 3, 4}
	assert.Equal(t, known.Pixels, known.GeneratePixels(1))
}
