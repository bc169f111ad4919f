package runtime_test

import (
	"crypto/sha256"
	"fmt"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// graphCase is a random graph with an input.
type graphCase struct {
	spec  *modelfmt.Model
	model *runtime.Model
	input *pixels.Plane
}

func forEachGraph(t *testing.T, count int, useInt8 bool, test func(t *testing.T, c graphCase)) {
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			spec, data := generateGraph(seed, useInt8)
			model, err := runtime.New(spec)
			require.NoError(t, err)
			size, channelCount := spec.InputSize, spec.InputChannels()
			test(t, graphCase{spec, model, &pixels.Plane{Pix: data, Stride: size.Width * channelCount, Width: size.Width, Height: size.Height, Channels: channelCount}})
		})
	}
}

// newCase returns the case of a generator from newGraphGenerator, with the node at index output as its output.
func (g *graphGenerator) newCase(t *testing.T, output int) graphCase {
	size := g.values[0].Size
	spec := &modelfmt.Model{InputSize: size}
	spec.Graph, _ = g.graph.Cut(output)
	model, err := runtime.New(spec)
	require.NoError(t, err)
	return graphCase{spec, model, &pixels.Plane{Pix: g.pixels, Stride: size.Width, Width: size.Width, Height: size.Height, Channels: 1}}
}

func getGraphCount() int {
	if testing.Short() {
		return 15
	}
	return 200
}

func (c graphCase) newEncoder(t *testing.T, options runtime.Options) *runtime.Encoder {
	encoder, err := c.model.NewEncoder(options)
	require.NoError(t, err)
	t.Cleanup(encoder.Close)
	return encoder
}

// encodeTensors returns the tensors that options select.
func (c graphCase) encodeTensors(t *testing.T, options runtime.Options) (codes [][]float32) {
	encoder := c.newEncoder(t, options)
	shapes, err := encoder.TensorShapes(c.input.Bounds().Size())
	require.NoError(t, err)
	for _, shape := range shapes {
		codes = append(codes, make([]float32, shape.Len()))
	}
	require.NoError(t, encoder.EncodeImageTensors(codes, c.input))
	return codes
}

// TestEachNodeMatchesTheReference gives the reference the runtime's own inputs, so that errors do not compound.
func TestEachNodeMatchesTheReference(t *testing.T) {
	for _, useInt8 := range []bool{false, true} {
		forEachGraph(t, getGraphCount(), useInt8, func(t *testing.T, c graphCase) {
			var names []string
			for _, node := range c.spec.Nodes[1:] {
				names = append(names, node.Name)
			}
			for _, kernel := range runtime.Kernels() {
				tensors := []reference.Tensor{reference.FromPixels(c.spec.InputSize, c.input.Channels, c.input.Pix)}
				for i, actual := range c.encodeTensors(t, runtime.Options{Kernel: kernel, Tensors: names}) {
					expected := reference.RunNode(&c.spec.Graph, i+1, tensors)
					requireCloseTensor(t, &c.spec.Nodes[i+1], expected.Values, actual, kernel)
					expected.Values = reference.ToFloat64(actual)
					tensors = append(tensors, expected)
				}
			}
		})
	}
}

// requireCloseTensor allows 1e-4 of the range and, where a value is close to a tie, one quantization step.
func requireCloseTensor(t *testing.T, node *modelfmt.Node, expected []float64, actual []float32, kernel string) {
	t.Helper()
	require.Len(t, actual, len(expected), node.Name)
	tolerance, differingCount := 1e-4*max(slices.Max(expected), -slices.Min(expected), 1), 0
	for i, value := range expected {
		difference, step := math.Abs(value-float64(actual[i])), 0.0
		if node.Type == modelfmt.Uint8 {
			scale, _ := node.At(i % node.Channels)
			step = float64(scale)
		}
		if !(difference <= tolerance+step) {
			t.Fatalf("kernel %s: value %d of %s is %v; expected %v", kernel, i, node.Name, actual[i], value)
		}
		if difference > tolerance {
			differingCount++
		}
	}
	if node.Filter() != nil { // The other operators often meet exact ties.
		require.LessOrEqual(t, differingCount, 2+len(expected)/20, node.Name)
	}
}

func TestFloatGraphsMatchTheReferenceEndToEnd(t *testing.T) {
	forEachGraph(t, getGraphCount(), false, func(t *testing.T, c graphCase) {
		expected := reference.Run(c.spec, reference.FromPixels(c.spec.InputSize, c.input.Channels, c.input.Pix))
		requireCloseTensor(t, c.spec.Output(), expected.Values, c.encodeTensors(t, runtime.Options{})[0], "default")
	})
}

// The digest was recorded on amd64, and holds under emulation of every other architecture.
func TestInt8GraphsGiveTheSameBytesEverywhere(t *testing.T) {
	digest := sha256.New()
	forEachGraph(t, 60, true, func(t *testing.T, c graphCase) {
		// A second output prevents the last node from writing a concatenation or the caller's buffer directly.
		expected := c.encodeTensors(t, runtime.Options{Kernel: "go", Tensors: []string{c.spec.Output().Name, c.spec.Nodes[1].Name}})[0]
		digest.Write(asm.Reinterpret[uint8](expected))
		for _, kernel := range runtime.Kernels() {
			require.Equal(t, expected, c.encodeTensors(t, runtime.Options{Kernel: kernel})[0], kernel)
		}
	})
	require.Equal(t, "0c5ae9fca7386ab128f5468e", fmt.Sprintf("%x", digest.Sum(nil)[:12]))
}

func (c graphCase) requireSameCodesInRowsAndBatches(t *testing.T, encoder *runtime.Encoder, expected []float32) runtime.Shape {
	shape, err := encoder.SetImage(c.input)
	require.NoError(t, err)
	rowLen := shape.Columns * shape.Units
	actual := make([]float32, len(expected))
	for row := 0; row < shape.Rows; row += 3 {
		require.NoError(t, encoder.EncodeRows(actual[row*rowLen:min(row+3, shape.Rows)*rowLen], row))
	}
	require.Equal(t, expected, actual, "rows")

	// The other inputs of a batch must not affect the last.
	for _, count := range []int{1, 5} {
		batch := make([]float32, count*len(expected))
		require.NoError(t, encoder.EncodePatches(batch, append(make([]uint8, (count-1)*len(c.input.Pix)), c.input.Pix...)))
		require.Equal(t, expected, batch[(count-1)*len(expected):], "batch of %d", count)
	}
	return shape
}

func TestGraphRowsBatchesAndThreadsGiveTheSameBytes(t *testing.T) {
	forEachGraph(t, getGraphCount(), true, func(t *testing.T, c graphCase) {
		expected := c.encodeTensors(t, runtime.Options{Kernel: "go", Threads: 1})[0]
		encoder := c.newEncoder(t, runtime.Options{Threads: 3})
		shape := c.requireSameCodesInRowsAndBatches(t, encoder, expected)

		var sparse runtime.Sparse
		require.NoError(t, encoder.EncodeImageSparse(&sparse, c.input, 0.3))
		actual := make([]float32, len(expected))
		for cell := range shape.Rows * shape.Columns {
			for i := sparse.Starts[cell]; i < sparse.Starts[cell+1]; i++ {
				actual[cell*shape.Units+int(sparse.Units[i])] = sparse.Codes[i]
			}
		}
		for i, code := range expected {
			if max(code, -code) < 0.3 {
				expected[i] = 0
			}
		}
		require.Equal(t, expected, actual, "sparse")
	})
}

func TestGraphsAllocateNothingOnceWarm(t *testing.T) {
	forEachGraph(t, getGraphCount()/3, true, func(t *testing.T, c graphCase) {
		encoder := c.newEncoder(t, runtime.Options{Threads: 2, Invert: true, Normalize: true})
		codes := make([]float32, encoder.PatchCodes())
		var img image.Image = c.input
		require.Zero(t, testing.AllocsPerRun(3, func() {
			if err := encoder.EncodeImage(codes, img); err != nil {
				t.Fatal(err)
			}
		}))
	})
}
