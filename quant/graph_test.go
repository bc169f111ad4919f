package quant

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

const testSide = 12

// generateScenes returns count color images of testSide x testSide pixels.
func generateScenes(seed uint64, count int) (images []image.Image) {
	c := canvas{Size: modelfmt.Square(testSide), channels: 3, random: rand.New(rand.NewPCG(seed, 1))}
	for range count {
		c.values = make([]float64, testSide*testSide*3)
		c.drawScene()
		images = append(images, new(c.plane()))
	}
	return images
}

// testNetwork builds a graph with random weights that keep its values near 1.
type testNetwork struct {
	modelfmt.Graph
	random *rand.Rand
}

func newTestNetwork(seed uint64) *testNetwork {
	return &testNetwork{modelfmt.NewGraph(3), rand.New(rand.NewPCG(seed, 2))}
}

func (n *testNetwork) generateFilter(input, outputCount, side, groupCount int, padding int) modelfmt.Filter {
	f := modelfmt.Filter{
		Type: modelfmt.Float32, OutputChannels: outputCount, InputChannels: n.Nodes[input].Channels / groupCount,
		KernelSize: modelfmt.Square(side), Stride: modelfmt.Square(1),
		Padding: modelfmt.Padding{Top: padding, Left: padding, Bottom: padding, Right: padding},
	}
	var mean, std float32 = 0, 1
	if input == 0 {
		mean, std = 120, 40
	}
	if padding > 0 {
		f.PadValues = slices.Repeat([]float32{mean}, n.Nodes[input].Channels)
	}
	for range outputCount {
		// Channels differ in magnitude, as they do after a batch normalization is folded.
		scale := float32((0.2+2*n.random.Float64())/math.Sqrt(float64(f.FilterLen()))) / std
		bias := float32(0.2 * n.random.NormFloat64())
		for range f.FilterLen() {
			weight := float32(n.random.NormFloat64())
			f.Float32Weights, bias = append(f.Float32Weights, weight), bias-scale*weight*mean
		}
		f.Scales, f.Biases = append(f.Scales, scale), append(f.Biases, bias)
	}
	return f
}

// addConvolution appends a convolution that keeps its input's size.
func (n *testNetwork) addConvolution(input, outputCount, side, groupCount int, activation modelfmt.Activation, residual ...int) int {
	dilation := 1 + n.random.IntN(2)
	c := &modelfmt.Convolution{
		Filter: n.generateFilter(input, outputCount, side, groupCount, side/2*dilation), Groups: groupCount,
		Dilation: modelfmt.Square(dilation), Activation: activation,
	}
	if activation == modelfmt.Clip {
		c.Max = 2
	}
	return n.Append(c, outputCount, append([]int{input}, residual...)...)
}

func (n *testNetwork) addGlobalMean(input int) int {
	return n.Append(&modelfmt.Pooling{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Square(1)}, n.Nodes[input].Channels, input)
}

func (n *testNetwork) buildModel(outputs ...int) *modelfmt.Model {
	n.Outputs = outputs
	for i, output := range outputs {
		n.Nodes[output].Name = string(rune('a' + i))
	}
	return &modelfmt.Model{InputSize: modelfmt.Square(testSide), Graph: n.Graph}
}

// newMobileNet has an inverted residual block with squeeze-and-excite. Its second output also feeds a convolution.
func newMobileNet(seed uint64) *modelfmt.Model {
	n := newTestNetwork(seed)
	stem := n.addConvolution(0, 16, 3, 1, modelfmt.HardSwish)
	depthwise := n.addConvolution(n.addConvolution(stem, 24, 1, 1, modelfmt.Clip), 48, 3, 24, modelfmt.ReLU)
	gate := n.addConvolution(n.addConvolution(n.addGlobalMean(depthwise), 8, 1, 1, modelfmt.ReLU), 48, 1, 1, modelfmt.Identity)
	gate = n.Append(&modelfmt.Unary{Activation: modelfmt.Logistic}, 48, gate)
	block := n.addConvolution(n.Append(&modelfmt.Binary{Kind: modelfmt.Multiply}, 48, depthwise, gate), 16, 1, 1, modelfmt.Identity, stem)
	return n.buildModel(n.addGlobalMean(n.addConvolution(block, 32, 1, 1, modelfmt.HardSwish)), block)
}

// newShuffleNet has every operator that copies values, a grouped convolution, and a ConvPool with a nonzero pad value.
func newShuffleNet(seed uint64) *modelfmt.Model {
	n := newTestNetwork(seed)
	stem := n.addConvolution(0, 8, 3, 1, modelfmt.ReLU)
	x := n.Append(&modelfmt.Concat{}, 24, n.addConvolution(stem, 16, 3, 2, modelfmt.Identity), stem)
	x = n.Append(&modelfmt.Pooling{Kind: modelfmt.MaxPool, KernelSize: modelfmt.Square(2), Stride: modelfmt.Square(2)}, 24, x)
	x = n.Append(&modelfmt.Gather{Indices: n.random.Perm(24)[:20]}, 20, x)
	x = n.Append(&modelfmt.Pad{Mode: modelfmt.PadConstant, Padding: modelfmt.Padding{Top: 1}}, 20, x)
	x = n.Append(&modelfmt.Resize{Factor: modelfmt.Square(2), Interpolation: modelfmt.NearestFloor, Coordinates: modelfmt.Asymmetric}, 20, x)
	x = n.Append(&modelfmt.Unary{Activation: modelfmt.SiLU}, 12, n.addConvolution(x, 12, 1, 1, modelfmt.Identity))
	last := &modelfmt.ConvPool{Filter: n.generateFilter(x, 10, 3, 1, 1), Activation: modelfmt.Identity}
	last.PadValues = slices.Repeat([]float32{-2}, 12)
	return n.buildModel(n.Append(last, 10, x))
}

func calibrateOnScenes(t *testing.T, model *modelfmt.Model, count int) *CalibrationSet {
	set := NewCalibrationSet(model)
	for _, img := range generateScenes(1, count) {
		require.NoError(t, set.Add(img))
	}
	return set
}

// compareOnReference returns the lowest mean cosine and the lowest SNR of any output, on new scenes.
func compareOnReference(exact, quantized *modelfmt.Model) (cosine, snr float64) {
	images := generateScenes(2, 8)
	cosines, expected, actual := make([]float64, len(exact.Outputs)), make([][]float64, len(exact.Outputs)), make([][]float64, len(exact.Outputs))
	for _, img := range images {
		input := reference.FromPixels(modelfmt.Square(testSide), 3, img.(*pixels.Plane).Pix)
		exactTensors, quantizedTensors := reference.RunGraph(&exact.Graph, input), reference.RunGraph(&quantized.Graph, input)
		for i := range cosines {
			a, b := exactTensors[exact.Outputs[i]].Values, quantizedTensors[quantized.Outputs[i]].Values
			cosines[i] += reference.Cosine(a, b) / float64(len(images))
			expected[i], actual[i] = append(expected[i], a...), append(actual[i], b...)
		}
	}
	snr = math.Inf(1)
	for i := range expected {
		snr = min(snr, reference.SNR(expected[i], actual[i]))
	}
	return slices.Min(cosines), snr
}

func countWeightTypes(model *modelfmt.Model) map[modelfmt.DataType]int {
	counts := map[modelfmt.DataType]int{}
	for _, node := range model.Nodes {
		if node.Filter() != nil {
			counts[node.Filter().Type]++
		}
	}
	return counts
}

func TestQuantizedGraphsMatchTheReference(t *testing.T) {
	for seed := range uint64(2) {
		for _, model := range []*modelfmt.Model{newMobileNet(seed), newShuffleNet(seed)} {
			quantized, report, err := WithImages(model, generateScenes(1, 32)...)
			require.NoError(t, err)
			assert.False(t, quantized.HasWeights(modelfmt.Float32))
			cosine, snr := compareOnReference(model, quantized)
			assert.Greater(t, snr, 25.0)
			assert.InDelta(t, cosine, report.Cosine, 1e-3)
			assert.Equal(t, 8, report.SampleCount)
			for i, output := range quantized.Outputs {
				assert.Equal(t, model.Nodes[model.Outputs[i]].Tensor, quantized.Nodes[output].Tensor)
			}
			require.NoError(t, AddKnownAnswer(quantized))
			require.NoError(t, quantized.Validate())
			assert.LessOrEqual(t, len(quantized.Known.Codes), maxKnownCodeCount)
			loaded, err := runtime.New(quantized)
			require.NoError(t, err)
			for _, kernel := range runtime.Kernels() {
				assert.NoError(t, loaded.Check(kernel))
			}
		}
	}
}

func TestGraphQuantizationIsRepeatableAndKeepsItsInput(t *testing.T) {
	model := newMobileNet(1)
	before := model.Clone()
	var doneCounts []int
	first, _, err := Quantize(model, Options{
		Calibration: calibrateOnScenes(t, model, 8), Progress: func(done, _ int) { doneCounts = append(doneCounts, done) },
	})
	require.NoError(t, err)
	second, _, err := WithImages(model, generateScenes(1, 8)...)
	require.NoError(t, err)
	assert.Equal(t, first, second)
	assert.Equal(t, before, model.Clone())
	assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7}, doneCounts[:7])

	again, _, err := Quantize(first, Options{})
	require.NoError(t, err)
	assert.Equal(t, first, again, "an int8 graph needs no calibration")
}

func TestQuantizedGraphsTakeTheFastPaths(t *testing.T) {
	quantized, _, err := WithImages(newShuffleNet(1), generateScenes(1, 16)...)
	require.NoError(t, err)
	nodes := quantized.Nodes
	const stem, grouped, concat, pool, gather, pad, resize, pointwise = 1, 2, 3, 4, 5, 6, 7, 8
	assert.Equal(t, make([]uint8, 8), nodes[stem].ZeroPoints, "saturation does the ReLU")
	assert.Equal(t, slices.Concat(nodes[grouped].Scales, nodes[stem].Scales), nodes[concat].Scales)
	assert.Equal(t, nodes[concat].Quantization, nodes[pool].Quantization)
	for channel, source := range nodes[gather].Operator.(*modelfmt.Gather).Indices {
		assert.Equal(t, nodes[pool].Scales[source], nodes[gather].Scales[channel])
	}
	assert.Equal(t, nodes[gather].Quantization, nodes[pad].Quantization)
	assert.Equal(t, nodes[pad].Quantization, nodes[resize].Quantization)
	assert.Equal(t, modelfmt.Float32, nodes[pointwise].Type, "only a unary node reads it")

	for index, shape := range map[int]asm.FilterShape{grouped: {KernelHeight: 9, RowLength: 4}, pointwise: {KernelHeight: 1, RowLength: 20}} {
		filter := nodes[index].Filter()
		for weights := range slices.Chunk(filter.Int8Weights, filter.FilterLen()) {
			assert.LessOrEqual(t, asm.ChainWeightBound(shape, (shape.StepCount()+3)/4, weights), float64(asm.MaxChainWeight))
		}
	}
}

func TestHigherBudgetsKeepMoreLayersInFloat32(t *testing.T) {
	model := newMobileNet(2)
	set := calibrateOnScenes(t, model, 64)
	var floatCounts []int
	for _, distance := range []float64{1e-2, 1e-4, 1e-12} {
		quantized, report, err := Quantize(model, Options{Calibration: set, MinCosine: 1 - distance})
		require.NoError(t, err)
		assert.GreaterOrEqual(t, report.Cosine, 1-distance)
		cosine, _ := compareOnReference(model, quantized)
		assert.Less(t, 1-cosine, 2*distance)
		floatCounts = append(floatCounts, countWeightTypes(quantized)[modelfmt.Float32])
	}
	assert.IsIncreasing(t, floatCounts)
}

// Each subset of int8 layers needs other tensor types, and a float32 layer may then have to read bytes.
func TestEveryMixOfWeightTypesMatchesTheReference(t *testing.T) {
	n := newTestNetwork(1)
	stem := n.addConvolution(0, 8, 3, 1, modelfmt.Identity)
	left, right := n.addConvolution(stem, 8, 3, 8, modelfmt.ReLU), n.addConvolution(stem, 8, 3, 2, modelfmt.HardSwish)
	model := n.buildModel(n.addConvolution(left, 8, 1, 1, modelfmt.Identity, right))
	set := calibrateOnScenes(t, model, 32)
	s, err := newGraphSearch(model, set.graph, nil)
	require.NoError(t, err)
	for subset := range 1 << len(s.layers) {
		filters := make([]*modelfmt.Filter, len(model.Nodes))
		for i, l := range s.layers {
			if subset>>i&1 == 1 {
				filters[l.nodeIndex] = l.versions[0].filter
			}
		}
		mixed := &modelfmt.Model{InputSize: model.InputSize, Graph: s.builder.buildGraph(filters)}
		require.NoError(t, mixed.ValidateGraph())
		_, snr := compareOnReference(model, mixed)
		assert.Greater(t, snr, 30.0, "subset %04b", subset)

		completed, _, err := WithImages(mixed, generateScenes(1, 16)...)
		require.NoError(t, err)
		assert.False(t, completed.HasWeights(modelfmt.Float32))
		_, snr = compareOnReference(model, completed)
		assert.Greater(t, snr, 25.0, "subset %04b, quantized again", subset)
	}
}

func TestEveryImageIsHeldOutOrAccumulated(t *testing.T) {
	n := newTestNetwork(1)
	model := n.buildModel(n.addConvolution(n.addGlobalMean(0), 2, 1, 1, modelfmt.Identity))
	const imageCount = 10 * maxHeldOutCount
	c := calibrateOnScenes(t, model, imageCount).graph
	c.moments[2].flushBatch()
	assert.Len(t, c.heldOut, imageCount/16)
	assert.Equal(t, (imageCount-len(c.heldOut))*(1+exposureCopyCount), c.moments[2].patchCount)
	assert.Equal(t, generateScenes(1, imageCount)[imageCount-15], c.heldOut[len(c.heldOut)-1])
}

func TestGraphsOfAnySizeAndNodeCountCalibrate(t *testing.T) {
	n := newTestNetwork(1)
	x := n.addGlobalMean(n.addConvolution(0, 4, 1, 1, modelfmt.Identity))
	for range modelfmt.MaxOutputs {
		x = n.Append(&modelfmt.Unary{Gains: []float32{-1.01}, Activation: modelfmt.Identity}, 4, x)
	}
	model := n.buildModel(n.addConvolution(x, 4, 1, 1, modelfmt.Identity))
	model.InputSize = modelfmt.Size{}
	set := calibrateOnScenes(t, model, 16)
	require.NoError(t, set.Add(image.NewRGBA(image.Rect(0, 0, 5000, 2))))
	assert.Equal(t, 2*maxGraphCropSide, set.graph.areas[0])
	quantized, _, err := Quantize(model, Options{Calibration: set})
	require.NoError(t, err)
	assert.False(t, quantized.HasWeights(modelfmt.Float32))
	_, snr := compareOnReference(model, quantized)
	assert.Greater(t, snr, 25.0)
}

func TestRangeClipsOnlyRareOutliers(t *testing.T) {
	h, random := newHistogram(2), rand.New(rand.NewPCG(1, 1))
	for range 1 << 20 {
		h.add([]float32{float32(random.ExpFloat64()), float32(min(12*random.Float64()-1, 4))})
	}
	// For an exponential distribution, the error r^2/(12*255^2) + 2*exp(-r) has its minimum at r = 11.2.
	assert.InDelta(t, 11.2, h.channels[0].selectRange().high, 1.5)
	assert.Zero(t, h.channels[0].selectRange().low)
	assert.InDelta(t, -1, h.channels[1].selectRange().low, 1e-3)
	assert.InDelta(t, 4, h.channels[1].selectRange().high, 0)
}

func TestInvalidGraphCalibrationIsRejected(t *testing.T) {
	model, blank := newMobileNet(1), image.NewRGBA(image.Rect(0, 0, testSide, testSide))
	_, _, err := Quantize(model, Options{})
	assert.ErrorIs(t, err, ErrNeedsImages)
	_, _, err = WithImages(model, generateScenes(1, 1)...)
	assert.ErrorIs(t, err, ErrNeedsImages)
	_, _, err = WithImages(model, blank, blank, blank)
	assert.ErrorIs(t, err, ErrNeedsImages)
	_, _, err = WithImages(model, image.NewRGBA(image.Rect(0, 0, 20, 20)))
	assert.ErrorContains(t, err, "takes only 12x12")
	set := calibrateOnScenes(t, model, 2)
	_, _, err = Quantize(model, Options{Calibration: set, MinCosine: 1.5})
	assert.ErrorContains(t, err, "MinCosine is 1.5")
	for _, other := range []*modelfmt.Model{newMobileNet(2), newShuffleNet(1), oneLayer()} {
		_, _, err = Quantize(other, Options{Calibration: set})
		assert.ErrorIs(t, err, errOtherModel)
	}

	n := newTestNetwork(1)
	overflow := n.Append(&modelfmt.Unary{Gains: []float32{1e15}, Activation: modelfmt.Squared}, 3, 0)
	overflow = n.Append(&modelfmt.Unary{Activation: modelfmt.Squared}, 3, overflow)
	_, _, err = WithImages(n.buildModel(n.addConvolution(overflow, 2, 1, 1, modelfmt.Identity)), generateScenes(1, 2)...)
	assert.ErrorContains(t, err, "node 2 (unary) gives NaN or infinity")
}
