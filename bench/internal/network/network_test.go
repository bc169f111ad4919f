package network

import (
	"image"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/asm"
)

func TestCorrelationIgnoresQuantizationParameters(t *testing.T) {
	expected := [][]float32{{1, 5}, {2, 3}, {4, 4}}
	quantized := [][]float32{{-118, -78}, {-108, -98}, {-88, -88}}
	assert.InDelta(t, 1, ComputeCorrelation(quantized, expected), 1e-12)
}

func TestCorrelationExposesConstantOutputs(t *testing.T) {
	expected := [][]float32{{10, 11}, {11, 10}}
	constant := [][]float32{{10, 10}, {10, 10}}
	assert.InDelta(t, 21/math.Sqrt(2*221), ComputeMeanCosine(constant, expected), 1e-12)
	assert.True(t, math.IsNaN(ComputeCorrelation(constant, expected)))
	assert.True(t, math.IsNaN(ComputeCorrelation([][]float32{{}, {}}, expected)))
}

func TestEncodeInput(t *testing.T) {
	n := Network{
		InputSize: image.Pt(2, 1), ChannelCount: 3, BatchSize: 2,
		normalization: &normalization{mean: [3]float32{0, 1, 0}, std: [3]float32{1, 1, 0.5}},
	}
	batch := []uint8{255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255}
	assert.Equal(t, []float32{1, -1, 0, 0, 0, 0, 0, -1, 2, 1, 0, 2}, asm.Reinterpret[float32](n.encodeInput(batch, false)))
	assert.Equal(t, []float32{1, 0, -1, 0, 0, 0, 0, 1, -1, 0, 2, 2}, asm.Reinterpret[float32](n.encodeInput(batch, true)))
	n.portType = Int8
	assert.Equal(t, []float32{-128, 0, 127}, n.decodeOutput(n.encodeInput([]uint8{0, 128, 255}, false)))
}
