package arm

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// A formulation selects one of XNNPACK's ways to compute a convolution.
type formulation struct {
	// isPerTensor rounds the weights to one scale, which is less accurate and has a cheaper requantization.
	isPerTensor bool
	// usesIm2col copies the patches of an input of one to three channels, so that a GEMM can read them.
	usesIm2col bool
}

// A program generates the C source of a sequence of XNNPACK's int8 operators. It is a job.Builder.
type program struct {
	formulation
	hasIm2col bool
	// setup and run hold C statements, and data the arrays that they index.
	setup, run, data bytes.Buffer
	// output names the last tensor, which has valueCount values in batchSize images.
	output                             string
	batchSize, valueCount, tensorCount int
	// finish holds statements that convert the output to float32 after the traced call.
	finish string
	err    error
}

const programTemplate = `#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xnnpack.h>
#define CHECK(call) if (call) { fputs(#call " failed\n", stderr); return 1; }
int main(int argc, char **argv) {
	char *data = calloc(%[1]d + XNN_EXTRA_BYTES, 1);
	CHECK(fread(data, %[1]d, 1, fopen(argv[1], "rb")) != 1 || xnn_initialize(0));
%s	getppid();
%s	getppid();
%s	return fwrite(%s, 4 * %d, 1, stdout) != 1;
}
`

// newProgram starts a program on pixels. XNNPACK's fastest kernels take signed input, and that conversion is not traced.
func newProgram(f formulation, pixels []uint8, batchSize int) *program {
	p := &program{formulation: f, batchSize: batchSize, valueCount: len(pixels)}
	signed := slices.Clone(pixels)
	for i := range signed {
		signed[i] ^= 0x80
	}
	p.output = p.addArray(signed)
	return p
}

func (p *program) formatSource() string {
	return fmt.Sprintf(programTemplate, p.data.Len(), &p.setup, &p.run, p.finish, p.output, p.valueCount)
}

func (t *Toolchain) compile(p *program) (command []string, err error) {
	executable, dataPath := t.getWorkPath("xnnpack"), t.getWorkPath("xnnpack.data")
	if err := errors.Join(p.err, os.WriteFile(dataPath, p.data.Bytes(), 0o644)); err != nil {
		return nil, err
	}
	libraries := filepath.Join(t.getSysroot(), "usr/lib/aarch64-linux-gnu")
	gcc := exec.Command("aarch64-linux-gnu-gcc", "-O2", "-xc", "-", "-o", executable, "-I"+filepath.Join(t.getSysroot(), "usr/include"),
		"-L"+libraries, "-lXNNPACK", "-Wl,-z,now,-rpath-link,"+libraries+":"+filepath.Join(t.getSysroot(), "lib"))
	gcc.Stdin = strings.NewReader(p.formatSource())
	_, err = runCommand(gcc)
	// Binding every symbol at startup replaces a warm-up call.
	return []string{"-E", "LD_BIND_NOW=1", executable, dataPath}, err
}

// addArray returns a C expression for the address of a copy of values.
func (p *program) addArray(values []uint8) string {
	p.data.Write(make([]uint8, -p.data.Len()&15))
	offset := p.data.Len()
	p.data.Write(values)
	return fmt.Sprintf("(void *)(data + %d)", offset)
}

// addTensor makes a new buffer of valueCount values the output, and returns the previous output.
func (p *program) addTensor(valueCount int) (input string) {
	p.tensorCount++
	input, p.output, p.valueCount = p.output, fmt.Sprint("tensor", p.tensorCount), valueCount
	fmt.Fprintf(&p.setup, "\tvoid *%s = calloc(%d + XNN_EXTRA_BYTES, 4);\n", p.output, valueCount)
	return input
}

func formatArguments(arguments []any) string {
	return fmt.Sprintf(strings.Repeat(", %v", len(arguments))[2:], arguments...)
}

// addOperator appends an operator that reads the output and writes valueCount values. create holds the arguments of
// xnn_create_NAME before its flags, and setup those of xnn_setup_NAME before its last input.
func (p *program) addOperator(name string, valueCount int, create []any, setup ...any) {
	input := p.addTensor(valueCount)
	operator := fmt.Sprint("operator", p.tensorCount)
	fmt.Fprintf(&p.setup, "\txnn_operator_t %s;\n\tCHECK(xnn_create_%s(%s, 0, &%[1]s));\n", operator, name, formatArguments(create))
	fmt.Fprintf(&p.setup, "\tCHECK(xnn_setup_%s(%s, %s, %s, %s, 0));\n", name, operator, formatArguments(setup), input, p.output)
	fmt.Fprintf(&p.run, "\tCHECK(xnn_run_operator(%s, 0));\n", operator)
}

func getSignedZeroPoint(q job.QuantParams) int { return int(q.ZeroPoint) - 128 }

// Dequantize implements job.Builder.
func (p *program) Dequantize(from job.QuantParams) {
	p.addOperator("convert_nc_qs8_f32", p.valueCount, []any{1, 1, 1, from.Scale, getSignedZeroPoint(from)}, p.valueCount)
}

// Quantize implements job.Builder.
func (p *program) Quantize(to job.QuantParams) {
	p.addOperator("convert_nc_f32_qs8", p.valueCount, []any{1, 1, 1, to.Scale, getSignedZeroPoint(to), -128, 127}, p.valueCount)
}

// LogisticLUT implements job.Builder.
func (p *program) LogisticLUT(from job.QuantParams) {
	to := job.LogisticQuantParams
	p.addOperator("sigmoid_nc_qs8", p.valueCount, []any{1, 1, 1, getSignedZeroPoint(from), from.Scale, getSignedZeroPoint(to), to.Scale, -128, 127}, p.valueCount)
}

// Activate implements job.Builder.
func (p *program) Activate(s *job.Layer) {
	if s.Activation != modelfmt.Softmax {
		p.err = fmt.Errorf("%w: %s", errors.ErrUnsupported, s.Activation)
	}
	p.addOperator("softmax_nc_f32", p.valueCount, slices.Repeat([]any{s.OutputChannels}, 3), p.valueCount/s.OutputChannels)
}

// ConvFloat32 implements job.Builder.
func (p *program) ConvFloat32(*job.Layer) {
	p.err = fmt.Errorf("%w: float32 weights", errors.ErrUnsupported)
}

// Pool implements job.Builder.
func (p *program) Pool(s *job.Layer) {
	if s.Pool.Kind != modelfmt.MaxPool {
		p.err = fmt.Errorf("%w: %s pooling", errors.ErrUnsupported, s.Pool)
	}
	kernelSize, stride, endPadding := s.PoolWindow()
	create := []any{0, endPadding.Width, endPadding.Height, 0, kernelSize.Height, kernelSize.Width, stride.Height, stride.Width, 1, 1}
	create = append(create, s.OutputChannels, s.OutputChannels, s.OutputChannels, -128, 127)
	p.addOperator("max_pooling2d_nhwc_s8", p.batchSize*job.Area(s.Out)*s.OutputChannels, create, p.batchSize, s.Patches.Height, s.Patches.Width)
}

// ConvInt8 implements job.Builder.
func (p *program) ConvInt8(s *job.Layer, from, to job.QuantParams) (isFloat bool) {
	p.addConvolution(*s, 1, from, to)
	return false
}

func (p *program) addConvolution(s job.Layer, groupCount int, from, to job.QuantParams) {
	batchSize, valueCount := p.batchSize, p.batchSize*job.Area(s.Patches)*s.OutputChannels
	isGEMM := s.IsDense()
	if !isGEMM && p.usesIm2col && groupCount == 1 && s.InputChannels <= 3 {
		p.addIm2col(&s, from)
		isGEMM, p.hasIm2col = true, true
	}
	if isGEMM { // XNNPACK runs a 1x1 convolution on its GEMM kernels.
		s.In, batchSize = modelfmt.Size{Height: 1, Width: batchSize * job.Area(s.Patches)}, 1
		s.InputChannels, s.KernelSize, s.Stride, s.Padding = s.FilterLen(), modelfmt.Square(1), modelfmt.Square(1), modelfmt.Padding{}
	}
	name, scales := "convolution2d_nhwc_qc8", any(p.addArray(asm.Reinterpret[uint8](s.Scales)))
	if p.isPerTensor {
		roundToOneScale(&s.Filter)
		name, scales = "convolution2d_nhwc_qs8", s.Scales[0]
	}
	create := []any{s.Padding.Top, s.Padding.Right, s.Padding.Bottom, s.Padding.Left}
	create = append(create, s.KernelSize.Height, s.KernelSize.Width, s.Stride.Height, s.Stride.Width, 1, 1)
	create = append(create, groupCount, s.InputChannels, s.OutputChannels/groupCount, groupCount*s.InputChannels, s.OutputChannels)
	create = append(create, getSignedZeroPoint(from), from.Scale, scales, p.addArray(asm.Reinterpret[uint8](s.Int8Weights)))
	create = append(create, p.addArray(asm.Reinterpret[uint8](s.IntegerBiases(from))), getSignedZeroPoint(to), to.Scale, -128, 127)
	p.addOperator(name, valueCount, create, batchSize, s.In.Height, s.In.Width)
}

func roundToOneScale(f *modelfmt.Filter) {
	scale, weights := slices.Max(f.Scales), make([]int8, len(f.Int8Weights))
	for i, weight := range f.Int8Weights {
		weights[i] = int8(math.Round(float64(float32(weight) * f.Scales[i/f.FilterLen()] / scale)))
	}
	f.Int8Weights, f.Scales = weights, slices.Repeat([]float32{scale}, len(f.Scales))
}

// addIm2col copies each patch of s to a row of a matrix.
func (p *program) addIm2col(s *job.Layer, from job.QuantParams) {
	pad, height, rowLen := s.Padding, s.In.Height, s.In.Width*s.InputChannels
	if pad != (modelfmt.Padding{}) {
		paddedHeight, paddedLen := pad.Top+height+pad.Bottom, rowLen+(pad.Left+pad.Right)*s.InputChannels
		input := p.addTensor(p.batchSize * paddedHeight * paddedLen)
		fmt.Fprintf(&p.setup, "\tmemset(%s, %d, %d);\n", p.output, getSignedZeroPoint(from), p.valueCount)
		fmt.Fprintf(&p.run, "\tfor (long i = 0; i < %d; i++) for (long y = 0; y < %d; y++)\n", p.batchSize, height)
		fmt.Fprintf(&p.run, "\t\tmemcpy(%s + (i*%d + y + %d)*%d + %d, %s + (i*%d + y)*%d, %[8]d);\n",
			p.output, paddedHeight, pad.Top, paddedLen, pad.Left*s.InputChannels, input, height, rowLen)
		height, rowLen = paddedHeight, paddedLen
	}
	input, runLen := p.addTensor(p.batchSize*job.Area(s.Patches)*s.FilterLen()), s.KernelSize.Width*s.InputChannels
	fmt.Fprintf(&p.run, "\t{ char *to = %s;\n\tfor (long i = 0; i < %d; i++) for (long y = 0; y < %d; y++) for (long x = 0; x < %d; x++) {\n",
		p.output, p.batchSize, s.Patches.Height, s.Patches.Width)
	fmt.Fprintf(&p.run, "\t\tchar *from = %s + (i*%d + y*%d)*%d + x*%d;\n", input, height, s.Stride.Height, rowLen, s.Stride.Width*s.InputChannels)
	for row := range s.KernelSize.Height { // Each copy is one load and one store, and the next overwrites its excess.
		fmt.Fprintf(&p.run, "\t\tmemcpy(to + %d, from + %d, %d);\n", row*runLen, row*rowLen, (runLen+15)&^15)
	}
	fmt.Fprintf(&p.run, "\t\tto += %d;\n\t} }\n", s.FilterLen())
}

// addResidual adds the tensor named residual to the output. All three have the quantization q.
func (p *program) addResidual(residual string, q job.QuantParams) {
	zeroPoint, shape := getSignedZeroPoint(q), fmt.Sprintf("1, ((size_t[]){%d})", p.valueCount)
	p.addOperator("add_nd_qs8", p.valueCount, []any{zeroPoint, q.Scale, zeroPoint, q.Scale, zeroPoint, q.Scale, -128, 127}, shape, shape, residual)
}

// dequantizeUntraced converts the output to float32 after the traced call.
func (p *program) dequantizeUntraced(from job.QuantParams) {
	input := p.addTensor(p.valueCount)
	p.finish = fmt.Sprintf("\tfor (int i = 0; i < %d; i++) ((float *)%s)[i] = %v * (((int8_t *)%s)[i] - (%d));\n",
		p.valueCount, p.output, from.Scale, input, getSignedZeroPoint(from))
}
