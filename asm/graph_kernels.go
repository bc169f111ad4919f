package asm

// ChannelAlignment divides the pixel stride, in elements, of every tensor that a graph microkernel writes.
// Microkernels store whole groups of channels, so the padding after the last channel holds no meaningful value.
const ChannelAlignment = 8

// TensorOverreadBytes is how far past a tensor's last element a graph microkernel may read.
const TensorOverreadBytes = 4 * ChannelAlignment

// AlignChannels rounds channelCount up to ChannelAlignment.
func AlignChannels(channelCount int) int { return roundUp(channelCount, ChannelAlignment) }

// graphKernels holds the microkernels of the graph operators. An array of two is indexed by whether its
// tensor is float32.
type graphKernels struct {
	// int8[i] adds i+1 steps in int16 before it widens them. Only the first is always present.
	int8 [maxConvChainLength]convKernels
	// int16, if present, reads inputs that were widened to int16. chainedDepthwise adds all taps in 16 bits.
	int16, chainedDepthwise convKernels
	// These load a pixel's accumulators from its input. They are absent from the generic kernel.
	int32Epilogue, float32Epilogue           convKernels
	float32, int8Depthwise, float32Depthwise convKernels

	affine           [2][2]func(*rowArgs)
	binary           [binaryOpCount]func(*rowArgs)
	sumPool, maxPool [2]func(*rowArgs)
	byteMaxPool      func(*rowArgs)
	// byteDot is nil for the generic kernel.
	byteDot        func(*byteDotArgs)
	laneReductions [rowReductionCount]func(*rowArgs)
	// unfold is nil for the generic kernel.
	unfold             func(*rowArgs)
	scalarBinary       [interpolate]func(*rowArgs)
	broadcast          func(*rowArgs)
	squaredDifferences func(*rowArgs)
}

// convKernels holds the microkernels of one inner loop.
type convKernels struct {
	// tapCount is the step offsets that one iteration consumes.
	tapCount int
	// prefetches is set if the tiles read convArgs.prefetchAddress.
	prefetches bool
	// byWidth[i] computes a panel of (i+1) * ChannelAlignment output channels.
	byWidth []convPair
}

// convPair computes full tiles of tileRows pixels, and single pixels.
type convPair struct {
	tile, pixel func(*convArgs)
	tileRows    int
}

// ForGraph returns the kernel that runs graph operators instead of k. isExact asks the generic kernel to
// round float32 convolutions as the vector kernels do, which is several times slower.
func (k *Kernel) ForGraph(isExact bool) *Kernel {
	switch {
	case k.halfWidth != nil:
		return k.halfWidth
	case k.name == genericKernelName && isExact:
		exact := *k
		exact.graph = newGenericGraphKernels(true)
		return &exact
	}
	return k
}

// SignMask returns what graph microkernels XOR with a uint8 value to store it.
func (k *Kernel) SignMask() uint8 { return k.signMask }

// PixelOffsets locates one output pixel of a convolution: the byte offsets of the first tap of its input,
// of its output and of its residual.
type PixelOffsets struct{ Input, Output, Residual int32 }

// convArgs describes the convolution of pixelCount pixels, a multiple of the tile's rows, by one panel.
type convArgs struct {
	input, output, residual []uint8
	pixels                  []PixelOffsets
	pixelCount              int
	// steps is a count, that many offsets from a pixel's first tap, and padding of one iteration's offsets.
	steps   []int32
	weights []uint32
	// parameters is [row][channel of the panel].
	parameters []uint32
	flags      int
	// A pixel of an int16 input is at twice the sum of its offset and inputBias.
	inputBias int
	// A microkernel may prefetch prefetchAddress in each iteration of each tile, and then advance it by prefetchStride.
	prefetchAddress uintptr
	prefetchStride  int

	// pairShuffle makes int16 pairs of bytes i and 8+i of a lane, and floatHighHalves repeats the high half of 2^23.
	pairShuffle                [8]uint32
	floatHighHalves, int16Ones uint32
	// spills holds the accumulators of one tile.
	spills []int32
}

func newConvArgs() convArgs {
	a := convArgs{floatHighHalves: 0x4b00_4b00, int16Ones: 0x0001_0001, spills: MakeAligned[int32](TileRows * 3 * ChannelAlignment)}
	for i := range a.pairShuffle {
		a.pairShuffle[i] = 0x8008_8000 + uint32(i)*0x0001_0001
	}
	return a
}

// The bits of convArgs.flags.
const (
	uint8ResidualFlag = 1 << iota
	float32ResidualFlag
	clampFlag
	hardSwishFlag
	float32OutputFlag
	// boundedFlag is explained at signedMagicBias.
	boundedFlag
)

// The rows of convArgs.parameters. The first holds int32 initial accumulators, and the others float32.
const (
	initialRow = iota
	scaleRow
	biasRow
	residualScaleRow
	minRow
	maxRow
	parameterRowCount

	// HardSwish has neither a residual nor a clamp, and takes their rows.
	gateShiftRow, gateLimitRow, gateOffsetRow = residualScaleRow, maxRow, minRow
)

// rowArgs describes an operation on rowCount rows of width elements. Strides are in bytes.
type rowArgs struct {
	output, input, operand                   []uint8
	outputStride, inputStride, operandStride int
	rowCount, width                          int
	scales, biases                           []float32

	windowHeight, windowWidth           int
	windowRowStride, windowColumnStride int
	count, gain, maxUint8               float32
}
