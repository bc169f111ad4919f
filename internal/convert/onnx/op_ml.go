package onnx

import (
	"strconv"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// The operators of ai.onnx.ml that skl2onnx writes for a scaler and a linear classifier.

func translateScaler(c *nodeContext) *ir.Tensor {
	t := c.Binary(modelfmt.Subtract, c.getInput(0), ir.NewVector(c.takeFloats("offset")))
	return c.Binary(modelfmt.Multiply, t, ir.NewVector(c.takeFloats("scale")))
}

func (c *nodeContext) takeClassLabels(intsName string) []string {
	found, _ := c.take("classlabels_strings", stringsAttribute)
	for _, label := range c.takeInts(intsName) {
		found.strings = append(found.strings, strconv.Itoa(label))
	}
	return found.strings
}

// translateLinearClassifier leaves the first output, the winning label, undefined.
func translateLinearClassifier(c *nodeContext) *ir.Tensor {
	c.takeInt("multi_class", 0) // ONNX Runtime ignores it.
	coefficients, intercepts, labels := c.takeFloats("coefficients"), c.takeFloats("intercepts"), c.takeClassLabels("classlabels_ints")
	if len(intercepts) != len(labels) || len(labels) < 2 {
		ir.Failf("it has %d intercepts for %d classes; expected one for each of at least 2", len(intercepts), len(labels))
	}
	scores := c.Dense(c.getInput(0), -1, ir.NewConstant([]int{len(labels), len(coefficients) / len(labels)}, coefficients))
	scores = c.Binary(modelfmt.Add, scores, ir.NewVector(intercepts))
	switch transform := c.takeString("post_transform", "NONE"); transform {
	case "NONE":
	case "LOGISTIC":
		scores = c.Activate(scores, modelfmt.Logistic)
	case "SOFTMAX":
		scores = c.Normalize(scores, modelfmt.Normalize{Kind: modelfmt.NormalizeSoftmax}, []int{-1})
	default:
		ir.Failf("post_transform %q is not supported", transform)
	}
	c.Labels, c.furtherResults = labels, []*ir.Tensor{scores}
	return nil
}

func translateNormalizer(c *nodeContext) *ir.Tensor {
	t, lastAxis := c.getInput(0), []int{-1}
	switch norm := c.takeString("norm", "MAX"); {
	case norm == "L2":
		return c.Normalize(t, unitLength, lastAxis)
	case norm != "L1":
		ir.Failf("norm %q is not supported", norm)
	case c.IsSoftmax(t):
		return t
	}
	sum := c.Reduce(c.PReLU(t, ir.NewScalar(-1)), ir.Sum, lastAxis, true)
	return c.Binary(modelfmt.Divide, t, c.Clip(sum, modelfmt.MinDivisor, modelfmt.MaxMagnitude))
}

func translateZipMap(c *nodeContext) *ir.Tensor {
	c.Labels = c.takeClassLabels("classlabels_int64s")
	return c.getInput(0)
}
