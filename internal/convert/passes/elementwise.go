package passes

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

func getGain(u *modelfmt.Unary, channel int) float64 {
	return float64(modelfmt.ChannelValue(u.Gains, channel, 1))
}

func getOffset(u *modelfmt.Unary, channel int) float64 {
	return float64(modelfmt.ChannelValue(u.Offsets, channel, 0))
}

func hasAffine(u *modelfmt.Unary) bool { return len(u.Gains)+len(u.Offsets) > 0 }

func isAffine(u *modelfmt.Unary) bool { return u != nil && u.Activation == modelfmt.Identity }

// isPlain reports whether u is the given activation of its input itself.
func isPlain(u *modelfmt.Unary, activation modelfmt.Activation) bool {
	return u != nil && u.Activation == activation && !hasAffine(u)
}

// isAffineOfInput reports whether a node is the input, or an affine function of it.
func (r *rewriter) isAffineOfInput(index int) bool {
	for index != 0 && isAffine(getFloatOperator[modelfmt.Unary](r, index)) {
		index = r.getInput(index)
	}
	return index == 0
}

// removeIdentity removes a copy, or moves a quantization to the node that computes the values.
func removeIdentity(r *rewriter, index int) bool {
	node, input := &r.Nodes[index], r.getInput(index)
	if !isPlain(getOperator[modelfmt.Unary](r, index), modelfmt.Identity) {
		return false
	}
	source := &r.Nodes[input]
	isSame := slices.Equal(node.Scales, source.Scales) && slices.Equal(node.ZeroPoints, source.ZeroPoints)
	switch {
	case node.Type == modelfmt.Uint8 && r.isAffineOfInput(input) && r.hasQuantizedWeights():
		// The pixels have 8 bits already, and the next convolution can read them.
		node.Type, node.Quantization = modelfmt.Float32, modelfmt.Quantization{}
	case r.isExclusive(input) && node.Type == modelfmt.Float32:
		node.Type, node.Quantization = source.Type, source.Quantization
		r.takeOperator(index, input)
	case r.isExclusive(input) && (isSame || canSkipRounding(&source.Tensor)):
		r.takeOperator(index, input)
	case (node.Type == modelfmt.Float32 || isSame) && !slices.Contains(r.Outputs, index):
		for _, consumer := range r.consumers[index] {
			inputs := r.Nodes[consumer].Inputs
			inputs[slices.Index(inputs, index)] = input
		}
	default:
		return false
	}
	return true
}

// composeAffines returns the gains and offsets of second after first.
func composeAffines(first, second *modelfmt.Unary) (gains, offsets []float32) {
	for channel := range max(len(first.Gains), len(first.Offsets), len(second.Gains), len(second.Offsets)) {
		gain := getGain(second, channel)
		gains = append(gains, float32(gain*getGain(first, channel)))
		offsets = append(offsets, float32(gain*getOffset(first, channel)+getOffset(second, channel)))
	}
	return gains, offsets
}

// scaleClip returns the operator that gives gain*clip(x) + offset, for a positive gain.
func scaleClip(clip, affine *modelfmt.Unary) *modelfmt.Unary {
	scale := func(bound float32) float32 {
		return float32(min(max(float64(bound)*getGain(affine, 0)+getOffset(affine, 0), -math.MaxFloat32), math.MaxFloat32))
	}
	scaled := &modelfmt.Unary{Activation: modelfmt.Clip, Min: scale(clip.Min), Max: scale(clip.Max)}
	scaled.Gains, scaled.Offsets = composeAffines(clip, affine)
	return scaled
}

// isIncreasingAffine reports whether u is the same increasing affine function on every channel.
func isIncreasingAffine(u *modelfmt.Unary) bool {
	return isAffine(u) && hasAffine(u) && len(u.Gains) <= 1 && len(u.Offsets) <= 1 && getGain(u, 0) > 0
}

// composeUnaries merges an affine function into the unary operator after it, or into a Clip before it.
func composeUnaries(r *rewriter, index int) bool {
	input := r.getInput(index)
	first, second := getFloatOperator[modelfmt.Unary](r, input), getOperator[modelfmt.Unary](r, index)
	switch {
	case first == nil || second == nil || isPlain(second, modelfmt.Identity):
		return false
	case isAffine(first):
		second.Gains, second.Offsets = composeAffines(first, second)
	case first.Activation == modelfmt.Clip && isIncreasingAffine(second):
		r.Nodes[index].Operator = scaleClip(first, second)
	default:
		return false
	}
	r.Nodes[index].Inputs[0] = r.getInput(input)
	return true
}

func composeGathers(r *rewriter, index int) bool {
	input := r.getInput(index)
	first, second := getFloatOperator[modelfmt.Gather](r, input), getOperator[modelfmt.Gather](r, index)
	if first == nil || second == nil {
		return false
	}
	for i, channel := range second.Indices {
		second.Indices[i] = first.Indices[channel]
	}
	r.Nodes[index].Inputs[0] = r.getInput(input)
	return true
}

// moveUnaryBeforePooling lets the convolution before a pool absorb a function that commutes with the pool.
func moveUnaryBeforePooling(r *rewriter, index int) bool {
	input := r.getInput(index)
	pool, u := getFloatOperator[modelfmt.Pooling](r, input), getFloatOperator[modelfmt.Unary](r, index)
	if pool == nil || u == nil || !r.isExclusive(input) || r.getLinearConvolution(r.getInput(input)) == nil {
		return false
	}
	increasing := []modelfmt.Activation{modelfmt.Identity, modelfmt.Logistic, modelfmt.Tanh, modelfmt.ReLU, modelfmt.Shrink, modelfmt.Clip}
	commutesWithMax := slices.Contains(increasing, u.Activation) && (len(u.Gains) == 0 || slices.Min(u.Gains) >= 0)
	if pool.Kind == modelfmt.MaxPool && !commutesWithMax || pool.Kind == modelfmt.MeanPool && (!isAffine(u) || pool.CountPadding) {
		return false
	}
	r.Nodes[input].Operator, r.Nodes[input].Name, r.Nodes[index].Operator = u, "", pool
	return true
}
