package pixels

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestComputePixelAffineInvertsAndNormalizes(t *testing.T) {
	// The mean is 20 and the standard deviation 10. The 255 is row padding.
	plane := Plane{Pix: []uint8{10, 30, 255, 30, 10}, Stride: 3, Width: 2, Height: 2, Channels: 1}
	normalization := modelfmt.Normalization{Mean: 128, Std: 50, Floor: 8}
	for expected, preprocessing := range map[float64]modelfmt.Preprocessing{
		30:  {},
		225: {Invert: true},
		178: {Normalize: normalization},
		78:  {Normalize: normalization, Invert: true},
		153: {Normalize: modelfmt.Normalization{Mean: 128, Std: 50, Floor: 20}},
	} {
		affine := ComputePixelAffine(preprocessing, plane)
		require.InDelta(t, expected, affine.Apply(30), 1e-9)
		require.InDelta(t, 30, affine.ApplyInverse(expected), 1e-9)
	}
}
