package energy

import "math"

// The table covers |x| up to softplusReach. Beyond that, softplus is max(x, 0) to within 1e-7.
const (
	softplusRange          = 16
	softplusEntriesPerUnit = 256
)

// softplusExcess tabulates log(1 + exp(-|x|)). Calling Log and Exp would double the time of a step.
var softplusExcess = func() (table [softplusRange*softplusEntriesPerUnit + 1]float32) {
	for i := range table {
		table[i] = float32(math.Log1p(math.Exp(-float64(i) / softplusEntriesPerUnit)))
	}
	return table
}()

// softplus returns log(1 + exp(x)), to within 1e-6.
func softplus(x float32) float32 {
	size := float32(math.Abs(float64(x)))
	ramp := (x + size) / 2
	if !(size < softplusRange) {
		return ramp
	}
	i := int(size * softplusEntriesPerUnit)
	below, above := softplusExcess[i], softplusExcess[i+1]
	return ramp + below + (size*softplusEntriesPerUnit-float32(i))*(above-below)
}
