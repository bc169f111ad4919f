package runtime_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// graphGenerator builds a random branching graph. It runs each node on the reference as it goes, to keep values
// near 1 and to choose the quantization. Its own arithmetic is exact or coarsely rounded, so a seed gives the
// same graph on every architecture.
type graphGenerator struct {
	*rand.Rand
	graph   modelfmt.Graph
	values  []reference.Tensor
	pixels  []uint8
	useInt8 bool
}

func generateGraph(seed uint64, useInt8 bool) (*modelfmt.Model, []uint8) {
	g := &graphGenerator{Rand: rand.New(rand.NewPCG(seed, 12)), useInt8: useInt8}
	size, channelCount := modelfmt.Size{Height: 5 + g.IntN(20), Width: 5 + g.IntN(20)}, 1+2*g.IntN(2)
	for range size.Height * size.Width * channelCount {
		g.pixels = append(g.pixels, uint8(g.Uint32()))
	}
	g.graph, g.values = modelfmt.NewGraph(channelCount), []reference.Tensor{reference.FromPixels(size, channelCount, g.pixels)}
	last := g.addConvolution(0, 1, g.chooseChannelCount())
	for range 3 + g.IntN(8) {
		last = g.addRandomNode(last)
	}
	model := &modelfmt.Model{InputSize: size}
	model.Graph, _ = g.graph.Cut(last)
	return model, g.pixels
}

// newGraphGenerator returns a generator whose graph has only a random gray input.
func newGraphGenerator(seed uint64, size modelfmt.Size, useInt8 bool) *graphGenerator {
	g := &graphGenerator{Rand: rand.New(rand.NewPCG(seed, 13)), useInt8: useInt8}
	for range size.Height * size.Width {
		g.pixels = append(g.pixels, uint8(g.Uint32()))
	}
	g.graph, g.values = modelfmt.NewGraph(1), []reference.Tensor{reference.FromPixels(size, 1, g.pixels)}
	return g
}

func choose[T any](g *graphGenerator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *graphGenerator) chooseChannelCount() int {
	return choose(g, 1, 3, 8, 12, 16, 24, 32, 35, 56, 72)
}

func (g *graphGenerator) generateValues(count int, low, high float32) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = low + float32((high-low)*float32(g.IntN(257))/256)
	}
	return values
}

// roundUpMagnitude returns the power of two above the largest magnitude, from 1/16 on. Its odd threshold keeps
// common values, such as the bounds of an activation, from deciding it by their last bit.
func roundUpMagnitude(values []float64) float32 {
	return float32(math.Ldexp(1, int(math.Ceil(math.Log2(1.0123*max(slices.Max(values), -slices.Min(values), 0.06))))))
}

// add appends a node, and quantizes most tensors of an int8 graph.
func (g *graphGenerator) add(operator modelfmt.Operator, channelCount int, inputs ...int) int {
	index := g.graph.Append(operator, channelCount, inputs...)
	node := &g.graph.Nodes[index]
	node.Name = fmt.Sprint(operator.Opcode(), index)
	if g.useInt8 && g.IntN(6) > 0 {
		values := reference.RunNode(&g.graph, index, g.values).Values
		scale, count := roundUpMagnitude(values)/128, choose(g, 1, channelCount)
		node.Type, node.Scales = modelfmt.Uint8, g.generateValues(count, scale*0.75, scale*1.5)
		for range count {
			node.ZeroPoints = append(node.ZeroPoints, choose[uint8](g, 0, 100, 128, 140))
		}
		if len(inputs) > 0 && node.Filter() == nil && g.graph.Nodes[inputs[0]].Type == modelfmt.Uint8 && g.IntN(2) == 0 {
			g.inheritQuantization(node)
		}
	}
	g.values = append(g.values, reference.RunNode(&g.graph, index, g.values))
	return index
}

// inheritQuantization gives a node that moves values the quantization of its inputs, which makes it a copy.
func (g *graphGenerator) inheritQuantization(node *modelfmt.Node) {
	var inherited modelfmt.Quantization
	for _, input := range node.Inputs {
		for channel := range g.graph.Nodes[input].Channels {
			scale, zeroPoint := g.graph.Nodes[input].At(channel)
			inherited.Scales, inherited.ZeroPoints = append(inherited.Scales, scale), append(inherited.ZeroPoints, zeroPoint)
		}
	}
	if opcode := node.Operator.Opcode(); len(inherited.Scales) == node.Channels && opcode != modelfmt.OpUnary && opcode != modelfmt.OpNormalize {
		node.Quantization = inherited
	}
}

func (g *graphGenerator) generateFilter(input, groupCount, outputCount int, kernelSize modelfmt.Size, padding modelfmt.Padding) modelfmt.Filter {
	source := &g.graph.Nodes[input]
	f := modelfmt.Filter{
		Type: modelfmt.Float32, OutputChannels: outputCount, InputChannels: source.Channels / groupCount, KernelSize: kernelSize,
		Stride: modelfmt.Square(1), Padding: padding, Biases: g.generateValues(outputCount, -1, 1),
	}
	// Each limit suits another length of int16 chain, and the occasional outlier splits a chain or a step.
	limit, magnitude := choose(g, 127, 60, 30, 12), roundUpMagnitude(g.values[input].Values)
	weights := make([]int8, outputCount*f.FilterLen())
	for i := range weights {
		weights[i] = int8(g.IntN(2*limit+1) - limit)
		if g.IntN(300) == 0 {
			weights[i] = choose[int8](g, -127, 127)
		}
	}
	if source.Type == modelfmt.Uint8 {
		magnitude = 256
	}
	scale := 4 / (magnitude * float32(limit) * float32(math.Sqrt(float64(f.FilterLen()))))
	f.Scales = g.generateValues(outputCount, scale/2, scale)
	if g.useInt8 && source.Type == modelfmt.Uint8 && (input == 0 || g.IntN(8) > 0) {
		f.Type, f.Int8Weights = modelfmt.Int8, weights
	} else {
		for _, weight := range weights {
			f.Float32Weights = append(f.Float32Weights, float32(weight))
		}
	}
	for i := 0; padding != (modelfmt.Padding{}) && i < source.Channels; i++ {
		f.PadValues = append(f.PadValues, float32(g.IntN(int(max(magnitude, 1)))))
	}
	return f
}

// addConvolution adds a convolution. With a residual it keeps its input's size.
func (g *graphGenerator) addConvolution(input, groupCount, outputCount int, residual ...int) int {
	kernelSize := modelfmt.Size{Height: choose(g, 1, 1, 3, 3, 2, 5, 7), Width: choose(g, 1, 1, 3, 3, 2, 5, 7)}
	dilation := modelfmt.Size{Height: choose(g, 1, 1, 2), Width: choose(g, 1, 1, 2)}
	height, width := (kernelSize.Height-1)*dilation.Height, (kernelSize.Width-1)*dilation.Width
	padding := modelfmt.Padding{Top: height / 2, Bottom: height - height/2, Left: width / 2, Right: width - width/2}
	c := &modelfmt.Convolution{Filter: g.generateFilter(input, groupCount, outputCount, kernelSize, padding), Groups: groupCount, Dilation: dilation}
	c.Activation = choose(g, modelfmt.Identity, modelfmt.ReLU, modelfmt.Clip)
	if len(residual) == 0 {
		c.Stride = modelfmt.Size{Height: choose(g, 1, 1, 2), Width: choose(g, 1, 1, 2)}
		c.Activation = choose(g, c.Activation, c.Activation, modelfmt.HardSwish)
	}
	if c.Activation == modelfmt.Clip {
		c.Min, c.Max = -0.25, 0.75
	}
	return g.add(c, outputCount, append([]int{input}, residual...)...)
}

func (g *graphGenerator) addUnary(input int) int {
	channelCount := g.graph.Nodes[input].Channels
	gain := 1 / roundUpMagnitude(g.values[input].Values)
	u := &modelfmt.Unary{Gains: g.generateValues(choose(g, 1, channelCount), -3*gain, 3*gain), Offsets: g.generateValues(channelCount, -1, 1)}
	switch u.Activation = modelfmt.Identity + modelfmt.Activation(g.IntN(int(modelfmt.Log))); u.Activation {
	case modelfmt.Softmax:
		u.Activation = modelfmt.Identity
	case modelfmt.Clip:
		u.Min, u.Max = -0.5, 1
	case modelfmt.Shrink:
		u.Threshold = 0.25
	case modelfmt.PReLU:
		u.Slopes = g.generateValues(channelCount, -1, 1)
	case modelfmt.Sqrt, modelfmt.Reciprocal, modelfmt.Log:
		u.Offsets = g.generateValues(channelCount, 3.5, 5)
	}
	return g.add(u, channelCount, input)
}

func (g *graphGenerator) addPooling(input int) int {
	size := g.values[input].Size
	p := &modelfmt.Pooling{Kind: choose(g, modelfmt.MaxPool, modelfmt.MeanPool)}
	if g.IntN(3) == 0 {
		p.AdaptiveSize, p.Overlap = modelfmt.Size{Height: 1 + g.IntN(size.Height), Width: 1 + g.IntN(size.Width)}, g.IntN(2) == 0
	} else {
		p.KernelSize = modelfmt.Size{Height: 1 + g.IntN(min(size.Height, 3)), Width: 1 + g.IntN(min(size.Width, 3))}
		p.Stride, p.CeilMode, p.CountPadding = modelfmt.Size{Height: 1 + g.IntN(2), Width: 1 + g.IntN(3)}, g.IntN(2) == 0, g.IntN(2) == 0
		height, width := p.KernelSize.Height, p.KernelSize.Width
		p.Padding = modelfmt.Padding{Top: g.IntN(height), Bottom: g.IntN(height), Left: g.IntN(width), Right: g.IntN(width)}
	}
	return g.add(p, g.graph.Nodes[input].Channels, input)
}

// addBinary combines input with a tensor of the same shape or one that broadcasts.
func (g *graphGenerator) addBinary(input int) int {
	size, channelCount := g.values[input].Size, g.graph.Nodes[input].Channels
	kind, operand := choose(g, modelfmt.Multiply, modelfmt.Add+modelfmt.BinaryKind(g.IntN(6))), input
	switch g.IntN(4) {
	case 0:
		operand = g.add(&modelfmt.Reduce{Kind: modelfmt.ReduceMax}, 1, input)
	case 1, 2:
		cells := choose(g, modelfmt.Square(1), modelfmt.Square(1), modelfmt.Size{Height: size.Height, Width: 1}, modelfmt.Size{Height: 1, Width: size.Width})
		operand = g.add(&modelfmt.Pooling{Kind: modelfmt.MeanPool, AdaptiveSize: cells}, channelCount, input)
	}
	operand = g.addUnary(operand)
	if kind == modelfmt.Divide {
		operand = g.add(&modelfmt.Constant{Size: size, Values: g.generateValues(len(g.values[input].Values), 0.5, 2)}, channelCount)
		if node := &g.graph.Nodes[operand]; node.Type == modelfmt.Uint8 {
			node.ZeroPoints = make([]uint8, len(node.Scales))
		}
	} else if g.IntN(2) == 0 {
		input, operand = operand, input
	}
	return g.add(&modelfmt.Binary{Kind: kind}, channelCount, input, operand)
}

func (g *graphGenerator) addConcat(input int) int {
	var parts []int
	channelCount := 0
	for range 2 + g.IntN(2) {
		part := choose(g, input, -1, -1)
		if part < 0 {
			count := choose(g, 8, 16, 5)
			part = g.add(&modelfmt.Convolution{
				Filter: g.generateFilter(input, 1, count, modelfmt.Square(1), modelfmt.Padding{}), Groups: 1, Dilation: modelfmt.Square(1), Activation: modelfmt.ReLU,
			}, count, input)
		}
		parts, channelCount = append(parts, part), channelCount+g.graph.Nodes[part].Channels
	}
	return g.add(&modelfmt.Concat{}, channelCount, parts...)
}

func (g *graphGenerator) addSpatial(input int) int {
	size, channelCount := g.values[input].Size, g.graph.Nodes[input].Channels
	switch g.IntN(4) {
	case 0:
		height, width := min(size.Height, 3), min(size.Width, 3)
		padding := modelfmt.Padding{Top: g.IntN(height), Bottom: g.IntN(height), Left: g.IntN(width), Right: g.IntN(width)}
		return g.add(&modelfmt.Pad{Padding: padding, Mode: modelfmt.PadConstant + modelfmt.PadMode(g.IntN(3)), Value: 0.375}, channelCount, input)
	case 1:
		if size.Width*channelCount <= 200 {
			return g.add(&modelfmt.Reshape{InputSize: size, OutputSize: modelfmt.Size{Height: size.Height, Width: 1}}, size.Width*channelCount, input)
		}
	}
	r := &modelfmt.Resize{
		Interpolation: modelfmt.NearestFloor + modelfmt.Interpolation(g.IntN(4)), Coordinates: modelfmt.Asymmetric + modelfmt.Coordinates(g.IntN(3)),
		Size: modelfmt.Size{Height: 1 + g.IntN(20), Width: 1 + g.IntN(20)},
	}
	if max(size.Height, size.Width) < 10 && g.IntN(2) == 0 {
		r.Size, r.Factor = modelfmt.Size{}, modelfmt.Size{Height: 2, Width: 3}
	}
	return g.add(r, channelCount, input)
}

func (g *graphGenerator) addRandomNode(input int) int {
	channelCount := g.graph.Nodes[input].Channels
	divisor := 1 + g.IntN(channelCount)
	for channelCount%divisor != 0 {
		divisor--
	}
	if channelCount > 100 {
		return g.addConvolution(input, 1, g.chooseChannelCount())
	}
	switch g.IntN(14) {
	case 0:
		return g.addConvolution(input, 1, g.chooseChannelCount())
	case 1:
		return g.addConvolution(input, divisor, divisor*choose(g, 1, 2, 3, 8))
	case 2, 3:
		return g.addConvolution(input, channelCount, channelCount)
	case 4:
		return g.addConvolution(g.addUnary(input), choose(g, 1, channelCount), channelCount, input)
	case 5:
		return g.addUnary(input)
	case 6:
		return g.addPooling(input)
	case 7:
		return g.addBinary(input)
	case 8:
		return g.addConcat(input)
	case 9:
		shuffle := g.Perm(channelCount)
		indices := choose(g, shuffle, slices.Sorted(slices.Values(shuffle))[channelCount/3:])
		return g.add(&modelfmt.Gather{Indices: indices}, len(indices), input)
	case 10:
		return g.addSpatial(input)
	case 11:
		return g.add(&modelfmt.Reduce{Kind: choose(g, modelfmt.ReduceSum, modelfmt.ReduceMax)}, divisor, input)
	case 12:
		n := choose(g, modelfmt.Normalize{Kind: modelfmt.NormalizeSoftmax}, modelfmt.Normalize{Kind: modelfmt.NormalizeLogSoftmax},
			modelfmt.Normalize{Kind: modelfmt.NormalizeL2, Epsilon: 0.25})
		return g.add(&n, channelCount, input)
	}
	layer := &modelfmt.ConvPool{Filter: g.generateFilter(input, 1, 11, modelfmt.Square(1), modelfmt.Padding{}), Activation: modelfmt.Tanh}
	if g.useInt8 && layer.Type == modelfmt.Float32 { // It would not be exact.
		return g.addUnary(input)
	}
	index := g.add(layer, 11, input)
	if node := &g.graph.Nodes[index]; node.Type == modelfmt.Uint8 {
		node.Scales, node.ZeroPoints = node.Scales[:1], node.ZeroPoints[:1]
	}
	return index
}
