package runtime

import (
	"reflect"
	"sync"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// weightCache holds the packed weights that a model's encoders share.
type weightCache struct {
	mutex   sync.Mutex
	entries map[weightKey]any
	chains  map[chainKey][]modelfmt.Node
	// convolutions lists the entries of that type, in the order of packing.
	convolutions []*asm.ConvWeights
	// epilogueScratch holds empty slices, whose capacity each convolution reuses for its description.
	epilogueScratch [4][]float32
}

// weightKey identifies a filter by the memory of its scales, which the graphs of all encoders share.
type weightKey struct {
	kernelName string
	scales     *float32
	packedType reflect.Type
}

// getPackedWeights returns the result of pack for a filter and a kernel, which it computes on first use.
func getPackedWeights[T any](c *weightCache, kernel *asm.Kernel, filter *modelfmt.Filter, pack func() T) T {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	key := weightKey{kernelName: kernel.Name(), scales: &filter.Scales[0], packedType: reflect.TypeFor[T]()}
	if c.entries == nil {
		c.entries = map[weightKey]any{}
	}
	if c.entries[key] == nil {
		c.entries[key] = pack()
		if weights, ok := c.entries[key].(*asm.ConvWeights); ok {
			c.shareWeights(weights)
		}
	}
	return c.entries[key].(T)
}

// maxSharingDistance is the number of preceding convolutions among which shareWeights looks for equal weights.
const maxSharingDistance = 8

func (c *weightCache) shareWeights(weights *asm.ConvWeights) {
	for _, other := range c.convolutions[max(len(c.convolutions)-maxSharingDistance, 0):] {
		weights.ShareWeights(other)
	}
	c.convolutions = append(c.convolutions, weights)
}
