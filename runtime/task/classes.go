package task

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// classes says how to read a model's default output.
type classes struct {
	labels []string
	// needsSoftmax is set where the codes are not probabilities yet.
	needsSoftmax bool
}

// newClasses returns a classifier's classes. Units without labels are named by their indices.
func newClasses(model *modelfmt.Model) (*classes, error) {
	activation := findOutputActivation(&model.Graph)
	c := &classes{labels: model.Labels, needsSoftmax: activation != modelfmt.Softmax && activation != modelfmt.Logistic}
	if len(c.labels) > 0 {
		return c, nil
	}
	if activation != modelfmt.Softmax && activation != modelfmt.Identity {
		return nil, errors.New("the model gives features, not classes: put a classifier on it with edge-train --preset linear --on MODEL, " +
			"or export it with --labels if its outputs are class scores")
	}
	for unit := range model.Output().Channels {
		c.labels = append(c.labels, strconv.Itoa(unit))
	}
	return c, nil
}

// findOutputActivation returns the activation that gives the default output: Identity for logits, including
// those of a log-softmax, and 0 if the last operator has no activation.
func findOutputActivation(g *modelfmt.Graph) modelfmt.Activation {
	switch operator := g.Nodes[g.SkipConversions(g.Outputs[0])].Operator.(type) {
	case *modelfmt.ConvPool:
		return operator.Activation
	case *modelfmt.Convolution:
		return operator.Activation
	case *modelfmt.Unary:
		return operator.Activation
	case *modelfmt.Normalize:
		return map[modelfmt.NormalizeKind]modelfmt.Activation{
			modelfmt.NormalizeSoftmax: modelfmt.Softmax, modelfmt.NormalizeLogSoftmax: modelfmt.Identity,
		}[operator.Kind]
	}
	return 0
}

// rank returns every class, in decreasing order of probability.
func (c *classes) rank(codes []float32) []Prediction {
	predictions := make([]Prediction, 0, len(codes))
	for unit, code := range codes {
		predictions = append(predictions, Prediction{c.labels[unit], code})
	}
	slices.SortStableFunc(predictions, func(a, b Prediction) int { return cmp.Compare(b.Probability, a.Probability) })
	if !c.needsSoftmax {
		return predictions
	}
	best, sum := predictions[0].Probability, float32(0)
	for i := range predictions {
		predictions[i].Probability = float32(math.Exp(float64(predictions[i].Probability - best)))
		sum += predictions[i].Probability
	}
	for i := range predictions {
		predictions[i].Probability /= sum
	}
	return predictions
}

// validateClassifierOptions rejects options that give a classifier other pixel statistics than it was trained on.
func validateClassifierOptions(model *modelfmt.Model, options runtime.Options) error {
	recorded := model.ResolvePreprocessing()
	if options.Normalize && recorded.Normalize == (modelfmt.Normalization{}) {
		return errors.New("the classifier does not record --normalize frame, so that flag would invalidate its predictions: " +
			"leave it out, or train the classifier with it")
	}
	if options.Resize != (image.Point{}) && recorded.Resize != (modelfmt.Size{}) && options.Resize != toPoint(recorded.Resize) {
		return fmt.Errorf("--resize is %dx%d, but the classifier records %v, and another scale would invalidate its predictions: leave out --resize",
			options.Resize.X, options.Resize.Y, recorded.Resize)
	}
	return nil
}
