package reference

import (
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Layer returns the pooled codes of a layer for an input of stored values.
func Layer(l *modelfmt.Conv, input Tensor) Tensor { return runConvPool(&l.ConvPool, input) }

func runConvPool(c *modelfmt.ConvPool, input Tensor) Tensor {
	codes := convolve(&c.Filter, 1, modelfmt.Square(1), input)
	if c.Activation == modelfmt.Softmax {
		codes = runNormalize(&modelfmt.Normalize{Kind: modelfmt.NormalizeSoftmax}, codes)
	} else {
		codes = applyFunction(&modelfmt.Function{Activation: c.Activation, Threshold: c.Threshold}, codes)
	}
	if c.Pool.Kind == modelfmt.NoPool {
		return codes
	}
	return runPooling(&modelfmt.Pooling{Pool: c.Pool}, codes)
}

func runConvolution(c *modelfmt.Convolution, inputs []Tensor) Tensor {
	result := convolve(&c.Filter, c.Groups, c.Dilation, inputs[0])
	if len(inputs) == 2 {
		result = runBinary(modelfmt.Add, result, inputs[1])
	}
	return applyFunction(&c.Function, result)
}

func convolve(f *modelfmt.Filter, groupCount int, dilation modelfmt.Size, input Tensor) Tensor {
	countPositions := func(paddedLen, kernelLen, step, stride int) int {
		return max(paddedLen-(kernelLen-1)*step-1+stride, 0) / stride
	}
	size := modelfmt.Size{
		Height: countPositions(input.Size.Height+f.Padding.Top+f.Padding.Bottom, f.KernelSize.Height, dilation.Height, f.Stride.Height),
		Width:  countPositions(input.Size.Width+f.Padding.Left+f.Padding.Right, f.KernelSize.Width, dilation.Width, f.Stride.Width),
	}
	weights, padValues := append(ToFloat64(f.Float32Weights), ToFloat64(f.Int8Weights)...), ToFloat64(f.PadValues)
	groupOutputs := f.OutputChannels / groupCount
	var patch []float64
	return generateTensor(size, f.OutputChannels, func(values []float64, row, column int) {
		top, left := row*f.Stride.Height-f.Padding.Top, column*f.Stride.Width-f.Padding.Left
		for group := range groupCount {
			patch = patch[:0]
			for i := range f.KernelSize.Height {
				for j := range f.KernelSize.Width {
					y, x, source := top+i*dilation.Height, left+j*dilation.Width, padValues
					if input.contains(y, x) {
						source = input.At(y, x)
					}
					patch = append(patch, source[group*f.InputChannels:][:f.InputChannels]...)
				}
			}
			for c := group * groupOutputs; c < (group+1)*groupOutputs; c++ {
				values[c] = float64(f.Scales[c])*dot(weights[c*len(patch):], patch) + float64(f.Biases[c])
			}
		}
	})
}
