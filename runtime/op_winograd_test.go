package runtime_test

import (
	"fmt"
	"image"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// newWinogradCase returns two 3x3 convolutions, the second with a residual, that suit Winograd's algorithm.
func newWinogradCase(t *testing.T, seed uint64, size modelfmt.Size, channelCount int, useInt8 bool) graphCase {
	g := newGraphGenerator(seed, size, useInt8)
	padding := modelfmt.Padding{Top: 1, Left: 1, Bottom: 1, Right: 1}
	for _, inputs := range [][]int{{0}, {1}, {2, 1}} {
		filter := g.generateFilter(inputs[0], 1, channelCount, modelfmt.Square(3), padding)
		c := &modelfmt.Convolution{Filter: filter, Groups: 1, Dilation: modelfmt.Square(1), Function: modelfmt.Function{Activation: modelfmt.ReLU}}
		g.add(c, channelCount, inputs...)
	}
	return g.newCase(t, 3)
}

func TestWinogradConvolutionsMatchTheReferenceInAnyRowsAndBatches(t *testing.T) {
	sizes := []modelfmt.Size{{Height: 8, Width: 8}, {Height: 15, Width: 11}, {Height: 35, Width: 19}, {Height: 4, Width: 31}}
	if testing.Short() {
		sizes = sizes[:2]
	}
	for seed, size := range sizes {
		for _, useInt8 := range []bool{false, true} {
			t.Run(fmt.Sprint(size, ", int8 ", useInt8), func(t *testing.T) {
				c := newWinogradCase(t, uint64(seed), size, []int{32, 27, 24, 40}[seed], useInt8)
				expected := c.encodeTensors(t, runtime.Options{Kernel: "go"})[0]
				if !useInt8 {
					actual := c.encodeTensors(t, runtime.Options{Threads: 1})[0]
					requireCloseTensor(t, c.spec.Output(), reference.Run(c.spec, reference.FromPixels(size, 1, c.input.Pix)).Values, actual, "default")
					expected = actual
				}
				for i, kernel := range runtime.Kernels() {
					if useInt8 || i == 0 {
						c.requireSameCodesInRowsAndBatches(t, c.newEncoder(t, runtime.Options{Kernel: kernel, Threads: 3}), expected)
					}
				}
			})
		}
	}
}

func TestWinogradConvolutionsAllocateNothingOnceWarm(t *testing.T) {
	c := newWinogradCase(t, 1, modelfmt.Size{Height: 35, Width: 32}, 48, false)
	encoder := c.newEncoder(t, runtime.Options{Threads: 2})
	codes := make([]float32, encoder.PatchCodes())
	var img image.Image = c.input
	require.Zero(t, testing.AllocsPerRun(3, func() {
		if err := encoder.EncodeImage(codes, img); err != nil {
			t.Fatal(err)
		}
	}))
}
