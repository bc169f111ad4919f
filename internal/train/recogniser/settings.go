package recogniser

import (
	"fmt"
	"hash/crc32"
	"strconv"
)

// GetSettings returns the values that a resumed run must repeat. Call it before the first step.
// Their text is part of the checkpoint format.
func (t *Trainer) GetSettings() map[string]string {
	h := t.hyperparameters
	return map[string]string{
		"seed":   strconv.FormatUint(t.seed, 10),
		"recipe": fmt.Sprintf("{Epochs:%d Hold:%d Distort:%t Rate:%g Decay:%g Dropout:%g}", h.EpochCount, h.FrozenEpochs, h.Distort, h.LearningRate, h.WeightDecay, h.Dropout),
		"sample": fmt.Sprintf("%d of %s", len(t.examples), t.images.Digest()),
		"start":  fmt.Sprintf("%x", t.hashInitialState()),
	}
}

// hashInitialState returns the CRC-32 of a text that holds the first layer's parameters and the example indices.
func (t *Trainer) hashInitialState() uint32 {
	const format = "{50 5x5 1 1x1 {0 0 0 0} [] %g %g relu 0 max over whole 2x2 blocks at stride 2x2} %d"
	weights, biases := t.first.getParameters()
	return crc32.ChecksumIEEE(fmt.Appendf(nil, format, weights, biases, t.examples))
}
