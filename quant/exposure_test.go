package quant

import (
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestCalibrationOnDimImagesHoldsInDaylight(t *testing.T) {
	calibration, daylight := readDigits(t)
	var dim []image.Image
	for _, img := range calibration {
		plane := *img.(*pixels.Plane)
		plane.Pix = slices.Clone(plane.Pix)
		for i := range plane.Pix {
			plane.Pix[i] /= 4
		}
		dim = append(dim, &plane)
	}
	model := &modelfmt.Model{Graph: modelfmt.NewChain(
		randomLayer(4, 3, 1, 0.01, modelfmt.ReLU), randomLayer(4, 3, 4, 0.3, modelfmt.ReLU),
	)}
	samples := NewCalibrationSet(model)
	for _, img := range dim {
		require.NoError(t, samples.Add(img))
	}
	quantized, report, err := Quantize(model, Options{Calibration: samples, MinSNR: 20})
	require.NoError(t, err)
	actual := referenceSNR(model, quantized, daylight)
	t.Logf("reported %.1f dB; %.1f dB in daylight", report.SNR, actual)
	assert.GreaterOrEqual(t, actual, report.SNR-1)
}
