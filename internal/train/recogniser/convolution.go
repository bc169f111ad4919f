package recogniser

import (
	"math"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

const (
	filterSide = 5
	poolSide   = 2
	// poolArea is the number of patches in one pooling cell.
	poolArea  = poolSide * poolSide
	wordBytes = 4
)

// convolution is a layer of 5x5 filters, a ReLU and 2x2 max pooling. Tensors are [row][column][channel].
type convolution struct {
	layer
	inputSide, outputSide int
	// patchOffsets holds the input offset of each patch, in elements. The patches of one pooling cell are adjacent.
	patchOffsets []int
	// filters is the packed weights, and transposed propagates gradients to the input.
	filters, transposed *asm.PackedWeights
	unpacked            []float32
}

func newConvolution(l layer, inputSide int) *convolution {
	c := &convolution{layer: l, inputSide: inputSide, outputSide: (inputSide - filterSide + 1) / poolSide}
	for cell := range c.cellCount() {
		for poolIndex := range poolArea {
			row, column := cell/c.outputSide*poolSide+poolIndex/poolSide, cell%c.outputSide*poolSide+poolIndex%poolSide
			c.patchOffsets = append(c.patchOffsets, (row*inputSide+column)*c.channels)
		}
	}
	c.unpacked = make([]float32, c.units*c.inputs)
	return c
}

func (c *convolution) cellCount() int { return c.outputSide * c.outputSide }

// newInputTensor allocates the layer's input.
func (c *convolution) newInputTensor() []float32 {
	return asm.MakeAligned[float32](c.inputSide*c.inputSide*c.channels + asm.InputOverreadBytes/wordBytes)
}

// patchRow returns one row of a patch of tensor.
func (c *convolution) patchRow(tensor []float32, patch, row int) []float32 {
	return tensor[c.patchOffsets[patch]+row*c.inputSide*c.channels:][:filterSide*c.channels]
}

func (c *convolution) pack(kernel *asm.Kernel) {
	for unit := range c.units {
		copy(c.unpacked[unit*c.inputs:], c.filter(unit))
	}
	c.filters = kernel.PackFloat32(asm.FilterShape{OutputChannels: c.units, KernelHeight: filterSide, RowLength: filterSide * c.channels}, c.unpacked)
}

func (c *convolution) packTransposed(kernel *asm.Kernel) {
	weights := make([]float32, c.inputs*c.units)
	for unit := range c.units {
		for i, w := range c.filter(unit) {
			weights[i*c.units+unit] = w
		}
	}
	c.transposed = kernel.PackFloat32(asm.FilterShape{OutputChannels: c.inputs, KernelHeight: 1, RowLength: c.units}, weights)
}

// forwardCache is what the backward pass needs from one image's forward pass. Only the argmax patch of a cell with a
// positive code has a non-zero gradient, so the cache is sparse.
type forwardCache struct {
	active asm.Sparse
	// argmaxes holds the index within its pooling cell of the patch that gave each active code.
	argmaxes []uint8
}

// convolver runs a convolution on one goroutine.
type convolver struct {
	*convolution
	forwardGEMM, backwardGEMM *asm.IndirectGEMM
	pool                      *asm.Reducer
	relu                      *asm.Epilogue
	accumulators, maxima      []uint32
	// patches holds copies of one cell's patches, each followed by the 1 that the bias multiplies.
	patches                                matrix.Matrix
	preactivationGradients, patchGradients []float32
}

func (c *convolution) newConvolver(kernel *asm.Kernel) *convolver {
	v := &convolver{
		convolution: c, pool: kernel.NewReducer(asm.MaxFloat, c.units), relu: kernel.NewEpilogue(asm.ReLU(), c.units),
		accumulators:           asm.MakeAligned[uint32](asm.AccumulatorLen(len(c.patchOffsets), c.units)),
		maxima:                 asm.MakeAligned[uint32](asm.AccumulatorLen(c.cellCount(), c.units)),
		patches:                matrix.New(poolArea, c.inputs+1),
		preactivationGradients: asm.MakeAligned[float32](len(c.patchOffsets)*c.units + asm.InputOverreadBytes/wordBytes),
		patchGradients:         asm.MakeAligned[float32](asm.AccumulatorLen(len(c.patchOffsets), c.inputs)),
	}
	for poolIndex := range poolArea {
		v.patches.Row(poolIndex)[c.inputs] = 1
	}
	return v
}

// loadWeights switches to the most recently packed weights.
func (v *convolver) loadWeights() {
	v.forwardGEMM = v.filters.NewIndirectGEMM()
	v.forwardGEMM.SetRowStride(wordBytes * v.inputSide * v.channels)
	for _, corner := range v.patchOffsets {
		v.forwardGEMM.AppendOffsets(wordBytes*corner, 0, 1)
	}
	for unit := range v.units {
		v.relu.SetScaleBias(unit, 1, *v.bias(unit))
	}
	if v.transposed != nil {
		v.backwardGEMM = v.transposed.NewIndirectGEMM()
		v.backwardGEMM.AppendOffsets(0, wordBytes*v.units, len(v.patchOffsets))
	}
}

// forward writes an image's pooled codes, and fills t unless it is nil.
func (v *convolver) forward(codes, input []float32, t *forwardCache) {
	v.forwardGEMM.Run(v.accumulators, asm.Reinterpret[uint8](input), len(v.patchOffsets))
	v.pool.Reduce(v.maxima, v.accumulators, v.cellCount(), poolArea, 1)
	v.relu.StoreFloat32(codes, v.units, v.maxima, v.cellCount())
	if t == nil {
		return
	}
	t.active.Reset()
	v.relu.StoreSparse(&t.active, v.maxima, v.cellCount(), math.SmallestNonzeroFloat32)
	t.argmaxes = t.argmaxes[:0]
	rowStride := asm.AccumulatorStride(v.units)
	for cell := range v.cellCount() {
		accumulators, maxima := v.accumulators[cell*poolArea*rowStride:], v.maxima[cell*rowStride:]
		for _, unit := range t.active.Units[t.active.Starts[cell]:t.active.Starts[cell+1]] {
			t.argmaxes = append(t.argmaxes, findArgmax(accumulators[unit:], rowStride, maxima[unit]))
		}
	}
}

// findArgmax has no early exit, as a branch on it could not be predicted.
func findArgmax(accumulators []uint32, rowStride int, maxima uint32) uint8 {
	found := 0
	for poolIndex := 1; poolIndex < poolArea; poolIndex++ {
		if accumulators[poolIndex*rowStride] == maxima {
			found = poolIndex
		}
	}
	return uint8(found)
}

// addGradient accumulates one image's weight gradient. gradients is the gradient of its codes.
func (v *convolver) addGradient(gradient matrix.Matrix, gradients, input []float32, t *forwardCache) {
	for cell := range v.cellCount() {
		first, end := t.active.Starts[cell], t.active.Starts[cell+1]
		if first == end {
			continue
		}
		for poolIndex := range poolArea {
			patch := v.patches.Row(poolIndex)
			for row := range filterSide {
				patch = patch[copy(patch, v.patchRow(input, cell*poolArea+poolIndex, row)):]
			}
		}
		for i := first; i < end; i++ {
			unit := int(t.active.Units[i])
			matrix.AddScaled(gradient.Row(unit), gradients[cell*v.units+unit], v.patches.Row(int(t.argmaxes[i])))
		}
	}
}

// addPixelGradient is addGradient for one channel, whose patches are too small to pay for a copy and a call.
func (v *convolver) addPixelGradient(gradient matrix.Matrix, gradients, input []float32, t *forwardCache) {
	type filter = [filterSide*filterSide + 1]float32
	var accumulators [featureMapCount]filter
	for cell := range v.cellCount() {
		patchOffsets, gradients := v.patchOffsets[cell*poolArea:], gradients[cell*featureMapCount:]
		first, end := t.active.Starts[cell], t.active.Starts[cell+1]
		argmaxes := t.argmaxes[first:end]
		for i, unit := range t.active.Units[first:end] {
			sum, outputGradient := &accumulators[unit], gradients[unit]
			patch := (*[(filterSide-1)*Side + filterSide]float32)(input[patchOffsets[argmaxes[i]]:])
			addRow(sum[0*filterSide:], outputGradient, patch[0*Side:])
			addRow(sum[1*filterSide:], outputGradient, patch[1*Side:])
			addRow(sum[2*filterSide:], outputGradient, patch[2*Side:])
			addRow(sum[3*filterSide:], outputGradient, patch[3*Side:])
			addRow(sum[4*filterSide:], outputGradient, patch[4*Side:])
			sum[len(sum)-1] += outputGradient
		}
	}
	for unit := range accumulators {
		matrix.AddScaled(gradient.Row(unit), 1, accumulators[unit][:])
	}
}

func addRow(y []float32, gain float32, x []float32) {
	y[0] += gain * x[0]
	y[1] += gain * x[1]
	y[2] += gain * x[2]
	y[3] += gain * x[3]
	y[4] += gain * x[4]
}

// backward computes inputGradients from gradients, the gradient of an image's codes. The kernel skips the zeros.
func (v *convolver) backward(inputGradients, gradients []float32, t *forwardCache) {
	clear(v.preactivationGradients)
	for cell := range v.cellCount() {
		for i := t.active.Starts[cell]; i < t.active.Starts[cell+1]; i++ {
			unit := int(t.active.Units[i])
			v.preactivationGradients[(cell*poolArea+int(t.argmaxes[i]))*v.units+unit] = gradients[cell*v.units+unit]
		}
	}
	v.backwardGEMM.Run(asm.Reinterpret[uint32](v.patchGradients), asm.Reinterpret[uint8](v.preactivationGradients), len(v.patchOffsets))
	clear(inputGradients)
	rowLength := filterSide * v.channels
	for patch := range v.patchOffsets {
		for row := range filterSide {
			matrix.AddScaled(v.patchRow(inputGradients, patch, row), 1, v.patchGradients[patch*asm.AccumulatorStride(v.inputs)+row*rowLength:][:rowLength])
		}
	}
}
