// Package xnn runs jobs on XNNPACK's operators, as Debian 12 packages them.
package xnn

/*
#cgo LDFLAGS: -lXNNPACK
#include <stdlib.h>
#include <xnnpack.h>

// The loop is in C, so that XNNPACK pays for no cgo call.
static enum xnn_status run(xnn_operator_t *operators, int count, int repeatCount) {
	for (int t = 0; t < repeatCount; t++) {
		for (int i = 0; i < count; i++) {
			enum xnn_status status = xnn_run_operator(operators[i], NULL);
			if (status != xnn_status_success) return status;
		}
	}
	return xnn_status_success;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Variants lists the operator sequences that could be the fastest.
func Variants(_ job.Job, t modelfmt.DataType) []job.Plan {
	if t == modelfmt.Float32 {
		return []job.Plan{{Type: t}}
	}
	return []job.Plan{{Type: t}, {Type: t, LastLogisticLUT: true}}
}

// New returns operators that are set up, with packed weights, to run on one thread.
func New(j job.Job, plan job.Plan) (job.Runner, error) {
	b := &builder{batch: j.BatchSize(), count: len(j.Pixels)}
	b.checkStatus("initialization", C.xnn_initialize(nil))
	b.currentOutput = b.allocate(len(j.Pixels))
	// XNNPACK's fastest 8-bit kernels take signed input, and this conversion is not timed.
	for i, pixel := range j.Pixels {
		unsafe.Slice((*C.int8_t)(b.currentOutput), len(j.Pixels))[i] = toSigned(pixel)
	}
	if err := errors.Join(j.Lower(b, plan), b.err); err != nil {
		b.close()
		return job.Runner{}, err
	}
	run := func(repeatCount int) error {
		b.checkStatus("execution", C.run(&b.operators[0], C.int(len(b.operators)), C.int(repeatCount)))
		return b.err
	}
	codes := func() []float32 { return unsafe.Slice((*float32)(b.currentOutput), b.count) }
	return job.Runner{Run: run, Codes: codes, Close: b.close}, nil
}

// A builder is a job.Builder for XNNPACK. currentOutput holds count values in NHWC order.
type builder struct {
	operators     []C.xnn_operator_t
	buffers       []unsafe.Pointer
	currentOutput unsafe.Pointer
	batch, count  int
	isFloat       bool
	err           error
}

func (b *builder) checkStatus(operation string, status C.enum_xnn_status) {
	if b.err == nil && status != C.xnn_status_success {
		b.err = fmt.Errorf("XNNPACK: %s failed with status %d", operation, status)
	}
}

func (b *builder) allocate(bytes int) unsafe.Pointer {
	const cacheLineBytes = 64
	buffer := C.aligned_alloc(cacheLineBytes, C.size_t((bytes+C.XNN_EXTRA_BYTES)/cacheLineBytes+1)*cacheLineBytes)
	b.buffers = append(b.buffers, buffer)
	return buffer
}

func (b *builder) close() {
	for _, operator := range b.operators {
		C.xnn_delete_operator(operator)
	}
	for _, buffer := range b.buffers {
		C.free(buffer)
	}
}

type (
	operator = C.xnn_operator_t
	status   = C.enum_xnn_status
	pointer  = unsafe.Pointer
	size     = C.size_t
	u32      = C.uint32_t
)

const logisticOperation = "logistic"

// addOperator appends an operator that writes count values, and makes them currentOutput.
func (b *builder) addOperator(operation string, count int, isFloat bool, create func(*operator) status, setup func(op operator, in, out pointer) status) {
	var op operator
	b.checkStatus(operation, create(&op))
	if b.err != nil {
		return
	}
	b.operators = append(b.operators, op)
	out := b.currentOutput
	switch {
	case operation == logisticOperation: // In place, which halves its memory traffic.
	case isFloat:
		out = b.allocate(4 * count)
	default:
		out = b.allocate(count)
	}
	b.checkStatus(operation, setup(op, b.currentOutput, out))
	b.currentOutput, b.count, b.isFloat = out, count, isFloat
}

func toSigned(b uint8) C.int8_t { return C.int8_t(b ^ 0x80) }

var infinity = C.float(math.Inf(1))

func (b *builder) Dequantize(from job.QuantParams) {
	b.addOperator("dequantization", b.count, true, func(op *operator) status {
		return C.xnn_create_convert_nc_qs8_f32(1, 1, 1, C.float(from.Scale), toSigned(from.ZeroPoint), 0, op)
	}, func(op operator, in, out pointer) status {
		return C.xnn_setup_convert_nc_qs8_f32(op, size(b.count), (*C.int8_t)(in), (*C.float)(out), nil)
	})
}

func (b *builder) Quantize(to job.QuantParams) {
	b.addOperator("quantization", b.count, false, func(op *operator) status {
		return C.xnn_create_convert_nc_f32_qs8(1, 1, 1, C.float(to.Scale), toSigned(to.ZeroPoint), -128, 127, 0, op)
	}, func(op operator, in, out pointer) status {
		return C.xnn_setup_convert_nc_f32_qs8(op, size(b.count), (*C.float)(in), (*C.int8_t)(out), nil)
	})
}

func (b *builder) LogisticLUT(from job.QuantParams) {
	to := job.LogisticQuantParams
	b.addOperator(logisticOperation, b.count, false, func(op *operator) status {
		return C.xnn_create_sigmoid_nc_qs8(1, 1, 1, toSigned(from.ZeroPoint), C.float(from.Scale), toSigned(to.ZeroPoint), C.float(to.Scale), -128, 127, 0, op)
	}, func(op operator, in, out pointer) status {
		return C.xnn_setup_sigmoid_nc_qs8(op, size(b.count), (*C.int8_t)(in), (*C.int8_t)(out), nil)
	})
}

func (b *builder) Activate(s *job.Layer) {
	units := size(s.OutputChannels)
	switch s.Activation {
	case modelfmt.Logistic:
		b.addOperator(logisticOperation, b.count, true, func(op *operator) status {
			return C.xnn_create_sigmoid_nc_f32(1, 1, 1, 0, op)
		}, func(op operator, in, out pointer) status {
			return C.xnn_setup_sigmoid_nc_f32(op, size(b.count), (*C.float)(in), (*C.float)(out), nil)
		})
	case modelfmt.Softmax:
		b.addOperator("softmax", b.count, true, func(op *operator) status {
			return C.xnn_create_softmax_nc_f32(units, units, units, 0, op)
		}, func(op operator, in, out pointer) status {
			return C.xnn_setup_softmax_nc_f32(op, size(b.count)/units, (*C.float)(in), (*C.float)(out), nil)
		})
	default:
		b.err = fmt.Errorf("%w: %s", errors.ErrUnsupported, s.Activation)
	}
}

// A convolution is a layer's geometry in C types.
type convolution struct {
	top, right, bottom, left                 u32
	height, width, strideHeight, strideWidth u32
	channels, units                          size
	batch, inputHeight, inputWidth           size
	count                                    int
}

// getGeometry describes a dense layer as a 1x1 convolution. XNNPACK runs that on its GEMM kernels, and its
// fully connected operator does not support per-channel scales.
func (b *builder) getGeometry(s *job.Layer) convolution {
	count, p := b.batch*job.Area(s.Patches)*s.OutputChannels, s.Padding
	if s.IsDense() {
		return convolution{
			height: 1, width: 1, strideHeight: 1, strideWidth: 1, channels: size(s.FilterLen()), units: size(s.OutputChannels),
			batch: 1, inputHeight: 1, inputWidth: size(b.batch), count: count,
		}
	}
	return convolution{
		top: u32(p.Top), right: u32(p.Right), bottom: u32(p.Bottom), left: u32(p.Left),
		height: u32(s.KernelSize.Height), width: u32(s.KernelSize.Width),
		strideHeight: u32(s.Stride.Height), strideWidth: u32(s.Stride.Width),
		channels: size(s.InputChannels), units: size(s.OutputChannels),
		batch: size(b.batch), inputHeight: size(s.In.Height), inputWidth: size(s.In.Width), count: count,
	}
}

func (b *builder) ConvFloat32(s *job.Layer) {
	c, weights, outputMin := b.getGeometry(s), s.ScaledWeights(), -infinity
	if s.Activation == modelfmt.ReLU {
		outputMin = 0
	}
	b.addOperator("float32 convolution", c.count, true, func(op *operator) status {
		return C.xnn_create_convolution2d_nhwc_f32(c.top, c.right, c.bottom, c.left, c.height, c.width, c.strideHeight, c.strideWidth, 1, 1, 1,
			c.channels, c.units, c.channels, c.units, (*C.float)(&weights[0]), (*C.float)(&s.Biases[0]), outputMin, infinity, 0, op)
	}, func(op operator, in, out pointer) status {
		return C.xnn_setup_convolution2d_nhwc_f32(op, c.batch, c.inputHeight, c.inputWidth, (*C.float)(in), (*C.float)(out), nil)
	})
}

func (b *builder) ConvInt8(s *job.Layer, from, to job.QuantParams) (isFloat bool) {
	c, biases := b.getGeometry(s), s.IntegerBiases(from)
	b.addOperator("int8 convolution", c.count, false, func(op *operator) status {
		return C.xnn_create_convolution2d_nhwc_qc8(c.top, c.right, c.bottom, c.left, c.height, c.width, c.strideHeight, c.strideWidth, 1, 1, 1,
			c.channels, c.units, c.channels, c.units, toSigned(from.ZeroPoint), C.float(from.Scale),
			(*C.float)(&s.Scales[0]), (*C.int8_t)(&s.Int8Weights[0]), (*C.int32_t)(&biases[0]),
			toSigned(to.ZeroPoint), C.float(to.Scale), -128, 127, 0, op)
	}, func(op operator, in, out pointer) status {
		return C.xnn_setup_convolution2d_nhwc_qc8(op, c.batch, c.inputHeight, c.inputWidth, (*C.int8_t)(in), (*C.int8_t)(out), nil)
	})
	return false
}

func (b *builder) Pool(s *job.Layer) {
	kernelSize, stride, endPadding := s.PoolWindow()
	right, bottom := u32(endPadding.Width), u32(endPadding.Height)
	height, width, strideHeight, strideWidth := u32(kernelSize.Height), u32(kernelSize.Width), u32(stride.Height), u32(stride.Width)
	batch, rows, columns, units := size(b.batch), size(s.Patches.Height), size(s.Patches.Width), size(s.OutputChannels)
	count := b.batch * job.Area(s.Out) * s.OutputChannels
	switch {
	case s.Pool.Kind == modelfmt.MeanPool:
		b.addOperator("mean pooling", count, true, func(op *operator) status {
			return C.xnn_create_average_pooling2d_nhwc_f32(0, right, bottom, 0, height, width, strideHeight, strideWidth, units, units, units, -infinity, infinity, 0, op)
		}, func(op operator, in, out pointer) status {
			return C.xnn_setup_average_pooling2d_nhwc_f32(op, batch, rows, columns, (*C.float)(in), (*C.float)(out), nil)
		})
	case b.isFloat:
		b.addOperator("float32 max pooling", count, true, func(op *operator) status {
			return C.xnn_create_max_pooling2d_nhwc_f32(0, right, bottom, 0, height, width, strideHeight, strideWidth, 1, 1, units, units, units, -infinity, infinity, 0, op)
		}, func(op operator, in, out pointer) status {
			return C.xnn_setup_max_pooling2d_nhwc_f32(op, batch, rows, columns, (*C.float)(in), (*C.float)(out), nil)
		})
	default:
		b.addOperator("int8 max pooling", count, false, func(op *operator) status {
			return C.xnn_create_max_pooling2d_nhwc_s8(0, right, bottom, 0, height, width, strideHeight, strideWidth, 1, 1, units, units, units, -128, 127, 0, op)
		}, func(op operator, in, out pointer) status {
			return C.xnn_setup_max_pooling2d_nhwc_s8(op, batch, rows, columns, (*C.int8_t)(in), (*C.int8_t)(out), nil)
		})
	}
}
