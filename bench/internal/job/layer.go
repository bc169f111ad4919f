package job

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// QuantParams maps the quantized value q to Scale * (q - ZeroPoint).
type QuantParams struct {
	Scale     float32
	ZeroPoint uint8
}

// LogisticQuantParams is the only output quantization that the peers' 8-bit logistic supports.
var LogisticQuantParams = QuantParams{Scale: 1.0 / 256}

func newQuantParams(low, high float32) QuantParams {
	low, high = min(low, 0), max(high, 1e-6)
	scale := (high - low) / math.MaxUint8
	return QuantParams{scale, uint8(math.Round(float64(-low / scale)))}
}

// Layer is a layer in the form that the peers accept: its input is real values, padded with zeros.
type Layer struct {
	modelfmt.Conv
	// In, Patches and Out are the spatial sizes of the input, the convolution output and the pooled output.
	In, Patches, Out modelfmt.Size
}

// IsDense reports whether the layer is fully connected.
func (s *Layer) IsDense() bool { return s.KernelSize == s.In && s.Padding == modelfmt.Padding{} }

// ScaledWeights returns the weights with their units' scales folded in.
func (s *Layer) ScaledWeights() []float32 {
	scaled := slices.Clone(s.Float32Weights)
	for i := range scaled {
		scaled[i] *= s.Scales[i/s.FilterLen()]
	}
	return scaled
}

// IntegerBiases returns the biases quantized to the scale of the int32 accumulators.
func (s *Layer) IntegerBiases(in QuantParams) []int32 {
	biases := make([]int32, s.OutputChannels)
	for u := range biases {
		biases[u] = int32(min(max(math.Round(float64(s.Biases[u]/(s.Scales[u]*in.Scale))), -1<<30), 1<<30))
	}
	return biases
}

// PoolWindow returns the pooling kernel size and stride, and the end padding that completes partial windows.
func (s *Layer) PoolWindow() (kernelSize, stride, endPadding modelfmt.Size) {
	if s.Pool.AdaptiveSize != (modelfmt.Size{}) {
		return s.Patches, s.Patches, modelfmt.Size{}
	}
	kernelSize, stride = s.Pool.KernelSize, s.Pool.Stride
	return kernelSize, stride, modelfmt.Size{
		Height: max((s.Out.Height-1)*stride.Height+kernelSize.Height-s.Patches.Height, 0),
		Width:  max((s.Out.Width-1)*stride.Width+kernelSize.Width-s.Patches.Width, 0),
	}
}

// prepareLayers returns the job's layers, and the input quantization that maps the first layer's padding to zero.
func (j Job) prepareLayers() ([]Layer, QuantParams, error) {
	convs, pixels := j.ToFloat32().Model.Chain(), QuantParams{Scale: 1}
	if pad := convs[0].PadValues; len(pad) > 0 {
		pixels.ZeroPoint = uint8(pad[0])
		shiftInput(&convs[0], float32(pixels.ZeroPoint))
	}
	layers, size := make([]Layer, len(convs)), j.Size
	for i, l := range convs {
		if slices.ContainsFunc(l.PadValues, func(v float32) bool { return v != 0 }) || Area(l.Pool.AdaptiveSize) > 1 {
			return nil, pixels, fmt.Errorf("%w: the padding or pooling of layer %d", errors.ErrUnsupported, i+1)
		}
		l.Int8Weights = slices.Clone(j.Model.Chain()[i].Int8Weights)
		replaceZeroScales(&l)
		layers[i] = Layer{Conv: l, In: size, Patches: convOutputSize(&l, size), Out: l.OutputSize(size)}
		size = layers[i].Out
	}
	return layers, pixels, nil
}

// replaceZeroScales rewrites a unit with a zero scale, which the peers reject, as one with zero weights.
func replaceZeroScales(l *modelfmt.Conv) {
	for u, scale := range l.Scales {
		if scale == 0 && l.Int8Weights != nil {
			l.Scales[u] = slices.Max(l.Scales)
			clear(l.Int8Weights[u*l.FilterLen():][:l.FilterLen()])
			clear(l.Float32Weights[u*l.FilterLen():][:l.FilterLen()])
		}
	}
}

// calibrateQuantParams returns a peer's quantization of a layer's pre-activations and codes. Unbounded ranges
// are measured on the job's own pixels, which is the best possible calibration.
func (j Job) calibrateQuantParams(layer int) (preActivation, codes QuantParams, err error) {
	activation := j.Model.Chain()[layer].Activation
	switch activation {
	case modelfmt.Logistic:
		return newQuantParams(-8, 8), LogisticQuantParams, nil
	case modelfmt.Tanh:
		return newQuantParams(-4, 4), newQuantParams(-1, 1), nil
	default:
	}
	j = j.ToFloat32()
	j.Model.InputSize, j.Model.Labels, j.Model.Graph = j.getFixedInputSize(), nil, modelfmt.NewChain(j.Model.Chain()[:layer+1]...)
	last := j.Model.GetLayer(layer)
	last.Activation, last.Threshold, last.Pool = modelfmt.Identity, 0, modelfmt.Pool{}
	runner, err := j.NewSparsedgeRunner(runtime.Options{Threads: 1})
	if err != nil {
		return preActivation, codes, err
	}
	defer runner.Close()
	err = runner.Run(1)
	low, high := slices.Min(runner.Codes()), slices.Max(runner.Codes())
	if activation == modelfmt.ReLU {
		low = 0
	}
	return newQuantParams(low, high), newQuantParams(low, high), err
}

// getFixedInputSize returns the size of packed inputs, which would otherwise shrink when layers are removed.
func (j Job) getFixedInputSize() modelfmt.Size {
	if j.Patches > 0 {
		return j.Size
	}
	return modelfmt.Size{}
}
