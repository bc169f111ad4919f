package energy

import (
	"fmt"

	"github.com/sparsedge/sparsedge/internal/train/loop"
)

// FormatSetting returns the value of train.recipe, which a resumed run compares. The text is part of the checkpoint format,
// so it omits ProjectGradient, which the preset determines.
func (r Hyperparameters) FormatSetting() string {
	return fmt.Sprintf("{Units:%d MapSide:%d Eta:%g Beta:%g Steps:%d Running:%g Ceiling:%g Rate:%g L1:%g L2:%g DecoderLength:%g Load:%g}",
		r.UnitCount, r.MapSide, r.Eta, r.Beta, r.StepCount, r.RunningZetaFraction, r.MaxLogit, r.LearningRate, r.L1, r.L2, r.MaxDecoderNorm, r.EnergyPerCode)
}

// FormatInputSetting returns the value of train.input, which a resumed run compares. The text is part of the checkpoint format.
func (l *Layer) FormatInputSetting() string {
	patch := l.Last().Patch
	return fmt.Sprintf("%dx%d %t %s", patch.Width, patch.Height, l.Input.PatchMean, loop.FormatPreprocessing(l.Network.Preprocessing))
}
