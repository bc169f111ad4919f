package asm

import (
	"cmp"
	"math"
)

// ConvWeights is a convolution's weights and epilogue, packed for one kernel. It is immutable.
type ConvWeights struct {
	panels []convPanel
	flags  int
	// kernelWidth converts a step's tap, of tapCount, to a row and a column.
	kernelWidth, tapCount int
	// These are element sizes.
	inputBytes, outputBytes, residualBytes int
	// widensInput is set if the microkernels read a copy of the input as int16.
	widensInput bool
	// prefetches is set if the microkernels read convArgs.prefetchAddress.
	prefetches bool
}

// convPanel computes output channels [first, first+width).
type convPanel struct {
	convPair
	first, width int
	// flags is added to those of the whole convolution.
	flags int
	// firstInput is the lowest input channel that the panel reads, and stepBytes the bytes that a step reads.
	firstInput, stepBytes int
	// steps has one element for each step offset, so its length is a multiple of the microkernel's tap count.
	steps               []convStep
	weights, parameters []uint32
}

// convStep locates the inputs of one step: a tap of the kernel, and a byte offset from channel firstInput there.
type convStep struct{ tap, offset int32 }

// PanelCount returns the number of groups of output channels that can be computed independently.
func (w *ConvWeights) PanelCount() int { return len(w.panels) }

// EstimateCost estimates the number of vector instructions for one pixel.
func (w *ConvWeights) EstimateCost() (cost int) {
	for _, p := range w.panels {
		cost += (2*len(p.weights) + 4*p.width) / ChannelAlignment
	}
	return cost
}

// ConvPlan is a ConvWeights with the step offsets for one input layout.
type ConvPlan struct {
	weights *ConvWeights
	taps    TapLayout
	offsets []int32
	panels  []panelPlan
	// extent is the input bytes that a pixel spans in all panels.
	extent int
}

type panelPlan struct {
	// first is the index in ConvPlan.offsets of the panel's steps, and extent the input bytes that a pixel spans.
	first, extent int
	// firstStep is the number of the panel's steps before those that the plan lists, and stepCount the number that it lists.
	firstStep, stepCount int
}

// TapLayout locates the kernel's taps in the input, in bytes.
type TapLayout struct {
	RowStride, ColumnStride int
	// If RingBytes is positive, the rows start at RingOffset in a ring buffer of that size.
	RingOffset, RingBytes int
	// The first LeadingZeroTaps and the last TrailingZeroTaps taps read only zeros, so a float32 convolution skips them.
	LeadingZeroTaps, TrailingZeroTaps int
}

func (l TapLayout) getOffset(row, column int) int {
	return (l.RingOffset+row*l.RowStride)%cmp.Or(l.RingBytes, math.MaxInt) + column*l.ColumnStride
}

// Prepare binds the plan to weights and to the layout of their input.
func (c *ConvPlan) Prepare(weights *ConvWeights, taps TapLayout) {
	if c.weights == weights && c.taps == taps {
		return
	}
	*c = ConvPlan{weights: weights, taps: taps, offsets: c.offsets[:0], panels: c.panels[:0]}
	for i, p := range weights.panels {
		if i > 0 && p.stepBytes == weights.panels[i-1].stepBytes && isSameSlice(p.steps, weights.panels[i-1].steps) {
			c.panels = append(c.panels, c.panels[i-1])
		} else {
			c.panels = append(c.panels, c.appendOffsets(&p))
		}
		c.extent = max(c.extent, p.firstInput*weights.inputBytes+c.panels[i].extent)
	}
	c.offsets = append(c.offsets, make([]int32, maxConvChainLength)...)
}

func (c *ConvPlan) appendOffsets(p *convPanel) panelPlan {
	plan, kernelWidth := panelPlan{first: len(c.offsets)}, c.weights.kernelWidth
	steps := p.steps
	if c.weights.inputBytes == 4 {
		for len(steps) > 1 && int(steps[0].tap) < c.taps.LeadingZeroTaps {
			steps, plan.firstStep = steps[1:], plan.firstStep+1
		}
		for len(steps) > 1 && int(steps[len(steps)-1].tap) >= c.weights.tapCount-c.taps.TrailingZeroTaps {
			steps = steps[:len(steps)-1]
		}
	}
	plan.stepCount, c.offsets = len(steps), append(c.offsets, int32(len(steps)))
	for _, s := range steps {
		offset := c.taps.getOffset(int(s.tap)/kernelWidth, int(s.tap)%kernelWidth) + int(s.offset)
		plan.extent = max(plan.extent, offset+p.stepBytes)
		if c.weights.widensInput {
			offset *= 2
		}
		c.offsets = append(c.offsets, int32(offset))
	}
	return plan
}

// getWeights returns the weights of the steps that the plan lists for a panel.
func (c *ConvPlan) getWeights(panel int) []uint32 {
	p, plan := &c.weights.panels[panel], &c.panels[panel]
	if plan.stepCount == len(p.steps) {
		return p.weights
	}
	return p.weights[plan.firstStep*p.width:][:plan.stepCount*p.width]
}

// GetScratchBytes returns what [Workspace.ReserveScratch] must get before Convolve is called with up to blockLen
// consecutive elements of pixels.
func (c *ConvPlan) GetScratchBytes(pixels []PixelOffsets, blockLen int) (byteCount int) {
	for i := 0; c.weights.widensInput && i < len(pixels); i++ {
		last := pixels[min(i+blockLen, len(pixels))-1]
		byteCount = max(byteCount, 2*(int(last.Input-pixels[i].Input)+c.extent))
	}
	return byteCount
}

// ReserveScratch grows the scratch memory of Convolve to at least byteCount bytes.
func (w *Workspace) ReserveScratch(byteCount int) {
	if byteCount > len(w.int16Input) {
		w.int16Input = MakeAligned[uint8](byteCount)
	}
}

// widenInput copies the input that pixels read to the scratch memory, as int16.
func (w *Workspace) widenInput(plan *ConvPlan, input []uint8, pixels []PixelOffsets) {
	first := int(pixels[0].Input)
	count := int(pixels[len(pixels)-1].Input) + plan.extent - first
	w.pack = packArgs{packed: w.int16Input[:2*count], pixels: input[first:][:count], rowCount: 1, width: count}
	w.runPack(int16Input)
	w.conv.inputBias = -first
}

func isSameSlice[T any](a, b []T) bool { return len(a) == len(b) && &a[0] == &b[0] }

// ConvBuffers holds the tensors that PixelOffsets index.
type ConvBuffers struct{ Input, Output, Residual []uint8 }

// Convolve computes panels firstPanel to endPanel of pixels, whose offsets are in ascending order. The output must
// not overlap the input or the residual.
func (w *Workspace) Convolve(plan *ConvPlan, buffers *ConvBuffers, pixels []PixelOffsets, firstPanel, endPanel int) {
	a, weights, last := &w.conv, plan.weights, pixels[len(pixels)-1]
	if weights.widensInput {
		w.widenInput(plan, buffers.Input, pixels)
	}
	for i := firstPanel; i < endPanel; i++ {
		p := &weights.panels[i]
		a.input, a.output = buffers.Input[p.firstInput*weights.inputBytes:], buffers.Output[p.first*weights.outputBytes:]
		_, _ = a.input[int(last.Input)+plan.panels[i].extent-1], a.output[int(last.Output)+p.width*weights.outputBytes-1]
		if weights.widensInput {
			a.input = w.int16Input[2*p.firstInput:]
		}
		if weights.residualBytes > 0 {
			a.residual = buffers.Residual[p.first*weights.residualBytes:]
			_ = a.residual[int(last.Residual)+p.width*weights.residualBytes-1]
		}
		a.flags = weights.flags | p.flags
		a.steps, a.weights, a.parameters = plan.offsets[plan.panels[i].first:], plan.getWeights(i), p.parameters
		tiled := len(pixels) & -p.tileRows
		if tiled > 0 {
			a.pixels, a.pixelCount = pixels, tiled
			if weights.prefetches {
				a.setPrefetching(p, plan.panels[i].stepCount, plan.selectPrefetchRegion(buffers, pixels, i, firstPanel, endPanel))
			}
			p.tile(a)
		}
		switch remainder := len(pixels) - tiled; {
		case remainder > 1 && tiled > 0 && weights.inputBytes == 4:
			// One float32 pixel is bound by latency, so a tile that repeats some pixels is faster than two of them.
			a.pixels, a.pixelCount = pixels[len(pixels)-p.tileRows:], p.tileRows
			p.tile(a)
		case remainder > 0:
			a.pixels, a.pixelCount = pixels[tiled:], remainder
			p.pixel(a)
		}
	}
}
