package runtime_test

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/guard"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// modelGenerator generates models and images with integer arithmetic, so that they are the same on every processor.
type modelGenerator struct {
	*rand.Rand
	// maxInnerChannels bounds the output channels of every layer but the last.
	maxInnerChannels int
}

func newModelGenerator(seed int) modelGenerator {
	return modelGenerator{Rand: rand.New(rand.NewPCG(uint64(seed), 7)), maxInnerChannels: 200}
}

// randomInt includes both ends. Uint64N draws the same numbers on 32-bit processors.
func (g modelGenerator) randomInt(low, high int) int { return low + int(g.Uint64N(uint64(high-low+1))) }

func (g modelGenerator) randomSize(low, high int) modelfmt.Size {
	return modelfmt.Size{Height: g.randomInt(low, high), Width: g.randomInt(low, high)}
}

func (g modelGenerator) randomPixels(n int) []uint8 {
	values := make([]uint8, n)
	for i := range values {
		values[i] = uint8(g.Uint32())
	}
	return values
}

// randomLayer returns a logistic layer whose pre-activations have a mean of 0 and a standard deviation near 1.
func (g modelGenerator) randomLayer(t modelfmt.DataType, unitCount int, patch modelfmt.Size, channels int) modelfmt.Conv {
	l := modelfmt.Conv{Type: t, OutputChannels: unitCount, KernelSize: patch, InputChannels: channels, Stride: modelfmt.Square(1), Activation: modelfmt.Logistic}
	maxWeight := []int{127, 64, 7}[g.randomInt(0, 2)]
	for range unitCount {
		sum := 0
		for range l.FilterLen() {
			w := g.randomInt(-maxWeight, maxWeight)
			sum += w
			if t == modelfmt.Int8 {
				l.Int8Weights = append(l.Int8Weights, int8(w))
			} else {
				l.Float32Weights = append(l.Float32Weights, float32(w)/3)
			}
		}
		scale := float32(g.randomInt(1, 4)) / float32(64*maxWeight*int(math.Sqrt(float64(l.FilterLen()))))
		l.Scales, l.Biases = append(l.Scales, scale), append(l.Biases, scale*float32(-128*sum))
		if t == modelfmt.Float32 {
			l.Scales[len(l.Scales)-1] *= 3
		}
	}
	return l
}

func (g modelGenerator) randomGeometryLayer(t modelfmt.DataType, channels int) modelfmt.Conv {
	l := g.randomLayer(t, []int{1, 3, 8, 17, 40, 70, 200}[g.randomInt(0, 6)], g.randomSize(1, 5), channels)
	l.Stride, l.Activation = g.randomSize(1, 3), modelfmt.Activation(g.randomInt(int(modelfmt.Identity), int(modelfmt.Softmax)))
	if l.Activation == modelfmt.Shrink {
		l.Threshold = 0.25
	}
	if g.randomInt(0, 2) == 0 {
		l.Padding = modelfmt.Padding{Top: g.randomInt(1, 6), Left: g.randomInt(0, 6), Bottom: g.randomInt(0, 6), Right: g.randomInt(0, 2)}
		for _, value := range g.randomPixels(channels) {
			l.PadValues = append(l.PadValues, float32(value))
		}
	}
	switch kind := modelfmt.PoolKind(g.randomInt(1, 2)); g.randomInt(0, 4) {
	case 0:
		l.Pool = modelfmt.Pool{Kind: kind, AdaptiveSize: g.randomSize(1, 3)}
	case 1:
		l.Pool = modelfmt.Pool{Kind: kind, KernelSize: g.randomSize(1, 3), Stride: g.randomSize(1, 3), CeilMode: g.randomInt(0, 1) == 1}
	case 2:
		side := modelfmt.Square([]int{2, 4, 8, 18}[g.randomInt(0, 3)])
		l.Pool = modelfmt.Pool{Kind: kind, KernelSize: side, Stride: side, CeilMode: true}
	}
	return l
}

// randomModel returns layers of one type, with any geometry and activation.
func (g modelGenerator) randomModel(t modelfmt.DataType, layerCount int) *modelfmt.Model {
	layers, channels := make([]modelfmt.Conv, layerCount), []int{1, 3}[g.randomInt(0, 1)]
	for i := range layerCount {
		l := g.randomGeometryLayer(t, channels)
		for i+1 < layerCount && (l.OutputChannels > g.maxInnerChannels || l.Pool.AdaptiveSize != modelfmt.Size{}) {
			l = g.randomGeometryLayer(t, channels)
		}
		if t == modelfmt.Int8 && i+1 < layerCount {
			l.OutputScale, l.OutputZero = 1.0/128, uint8(g.randomInt(0, 128))
		}
		layers[i], channels = l, l.OutputChannels
	}
	return &modelfmt.Model{Graph: modelfmt.NewChain(layers...)}
}

// randomImage returns noise with padded rows, whose last pixel touches a guard page, and its packed pixels.
func (g modelGenerator) randomImage(t *testing.T, size modelfmt.Size, channels int) (*pixels.Plane, []uint8) {
	t.Helper()
	width, rowPadding := size.Width*channels, 5*g.randomInt(0, 1)
	plane := &pixels.Plane{
		Pix:    guard.Copy(t, g.randomPixels(size.Height*(width+rowPadding)-rowPadding), true),
		Stride: width + rowPadding, Width: size.Width, Height: size.Height, Channels: channels,
	}
	var packed []uint8
	for y := range size.Height {
		packed = append(packed, plane.Row(y)...)
	}
	return plane, packed
}

func newOneLayerModel(l modelfmt.Conv) *modelfmt.Model {
	return &modelfmt.Model{Graph: modelfmt.NewChain(l)}
}

func newEncoder(t *testing.T, spec *modelfmt.Model, options runtime.Options) *runtime.Encoder {
	t.Helper()
	model, err := runtime.New(spec)
	require.NoError(t, err)
	encoder, err := model.NewEncoder(options)
	require.NoError(t, err)
	t.Cleanup(encoder.Close)
	return encoder
}

func encodeImage(t *testing.T, e *runtime.Encoder, img image.Image) []float32 {
	t.Helper()
	shape, err := e.Shape(img.Bounds().Size())
	require.NoError(t, err)
	codes := guard.Copy(t, slices.Repeat([]float32{float32(math.NaN())}, shape.Len()), true)
	require.NoError(t, e.EncodeImage(codes, img))
	return codes
}

func requireSameBytes(t *testing.T, expected, actual []float32, context ...any) {
	t.Helper()
	require.True(t, slices.Equal(asm.Reinterpret[uint32](expected), asm.Reinterpret[uint32](actual)), context...)
}

// requireClose allows 1e-4, of the largest code where that is above 1.
func requireClose(t *testing.T, expected reference.Tensor, actual []float32) {
	t.Helper()
	require.Len(t, actual, len(expected.Values))
	tolerance := 1e-4 * max(1, slices.Max(expected.Values), -slices.Min(expected.Values))
	for i, code := range actual {
		if !(math.Abs(float64(code)-expected.Values[i]) <= tolerance) {
			t.Fatalf("code %d of %d is %v; expected %v", i, len(actual), code, expected.Values[i])
		}
	}
}
