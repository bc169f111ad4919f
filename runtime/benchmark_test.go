package runtime_test

import (
	"fmt"
	"image"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

// These are for profiling. The comparisons with other runtimes are in bench.

func runOnEveryKernel(b *testing.B, model string, options runtime.Options, run func(*testing.B, *runtime.Encoder)) {
	b.Helper()
	for _, options.Kernel = range runtime.Kernels() {
		options.Threads = 1
		b.Run(options.Kernel, func(b *testing.B) { run(b, must(must(builtin.Open(model)).NewEncoder(options))) })
	}
}

func BenchmarkPatches(b *testing.B) {
	var digits []uint8
	require.NoError(b, frames.ForEach([]string{"../testdata/digits/images-idx3-ubyte.gz"}, func(_ string, img image.Image) error {
		digits = append(digits, must((&pixels.Converter{Channels: 1}).Plane(img)).Pix...)
		return nil
	}))
	for model, source := range map[string][]uint8{"natural": loadPhotograph().(*image.Gray).Pix, "digits": digits} {
		for _, count := range []int{1, 96} {
			b.Run(fmt.Sprint(model, "/", count), func(b *testing.B) {
				runOnEveryKernel(b, model, runtime.Options{}, func(b *testing.B, e *runtime.Encoder) {
					patches, codes := source[:count*e.PatchSize().X*e.PatchSize().Y], make([]float32, count*e.PatchCodes())
					for b.Loop() {
						_ = e.EncodePatches(codes, patches)
					}
				})
			})
		}
	}
}

func BenchmarkFrames(b *testing.B) {
	frame := must((&pixels.Converter{Channels: 1, Resize: image.Pt(640, 480)}).Plane(loadPhotograph()))
	for _, c := range []struct {
		model string
		pool  int
	}{{"natural", 1}, {"natural", 8}, {"strokes", 2}} {
		for _, format := range []string{"float32", "uint8", "sparse"} {
			b.Run(fmt.Sprint(c.model, "/", c.pool, "/", format), func(b *testing.B) {
				runOnEveryKernel(b, c.model, runtime.Options{Pool: runtime.MaxPool, PoolSize: c.pool}, func(b *testing.B, e *runtime.Encoder) {
					length := must(e.Shape(frame.Bounds().Size())).Len()
					floats, bytes, sparse := make([]float32, length), make([]uint8, length), new(runtime.Sparse)
					encode := map[string]func() error{
						"float32": func() error { return e.EncodeImage(floats, &frame) },
						"uint8":   func() error { return e.EncodeImageUint8(bytes, &frame) },
						"sparse":  func() error { return e.EncodeImageSparse(sparse, &frame, 0.1) },
					}[format]
					for b.Loop() {
						_ = encode()
					}
				})
			})
		}
	}
}
