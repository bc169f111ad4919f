package passes

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// findGate matches x * gate(x), and returns the nodes of x and of the gate.
func (r *rewriter) findGate(index int) (x, gate int, ok bool) {
	if b := getOperator[modelfmt.Binary](r, index); b != nil && b.Kind == modelfmt.Multiply {
		for i, input := range r.Nodes[index].Inputs {
			other := r.Nodes[index].Inputs[1-i]
			if getOperator[modelfmt.Unary](r, input) != nil && r.getInput(input) == other && r.isExclusive(input) {
				return other, input, true
			}
		}
	}
	return 0, 0, false
}

// moveGainIntoGate turns x * clip(x + 3, 0, 6) / 6 into a product that recognizeGatedActivation matches.
func moveGainIntoGate(r *rewriter, index int) bool {
	input, u := r.getInput(index), getOperator[modelfmt.Unary](r, index)
	_, gate, ok := r.findGate(input)
	if !ok || !isIncreasingAffine(u) || getOffset(u, 0) != 0 || !r.isExclusive(input) || r.Nodes[input].Type != modelfmt.Float32 {
		return false
	}
	clip := getFloatOperator[modelfmt.Unary](r, gate)
	if clip == nil || clip.Activation != modelfmt.Clip {
		return false
	}
	r.Nodes[gate].Operator, r.Nodes[gate].Name = scaleClip(clip, u), ""
	r.takeOperator(index, input)
	return true
}

// recognizeGatedActivation finds SiLU and HardSwish.
func recognizeGatedActivation(r *rewriter, index int) bool {
	x, gateIndex, ok := r.findGate(index)
	if !ok {
		return false
	}
	// Keras writes a sixth as 0.16667 and similar.
	isNear := func(actual, expected float64) bool { return math.Abs(actual-expected) < 2e-6 }
	gate, activation := getOperator[modelfmt.Unary](r, gateIndex), modelfmt.SiLU
	if !isPlain(gate, modelfmt.Logistic) {
		activation = modelfmt.HardSwish
		if gate.Activation != modelfmt.Clip || len(gate.Gains) > 1 || len(gate.Offsets) > 1 || gate.Min != 0 ||
			!isNear(float64(gate.Max), 1) || !isNear(getGain(gate, 0), 1.0/6) || !isNear(getOffset(gate, 0), 0.5) {
			return false
		}
	}
	r.Nodes[index].Operator, r.Nodes[index].Inputs = &modelfmt.Unary{Activation: activation}, []int{x}
	return true
}

// recognizeL2Normalization finds x / max(sqrt(sum(x^2)), epsilon).
func recognizeL2Normalization(r *rewriter, index int) bool {
	b, inputs := getOperator[modelfmt.Binary](r, index), r.Nodes[index].Inputs
	if b == nil || b.Kind != modelfmt.Divide || r.Nodes[inputs[1]].Channels != 1 {
		return false
	}
	norm, epsilon := inputs[1], float32(2*modelfmt.MinDivisor)
	if clip := getOperator[modelfmt.Unary](r, norm); isPlain(clip, modelfmt.Clip) && clip.Max == math.MaxFloat32 {
		norm, epsilon = r.getInput(norm), max(clip.Min, epsilon)
	}
	sum := r.getInput(norm)
	reduce, squares := getOperator[modelfmt.Reduce](r, sum), r.getInput(sum)
	if !isPlain(getOperator[modelfmt.Unary](r, norm), modelfmt.Sqrt) || reduce == nil || reduce.Kind != modelfmt.ReduceSum ||
		!isPlain(getOperator[modelfmt.Unary](r, squares), modelfmt.Squared) || !slices.Equal(r.Nodes[squares].Inputs, inputs[:1]) {
		return false
	}
	r.Nodes[index].Operator, r.Nodes[index].Inputs = &modelfmt.Normalize{Kind: modelfmt.NormalizeL2, Epsilon: epsilon}, inputs[:1]
	return true
}
