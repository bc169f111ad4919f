package asm

import (
	"math"
	"slices"
	"sync"
)

// ConvSpec describes a convolution and its epilogue. For output channel c the microkernels compute, in float32,
//
//	v = fma(accumulator, Scales[c], Biases[c])
//	v = fma(residual, ResidualScales[c], v)                            if there is a residual
//	v = clamp(v, Min[c], Max[c])                                       if Min is set
//	v = v * clamp(v + GateShifts[c], 0, 2*GateShifts[c]) + Offsets[c]  if GateShifts is set
//
// and store v, or round it to the nearest even integer and saturate it to a byte.
type ConvSpec struct {
	// InputChannels counts the channels of one group.
	OutputChannels, InputChannels, Groups int
	KernelHeight, KernelWidth             int
	// One of the two holds the weights, as [output channel][row][column][input channel].
	Int8Weights    []int8
	Float32Weights []float32

	Scales, Biases, ResidualScales, Min, Max, GateShifts, Offsets []float32
	FloatResidual, FloatOutput                                    bool
}

func (s *ConvSpec) getTapCount() int { return s.KernelHeight * s.KernelWidth }

func (s *ConvSpec) isDepthwise() bool {
	return s.Groups == s.OutputChannels && s.InputChannels == 1 && s.Groups > 1
}

// PackConv packs a convolution. Accumulation is exact for all int8 weights in [-127, 127].
func (k *Kernel) PackConv(spec *ConvSpec) *ConvWeights {
	packer := convPackers.Get().(*convPacker)
	packer.kernel, packer.spec = k, spec
	defer func() {
		packer.spec = nil
		convPackers.Put(packer)
	}()
	return packer.packPanels(packer.selectKernels())
}

// packPanels takes the results of selectKernels.
func (c *convPacker) packPanels(kernels *convKernels, packPanel func(*convPanel) *convKernels) *ConvWeights {
	k, spec := c.kernel, c.spec
	w := &ConvWeights{
		kernelWidth: spec.KernelWidth, tapCount: spec.getTapCount(), inputBytes: getElementBytes(spec.Float32Weights != nil || c.readsAccumulators),
		outputBytes: getElementBytes(spec.FloatOutput), widensInput: kernels == &k.graph.int16, prefetches: kernels.prefetches,
	}
	if spec.ResidualScales != nil {
		w.residualBytes = getElementBytes(spec.FloatResidual)
	}
	needsClamp := false
	w.panels = c.panels[:0]
	for first := 0; first < spec.OutputChannels; {
		p := convPanel{first: first, width: c.selectWidth(first, kernels)}
		p.parameters = MakeAligned[uint32](parameterRowCount * p.width)
		selected := packPanel(&p)
		p.convPair = selected.byWidth[p.width/ChannelAlignment-1]
		if count := len(w.panels); count > 0 && slices.Equal(p.steps, w.panels[count-1].steps) {
			p.steps = w.panels[count-1].steps
		}
		needsClamp = c.packParameters(&p) || needsClamp
		if selected == &k.graph.chainedDepthwise && k.pairsDepthwiseTaps {
			deinterleaveParameters(p.parameters)
		}
		c.markBounded(&p)
		w.panels, first = append(w.panels, p), first+p.width
	}
	c.panels, w.panels = w.panels, slices.Clone(w.panels)
	clear(c.panels)
	for flag, isSet := range map[int]bool{
		uint8ResidualFlag: w.residualBytes == 1, float32ResidualFlag: w.residualBytes == 4, clampFlag: needsClamp,
		hardSwishFlag: spec.GateShifts != nil, float32OutputFlag: spec.FloatOutput,
	} {
		if isSet {
			w.flags |= flag
		}
	}
	return w
}

func getElementBytes(isFloat bool) int {
	if isFloat {
		return 4
	}
	return 1
}

// convPacker packs one convolution, a panel at a time. Its slices are scratch memory.
type convPacker struct {
	kernel *Kernel
	spec   *ConvSpec
	// readsAccumulators packs only the epilogue.
	readsAccumulators bool
	// words holds a panel's weights as [step][channel], and steps locates each step's inputs.
	words  []uint32
	steps  []convStep
	loads  []chainLoad
	panels []convPanel
	row    []uint32
	// orders holds the steps in chains of each length.
	orders [maxConvChainLength][]int32
}

// convPackers lets the layers of a model share scratch memory, which would otherwise exceed the packed weights.
var convPackers = sync.Pool{New: func() any { return new(convPacker) }}

// selectKernels returns the microkernels that bound a panel's width, and the function that packs a panel and
// returns those that run it.
func (c *convPacker) selectKernels() (*convKernels, func(*convPanel) *convKernels) {
	graph := &c.kernel.graph
	switch isFloat := c.spec.Float32Weights != nil; {
	case c.spec.isDepthwise() && isFloat:
		return &graph.float32Depthwise, c.packFloat32Depthwise
	case c.spec.isDepthwise() && c.kernel.signMask != 0:
		return &graph.int8Depthwise, c.packGroupedDepthwise
	case c.spec.isDepthwise() && c.isChainedDepthwise():
		return &graph.chainedDepthwise, c.packChainedDepthwise
	case c.spec.isDepthwise():
		return &graph.int8Depthwise, c.packInt8Depthwise
	case isFloat:
		return &graph.float32, c.packFloat32
	case c.prefersInt16():
		return &graph.int16, c.packInt16
	}
	return &graph.int8[0], c.packInt8
}

// selectWidth returns the width of the panel that starts at output channel first. A panel reads the inputs of
// every group that it overlaps, so it is as narrow as possible where it must overlap several.
func (c *convPacker) selectWidth(first int, kernels *convKernels) int {
	s, maxCount := c.spec, len(kernels.byWidth)
	count := ceilDiv(s.OutputChannels-first, ChannelAlignment)
	if s.Groups > 1 && !s.isDepthwise() {
		groupOutputs := s.OutputChannels / s.Groups
		count = max((groupOutputs-first%groupOutputs)/ChannelAlignment, 1)
	}
	if maxCount > 2 && count == maxCount+1 && (s.Float32Weights != nil || !s.isDepthwise()) {
		return 2 * ChannelAlignment // a last panel of one vector would be bound by latency or loads
	}
	return min(count, maxCount) * ChannelAlignment
}

// countPanelInputs returns the input channels of all groups that a panel overlaps.
func (c *convPacker) countPanelInputs(p *convPanel) int {
	groupOutputs, last := c.spec.OutputChannels/c.spec.Groups, min(p.first+p.width, c.spec.OutputChannels)-1
	return (last/groupOutputs + 1 - p.first/groupOutputs) * c.spec.InputChannels
}

// gatherWords fills c.words and c.steps from the weights of a panel that is not depthwise.
func gatherWords[T int8 | float32](c *convPacker, p *convPanel, weights []T, inputsPerStep int) {
	s := c.spec
	groupOutputs, channelCount := s.OutputChannels/s.Groups, min(p.width, s.OutputChannels-p.first)
	p.firstInput, p.stepBytes = p.first/groupOutputs*s.InputChannels, stepBytes
	stepsPerTap := ceilDiv(c.countPanelInputs(p), inputsPerStep)
	c.steps = c.steps[:0]
	for tap := range s.getTapCount() {
		for step := range stepsPerTap {
			c.steps = append(c.steps, convStep{tap: int32(tap), offset: int32(step * stepBytes)})
		}
	}
	c.words = slices.Grow(c.words[:0], len(c.steps)*p.width)[:len(c.steps)*p.width]
	clear(c.words)
	c.row = slices.Grow(c.row[:0], stepsPerTap)
	row := c.row[:stepsPerTap]
	for channel := range channelCount {
		firstInput := (p.first+channel)/groupOutputs*s.InputChannels - p.firstInput
		clear(row)
		for tap := range s.getTapCount() {
			copy(Reinterpret[T](row)[firstInput:], weights[((p.first+channel)*s.getTapCount()+tap)*s.InputChannels:][:s.InputChannels])
			words := c.words[tap*stepsPerTap*p.width+channel:]
			for step, word := range row {
				words[step*p.width] = word
			}
		}
	}
}

func (c *convPacker) packFloat32(p *convPanel) *convKernels {
	gatherWords(c, p, c.spec.Float32Weights, 1)
	c.removeZeroSteps(p.width)
	p.steps, p.weights = slices.Clone(c.steps), MakeAligned[uint32](len(c.words))
	copy(p.weights, c.words)
	return &c.kernel.graph.float32
}

// removeZeroSteps removes the steps after the first whose weights are all zero, as half of a triangular matrix's are.
func (c *convPacker) removeZeroSteps(width int) {
	count := 1
	for step := 1; step < len(c.steps); step++ {
		if words := c.words[step*width:][:width]; slices.Max(words) != 0 {
			c.steps[count] = c.steps[step]
			copy(c.words[count*width:], words)
			count++
		}
	}
	c.steps, c.words = c.steps[:count], c.words[:count*width]
}

// packParameters fills the panel's parameters, and reports whether its results need the clamp.
func (c *convPacker) packParameters(p *convPanel) (needsClamp bool) {
	s := c.spec
	floats, filterLen := Reinterpret[float32](p.parameters), s.getTapCount()*s.InputChannels
	for i := range min(p.width, s.OutputChannels-p.first) {
		channel := p.first + i
		set := func(row int, values []float32) {
			if values != nil {
				floats[row*p.width+i] = values[channel] + 0 // x86 and ARM would clamp -0 differently
			}
		}
		set(scaleRow, s.Scales)
		set(biasRow, s.Biases)
		set(residualScaleRow, s.ResidualScales)
		set(minRow, s.Min)
		set(maxRow, s.Max)
		set(gateShiftRow, s.GateShifts)
		set(gateOffsetRow, s.Offsets)
		if s.GateShifts != nil {
			floats[gateLimitRow*p.width+i] = 2 * s.GateShifts[channel]
		}
		if c.kernel.signMask != 0 && s.Int8Weights != nil {
			for _, weight := range s.Int8Weights[channel*filterLen:][:filterLen] {
				p.parameters[initialRow*p.width+i] += uint32(int32(weight) * int32(c.kernel.signMask))
			}
		}
		needsClamp = needsClamp || s.Min != nil && !s.isClampRedundant(channel)
	}
	return needsClamp
}

// isClampRedundant reports whether a channel's results are the same without the clamp: because it is unbounded,
// or because the store saturates to the same range and no result can overflow its conversion to int32.
func (s *ConvSpec) isClampRedundant(channel int) bool {
	if s.FloatOutput {
		return s.Min[channel] == -math.MaxFloat32 && s.Max[channel] == math.MaxFloat32
	}
	if s.Int8Weights == nil || s.FloatResidual || s.Min[channel] > 0 || s.Max[channel] < math.MaxUint8 {
		return false
	}
	magnitude := func(x float32) float64 { return math.Abs(float64(x)) }
	bound := magnitude(s.Scales[channel])*math.MaxUint8*math.MaxInt8*float64(s.getTapCount()*s.InputChannels) + magnitude(s.Biases[channel])
	if s.ResidualScales != nil {
		bound += magnitude(s.ResidualScales[channel]) * math.MaxUint8
	}
	return bound < 1<<30
}
