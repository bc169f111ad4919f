package ir

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// dimension is an axis of the batch of NHWC tensors.
type dimension int

const (
	batch dimension = iota
	rows
	columns
	channels
)

// factor is a run of indices along one dimension. Only the channels split into several factors, and an index
// of such a factor advances the channel by stride.
type factor struct {
	dimension      dimension
	length, stride int
}

// Tensor is a constant, or a view of a node. Reshaping and transposing a view move no data: they regroup its
// factors, and the next convolution's weights are put in the order that results.
type Tensor struct {
	// Values holds a constant in row-major order. NaN stands for Unknown in a shape.
	Values []float64
	// IsInteger makes arithmetic on a constant truncate.
	IsInteger bool
	shape     []int
	// steps is empty, or holds the quantization step of each value of a constant.
	steps []float64

	// node is -1 for a constant.
	node int
	// axes lists the factors that each axis runs through, slowest first. None has length 1.
	axes [][]factor
	// isExpanded says that shape is a broadcast of axes, which only Binary can take.
	isExpanded bool
}

// IsConstant reports whether t is independent of the image.
func (t *Tensor) IsConstant() bool { return t.node < 0 }

// Shape returns the lengths of t's axes. The caller must not change them.
func (t *Tensor) Shape() []int { return t.shape }

func newView(node int, axes [][]factor) *Tensor {
	t := &Tensor{node: node}
	for _, factors := range axes {
		factors = slices.DeleteFunc(slices.Clone(factors), func(f factor) bool { return f.length == 1 })
		lengths, _ := splitFactors(factors)
		t.axes, t.shape = append(t.axes, factors), append(t.shape, Product(lengths...))
	}
	checkShape(t.shape)
	return t
}

func splitFactors(factors []factor) (lengths, strides []int) {
	for _, f := range factors {
		lengths, strides = append(lengths, f.length), append(strides, f.stride)
	}
	return lengths, strides
}

// selectFactors returns the factors of axes that run along one of the dimensions, in order.
func selectFactors(axes [][]factor, dimensions ...dimension) []factor {
	return slices.DeleteFunc(slices.Concat(axes...), func(f factor) bool { return !slices.Contains(dimensions, f.dimension) })
}

// Layout is the order of an image's dimensions, after the batch.
type Layout [3]dimension

// The layouts.
var (
	ChannelsFirst = Layout{channels, rows, columns}
	ChannelsLast  = Layout{rows, columns, channels}
)

// Arrange returns the lengths of an image in the layout's order.
func (l Layout) Arrange(height, width, channelCount int) []int {
	return permute([]int{rows: height, columns: width, channels: channelCount}, []int{int(l[0]), int(l[1]), int(l[2])})
}

// Split is the inverse of Arrange.
func (l Layout) Split(lengths []int) (height, width, channelCount int) {
	get := func(d dimension) int { return lengths[slices.Index(l[:], d)] }
	return get(rows), get(columns), get(channels)
}

// Builder adds nodes to a graph.
type Builder struct {
	*Graph
	budget, batchLen int
	// sizes holds each node's size. Where isOpen is set, that is the size for a nominal input.
	sizes  []modelfmt.Size
	isOpen []bool
}

// NominalSide stands for a side that the graph leaves open. Every usual stride divides it.
const NominalSide = 3 * 5 * 7 << 5

// NewBuilder returns a builder that may allocate budget values.
func NewBuilder(budget int) *Builder { return &Builder{budget: budget} }

// SetInput starts the graph, and returns its input as [batch, layout...]. A zero size is open.
func (b *Builder) SetInput(layout Layout, batchLen int, size modelfmt.Size, channelCount int) *Tensor {
	isOpen := size == modelfmt.Size{}
	b.Graph, b.batchLen, b.sizes, b.isOpen = NewGraph(channelCount, size), batchLen, []modelfmt.Size{size}, []bool{isOpen}
	if isOpen {
		b.sizes[0] = modelfmt.Square(NominalSide)
	}
	if channelCount != 1 && channelCount != 3 || min(size.Height, size.Width, batchLen-1) < 0 || max(size.Height, size.Width) > modelfmt.MaxSide {
		Failf("the input is %s with %d channels; expected an image of 1 or 3 channels with sides up to %d", size, channelCount, modelfmt.MaxSide)
	}
	return b.viewImage(0, layout)
}

func (b *Builder) getFactor(node int, d dimension) factor {
	size := b.sizes[node]
	if b.isOpen[node] {
		size = modelfmt.Square(Unknown)
	}
	return factor{dimension: d, length: [...]int{b.batchLen, size.Height, size.Width, b.Nodes[node].Channels}[d], stride: 1}
}

func (b *Builder) viewImage(node int, layout Layout) *Tensor {
	axes := [][]factor{{b.getFactor(node, batch)}}
	for _, d := range layout {
		axes = append(axes, []factor{b.getFactor(node, d)})
	}
	return newView(node, axes)
}

// requireView returns t, and aborts unless it is a plain view of a node.
func requireView(t *Tensor) *Tensor {
	switch {
	case t == nil || t.IsConstant():
		Failf("this operator is supported on the image only, not on constants")
	case t.isExpanded:
		Failf("its input is the result of a broadcast, which only elementwise arithmetic can take")
	}
	return t
}

// requireImage returns the node that holds t, which must be [batch, layout...].
func (b *Builder) requireImage(t *Tensor, layout Layout) int {
	t = b.orderChannels(requireView(t), selectFactors(t.axes, channels))
	expected := b.viewImage(t.node, layout)
	isAxis := func(actual, expected []factor) bool {
		return len(expected) == 0 && len(actual) == 0 || len(expected) > 0 && len(selectFactors([][]factor{actual}, expected[0].dimension)) == len(actual)
	}
	if !slices.Equal(t.shape, expected.shape) || !slices.EqualFunc(t.axes, expected.axes, isAxis) {
		names := [...]string{rows: "rows", columns: "columns", channels: "channels"}
		Failf("its input %s is not the image as [batch, %s, %s, %s]", FormatShape(t.shape), names[layout[0]], names[layout[1]], names[layout[2]])
	}
	return t.node
}

// addNode validates and appends a node, and returns its index.
func (b *Builder) addNode(operator modelfmt.Operator, channelCount int, inputs ...int) int {
	if len(b.Nodes) == modelfmt.MaxNodes {
		Failf("the graph has more than %d nodes; export only the encoder", modelfmt.MaxNodes)
	}
	index := b.Append(operator, channelCount, inputs...)
	size, err := b.InferNodeSize(index, b.sizes)
	if err != nil {
		b.Nodes = b.Nodes[:index]
		Check(err)
	}
	b.sizes = append(b.sizes, size)
	b.isOpen = append(b.isOpen, slices.ContainsFunc(inputs, func(input int) bool { return b.isOpen[input] }))
	return index
}

// orderChannels returns t as a view of a node whose channels run through order, a list of t's channel factors,
// in row-major order. It gathers them if they do not yet.
func (b *Builder) orderChannels(t *Tensor, order []factor) *Tensor {
	lengths, strides := splitFactors(order)
	if Product(lengths...) > modelfmt.MaxChannels {
		Failf("it has %d channels; the limit is %d", Product(lengths...), modelfmt.MaxChannels)
	}
	var indices []int
	for _, offset := range iterateOffsets(lengths, strides) {
		indices = append(indices, offset)
	}
	node := b.gatherChannels(t.node, indices)
	axes, isUsed := make([][]factor, len(t.axes)), make([]bool, len(order))
	for axis, factors := range t.axes {
		for _, f := range factors {
			for i, candidate := range order {
				if candidate == f && !isUsed[i] {
					f.stride, isUsed[i] = Product(lengths[i+1:]...), true
					break
				}
			}
			axes[axis] = append(axes[axis], f)
		}
	}
	return newView(node, axes)
}

func (b *Builder) gatherChannels(node int, indices []int) int {
	if slices.Equal(indices, Sequence(0, b.Nodes[node].Channels)) {
		return node
	}
	return b.addNode(&modelfmt.Gather{Indices: indices}, len(indices), node)
}

// GetNode returns the node that holds t's values, with its channels in the order of t's axes.
func (b *Builder) GetNode(t *Tensor) int {
	return b.orderChannels(requireView(t), selectFactors(t.axes, channels)).node
}

// getFlatStride returns the step of a factor of a node through one image in NHWC order.
func (b *Builder) getFlatStride(node int, f factor) int {
	channelCount := b.Nodes[node].Channels
	return [...]int{batch: 0, rows: Product(b.sizes[node].Width, channelCount), columns: channelCount, channels: f.stride}[f.dimension]
}

// requireChannelAxes returns t, or an equal view, in which the marked axes run along the channels alone.
// If they hold every position too, the whole image becomes the channels of one position.
func (b *Builder) requireChannelAxes(t *Tensor, marked []bool) *Tensor {
	selected, _ := partitionAxes(requireView(t).axes, marked)
	spatialCount := len(selectFactors(selected, rows, columns))
	if len(selectFactors(selected, batch)) > 0 || spatialCount > 0 && spatialCount < len(selectFactors(t.axes, rows, columns)) {
		Failf("it works along the batch, the rows or the columns of %s; only the channels, or a whole image, are supported", FormatShape(t.shape))
	}
	if spatialCount == 0 {
		return t
	}
	if b.isOpen[t.node] {
		Check(ErrSizeNeeded)
	}
	axes := make([][]factor, len(t.axes))
	for axis, factors := range t.axes {
		for _, f := range factors {
			if f.dimension != batch {
				f = factor{dimension: channels, length: f.length, stride: b.getFlatStride(t.node, f)}
			}
			axes[axis] = append(axes[axis], f)
		}
	}
	size := b.sizes[t.node]
	reshape := &modelfmt.Reshape{InputSize: size, OutputSize: modelfmt.Square(1)}
	return newView(b.addNode(reshape, Product(size.Height, size.Width, b.Nodes[t.node].Channels), t.node), axes)
}

func partitionAxes(axes [][]factor, marked []bool) (selected, others [][]factor) {
	for axis, factors := range axes {
		if marked[axis] {
			selected = append(selected, factors)
		} else {
			others = append(others, factors)
		}
	}
	return selected, others
}
