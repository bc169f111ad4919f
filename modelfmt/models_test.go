package modelfmt

import (
	"image"
	"math/rand/v2"
)

func generateSlice[T any](length int, next func() T) []T {
	values := make([]T, length)
	for i := range values {
		values[i] = next()
	}
	return values
}

// addWeights gives a filter's shape seeded weights, scales and biases.
func addWeights(f Filter) Filter {
	random := rand.New(rand.NewPCG(uint64(f.OutputChannels), uint64(f.FilterLen())))
	nextWeight := func() int8 { return int8(random.IntN(255) - 127) }
	if f.Type == Int8 {
		f.Int8Weights = generateSlice(f.OutputChannels*f.FilterLen(), nextWeight)
	} else {
		f.Float32Weights = generateSlice(f.OutputChannels*f.FilterLen(), func() float32 { return float32(nextWeight()) / 7 })
	}
	f.Scales = generateSlice(f.OutputChannels, func() float32 { return random.Float32() / 10000 })
	f.Biases = generateSlice(f.OutputChannels, func() float32 { return random.Float32() - 0.5 })
	return f
}

// addKnownAnswer adds a known answer of the right shape. Only the runtime can tell that its codes are wrong.
func addKnownAnswer(m *Model) *Model {
	random, size := rand.New(rand.NewPCG(1, 2)), m.MinInputSize()
	sizes, err := m.InferSizes(nil, size)
	if err != nil {
		panic(err)
	}
	valueCount := 0
	for _, output := range m.Outputs {
		valueCount += int(sizes[output].countValues(m.Nodes[output].Channels))
	}
	m.Known = KnownAnswer{Size: size, Noise: Noise{Seed: 7, Min: 1, Max: 9}, CodeGap: 2}
	m.Known.Pixels = generateSlice(int(size.countValues(m.InputChannels())), func() uint8 { return uint8(random.Uint32()) })
	m.Known.Codes = m.Known.SampleCodes(generateSlice(valueCount, random.Float32))
	return m
}

// newChainModel returns a model of gray pixels in which each operator reads the one before it. It has no known answer.
func newChainModel(channelCount int, operators ...Operator) *Model {
	m := &Model{Graph: NewGraph(1)}
	for index, operator := range operators {
		m.Outputs = []int{m.Append(operator, channelCount, index)}
	}
	return m
}

func newOneLayerModel(weightType DataType, side, unitCount int) *Model {
	filter := addWeights(Filter{Type: weightType, OutputChannels: unitCount, KernelSize: Square(side), InputChannels: 1, Stride: Square(side)})
	return addKnownAnswer(newChainModel(unitCount, &ConvPool{Filter: filter, Activation: Logistic}))
}

// newGraphModel returns a model that has every operator and sets every field somewhere. Each node is named.
func newGraphModel() *Model {
	m := &Model{
		Name: "évery field", InputSize: Size{12, 13}, Graph: NewGraph(3),
		Preprocessing: Preprocessing{
			Crop: image.Rect(1, 2, 30, 40), Resize: Size{12, 13}, ResizeMode: ResizeCrop, Invert: true, Normalize: DefaultNormalization(),
		},
		Labels: []string{"cat", "犬"}, Metadata: []Property{{"key", "value"}},
	}
	m.Nodes[0].Name = "input"
	addNode := func(name string, operator Operator, channelCount int, inputNames ...string) *Node {
		node := &m.Nodes[m.Append(operator, channelCount)]
		node.Name = name
		for _, inputName := range inputNames {
			node.Inputs = append(node.Inputs, m.FindTensor(inputName))
		}
		return node
	}
	node := addNode("conv-pool", &ConvPool{
		Filter: addWeights(Filter{
			Type: Int8, OutputChannels: 4, KernelSize: Size{2, 5}, InputChannels: 3, Stride: Size{1, 2},
			Padding: Padding{1, 2, 3, 4}, PadValues: []float32{10, 20, 255},
		}),
		Activation: Shrink, Threshold: 0.25, Pool: Pool{Kind: MaxPool, KernelSize: Size{3, 2}, Stride: Size{4, 1}, CeilMode: true},
	}, 4, "input")
	node.Type, node.Quantization = Uint8, Quantization{[]float32{0.04}, []uint8{100}}
	node = addNode("convolution", &Convolution{
		Filter: addWeights(Filter{
			Type: Int8, OutputChannels: 4, KernelSize: Size{3, 2}, InputChannels: 2, Stride: Square(1),
			Padding: Padding{0, 3, 2, 0}, PadValues: []float32{100, 101, 102, 103},
		}),
		Groups: 2, Dilation: Size{1, 3}, Activation: Clip, Min: -5, Max: 6,
	}, 4, "conv-pool", "conv-pool")
	node.Type, node.Quantization = Uint8, Quantization{[]float32{0.05, 0.06, 0.07, 0.08}, []uint8{110, 90, 80, 70}}
	addNode("pointwise", &Convolution{
		Filter: addWeights(Filter{Type: Float32, OutputChannels: 6, KernelSize: Square(1), InputChannels: 4, Stride: Square(1)}),
		Groups: 1, Dilation: Square(1), Activation: HardSwish,
	}, 6, "convolution")
	addNode("pooling", &Pooling{
		Kind: MeanPool, KernelSize: Size{3, 2}, Stride: Size{1, 2}, Padding: Padding{Top: 2, Left: 1}, CountPadding: true,
	}, 6, "pointwise")
	addNode("global", &Pooling{Kind: MaxPool, AdaptiveSize: Square(1), Overlap: true}, 6, "pooling")
	addNode("shrink", &Unary{Activation: Shrink, Threshold: 0.01}, 6, "global")
	addNode("binary", &Binary{Kind: Subtract}, 6, "pooling", "shrink")
	addNode("unary", &Unary{
		Gains: []float32{1, 2, 3, 4, 5, 6}, Offsets: []float32{0.1}, Activation: PReLU, Slopes: []float32{0.25},
	}, 6, "binary")
	addNode("concat", &Concat{}, 12, "unary", "pooling")
	addNode("gather", &Gather{Indices: []int{11, 0, 3, 3}}, 4, "concat")
	addNode("pad", &Pad{Padding: Padding{1, 2, 0, 3}, Mode: PadConstant, Value: 0.5}, 4, "gather")
	addNode("upsample", &Resize{Factor: Size{2, 3}, Interpolation: NearestHalfDown, Coordinates: AlignCorners}, 4, "pad")
	addNode("resize", &Resize{Size: Size{3, 4}, Interpolation: Bilinear, Coordinates: HalfPixel}, 4, "upsample")
	addNode("reshape", &Reshape{InputSize: Size{3, 4}, OutputSize: Size{4, 2}}, 6, "resize")
	addNode("reduce", &Reduce{Kind: ReduceMax}, 2, "reshape")
	addNode("constant", &Constant{Size: Size{1, 2}, Values: []float32{0.5, -0.25}}, 1)
	addNode("sum", &Binary{Kind: Add}, 2, "reduce", "constant")
	addNode("normalize", &Normalize{Kind: NormalizeL2, Epsilon: 1e-6}, 2, "sum")
	m.Outputs = []int{m.FindTensor("normalize"), m.FindTensor("concat")}
	return addKnownAnswer(m)
}

func getNode(m *Model, name string) *Node { return &m.Nodes[m.FindTensor(name)] }
