package ir

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// AutoPad selects padding that gives ceil(input / stride) outputs, and the end that takes an odd position of it.
type AutoPad int

// The kinds of automatic padding.
const (
	ExplicitPadding AutoPad = iota
	SameUpper
	SameLower
)

// Window is the geometry that convolutions and pools share.
type Window struct {
	Layout                       Layout
	KernelSize, Stride, Dilation modelfmt.Size
	// Padding applies if AutoPad is ExplicitPadding.
	Padding modelfmt.Padding
	AutoPad AutoPad
}

// GetExtent returns the kernel's size with the gaps of its dilation.
func (w *Window) GetExtent() modelfmt.Size {
	return modelfmt.Size{
		Height: Product(w.KernelSize.Height-1, w.Dilation.Height) + 1, Width: Product(w.KernelSize.Width-1, w.Dilation.Width) + 1,
	}
}

func (b *Builder) resolvePadding(w *Window, node int) (padding modelfmt.Padding) {
	if !AreAtLeast(1, []int{w.KernelSize.Height, w.KernelSize.Width, w.Stride.Height, w.Stride.Width, w.Dilation.Height, w.Dilation.Width}) {
		Failf("the kernel %s, stride %s and dilation %s do not describe a window", w.KernelSize, w.Stride, w.Dilation)
	}
	if w.AutoPad == ExplicitPadding {
		return w.Padding
	}
	resolve := func(length, extent, stride int) (before, after int) {
		total := max(extent-1-(length-1)%stride, 0)
		if b.isOpen[node] {
			total = extent - 1
			if stride > 1 && (total > 1 || total == 1 && w.AutoPad == SameLower) { // The leading padding would change with the length.
				Failf("SAME padding with a stride: %w", ErrSizeNeeded)
			}
		}
		if w.AutoPad == SameLower {
			return total - total/2, total / 2
		}
		return total / 2, total - total/2
	}
	padding.Top, padding.Bottom = resolve(b.sizes[node].Height, w.GetExtent().Height, w.Stride.Height)
	padding.Left, padding.Right = resolve(b.sizes[node].Width, w.GetExtent().Width, w.Stride.Width)
	return padding
}

// Convolve convolves an image with weights of shape [outputs, rows, columns, inputs of a group]. biases may be nil.
func (b *Builder) Convolve(t, weights, biases *Tensor, window Window) *Tensor {
	node, shape := b.requireImage(t, window.Layout), RequireConstant(weights, "weights").shape
	if len(shape) != 4 || !AreAtLeast(1, shape) || b.Nodes[node].Channels%shape[3] != 0 {
		Failf("weights of shape %v do not fit an input of %s", shape, FormatShape(t.shape))
	}
	window.KernelSize = modelfmt.Size{Height: shape[1], Width: shape[2]}
	c := &modelfmt.Convolution{
		OutputChannels: shape[0], InputChannels: shape[3], KernelSize: window.KernelSize, Stride: window.Stride,
		Padding: b.resolvePadding(&window, node), Groups: b.Nodes[node].Channels / shape[3], Dilation: window.Dilation,
	}
	return b.viewImage(b.addConvolution(c, node, weights, biases), window.Layout)
}

// addConvolution appends c, whose weights are in the order of the constant.
func (b *Builder) addConvolution(c *modelfmt.Convolution, input int, weights, biases *Tensor) int {
	b.Reserve(weights.shape...)
	w := &Weights{Values: slices.Clone(weights.Values), Biases: make([]float64, c.OutputChannels), PadValues: make([]float64, b.Nodes[input].Channels)}
	if biases != nil && copy(w.Biases, RequireConstant(biases, "biases").Values) != max(len(biases.Values), c.OutputChannels) {
		Failf("biases of shape %v do not fit %d units", biases.shape, c.OutputChannels)
	}
	for steps := range slices.Chunk(weights.steps, len(w.Values)/c.OutputChannels) {
		if slices.Min(steps) == slices.Max(steps) {
			w.Steps = append(w.Steps, steps[0])
		}
	}
	if len(w.Steps) != c.OutputChannels {
		w.Steps = nil
	}
	// The float32 copy only lets the node be validated, which rejects weights that are not finite.
	c.Activation = modelfmt.Identity
	w.StoreFloat32(&c.Filter)
	node := b.addNode(c, c.OutputChannels, input)
	c.Float32Weights, b.Weights[c] = nil, w
	return node
}

// StoreFloat32 sets the parameters of f, whose geometry is set.
func (w *Weights) StoreFloat32(f *modelfmt.Filter) {
	f.Type, f.Float32Weights, f.Biases, f.PadValues = modelfmt.Float32, ToFloat32(w.Values), ToFloat32(w.Biases), nil
	f.Scales = slices.Repeat([]float32{1}, len(w.Biases))
	if f.Padding != (modelfmt.Padding{}) {
		f.PadValues = ToFloat32(w.PadValues)
	}
}

// Dense multiplies one axis of t, which holds its channels or a whole image, by a matrix of shape [outputs, inputs].
func (b *Builder) Dense(t *Tensor, axis int, matrix *Tensor) *Tensor {
	axis = ResolveAxis(len(requireView(t).shape), axis)
	if t.shape[axis] == Unknown {
		Check(ErrSizeNeeded)
	}
	if shape := RequireConstant(matrix, "weights").shape; len(shape) != 2 || shape[0] < 1 || shape[1] != t.shape[axis] {
		Failf("weights of shape %v, as [outputs, inputs], do not fit an input of %s", shape, FormatShape(t.shape))
	}
	summed, others := partitionAxes(t.axes, markAxes(len(t.shape), []int{axis}))
	kernelSize := modelfmt.Square(1)
	if len(selectFactors(summed, rows, columns)) > 0 {
		kernelSize = b.sizes[t.node]
	}
	var lengths, strides []int
	for _, f := range summed[0] {
		lengths, strides = append(lengths, f.length), append(strides, b.getFlatStride(t.node, f))
	}
	outputCount, channelCount := matrix.shape[0], b.Nodes[t.node].Channels
	if len(selectFactors(summed, batch))+len(selectFactors(others, channels)) > 0 || t.shape[axis] != Product(kernelSize.Height, kernelSize.Width, channelCount) {
		Failf("it sums over neither the channels nor the whole image; flatten the image first")
	}
	sources := make([]int, t.shape[axis])
	for source, target := range iterateOffsets(lengths, strides) {
		sources[target] = source
	}
	// The stride is the default of any encoder of patches, should this one be slid over larger images.
	c := &modelfmt.Convolution{
		OutputChannels: outputCount, InputChannels: channelCount, KernelSize: kernelSize, Stride: modelfmt.Square(1), Groups: 1, Dilation: modelfmt.Square(1),
	}
	if len(b.Weights) == 0 || t.node == 0 {
		c.Stride = kernelSize
	}
	axes := slices.Clone(t.axes)
	axes[axis] = []factor{{dimension: channels, length: outputCount, stride: 1}}
	return newView(b.addConvolution(c, t.node, b.selectConstant(matrix, 1, sources), nil), axes)
}

// Pool completes operator with the window, and applies it to an image.
func (b *Builder) Pool(t *Tensor, operator modelfmt.Pooling, window Window) *Tensor {
	node := b.requireImage(t, window.Layout)
	operator.KernelSize, operator.Stride, operator.Padding = window.KernelSize, window.Stride, b.resolvePadding(&window, node)
	if window.GetExtent() != window.KernelSize {
		Failf("the dilation %s is not supported in a pool", window.Dilation)
	}
	if !b.isOpen[node] && operator.KernelSize == b.sizes[node] && operator.Padding == (modelfmt.Padding{}) {
		return b.PoolAdaptive(t, operator.Kind, modelfmt.Square(1), window.Layout)
	}
	operator.CountPadding = operator.CountPadding && operator.Padding != modelfmt.Padding{}
	return b.viewImage(b.addNode(&operator, b.Nodes[node].Channels, node), window.Layout)
}

// PoolAdaptive pools an image into cells as PyTorch's adaptive pooling does. A size of 1x1 is global pooling.
func (b *Builder) PoolAdaptive(t *Tensor, kind modelfmt.PoolKind, size modelfmt.Size, layout Layout) *Tensor {
	node := b.requireImage(t, layout)
	if b.isOpen[node] || size != b.sizes[node] {
		node = b.addNode(&modelfmt.Pooling{Kind: kind, AdaptiveSize: size, Overlap: size != modelfmt.Square(1)}, b.Nodes[node].Channels, node)
		b.isOpen[node] = false
	}
	return b.viewImage(node, layout)
}

// findLayout returns the layout of an image whose rows and columns an operator changes, and whose channels it
// does not. isChanged has an element for each axis.
func (b *Builder) findLayout(t *Tensor, isChanged []bool) Layout {
	for _, layout := range []Layout{ChannelsFirst, ChannelsLast} {
		if len(isChanged) == 4 && !isChanged[0] && !isChanged[1+slices.Index(layout[:], channels)] && Catch(func() { b.requireImage(t, layout) }) == nil {
			return layout
		}
	}
	Failf("it changes other axes of %s than the rows and columns of an image", FormatShape(t.shape))
	return Layout{}
}

// Pad adds before[i] and after[i] positions to axis i.
func (b *Builder) Pad(t *Tensor, before, after []int, mode modelfmt.PadMode, value float64) *Tensor {
	if len(before) != len(requireView(t).shape) || len(after) != len(before) {
		Failf("the padding %v and %v does not fit the shape %s", before, after, FormatShape(t.shape))
	}
	var isPadded []bool
	for axis := range before {
		isPadded = append(isPadded, before[axis] != 0 || after[axis] != 0)
	}
	if !slices.Contains(isPadded, true) {
		return t
	}
	layout, operator := b.findLayout(t, isPadded), &modelfmt.Pad{Mode: mode, Value: float32(max(value, -modelfmt.MaxMagnitude/2))}
	operator.Padding.Top, operator.Padding.Left, _ = layout.Split(before[1:])
	operator.Padding.Bottom, operator.Padding.Right, _ = layout.Split(after[1:])
	node := b.requireImage(t, layout)
	return b.viewImage(b.addNode(operator, b.Nodes[node].Channels, node), layout)
}

// Resize completes operator and applies it. lengths has the output's length for each axis or, if areFactors is set,
// the integer that multiplies the input's.
func (b *Builder) Resize(t *Tensor, operator modelfmt.Resize, lengths []int, areFactors bool) *Tensor {
	if len(lengths) != len(requireView(t).shape) {
		Failf("the sizes %v do not fit the shape %s", lengths, FormatShape(t.shape))
	}
	var isResized []bool
	for axis, length := range lengths {
		if length == Unknown {
			Check(ErrSizeNeeded)
		}
		isResized = append(isResized, areFactors && length != 1 || !areFactors && length != t.shape[axis])
	}
	layout, target := b.findLayout(t, isResized), &operator.Size
	if areFactors {
		target = &operator.Factor
	}
	target.Height, target.Width, _ = layout.Split(lengths[1:])
	node := b.requireImage(t, layout)
	node = b.addNode(&operator, b.Nodes[node].Channels, node)
	b.isOpen[node] = b.isOpen[node] && areFactors
	return b.viewImage(node, layout)
}
