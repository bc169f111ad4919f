package recogniser

import (
	"fmt"
	"math"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// logitMargin is the distance below the logistic's midpoint at which its code is 2%.
	logitMargin = 4
	// filterNorm gives the codes about the magnitude of those of a random layer.
	filterNorm = 2
)

// CheckEncoder returns an error unless a model can be the first layer.
func CheckEncoder(encoder *modelfmt.Model) error {
	l := encoder.GetLayer(0)
	if len(encoder.Chain()) != 1 || l.OutputChannels != featureMapCount || l.KernelSize != modelfmt.Square(filterSide) || l.InputChannels != 1 || l.Activation != modelfmt.Logistic {
		return fmt.Errorf("the recogniser starts from one logistic layer of %d grey %v filters, as --preset strokes trains", featureMapCount, modelfmt.Square(filterSide))
	}
	return nil
}

// SetFirstLayer copies the filters of an encoder that CheckEncoder accepts. The threshold of each ReLU is logitMargin
// below the midpoint of the logistic that it replaces.
func (t *Trainer) SetFirstLayer(encoder *modelfmt.Model) {
	l := &encoder.Chain()[0]
	for unit := range featureMapCount {
		filter, bias := t.first.filter(unit), l.Biases[unit]+logitMargin
		for i := range filter {
			w := fold.Weight(l, unit, i)
			filter[i], bias = w*math.MaxUint8, bias+w*t.background
		}
		gain := filterNorm / max(matrix.Norm(filter), 1e-6)
		matrix.Scale(filter, gain)
		*t.first.bias(unit) = min(bias, 0) * gain
	}
}
