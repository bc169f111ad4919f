package runtime_test

import (
	"fmt"
	"testing"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// In such images, most taps of a kernel read only padding.
func TestZeroPaddedConvolutionsOfTinyImagesMatchTheReference(t *testing.T) {
	const channelCount = 28
	for seed := range uint64(getTrialCount(54)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			size := modelfmt.Size{Height: 1 + int(seed%3), Width: 1 + int(seed/3%3)}
			g := newGraphGenerator(seed, size, false)
			last := g.addConvolution(0, 1, channelCount)
			for _, groupCount := range []int{1, channelCount} {
				last = g.addConvolution(last, groupCount, channelCount)
				clear(g.graph.Nodes[last].Filter().PadValues)
			}
			c := g.newCase(t, last)
			expected := reference.Run(c.spec, reference.FromPixels(size, 1, c.input.Pix)).Values
			for _, kernel := range runtime.Kernels() {
				requireCloseTensor(t, c.spec.Output(), expected, c.encodeTensors(t, runtime.Options{Kernel: kernel})[0], kernel)
			}
		})
	}
}
