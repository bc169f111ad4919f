package ort

import (
	"slices"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// A builder is a job.Builder for ONNX. Its current output is a matrix with one row per input, or NCHW if planar.
type builder struct {
	graph
	variant         Variant
	planar          bool
	hasQuantizeNode bool
}

func (b *builder) addQuantParams(c job.QuantParams) []string {
	return []string{addScalar(&b.graph, c.Scale), addScalar(&b.graph, c.ZeroPoint)}
}

func (b *builder) Dequantize(from job.QuantParams) {
	if from == (job.QuantParams{Scale: 1}) {
		b.addNode("", "Cast", nil, intAttribute("to", typeFloat))
		return
	}
	b.addNode("", "DequantizeLinear", b.addQuantParams(from))
}

func (b *builder) Quantize(to job.QuantParams) {
	b.addNode("", "QuantizeLinear", b.addQuantParams(to))
	b.hasQuantizeNode = true
}

func (b *builder) LogisticLUT(from job.QuantParams) {
	b.addNode(microsoftDomain, "QLinearSigmoid", append(b.addQuantParams(from), b.addQuantParams(job.LogisticQuantParams)...))
}

func (b *builder) transposeToNHWC() {
	b.addNode("", "Transpose", nil, intsAttribute("perm", 0, 2, 3, 1))
}

func (b *builder) flatten() {
	b.addNode("", "Flatten", nil)
	b.planar = false
}

// transposeEach transposes each consecutive matrix of rows by columns in values.
func transposeEach[T any](values []T, rows, columns int) []T {
	out := make([]T, len(values))
	for i, v := range values {
		start, offset := i-i%(rows*columns), i%(rows*columns)
		out[start+offset%columns*rows+offset/columns] = v
	}
	return out
}

func planarWeights[T float32 | int8](b *builder, s *job.Layer, weights []T) string {
	return addConstant(&b.graph, transposeEach(weights, job.Area(s.KernelSize), s.InputChannels), s.OutputChannels, s.InputChannels, s.KernelSize.Height, s.KernelSize.Width)
}

func windowAttributes(size, stride modelfmt.Size, pad modelfmt.Padding) []message {
	return []message{
		intsAttribute("kernel_shape", size.Height, size.Width),
		intsAttribute("strides", stride.Height, stride.Width),
		intsAttribute("pads", pad.Top, pad.Left, pad.Bottom, pad.Right),
	}
}

func (b *builder) ConvFloat32(s *job.Layer) {
	weights, biases := s.ScaledWeights(), addConstant(&b.graph, s.Biases, s.OutputChannels)
	if s.IsDense() {
		if b.planar {
			b.flatten()
			weights = transposeEach(weights, job.Area(s.KernelSize), s.InputChannels)
		}
		b.addNode("", "Gemm", []string{addConstant(&b.graph, weights, s.OutputChannels, s.FilterLen()), biases}, intAttribute("transB", 1))
	} else {
		b.addNode("", "Conv", []string{planarWeights(b, s, weights), biases}, windowAttributes(s.KernelSize, s.Stride, s.Padding)...)
	}
	b.addReLU(s)
}

func (b *builder) addReLU(s *job.Layer) {
	if s.Activation == modelfmt.ReLU {
		b.addNode("", "Relu", nil)
	}
}

func (b *builder) ConvInt8(s *job.Layer, in, out job.QuantParams) (isFloat bool) {
	if b.variant.QDQ {
		b.addDequantizedConv(s, in)
		return true
	}
	g := &b.graph
	scales, zeroPoints := addConstant(g, s.Scales, s.OutputChannels), addConstant(g, make([]int8, s.OutputChannels), s.OutputChannels)
	integerBiases := func() string { return addConstant(g, s.IntegerBiases(in), s.OutputChannels) }
	if !s.IsDense() {
		inputs := slices.Concat(b.addQuantParams(in), []string{planarWeights(b, s, s.Int8Weights), scales, zeroPoints}, b.addQuantParams(out))
		b.addNode("", "QLinearConv", append(inputs, integerBiases()), windowAttributes(s.KernelSize, s.Stride, s.Padding)...)
		return false
	}
	if b.planar {
		// ONNX Runtime keeps 8-bit tensors in NHWC internally, so this cancels its own transposition.
		b.transposeToNHWC()
		b.flatten()
	}
	weights := addConstant(g, transposeEach(s.Int8Weights, s.OutputChannels, s.FilterLen()), s.FilterLen(), s.OutputChannels)
	if b.variant.FloatOutput {
		// Per-channel zero points would cost an extra pass, so they are omitted.
		input := b.addQuantParams(in)
		b.addNode(microsoftDomain, "MatMulIntegerToFloat", []string{weights, input[0], scales, input[1], "", addConstant(g, s.Biases, s.OutputChannels)})
		b.addReLU(s)
		return true
	}
	b.addNode(microsoftDomain, "QGemm", slices.Concat(b.addQuantParams(in), []string{weights, scales, zeroPoints, integerBiases()}, b.addQuantParams(out)))
	return false
}

// addDequantizedConv adds a float convolution whose input and weights are dequantized.
func (b *builder) addDequantizedConv(s *job.Layer, in job.QuantParams) {
	g := &b.graph
	if s.IsDense() && b.planar {
		b.transposeToNHWC()
		b.flatten()
	}
	b.addNode("", "DequantizeLinear", b.addQuantParams(in))
	if !b.hasQuantizeNode {
		// OpenVINO selects int8 kernels only after a QuantizeLinear, so the pixels get a redundant one.
		b.Quantize(in)
		b.addNode("", "DequantizeLinear", b.addQuantParams(in))
	}
	input := g.currentOutput
	g.flush(input)
	operator, attributes := "Gemm", []message{intAttribute("transB", 1)}
	if s.IsDense() {
		g.currentOutput = addConstant(g, s.Int8Weights, s.OutputChannels, s.FilterLen())
	} else {
		operator, attributes = "Conv", windowAttributes(s.KernelSize, s.Stride, s.Padding)
		g.currentOutput = planarWeights(b, s, s.Int8Weights)
	}
	b.addNode("", "DequantizeLinear", []string{addConstant(g, s.Scales, s.OutputChannels)}, intAttribute("axis", 0))
	weights := g.currentOutput
	g.flush(weights)
	g.currentOutput = input
	b.addNode("", operator, []string{weights, addConstant(g, s.Biases, s.OutputChannels)}, attributes...)
	b.addReLU(s)
}

func (b *builder) Pool(s *job.Layer) {
	operator := map[modelfmt.PoolKind]string{modelfmt.MaxPool: "MaxPool", modelfmt.MeanPool: "AveragePool"}[s.Pool.Kind]
	kernelSize, stride, endPadding := s.PoolWindow()
	if s.Pool.Kind == modelfmt.MeanPool && kernelSize == s.Patches {
		b.addNode("", "GlobalAveragePool", nil)
		return
	}
	b.addNode("", operator, nil, windowAttributes(kernelSize, stride, modelfmt.Padding{Bottom: endPadding.Height, Right: endPadding.Width})...)
}

func (b *builder) Activate(s *job.Layer) {
	switch s.Activation {
	case modelfmt.Tanh:
		b.addNode("", "Tanh", nil)
	case modelfmt.Shrink:
		b.addNode("", "Shrink", nil, floatAttribute("lambd", s.Threshold), floatAttribute("bias", s.Threshold))
	case modelfmt.Softmax:
		b.addNode("", "Softmax", nil, intAttribute("axis", 1))
	default:
		b.addNode("", "Sigmoid", nil)
	}
}
