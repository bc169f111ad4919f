package runtime

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// convolutionOperator runs a Convolution node as an indirect GEMM, or a depthwise loop, with a fused epilogue.
// Tables of offsets locate each pixel and each tap, so the input is read in place.
type convolutionOperator struct {
	*modelfmt.Convolution
	// residual may be nil.
	input, residual, output *tensor
	executor                *executor
	// The weights are packed for the first input size that needs them. packWinograd is nil unless the geometry allows it.
	packWeights  func() *asm.ConvWeights
	packWinograd func() *asm.WinogradConvWeights
	weights      *asm.ConvWeights
	// winograd runs the current size if its weights are set.
	winograd winogradConvolution
	pipelineStage
	pipeline pipelineJob
	// hasPackedRows is set if a whole row of the kernel is one tap.
	hasPackedRows bool
	// padPixel holds the stored pad values, and padRow repeats it across the padded input.
	padPixel, padRow []uint8

	plan    asm.ConvPlan
	buffers asm.ConvBuffers
	// offsets has one element for each output pixel of each image or, in a pipeline, of one row.
	offsets []asm.PixelOffsets
	// blockLen is the pixels that go through every panel before the next ones do.
	blockLen int
	cost     int64

	// The current run has pixelCount pixels. Its tasks divide them, or else the panels.
	pixelCount, taskCount int
	splitsPanels          bool
}

// A block's input and output stay in a 32 KiB L1 cache, unless it would be too short to repay loading the weights.
const (
	convBlockBytes  = 24 << 10
	minConvBlockLen = 64
)

func (c *compiler) addConvolution(node *modelfmt.Node, spec *modelfmt.Convolution) *tensor {
	// One to three channels would fill little of a step, so the pixels of a kernel row share steps.
	o := &convolutionOperator{Convolution: spec, executor: c.executor, hasPackedRows: node.Inputs[0] == 0 && spec.Groups == 1 && spec.Dilation.Width == 1}
	inputLayout := c.getNativeLayout(spec.Type == modelfmt.Float32)
	inputLayout.isPacked = o.hasPackedRows
	o.input = c.getStoredValues(node.Inputs[0], inputLayout)
	tensors := []*tensor{o.input}
	if len(node.Inputs) == 2 {
		o.residual = c.getInput(node.Inputs[1])
		tensors = append(tensors, o.residual)
	}
	if border, pad := &o.input.border, spec.Padding; pad != (modelfmt.Padding{}) {
		border.Top, border.Bottom = max(border.Top, pad.Top), max(border.Bottom, pad.Bottom)
		border.Left, border.Right = max(border.Left, pad.Left), max(border.Right, pad.Right)
		o.padPixel = o.input.encodePixel(func(channel int) float32 { return spec.PadValues[channel] })
	}
	o.output, o.pipeline.last = c.newResult(node), o
	cache, kernel, graphKernel := c.weights, c.kernel, c.graphKernel
	o.packWeights = func() *asm.ConvWeights {
		return getPackedWeights(cache, kernel, &spec.Filter, func() *asm.ConvWeights { return graphKernel.PackConv(o.describe(cache)) })
	}
	// A float32 convolution of an int8 graph must round as docs/format.md specifies.
	if isWinogradCandidate(spec) && !o.hasPackedRows && (spec.Type == modelfmt.Int8 || !c.isExact) {
		o.winograd.convolutionOperator, o.input.overreadPixels = o, maxWinogradBlockColumns
		o.packWinograd = func() *asm.WinogradConvWeights {
			return getPackedWeights(cache, kernel, &spec.Filter, func() *asm.WinogradConvWeights { return graphKernel.PackWinogradConv(o.describe(cache)) })
		}
	} else {
		o.packWeights()
	}
	c.addStep(o, append(tensors, o.output)...)
	return o.output
}

// describe folds the residual's and the output's quantization into the epilogue, as docs/format.md specifies.
// The float32 conversions prevent fused multiply-adds, which would change the last bit on arm64.
// The result uses the scratch memory of cache, whose mutex the caller holds.
func (o *convolutionOperator) describe(cache *weightCache) *asm.ConvSpec {
	s := &asm.ConvSpec{
		OutputChannels: o.OutputChannels, InputChannels: o.InputChannels, Groups: o.Groups,
		KernelHeight: o.KernelSize.Height, KernelWidth: o.KernelSize.Width, Int8Weights: o.Int8Weights, Float32Weights: o.Float32Weights,
		FloatOutput: o.output.isFloat, FloatResidual: o.residual != nil && o.residual.isFloat,
	}
	if o.hasPackedRows {
		s.InputChannels, s.KernelWidth = s.InputChannels*s.KernelWidth, 1
	}
	low, high, isClamp := o.Bounds()
	allocate := func(index int) []float32 {
		cache.epilogueScratch[index] = slices.Grow(cache.epilogueScratch[index], len(o.Scales))
		return cache.epilogueScratch[index]
	}
	s.Scales, s.Biases = allocate(0), allocate(1)
	if isClamp {
		s.Min, s.Max = allocate(2), allocate(3)
	} else {
		s.GateShifts, s.Offsets = allocate(2), allocate(3)
	}
	for channel, scale := range o.Scales {
		gain, zeroPoint := o.output.getQuantization(channel)
		bias := o.Biases[channel]
		if o.residual != nil {
			residualScale, residualOffset := o.residual.getDequantization(channel)
			s.ResidualScales, bias = append(s.ResidualScales, residualScale*gain), bias+residualOffset
		}
		if isClamp {
			s.Min = append(s.Min, o.quantizeBound(float32(low*gain)+zeroPoint))
			s.Max = append(s.Max, o.quantizeBound(float32(high*gain)+zeroPoint))
		} else { // HardSwish multiplies two factors, each of which takes the square root of the gain.
			gain = float32(math.Sqrt(float64(gain / 6)))
			s.GateShifts, s.Offsets, zeroPoint = append(s.GateShifts, 3*gain), append(s.Offsets, zeroPoint), 0
		}
		s.Scales, s.Biases = append(s.Scales, scale*gain), append(s.Biases, float32(bias*gain)+zeroPoint)
	}
	return s
}

// quantizeBound returns the stored value of a clamp's bound.
func (o *convolutionOperator) quantizeBound(bound float32) float32 {
	if o.output.isFloat {
		return bound
	}
	return roundToUint8(bound)
}

func roundToUint8(value float32) float32 {
	return float32(math.RoundToEven(float64(min(max(value, 0), math.MaxUint8))))
}

func (o *convolutionOperator) reshape(imageCount int) (int64, error) {
	in, out := o.input, o.output
	o.buffers = asm.ConvBuffers{Input: in.data, Output: out.data}
	if o.residual != nil {
		o.buffers.Residual = o.residual.data
	}
	if o.padPixel != nil {
		o.padRow = resizeBuffer(o.padRow, (o.Padding.Left+in.size.Width+o.Padding.Right)*in.pixelStride)
		for offset := 0; offset < len(o.padRow); offset += in.pixelStride {
			copy(o.padRow[offset:], o.padPixel)
		}
	}
	o.offsets, o.winograd.weights = o.offsets[:0], nil
	if o.packWinograd != nil && fillsWinogradTiles(out.size, in.isFloat) {
		o.winograd.weights = o.packWinograd()
	}
	if o.winograd.weights != nil {
		o.cost = o.winograd.listBlocks(imageCount)
		return o.cost, nil
	}
	o.weights = o.packWeights()
	taps := asm.TapLayout{RowStride: o.Dilation.Height * in.rowStride, ColumnStride: o.Dilation.Width * in.pixelStride}
	taps.LeadingZeroTaps, taps.TrailingZeroTaps = o.countZeroTaps()
	o.plan.Prepare(o.weights, taps)
	o.blockLen = max(convBlockBytes/(in.pixelStride*o.Stride.Width+out.pixelStride), minConvBlockLen) &^ (asm.TileRows - 1)
	if o.isPipelined() {
		o.prepareStage(taps)
	} else {
		o.listPixels(imageCount)
	}
	o.executor.scheduler.reserveScratch(o.plan.GetScratchBytes(o.offsets, o.blockLen))
	o.cost = int64(out.rowRange.len()*out.size.Width) * int64(o.weights.EstimateCost())
	return o.cost, nil
}

func (o *convolutionOperator) listPixels(imageCount int) {
	in, out := o.input, o.output
	o.offsets = slices.Grow(o.offsets, imageCount*out.rowRange.len()*out.size.Width)
	for image := range imageCount {
		for y := out.rowRange.first; y < out.rowRange.end; y++ {
			input := in.getOffset(image, y*o.Stride.Height-o.Padding.Top, -o.Padding.Left)
			for x := range out.size.Width {
				o.offsets = append(o.offsets, o.locatePixel(input+x*o.Stride.Width*in.pixelStride, image, y, x))
			}
		}
	}
}

// locatePixel returns the offsets of an output position whose input is at inputOffset.
func (o *convolutionOperator) locatePixel(inputOffset, image, y, x int) asm.PixelOffsets {
	offsets := asm.PixelOffsets{Input: int32(inputOffset), Output: int32(o.output.getOffset(image, y, x))}
	if o.residual != nil {
		offsets.Residual = int32(o.residual.getOffset(image, y, x))
	}
	return offsets
}

func (o *convolutionOperator) run(x *executor) {
	if o.isPipelined() {
		if o.output.ringRowCount == 0 {
			o.pipeline.run(x)
		}
		return
	}
	o.fillBorders(x.imageCount)
	if o.winograd.weights != nil {
		o.winograd.run(x)
		return
	}
	o.pixelCount = x.imageCount * o.output.rowRange.len() * o.output.size.Width
	// Each thread should read only its own part of whichever is larger: the activations or the weights.
	o.splitsPanels = o.pixelCount < o.OutputChannels && o.pixelCount <= 2*minConvBlockLen && o.weights.PanelCount() > 1
	maxTaskCount := (o.pixelCount + asm.TileRows - 1) / asm.TileRows
	if o.splitsPanels {
		maxTaskCount = o.weights.PanelCount()
	}
	o.taskCount = x.scheduler.countTasks(o.cost*int64(x.imageCount), maxTaskCount)
	x.scheduler.runTasks(o, o.taskCount)
}

func (o *convolutionOperator) runTask(w *worker, taskIndex int, _ *outputBuffer) {
	pixels, panels := indexRange{0, o.pixelCount}, indexRange{0, o.weights.PanelCount()}
	if o.splitsPanels {
		panels = divideRange(panels.end, 1, taskIndex, o.taskCount)
	} else {
		pixels = divideRange(pixels.end, asm.TileRows, taskIndex, o.taskCount)
	}
	for first := pixels.first; first < pixels.end; first += o.blockLen {
		w.graph.Convolve(&o.plan, &o.buffers, o.offsets[first:min(first+o.blockLen, pixels.end)], panels.first, panels.end)
	}
}
