package fold

import "github.com/sparsedge/sparsedge/modelfmt"

// Weight returns what a unit of a model's layer multiplies one input by, whatever the layer's type.
func Weight(l *modelfmt.Conv, unit, input int) float32 {
	at := unit*l.FilterLen() + input
	if l.Type == modelfmt.Int8 {
		return l.Scales[unit] * float32(l.Int8Weights[at])
	}
	return l.Scales[unit] * l.Float32Weights[at]
}
