package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

var errTraining = errors.New("training_mode is not supported; export the model in evaluation mode")

func newBinary(kind modelfmt.BinaryKind, maxInputs int) operator {
	return operator{1, maxInputs, func(c *nodeContext) *ir.Tensor {
		result := c.getInput(0)
		for i := 1; i < len(c.inputs); i++ {
			result = c.Binary(kind, result, c.getInput(i))
		}
		return result
	}}
}

func newActivation(activation modelfmt.Activation) operator {
	return operator{1, 1, func(c *nodeContext) *ir.Tensor { return c.Activate(c.getInput(0), activation) }}
}

func translatePow(c *nodeContext) *ir.Tensor   { return c.Power(c.getInput(0), c.getInput(1)) }
func translatePRelu(c *nodeContext) *ir.Tensor { return c.PReLU(c.getInput(0), c.getInput(1)) }
func translateAbs(c *nodeContext) *ir.Tensor   { return c.PReLU(c.getInput(0), ir.NewScalar(-1)) }
func translateNeg(c *nodeContext) *ir.Tensor   { return c.multiply(c.getInput(0), -1) }

func (c *nodeContext) multiply(t *ir.Tensor, gain float64) *ir.Tensor {
	if gain == 1 {
		return t
	}
	return c.Binary(modelfmt.Multiply, t, ir.NewScalar(gain))
}

func translateLeakyRelu(c *nodeContext) *ir.Tensor {
	return c.PReLU(c.getInput(0), ir.NewScalar(c.takeFloat("alpha", 0.01)))
}

func translateClip(c *nodeContext) *ir.Tensor {
	return c.Clip(c.getInput(0), c.takeNumber("min", 1, -math.MaxFloat32), c.takeNumber("max", 2, math.MaxFloat32))
}

func translateHardSigmoid(c *nodeContext) *ir.Tensor {
	gain, offset := float32(c.takeFloat("alpha", 0.2)), float32(c.takeFloat("beta", 0.5))
	return c.Apply(c.getInput(0), modelfmt.Unary{Gains: []float32{gain}, Offsets: []float32{offset}, Activation: modelfmt.Clip, Max: 1})
}

func translateSwish(c *nodeContext) *ir.Tensor {
	return c.Binary(modelfmt.Multiply, c.getInput(0), c.Activate(c.multiply(c.getInput(0), c.takeFloat("alpha", 1)), modelfmt.Logistic))
}

func translateShrink(c *nodeContext) *ir.Tensor {
	bias, lambd := c.takeFloat("bias", 0), c.takeFloat("lambd", 0.5)
	if bias != lambd || lambd < 0 {
		ir.Failf("bias %.6g and lambd %.6g are not a soft threshold, in which they are equal and not negative", bias, lambd)
	}
	return c.Apply(c.getInput(0), modelfmt.Unary{Activation: modelfmt.Shrink, Threshold: float32(lambd)})
}

func newSoftmax(kind modelfmt.NormalizeKind) operator {
	return operator{1, 1, func(c *nodeContext) *ir.Tensor {
		t := c.getInput(0)
		rank := len(t.Shape())
		if c.opset >= 13 {
			return c.Normalize(t, modelfmt.Normalize{Kind: kind}, []int{c.takeInt("axis", -1)})
		}
		// Before opset 13 the sum ran over the axis and all those after it.
		return c.Normalize(t, modelfmt.Normalize{Kind: kind}, ir.Sequence(ir.ResolveAxis(rank, c.takeInt("axis", 1)), rank))
	}}
}

// unitLength maps a zero vector to itself, as ONNX Runtime does.
var unitLength = modelfmt.Normalize{Kind: modelfmt.NormalizeL2, Epsilon: 2 * modelfmt.MinDivisor}

func translateLpNormalization(c *nodeContext) *ir.Tensor {
	if p := c.takeInt("p", 2); p != 2 {
		ir.Failf("p is %d; only 2 is supported", p)
	}
	return c.Normalize(c.getInput(0), unitLength, []int{c.takeInt("axis", -1)})
}

func translateDropout(c *nodeContext) *ir.Tensor {
	// Neither matters outside training.
	c.takeFloat("ratio", 0)
	c.takeInt("seed", 0)
	if training := c.inputs[2]; training != nil && training.Scalar("training_mode") != 0 {
		ir.Check(errTraining)
	}
	return c.getInput(0)
}

func translateBatchNormalization(c *nodeContext) *ir.Tensor {
	if c.takeBool("training_mode") || slices.ContainsFunc(c.node.outputs[1:], func(name string) bool { return name != "" }) {
		ir.Check(errTraining)
	}
	if c.takeInt("spatial", 1) != 1 {
		ir.Failf("spatial = 0 is not supported")
	}
	c.takeFloat("momentum", 0) // It matters only in training.
	epsilon, shape := c.takeFloat("epsilon", 1e-5), c.getInput(0).Shape()
	for _, parameter := range c.inputs[1:] {
		if len(shape) < 2 || !slices.Equal(ir.RequireConstant(parameter, "parameter").Shape(), shape[1:2]) {
			ir.Failf("its parameters do not have one value for each index of axis 1")
		}
	}
	gain, bias, mean, variance := c.inputs[1].Values, c.inputs[2].Values, c.inputs[3].Values, c.inputs[4].Values
	scales, offsets := make([]float64, len(gain)), make([]float64, len(gain))
	for i := range gain {
		scales[i] = gain[i] / math.Sqrt(variance[i]+epsilon)
		offsets[i] = bias[i] - mean[i]*scales[i]
	}
	alongAxis1 := append([]int{shape[1]}, slices.Repeat([]int{1}, len(shape)-2)...)
	return c.Binary(modelfmt.Add, c.Binary(modelfmt.Multiply, c.inputs[0], ir.NewConstant(alongAxis1, scales)), ir.NewConstant(alongAxis1, offsets))
}
