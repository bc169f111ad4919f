package runtime_test

import (
	"fmt"
	"image"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

const expandedChannels = 68

// newPipelineCase returns a stem and an inverted-residual block with a random depthwise geometry.
func newPipelineCase(t *testing.T, seed uint64, size modelfmt.Size, useInt8 bool) graphCase {
	g := newGraphGenerator(seed, size, useInt8)
	addPointwise := func(channelCount int, inputs ...int) int {
		filter := g.generateFilter(inputs[0], 1, channelCount, modelfmt.Square(1), modelfmt.Padding{})
		return g.add(&modelfmt.Convolution{Filter: filter, Groups: 1, Dilation: modelfmt.Square(1), Function: modelfmt.Function{Activation: modelfmt.Identity}}, channelCount, inputs...)
	}
	stem := addPointwise(5, 0)
	depthwise := g.addConvolution(addPointwise(expandedChannels, stem), expandedChannels, expandedChannels)
	if g.values[depthwise].Size == size {
		return g.newCase(t, addPointwise(5, depthwise, stem))
	}
	return g.newCase(t, addPointwise(5, depthwise))
}

// The block is also a chain whose channels AVX2 reorders, unless the caller reads its tensors.
func TestPipelinesGiveTheSameBytesAsWholeTensors(t *testing.T) {
	seedCount := uint64(8)
	if testing.Short() {
		seedCount = 2
	}
	for seed := range seedCount {
		useInt8 := seed%4 != 3
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newPipelineCase(t, seed, modelfmt.Size{Height: 63, Width: 61}, useInt8)
			names := []string{c.spec.Output().Name}
			for _, node := range c.spec.Nodes[1 : len(c.spec.Nodes)-1] {
				names = append(names, node.Name) // A tensor that the caller reads is never a ring buffer.
			}
			for _, kernel := range runtime.Kernels() {
				expected := c.encodeTensors(t, runtime.Options{Kernel: kernel, Tensors: names, Threads: 1})[0]
				require.Equal(t, expected, c.encodeTensors(t, runtime.Options{Kernel: kernel, Threads: 1})[0], kernel)
				if kernel == runtime.Kernels()[0] {
					c.requireSameCodesInRowsAndBatches(t, c.newEncoder(t, runtime.Options{Threads: 3}), expected)
				}
				if !useInt8 {
					requireCloseTensor(t, c.spec.Output(), reference.Run(c.spec, reference.FromPixels(c.spec.InputSize, 1, c.input.Pix)).Values, expected, kernel)
				}
			}
		})
	}
}

func TestPipelinesAllocateLessThanTheExpandedTensorAndThenNothing(t *testing.T) {
	size := modelfmt.Size{Height: 120, Width: 60}
	c := newPipelineCase(t, 1, size, false)
	encoder := c.newEncoder(t, runtime.Options{Threads: 2})
	codes := make([]float32, encoder.PatchCodes())
	var img image.Image = c.input
	encode := func() {
		if err := encoder.EncodeImage(codes, img); err != nil {
			t.Fatal(err)
		}
	}
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	encode()
	goruntime.ReadMemStats(&after)
	require.Less(t, int(after.TotalAlloc-before.TotalAlloc), 4*size.Height*size.Width*expandedChannels)
	require.Zero(t, testing.AllocsPerRun(3, encode))
}

func TestProfileChargesNoStageOfAPipelineTwice(t *testing.T) {
	c := newPipelineCase(t, 1, modelfmt.Size{Height: 40, Width: 60}, false)
	profiles, err := c.newEncoder(t, runtime.Options{Threads: 1}).Profile(c.input, 1)
	require.NoError(t, err)
	require.Len(t, profiles, 4)
	for _, p := range profiles {
		require.GreaterOrEqual(t, p.Duration, time.Duration(0), p.Name)
	}
}
