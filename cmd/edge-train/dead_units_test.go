package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

// The digits preset trains zeta for the most steps, and these five images are unlike the data that it was tuned on.
func TestDigitsPresetKeepsItsUnitsOnFiveMagneticTiles(t *testing.T) {
	skipIfShort(t)
	var images [][]byte
	for index := 0; index < 80; index += 16 {
		images = append(images, readFile(t, fixture.SharedPath(t, fmt.Sprintf("magnetic-tile/train/good/%03d.jpg", index))))
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("tiles", 0o700))
	for index, data := range images {
		require.NoError(t, os.WriteFile(fmt.Sprintf("tiles/%d.jpg", index), data, 0o600))
	}
	require.NoError(t, runCommand(t.Context(), "tiles --preset digits -o tiles.safetensors"))
	metrics := evaluateMetrics(t, "tiles.safetensors tiles")
	assert.LessOrEqual(t, metrics["dead"], 0.01*metrics["units"])
	assert.Less(t, metrics["unexplained"], 0.2)
}
