package tflite

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// nodeContext is an operator with its inputs looked up. Inputs and results are real values, whatever their type.
type nodeContext struct {
	*ir.Builder
	options table
	inputs  []*ir.Tensor
	// outputCount counts the operator's outputs, and furtherResults holds those after the first.
	outputCount    int
	furtherResults []*ir.Tensor
}

// translator translates an operator and returns its first output.
type translator func(c *nodeContext) *ir.Tensor

// translators holds everything that is supported.
var translators = map[string]translator{
	"CONV_2D": translateConv, "DEPTHWISE_CONV_2D": translateDepthwiseConv, "FULLY_CONNECTED": translateFullyConnected,
	"AVERAGE_POOL_2D": newPool(modelfmt.MeanPool), "MAX_POOL_2D": newPool(modelfmt.MaxPool),
	"MEAN": newReduce(ir.Mean), "SUM": newReduce(ir.Sum), "REDUCE_MAX": newReduce(ir.Max),
	"PAD": translatePad, "PADV2": translatePad, "MIRROR_PAD": translateMirrorPad,
	"RESIZE_BILINEAR": translateBilinearResize, "RESIZE_NEAREST_NEIGHBOR": translateNearestResize,

	"ADD": newBinary(modelfmt.Add), "SUB": newBinary(modelfmt.Subtract), "MUL": newBinary(modelfmt.Multiply), "DIV": newBinary(modelfmt.Divide),
	"MAXIMUM": newBinary(modelfmt.Maximum), "MINIMUM": newBinary(modelfmt.Minimum),
	"RELU": newClip(0, math.Inf(1)), "RELU6": newClip(0, 6), "RELU_N1_TO_1": newClip(-1, 1), "RELU_0_TO_1": newClip(0, 1),
	"LOGISTIC": newActivation(modelfmt.Logistic), "TANH": newActivation(modelfmt.Tanh), "HARD_SWISH": newActivation(modelfmt.HardSwish),
	"EXP": newActivation(modelfmt.Exp), "LOG": newActivation(modelfmt.Log), "SQRT": newActivation(modelfmt.Sqrt), "SQUARE": newActivation(modelfmt.Squared),
	"RSQRT":      func(c *nodeContext) *ir.Tensor { return c.Power(c.getInput(0), ir.NewScalar(-0.5)) },
	"POW":        func(c *nodeContext) *ir.Tensor { return c.Power(c.getInput(0), c.getInput(1)) },
	"ABS":        func(c *nodeContext) *ir.Tensor { return c.PReLU(c.getInput(0), ir.NewScalar(-1)) },
	"NEG":        func(c *nodeContext) *ir.Tensor { return c.Binary(modelfmt.Multiply, c.getInput(0), ir.NewScalar(-1)) },
	"PRELU":      func(c *nodeContext) *ir.Tensor { return c.PReLU(c.getInput(0), c.getInput(1)) },
	"LEAKY_RELU": func(c *nodeContext) *ir.Tensor { return c.PReLU(c.getInput(0), ir.NewScalar(c.options.getFloat(0))) },
	"SOFTMAX":    translateSoftmax, "LOG_SOFTMAX": translateLogSoftmax, "L2_NORMALIZATION": translateL2Normalization,

	"QUANTIZE": translateIdentity, "DEQUANTIZE": translateIdentity, "CAST": translateIdentity,
	"RESHAPE": translateReshape, "SQUEEZE": translateSqueeze, "EXPAND_DIMS": translateExpandDims, "TRANSPOSE": translateTranspose,
	"CONCATENATION": translateConcatenation, "PACK": translatePack, "SPLIT": translateSplit, "SPLIT_V": translateSplitV,
	"GATHER": translateGather, "SLICE": translateSlice, "STRIDED_SLICE": translateStridedSlice,
	"SHAPE": func(c *nodeContext) *ir.Tensor { return ir.GetShapeConstant(c.getInput(0)) },
}

func (im *importer) listNodes() (nodes []ir.SourceNode) {
	for i := range im.subgraph.countTables(subgraphOperators) {
		operator := im.subgraph.getElement(subgraphOperators, i)
		node := ir.SourceNode{
			Operator: getOperatorName(im.model.getElement(modelOperatorCodes, operator.getInt(operatorCodeIndex, 0))),
			Inputs:   im.getNames(operator, operatorInputs), Outputs: im.getNames(operator, operatorOutputs),
		}
		if translate := translators[node.Operator]; translate != nil {
			node.Translate = func(b *ir.Builder, inputs []*ir.Tensor) []*ir.Tensor {
				c := &nodeContext{Builder: b, options: operator.getTable(operatorOptions), inputs: inputs, outputCount: len(node.Outputs)}
				results := []*ir.Tensor{translate(c)}
				results = append(results, c.furtherResults...)
				for i, result := range results {
					results[i] = quantizeActivation(b, result, im.getTensor(node.Outputs[i]))
				}
				return results
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// getInput returns an input that must be present.
func (c *nodeContext) getInput(index int) *ir.Tensor {
	if c.getOptionalInput(index) == nil {
		ir.Failf("its input %d is missing", index+1)
	}
	return c.inputs[index]
}

func (c *nodeContext) getOptionalInput(index int) *ir.Tensor {
	if index >= len(c.inputs) {
		return nil
	}
	return c.inputs[index]
}

// applyFusedActivation applies the ActivationFunctionType in a field of the options.
func (c *nodeContext) applyFusedActivation(t *ir.Tensor, field int) *ir.Tensor {
	switch kind := c.options.getByte(field); kind {
	case 0:
	case 1, 2, 3:
		bounds := [...][2]float64{1: {0, math.Inf(1)}, 2: {-1, 1}, 3: {0, 6}}[kind]
		t = c.Clip(t, bounds[0], bounds[1])
	default:
		ir.Failf("fused activation %d is not supported", kind)
	}
	return t
}

func newClip(low, high float64) translator {
	return func(c *nodeContext) *ir.Tensor { return c.Clip(c.getInput(0), low, high) }
}

func newActivation(activation modelfmt.Activation) translator {
	return func(c *nodeContext) *ir.Tensor { return c.Activate(c.getInput(0), activation) }
}

// newBinary reads the fused activation from field 0. MAXIMUM and MINIMUM have no fields, and so none.
func newBinary(kind modelfmt.BinaryKind) translator {
	return func(c *nodeContext) *ir.Tensor {
		return c.applyFusedActivation(c.Binary(kind, c.getInput(0), c.getInput(1)), 0)
	}
}

var lastAxis = []int{-1}

func translateSoftmax(c *nodeContext) *ir.Tensor {
	t := c.getInput(0)
	if beta := c.options.getFloat(0); beta != 1 {
		t = c.Binary(modelfmt.Multiply, t, ir.NewScalar(beta))
	}
	return c.Normalize(t, modelfmt.Normalize{Kind: modelfmt.NormalizeSoftmax}, lastAxis)
}

func translateLogSoftmax(c *nodeContext) *ir.Tensor {
	return c.Normalize(c.getInput(0), modelfmt.Normalize{Kind: modelfmt.NormalizeLogSoftmax}, lastAxis)
}

func translateL2Normalization(c *nodeContext) *ir.Tensor {
	const epsilon = 1e-6 // as in the reference kernel
	return c.applyFusedActivation(c.Normalize(c.getInput(0), modelfmt.Normalize{Kind: modelfmt.NormalizeL2, Epsilon: epsilon}, lastAxis), 0)
}

func translateFullyConnected(c *nodeContext) *ir.Tensor {
	const activation, weightsFormat, keepsAxes = 0, 1, 2
	t, weights := c.getInput(0), c.getInput(1)
	if len(weights.Shape()) != 2 || c.options.getByte(weightsFormat) != 0 {
		ir.Failf("weights of shape %v, or shuffled ones, are not supported", weights.Shape())
	}
	if c.options.getByte(keepsAxes) == 0 {
		t = c.Reshape(t, ir.ResolveShape(t.Shape(), []int{-1, weights.Shape()[1]}))
	}
	t = c.Dense(t, -1, weights)
	if biases := c.getOptionalInput(2); biases != nil {
		t = c.Binary(modelfmt.Add, t, biases)
	}
	return c.applyFusedActivation(t, activation)
}

func newReduce(reduction ir.Reduction) translator {
	return func(c *nodeContext) *ir.Tensor {
		t, axes := c.getInput(0), c.getInput(1).Ints("axes")
		for i, axis := range axes {
			axes[i] = ir.ResolveAxis(len(t.Shape()), axis)
		}
		return c.Reduce(t, reduction, slices.Compact(slices.Sorted(slices.Values(axes))), c.options.getByte(0) != 0)
	}
}
