package asm

// The argument structs of the microkernels. Assembly finds the fields through go_asm.h and checks no bounds.
// Strides and offsets are in bytes. An accumulator is an int32 for int8 weights and a float32 otherwise.

// gemmArgs describes the product of patchCount patches and one panel of weights.
type gemmArgs struct {
	input []uint8
	// patchOffsets holds each patch's offset in input. A GEMM microkernel rounds patchCount up to TileRows.
	patchOffsets []int32
	patchCount   int
	// steps is a zero-terminated list of chains. A chain is its length, then the offsets of its K steps
	// within a patch. Only a chained microkernel reads past the first chain. A sparse GEMV takes one
	// chain per patch, of step indices instead of offsets. A microkernel may read two entries past a chain.
	steps []int32
	// weights is [step][unit], four bytes each.
	weights []uint32
	// initialAccumulators holds one value per unit. It is ignored if accumulate is nonzero: the products
	// are then added to the current contents of accumulators.
	initialAccumulators []uint32
	accumulate          int
	accumulators        []uint32
	rowStride           int
	// maxima is the row in which a maxGEMM stores the next tile's maximum. The microkernel advances it.
	maxima *uint32
	// remainingCount is scratch memory for the loop over tiles.
	remainingCount int //nolint:unused // Only assembly uses it.

	// A fused GEMM has these fields of epilogueArgs, writes exactly patchCount rows, and uses accumulators as scratch memory.
	output, scales, biases, float32Table []float32
	outputStride                         int
	low, high                            float32
}

// The element types of packed input. An element of type t takes 1<<t bytes.
const (
	uint8Input = iota
	int16Input
	float32Input
	inputTypeCount
)

// The accumulator types.
const (
	int32Accumulator = iota
	float32Accumulator
	accumulatorTypeCount
)

// The output types of the epilogue.
const (
	float32Output = iota
	uint8Output
	outputTypeCount
)

// epilogueArgs describes the epilogue of rowCount rows of unitCount accumulators.
// A full vector is written even if unitCount is less than the lane count.
type epilogueArgs struct {
	output              []uint8
	outputStride        int
	accumulators        []uint32
	rowStride           int
	rowCount, unitCount int
	scales, biases      []float32
	// The tables hold the rounded logistic's outputs for each argument from low to high.
	float32Table []float32
	uint8Table   []uint8

	low, high              float32
	poly                   [5]float32
	one, two, exponentBias float32
	// A uint8 output is code*inverseScale + zeroPoint, clamped to [outputMin, outputMax].
	inverseScale, zeroPoint, outputMin, outputMax float32
	ln2, sqrtHalf                                 float32
	// broadcasts is scratch memory, in which an arm64 microkernel keeps a vector of each constant.
	broadcasts [12][4]float32 //nolint:unused // Only assembly uses it.
}

// reduceArgs describes the reduction of groupCount groups of groupSize input rows, each to one output row.
type reduceArgs struct {
	output, input         []uint32
	rowStride, unitCount  int
	groupCount, groupSize int
	groupStride           int
	// scale multiplies the result of AddFloat.
	scale float32
}

// The comparisons that compressIndices makes between a value and its column's bound.
const (
	int32Greater = iota
	float32Greater
	bitsNotEqual
	comparisonCount
)

// compressArgs describes a compare-and-compress: indices receives row<<rowShift | column for each value that
// satisfies the comparison. The microkernel reads full vectors and may write one vector past the last index.
type compressArgs struct {
	indices             []int32
	indexCount          int
	values, bounds      []uint32
	rowStride           int
	rowCount, unitCount int
	table               *bitIndexTable
}

const rowShift = 20

// bitIndexTable lists, for each 8-bit mask, the indices of its set bits.
type bitIndexTable [256][8]uint8

// packArgs describes the conversion of rowCount rows of width pixels, XORed with xorMask, to an input type.
// A packed row must be at least one vector long.
type packArgs struct {
	packed, pixels            []uint8
	packedStride, pixelStride int
	rowCount, width           int
	xorMask                   uint32
}

// momentsArgs describes per-lane sums and sums of squares of count pixels. count is a multiple of four vectors.
type momentsArgs struct {
	pixels              []uint8
	count               int
	sums, sumsOfSquares [maxLaneCount]uint32
}
