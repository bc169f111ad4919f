package runtime

import (
	"sync"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// layer holds the immutable state of one ConvPool node, which every worker shares.
type layer struct {
	*modelfmt.ConvPool
	outputQuantization modelfmt.Quantization
	kernel             *asm.Kernel
	*convPoolWeights
	invert bool
	// blockSize is the number of patches in one GEMM call. A cell of more than partSize patches is pooled in parts,
	// whose size docs/format.md specifies for a mean. partSize is at most blockSize.
	blockSize, partSize int
	// accumulatorStride is the row stride of the accumulators, in elements.
	accumulatorStride int
	// pixelBytes is the packed size of one input position.
	pixelBytes int
	// A patch has patchLen values, which take patchBytes when packed, and gives unitCount codes.
	patchLen, patchBytes, unitCount int
}

// convPoolWeights holds the packed weights of a ConvPool node, which the encoders of a model share.
type convPoolWeights struct {
	weights *asm.PackedWeights
	// isFlattened is set if weights takes a patch as one row, so that the rows of a frame must be stacked.
	isFlattened bool
	// packWinograd returns the transformed weights for a stride of a third of the kernel size, or nil if a direct
	// product is faster. Only frames need them, so the first call packs them.
	packWinograd func() *asm.WinogradWeights
	// getFilterNorms is set for int8 weights. Only sparse output needs the norms, so the first call computes them.
	getFilterNorms func() *asm.FilterNorms
}

func packConvPoolWeights(spec *modelfmt.ConvPool, kernel *asm.Kernel) *convPoolWeights {
	shape := asm.FilterShape{OutputChannels: spec.OutputChannels, KernelHeight: spec.KernelSize.Height, RowLength: spec.KernelSize.Width * spec.InputChannels}
	winogradShape := asm.WinogradShape{OutputChannels: shape.OutputChannels, StrideHeight: shape.KernelHeight / 3, RunLength: shape.RowLength / 3}
	if spec.Type == modelfmt.Int8 {
		selected := kernel.SelectInt8Shape(shape, spec.Int8Weights)
		return &convPoolWeights{
			weights: kernel.PackInt8(selected, spec.Int8Weights), isFlattened: selected != shape,
			packWinograd: sync.OnceValue(func() *asm.WinogradWeights { return kernel.PackWinogradInt8(winogradShape, spec.Int8Weights) }),
			getFilterNorms: sync.OnceValue(func() *asm.FilterNorms {
				return asm.NewFilterNorms(asm.PatchShape{Height: shape.KernelHeight, Width: spec.KernelSize.Width, ChannelCount: spec.InputChannels}, spec.Int8Weights)
			}),
		}
	}
	return &convPoolWeights{
		weights:      kernel.PackFloat32(shape, spec.Float32Weights),
		packWinograd: sync.OnceValue(func() *asm.WinogradWeights { return kernel.PackWinogradFloat32(winogradShape, spec.Float32Weights) }),
	}
}

// docs/format.md specifies the size of a mean's parts by these constants. A block holds two parts, up to maxBlockSize:
// its accumulators then exceed a 32 KiB L1 cache, which costs less than twice as many calls and incomplete tiles.
const (
	partBytes    = 24 << 10
	minPartSize  = 32
	maxBlockSize = 256
)

func newLayer(spec *modelfmt.ConvPool, output modelfmt.Quantization, kernel *asm.Kernel, weights *convPoolWeights, invert bool) *layer {
	stride, inputBytes := asm.AccumulatorStride(spec.OutputChannels), weights.weights.InputBytes()
	l := &layer{
		ConvPool: spec, outputQuantization: output, kernel: kernel, convPoolWeights: weights, invert: invert,
		partSize:          min(max(partBytes/(4*stride), minPartSize), maxBlockSize) &^ (asm.TileRows - 1),
		accumulatorStride: stride, pixelBytes: spec.InputChannels * inputBytes,
		patchLen: spec.FilterLen(), patchBytes: spec.FilterLen() * inputBytes, unitCount: spec.OutputChannels,
	}
	l.blockSize = min(2*l.partSize, maxBlockSize)
	if spec.Pool.Kind != modelfmt.MeanPool {
		l.partSize = l.blockSize
	}
	return l
}

func (l *layer) getActivation() asm.Activation {
	switch l.Activation {
	case modelfmt.Logistic:
		if l.HasRoundedLogistic() {
			return asm.RoundedLogistic()
		}
		return asm.Logistic()
	case modelfmt.Tanh:
		return asm.Tanh()
	case modelfmt.ReLU:
		return asm.ReLU()
	case modelfmt.Shrink:
		return asm.Shrink(l.Threshold)
	default:
		return asm.Identity()
	}
}

// poolsAccumulators reports whether pooling may precede the activation, which then has fewer values to process.
func (l *layer) poolsAccumulators() bool {
	return l.Pool.Kind != modelfmt.MeanPool && l.Activation != modelfmt.Softmax
}
