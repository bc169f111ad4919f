package quant

import (
	"slices"
	"strconv"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// tensorProbe computes selected tensors of a model, on the calling goroutine.
type tensorProbe struct {
	model   *modelfmt.Model
	indexes []int
	// Each encoder computes the next modelfmt.MaxOutputs elements of indexes.
	encoders []*runtime.Encoder
	// tensors has one element for each node.
	tensors []grid
}

// newTensorProbe returns a probe of every tensor, the pixels included.
func newTensorProbe(model *modelfmt.Model) (*tensorProbe, error) {
	indexes := make([]int, len(model.Nodes)-1)
	for i := range indexes {
		indexes[i] = i + 1
	}
	return newSelectiveProbe(model, indexes)
}

// newSelectiveProbe returns a probe of the pixels and of the tensors in indexes, which are distinct.
func newSelectiveProbe(model *modelfmt.Model, indexes []int) (*tensorProbe, error) {
	named := *model
	named.Nodes = slices.Clone(model.Nodes)
	for index := range named.Nodes {
		named.Nodes[index].Name = strconv.Itoa(index)
	}
	loaded, err := runtime.New(&named)
	if err != nil {
		return nil, err
	}
	p := &tensorProbe{model: model, indexes: indexes, tensors: make([]grid, len(model.Nodes))}
	for chunk := range slices.Chunk(indexes, modelfmt.MaxOutputs) {
		options := runtime.Options{Threads: 1} // An encoder of one thread has no goroutines to close.
		for _, index := range chunk {
			options.Tensors = append(options.Tensors, named.Nodes[index].Name)
		}
		encoder, err := loaded.NewEncoder(options)
		if err != nil {
			return nil, err
		}
		p.encoders = append(p.encoders, encoder)
	}
	return p, nil
}

// computeTensors returns real values by node index, for a contiguous plane. The next call overwrites them.
func (p *tensorProbe) computeTensors(plane *pixels.Plane) ([]grid, error) {
	sizes, err := p.model.InferSizes(nil, modelfmt.Size{Height: plane.Height, Width: plane.Width})
	if err != nil {
		return nil, err
	}
	allocate := func(index int) []float32 {
		length := sizes[index].Height * sizes[index].Width * p.model.Nodes[index].Channels
		p.tensors[index] = grid{sizes[index], slices.Grow(p.tensors[index].values[:0], length)[:length]}
		return p.tensors[index].values
	}
	input, lookupTable := allocate(0), buildLookupTable(p.model.Preprocessing, *plane)
	for i, pixel := range plane.Pix {
		input[i] = float32(lookupTable[pixel])
	}
	var buffers [][]float32
	for _, index := range p.indexes {
		buffers = append(buffers, allocate(index))
	}
	for i, chunk := range slices.Collect(slices.Chunk(buffers, modelfmt.MaxOutputs)) {
		if err := p.encoders[i].EncodeImageTensors(chunk, plane); err != nil {
			return nil, err
		}
	}
	return p.tensors, nil
}
