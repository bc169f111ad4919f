package asm

import (
	"math"
	"slices"
)

type activationKind int

const (
	// softThreshold is z - clamp(z, low, high), which covers the identity, ReLU and shrinkage.
	softThreshold activationKind = iota
	logistic
	tanh
	roundedLogistic
	// The remaining kinds exist only in a RowFunction.
	clip
	squareRoot
	exponential
	logarithm
	activationKindCount
)

// Activation is an elementwise activation function of the pre-activation z.
type Activation struct {
	kind      activationKind
	low, high float32
	// slope scales z into a base-2 exponent: the logistic is 1 / (1 + 2^(slope * z)).
	slope float32
	// offset is added to slope * z; see roundingOffset.
	offset float32
}

// maxExponent clamps slope * z. At the clamp the logistic is within 1e-19 of 0 or 1, and no value is denormal.
const maxExponent = 64

// Identity returns z.
func Identity() Activation { return Shrink(0) }

// ReLU returns max(z, 0).
func ReLU() Activation { return Activation{kind: softThreshold, low: -math.MaxFloat32, slope: 1} }

// Shrink returns soft thresholding: sign(z) * max(|z| - threshold, 0).
func Shrink(threshold float32) Activation {
	return Activation{kind: softThreshold, low: 0 - threshold, high: threshold, slope: 1}
}

// Logistic returns 1 / (1 + exp(-z)).
func Logistic() Activation {
	return Activation{kind: logistic, low: -maxExponent, high: maxExponent, slope: -math.Log2E}
}

// Tanh returns the hyperbolic tangent.
func Tanh() Activation {
	return Activation{kind: tanh, low: -maxExponent, high: maxExponent, slope: -2 * math.Log2E}
}

// Clip returns z limited to [low, high].
func Clip(low, high float32) Activation {
	return Activation{kind: clip, low: low, high: high, slope: 1}
}

// Sqrt returns the square root of max(z, 0).
func Sqrt() Activation { return Activation{kind: squareRoot, slope: 1} }

// Exp returns the exponential, limited to [2^-100, 2^127] so that neither it nor a fraction of it is denormal.
func Exp() Activation { return Activation{kind: exponential, low: -100, high: 127, slope: math.Log2E} }

// Log returns the natural logarithm of max(z, 2^-126).
func Log() Activation { return Activation{kind: logarithm, low: 0x1p-126, slope: 1} }

// The degrees of the polynomials for 2^f on [-1/2, 1/2], by accumulator type. Both are minimax fits that are
// exact at 0 and continuous across the interval's ends. The logistic's maximum error is 3e-5 with the first,
// far below the int8 quantization noise, and 2e-7 with the second.
const (
	int32PolyDegree   = 3
	float32PolyDegree = 5
)

func getExp2Coefficients(accumulatorType int) [float32PolyDegree]float32 {
	if accumulatorType == int32Accumulator {
		return [float32PolyDegree]float32{0.6932829, 0.24221095, 0.055008933}
	}
	return [float32PolyDegree]float32{0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727}
}

// Adding magicBias to a small float32 leaves the nearest integer n in its low bits. Adding exponentMagicBias
// leaves n + 127, the exponent field of 2^n.
const (
	magicBias         = 3 << 22
	exponentMagicBias = magicBias + 127
)

// Epilogue applies scale, bias, activation and optional requantization to rows of accumulators.
// It is not safe for concurrent use.
type Epilogue struct {
	kernel          *Kernel
	activation      Activation
	accumulatorType int
	microkernels    [outputTypeCount]func(*epilogueArgs)
	// More than maxExactRows rows need runPadded.
	maxExactRows int
	args         epilogueArgs
	// scratch receives the output when a row is shorter than the vector that a microkernel stores.
	scratch []uint8
	filter  *thresholdFilter
}

// NewEpilogue returns an epilogue for rows of unitCount float32 accumulators, with scales of 1 and biases of 0.
func (k *Kernel) NewEpilogue(f Activation, unitCount int) *Epilogue {
	return k.newEpilogue(f, unitCount, float32Accumulator)
}

// NewEpilogue returns an epilogue for the accumulators of a GEMM with m, with scales of 1 and biases of 0.
func (m *PackedWeights) NewEpilogue(f Activation) *Epilogue {
	return m.kernel.newEpilogue(f, m.shape.OutputChannels, m.accumulatorType)
}

func (k *Kernel) newEpilogue(f Activation, unitCount, accumulatorType int) *Epilogue {
	if k.halfWidth != nil && (unitCount < k.laneCount || f.kind == roundedLogistic) {
		k = k.halfWidth
	}
	rowStride := AccumulatorStride(unitCount)
	e := &Epilogue{kernel: k, activation: f, accumulatorType: accumulatorType, args: epilogueArgs{
		rowStride: 4 * rowStride, unitCount: unitCount,
		scales: MakeAligned[float32](rowStride), biases: MakeAligned[float32](rowStride),
		low: f.low, high: f.high, poly: getExp2Coefficients(accumulatorType), one: 1, two: 2, exponentBias: exponentMagicBias - f.offset,
		inverseScale: math.MaxUint8, outputMax: math.MaxUint8,
	}}
	e.microkernels = k.epilogue[accumulatorType][f.kind]
	if e.maxExactRows = min(unitCount/k.laneCount, 1); unitCount%k.laneCount == 0 {
		e.maxExactRows = math.MaxInt
	}
	if f.kind == roundedLogistic {
		e.args.float32Table = getLogisticTable()
	}
	for unit := range unitCount {
		e.SetScaleBias(unit, 1, 0)
	}
	return e
}

// SetScaleBias sets the output of unit to f(scale*accumulator + bias).
func (e *Epilogue) SetScaleBias(unit int, scale, bias float32) {
	e.args.scales[unit] = scale * e.activation.slope
	// An offset of zero turns -0 into +0, which x86 and ARM would clamp differently.
	e.args.biases[unit] = float32(bias*e.activation.slope) + e.activation.offset
	if e.filter != nil {
		e.filter.stale = true
	}
}

// SetOutputQuantization makes StoreUint8 write round(code*inverseScale + zeroPoint), saturated to 0 to 255.
// The defaults are 255 and 0.
func (e *Epilogue) SetOutputQuantization(inverseScale float32, zeroPoint uint8) {
	// The logistic microkernels do not clamp before converting, so the quantized value must fit an int32.
	e.args.inverseScale, e.args.zeroPoint, e.args.uint8Table = min(inverseScale, 1<<30), float32(zeroPoint), nil
}

// StoreFloat32 applies the epilogue to rowCount rows of accumulators. outputStride is the row stride of output,
// in elements. The padding between rows may be overwritten. output must not overlap accumulators.
func (e *Epilogue) StoreFloat32(output []float32, outputStride int, accumulators []uint32, rowCount int) {
	e.run(float32Output, 4, Reinterpret[uint8](output), outputStride, accumulators, rowCount)
}

// StoreUint8 is StoreFloat32 followed by requantization; see [Epilogue.SetOutputQuantization].
func (e *Epilogue) StoreUint8(output []uint8, outputStride int, accumulators []uint32, rowCount int) {
	e.args.prepareUint8Table()
	e.run(uint8Output, 1, output, outputStride, accumulators, rowCount)
}

func (e *Epilogue) run(outputType, elementBytes int, output []uint8, outputStride int, accumulators []uint32, rowCount int) {
	args := &e.args
	output = output[: ((rowCount-1)*outputStride+args.unitCount)*elementBytes : len(output)]
	_ = accumulators[rowCount*args.rowStride>>2-1]
	args.output, args.outputStride, args.accumulators, args.rowCount = output, outputStride*elementBytes, accumulators, rowCount
	if rowCount <= e.maxExactRows {
		e.microkernels[outputType](args)
	} else {
		e.runPadded(e.microkernels[outputType], elementBytes)
	}
}

// runPadded stores full vectors, which are faster than an overlapping tail vector. They overrun into the next row,
// which is written afterwards, so only the last row needs the exact length.
func (e *Epilogue) runPadded(microkernel func(*epilogueArgs), elementBytes int) {
	args, laneCount := &e.args, e.kernel.laneCount
	output, unitCount := args.output, args.unitCount
	if unitCount < laneCount {
		if capacity := len(output) + laneCount*elementBytes; len(e.scratch) < capacity {
			e.scratch = MakeAligned[uint8](capacity)
		}
		args.output = e.scratch
		microkernel(args)
		copy(output, e.scratch)
		return
	}
	args.unitCount, args.rowCount = (unitCount+laneCount-1)&-laneCount, args.rowCount-1
	microkernel(args)
	args.output, args.accumulators = output[args.rowCount*args.outputStride:], args.accumulators[args.rowCount*args.rowStride/4:]
	args.unitCount, args.rowCount = unitCount, 1
	microkernel(args)
}

// Softmax replaces one patch's logits by their probabilities. The result is bit-identical on every processor.
func Softmax(logits []float32) {
	poly, maxLogit := getExp2Coefficients(float32Accumulator), slices.Max(logits)
	var sum float64
	for i, z := range logits {
		logits[i] = exp2(max(float32((z-maxLogit)*math.Log2E), -maxExponent), poly[:])
		sum += float64(logits[i])
	}
	for i := range logits {
		logits[i] /= float32(sum)
	}
}
