package runtime

import (
	"slices"
	"time"

	"github.com/sparsedge/sparsedge/asm"
)

// A pipeline is a chain of convolutions that runs one row at a time, so that the tensors between them stay in cache.
// Each such tensor is a ring buffer of the rows that one output row reads. The last convolution runs the whole chain:
// it requests each input row from its producer, which does the same. Every thread has its own ring buffers and takes
// a band of output rows, so the rows that two bands share are computed twice.

// A tensor becomes a ring buffer if one image of it exceeds minPipelinedBytes, one core's share of a Pi 3's L2 cache.
// A row shorter than minPipelinedWidth would not repay loading the weights.
const (
	minPipelinedBytes = 128 << 10
	minPipelinedWidth = 28
)

// pipelineStage holds what a convolutionOperator needs as part of a pipeline.
type pipelineStage struct {
	// producer is set if the input has no other reader, and may therefore be a ring buffer.
	producer  *convolutionOperator
	nodeIndex int
	// ringPlans is indexed by the slot of the ring buffer that holds the first row of the kernel.
	ringPlans []asm.ConvPlan
	// nextRows holds, for each worker, the first input row that its ring buffer lacks.
	nextRows []int
}

// linkProducers finds the convolutions that could form pipelines.
func (x *executor) linkProducers() {
	producers := map[*tensor]*convolutionOperator{}
	for _, s := range x.steps {
		o, ok := s.operator.(*convolutionOperator)
		if !ok || o.packWinograd != nil {
			continue
		}
		// A larger dense kernel has enough arithmetic to hide the memory's latency.
		if o.input.useCount == 2 && o.input.parent == nil && (o.KernelSize.Height == 1 || o.InputChannels == 1) {
			o.producer = producers[o.input]
		}
		o.nodeIndex, producers[o.output] = s.nodeIndex, o
	}
}

// planPipelines selects the ring buffers for the tensors' current sizes. What a pipeline reads stays live until its last step.
func (x *executor) planPipelines() {
	for _, t := range x.owners {
		t.ringRowCount, t.pipelineLastUse = 0, 0
	}
	for index, s := range slices.Backward(x.steps) {
		o, ok := s.operator.(*convolutionOperator)
		if !ok {
			continue
		}
		if in := o.input; o.producer != nil && min(in.size.Width, o.output.getStorage().size.Width) >= minPipelinedWidth && in.computeStrides() > minPipelinedBytes {
			rows, _ := o.Axes()
			in.ringRowCount = rows.KernelExtent
		}
		lastStep := index
		if o.output.ringRowCount > 0 {
			lastStep = o.output.pipelineLastUse
		}
		for _, t := range [...]*tensor{o.input, o.residual} {
			if t != nil {
				t.getStorage().pipelineLastUse = max(t.getStorage().pipelineLastUse, lastStep)
			}
		}
	}
}

func (o *convolutionOperator) isPipelined() bool {
	return o.input.ringRowCount > 0 || o.output.ringRowCount > 0
}

// prepareStage lists the offsets of one row, and makes a plan for each rotation of the input's ring buffer.
func (o *convolutionOperator) prepareStage(taps asm.TapLayout) {
	in := o.input
	for x := range o.output.size.Width {
		offsets := asm.PixelOffsets{Input: int32(x * o.Stride.Width * in.pixelStride), Output: int32(x * o.output.pixelStride)}
		if o.residual != nil {
			offsets.Residual = int32(x * o.residual.pixelStride)
		}
		o.offsets = append(o.offsets, offsets)
	}
	o.ringPlans, o.nextRows = resizeSlice(o.ringPlans, in.ringRowCount), resizeSlice(o.nextRows, o.executor.scheduler.pool.ThreadCount())
	for slot := range o.ringPlans {
		taps.RingOffset, taps.RingBytes = slot*in.rowStride, in.ringRowCount*in.rowStride
		o.ringPlans[slot].Prepare(o.weights, taps)
		o.executor.scheduler.reserveScratch(o.ringPlans[slot].GetScratchBytes(o.offsets, o.blockLen))
	}
}

// pipelineJob runs the pipeline that ends in a convolution.
type pipelineJob struct {
	last *convolutionOperator
	// rowCount counts the output rows of all images.
	rowCount, taskCount int
}

func (p *pipelineJob) run(x *executor) {
	first, cost := p.last, p.last.cost
	for first.input.ringRowCount > 0 {
		first = first.producer
		cost += first.cost
	}
	first.fillBorders(x.imageCount)
	p.rowCount = x.imageCount * p.last.output.rowRange.len()
	p.taskCount = min(max(x.scheduler.countThreads(cost*int64(x.imageCount)), 1), p.rowCount)
	x.scheduler.runTasks(p, p.taskCount)
}

func (p *pipelineJob) runTask(w *worker, taskIndex int, _ *outputBuffer) {
	out, band := p.last.output, divideRange(p.rowCount, 1, taskIndex, p.taskCount)
	for row := band.first; row < band.end; row++ {
		image, y := row/out.rowRange.len(), out.rowRange.first+row%out.rowRange.len()
		if row == band.first || y == out.rowRange.first {
			for o := p.last; o.input.ringRowCount > 0; o = o.producer {
				o.nextRows[w.index] = -o.Padding.Top
			}
		}
		p.computeRow(w, p.last, out.data[out.getOffset(image, y, 0):], image, y)
	}
}

// computeRow writes row y of stage o to output.
func (p *pipelineJob) computeRow(w *worker, o *convolutionOperator, output []uint8, image, y int) {
	in, plan, buffers := o.input, &o.plan, asm.ConvBuffers{Output: output}
	if in.ringRowCount == 0 {
		buffers.Input = in.data[in.getOffset(image, y*o.Stride.Height-o.Padding.Top, -o.Padding.Left):]
	} else {
		buffers.Input, plan = p.fillRing(w, o, image, y), &o.ringPlans[y*o.Stride.Height%in.ringRowCount]
	}
	if o.residual != nil {
		buffers.Residual = o.residual.data[o.residual.getOffset(image, y, 0):]
	}
	if durations := o.executor.durations; durations != nil && w.index == 0 {
		defer p.moveDuration(durations, o, time.Now())
	}
	for block := range slices.Chunk(o.offsets, o.blockLen) {
		w.graph.Convolve(plan, &buffers, block, 0, o.weights.PanelCount())
	}
}

// moveDuration charges the time since start to stage o, instead of the last one.
func (p *pipelineJob) moveDuration(durations []time.Duration, o *convolutionOperator, start time.Time) {
	duration := time.Since(start)
	durations[o.nodeIndex] += duration
	durations[p.last.nodeIndex] -= duration
}

// fillRing computes the missing input rows of row y of stage o, with their padding, and returns the worker's ring buffer.
func (p *pipelineJob) fillRing(w *worker, o *convolutionOperator, image, y int) []uint8 {
	in := o.input
	ring, top := in.data[w.index*in.imageStride:][:in.imageStride], y*o.Stride.Height-o.Padding.Top
	for row := max(top, o.nextRows[w.index]); row < top+in.ringRowCount; row++ {
		slot := ring[(row+o.Padding.Top)%in.ringRowCount*in.rowStride:]
		o.padInputRow(slot, row)
		if row >= 0 && row < in.size.Height {
			p.computeRow(w, o.producer, slot[o.Padding.Left*in.pixelStride:], image, row)
		}
	}
	o.nextRows[w.index] = top + in.ringRowCount
	return ring
}
