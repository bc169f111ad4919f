package passes

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// getLinearConvolution returns the convolution of a node that has no activation and no rounding, and that a rule
// may change. Otherwise it returns nil.
func (r *rewriter) getLinearConvolution(index int) *modelfmt.Convolution {
	c := getFloatOperator[modelfmt.Convolution](r, index)
	if c == nil || c.Activation != modelfmt.Identity || !r.isExclusive(index) {
		return nil
	}
	return c
}

func isPadded(c *modelfmt.Convolution) bool { return c.Padding != modelfmt.Padding{} }

// foldUnaryIntoProducer folds a batch normalization into the convolution before it, and fuses the activation.
func foldUnaryIntoProducer(r *rewriter, index int) bool {
	input, u := r.getInput(index), getOperator[modelfmt.Unary](r, index)
	c := r.getLinearConvolution(input)
	if c == nil || u == nil {
		return false
	}
	_, _, isClamp := u.Bounds()
	hasResidual := len(r.Nodes[input].Inputs) > 1
	isFusable := isClamp || u.Activation == modelfmt.HardSwish && !hasResidual
	if hasResidual && len(u.Gains) > 0 || !isFusable && !hasAffine(u) {
		return false
	}
	w := r.Weights[c]
	for channel := range w.Biases {
		floats.Scale(getGain(u, channel), w.GetFilter(channel))
		w.Biases[channel] = w.Biases[channel]*getGain(u, channel) + getOffset(u, channel)
		if w.Steps != nil {
			w.Steps[channel] *= math.Abs(getGain(u, channel))
		}
	}
	u.Gains, u.Offsets, r.Nodes[input].Name = nil, nil, ""
	if isFusable {
		c.Function = u.Function
		r.takeOperator(index, input)
	}
	return true
}

// absorbInputAffine makes c read x where it read gain*x + offset. getAffine takes an index into
// [kernel row][kernel column][channel of the input]. Its result may vary with the position only if c is not padded.
func absorbInputAffine(c *modelfmt.Convolution, w *ir.Weights, getAffine func(index int) (gain, offset float64)) {
	channelCount, groupOutputs := c.InputChannels*c.Groups, c.OutputChannels/c.Groups
	for channel := range w.Biases {
		filter, firstInput := w.GetFilter(channel), channel/groupOutputs*c.InputChannels
		firstGain, _ := getAffine(firstInput)
		for i, weight := range filter {
			gain, offset := getAffine(i/c.InputChannels*channelCount + firstInput + i%c.InputChannels)
			filter[i], w.Biases[channel] = weight*gain, w.Biases[channel]+weight*offset
			if gain != firstGain {
				w.Steps = nil
			}
		}
		if w.Steps != nil {
			w.Steps[channel] *= math.Abs(firstGain)
		}
	}
	for channel, value := range w.PadValues {
		if gain, offset := getAffine(channel); gain != 0 {
			w.PadValues[channel] = (value - offset) / gain
		}
	}
}

// foldAffineIntoConsumer folds an affine function into the convolution after it.
func foldAffineIntoConsumer(r *rewriter, index int) bool {
	input, c := r.getInput(index), getOperator[modelfmt.Convolution](r, index)
	u := getFloatOperator[modelfmt.Unary](r, input)
	if c == nil || !isAffine(u) {
		return false
	}
	// The padding becomes the value that the function maps to it. For pixels that is the mean pixel. For other
	// tensors it could lie far outside their range, which would waste their 8 bits.
	channelCount := r.Nodes[input].Channels
	for channel, padValue := range r.Weights[c].PadValues {
		if isPadded(c) && getOffset(u, channel) != padValue && (r.getInput(input) != 0 || getGain(u, channel) == 0) {
			return false
		}
	}
	absorbInputAffine(c, r.Weights[c], func(i int) (float64, float64) { return getGain(u, i%channelCount), getOffset(u, i%channelCount) })
	r.Nodes[index].Inputs[0] = r.getInput(input)
	return true
}

// foldConstantIntoDense folds arithmetic with a value for each position into a dense layer after it.
func foldConstantIntoDense(r *rewriter, index int) bool {
	input, c := r.getInput(index), getOperator[modelfmt.Convolution](r, index)
	b := getFloatOperator[modelfmt.Binary](r, input)
	if c == nil || b == nil || b.Kind != modelfmt.Add && b.Kind != modelfmt.Multiply || isPadded(c) {
		return false
	}
	constant := getOperator[modelfmt.Constant](r, r.Nodes[input].Inputs[1])
	if constant == nil || constant.Size != c.KernelSize || constant.Size == modelfmt.Square(1) {
		return false
	}
	absorbInputAffine(c, r.Weights[c], func(i int) (float64, float64) {
		if b.Kind == modelfmt.Add {
			return 1, float64(constant.Values[i])
		}
		return float64(constant.Values[i]), 0
	})
	r.Nodes[index].Inputs[0] = r.getInput(input)
	return true
}

// foldPad lets a convolution or a mean do the constant padding before it.
func foldPad(r *rewriter, index int) bool {
	input := r.getInput(index)
	pad := getOperator[modelfmt.Pad](r, input)
	if pad == nil || pad.Mode != modelfmt.PadConstant {
		return false
	}
	c, pool, p := getOperator[modelfmt.Convolution](r, index), getOperator[modelfmt.Pooling](r, index), pad.Padding
	switch {
	case c != nil && !isPadded(c):
		c.Padding, r.Weights[c].PadValues = p, slices.Repeat([]float64{float64(pad.Value)}, r.Nodes[input].Channels)
	case pool != nil && pool.Kind == modelfmt.MeanPool && pad.Value == 0 && pool.Padding == modelfmt.Padding{} && !pool.CeilMode &&
		max(p.Top, p.Bottom) < pool.KernelSize.Height && max(p.Left, p.Right) < pool.KernelSize.Width:
		pool.Padding, pool.CountPadding = p, true
	default:
		return false
	}
	r.Nodes[index].Inputs[0] = r.getInput(input)
	return true
}

// mergeLinearLayers merges two layers that are one linear map no larger than the pair, as whitening in front of an
// encoder is. That spares the values between them a rounding to 8 bits.
func mergeLinearLayers(r *rewriter, index int) bool {
	input, one := r.getInput(index), modelfmt.Square(1)
	first, second := r.getLinearConvolution(input), getOperator[modelfmt.Convolution](r, index)
	if first == nil || second == nil || len(r.Nodes[input].Inputs) > 1 || first.Groups != 1 || second.Groups != 1 ||
		second.KernelSize != one || second.Stride != one || isPadded(second) {
		return false
	}
	a, b := r.Weights[first], r.Weights[second]
	if int64(second.OutputChannels)*int64(first.FilterLen()) > int64(len(a.Values)+len(b.Values)) {
		return false
	}
	var product mat.Dense
	product.Mul(mat.NewDense(second.OutputChannels, first.OutputChannels, b.Values), mat.NewDense(first.OutputChannels, first.FilterLen(), a.Values))
	for channel := range b.Biases {
		b.Biases[channel] += floats.Dot(b.GetFilter(channel), a.Biases)
	}
	b.Values, b.PadValues, b.Steps = product.RawMatrix().Data, a.PadValues, nil
	second.InputChannels, second.KernelSize, second.Stride = first.InputChannels, first.KernelSize, first.Stride
	second.Padding, second.Dilation, r.Nodes[index].Inputs[0] = first.Padding, first.Dilation, r.getInput(input)
	return true
}

// fuseResidual lets a convolution do the addition after it.
func fuseResidual(r *rewriter, index int) bool {
	b, inputs := getOperator[modelfmt.Binary](r, index), r.Nodes[index].Inputs
	if b == nil || b.Kind != modelfmt.Add || r.Nodes[inputs[0]].Channels != r.Nodes[inputs[1]].Channels {
		return false
	}
	// The later convolution comes first, so that the other tensor is complete when it runs.
	for _, input := range []int{slices.Max(inputs), slices.Min(inputs)} {
		c, source := getOperator[modelfmt.Convolution](r, input), &r.Nodes[input]
		if c != nil && c.Activation == modelfmt.Identity && len(source.Inputs) == 1 && r.isExclusive(input) && canSkipRounding(&source.Tensor) &&
			r.haveSameSize(inputs[0], inputs[1]) {
			r.Nodes[index].Operator, r.Nodes[index].Inputs = c, []int{source.Inputs[0], inputs[0] + inputs[1] - input}
			return true
		}
	}
	return false
}

// haveSameSize reports whether two tensors have equal sizes, so that neither is broadcast.
func (r *rewriter) haveSameSize(a, b int) bool {
	size := r.InputSize
	if size == (modelfmt.Size{}) {
		size = modelfmt.Square(ir.NominalSide)
	}
	sizes, err := r.InferSizes(nil, size)
	return err == nil && sizes[a] == sizes[b]
}

// centerSoftmaxLogits subtracts what all of a classifier's filters share, which a softmax ignores. In naive Bayes
// that is most of every weight, and would use up the precision that the differences need.
func (r *rewriter) centerSoftmaxLogits() {
	for index := range r.Nodes {
		n, input := getOperator[modelfmt.Normalize](r, index), r.getInput(index)
		c := r.getLinearConvolution(input)
		if n == nil || n.Kind == modelfmt.NormalizeL2 || c == nil || c.Groups != 1 || r.Weights[c].Steps != nil {
			continue
		}
		w, mean := r.Weights[c], make([]float64, c.FilterLen())
		for channel := range w.Biases {
			floats.AddScaled(mean, 1/float64(len(w.Biases)), w.GetFilter(channel))
		}
		for channel := range w.Biases {
			floats.Sub(w.GetFilter(channel), mean)
		}
		floats.AddConst(-floats.Sum(w.Biases)/float64(len(w.Biases)), w.Biases)
		r.Nodes[input].Name = ""
	}
}
