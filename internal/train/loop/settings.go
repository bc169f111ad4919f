package loop

import (
	"fmt"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// FormatPreprocessing returns preprocessing as a value of Run.Settings. The text is part of the checkpoint
// format: it must not change for values that an earlier release could store.
func FormatPreprocessing(preprocessing modelfmt.Preprocessing) string {
	crop, resize, normalize := preprocessing.Crop, preprocessing.Resize, preprocessing.Normalize
	text := fmt.Sprintf("{Crop:(%d,%d)-(%d,%d) Resize:%dx%d Invert:%t Normalize:{Mean:%g Std:%g Floor:%g}}",
		crop.Min.X, crop.Min.Y, crop.Max.X, crop.Max.Y, resize.Width, resize.Height, preprocessing.Invert,
		normalize.Mean, normalize.Std, normalize.Floor)
	if preprocessing.ResizeMode != modelfmt.ResizeNone {
		text += fmt.Sprintf(" ResizeMode:%d", uint8(preprocessing.ResizeMode))
	}
	return text
}
