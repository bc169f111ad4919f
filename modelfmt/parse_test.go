package modelfmt

import (
	"image"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseCrop(t *testing.T) {
	crop, err := ParseCrop("320x240+160+120")
	require.NoError(t, err)
	assert.Equal(t, image.Rect(160, 120, 480, 360), crop)
	for _, text := range []string{"", "320x240", "320x240+1", "0x0+1+1", "320x240+-1+0", "320x240+1+1+1", "1x1+1073741824+0"} {
		_, err := ParseCrop(text)
		assert.ErrorContains(t, err, "WIDTHxHEIGHT+X+Y", text)
	}
}

func TestParseGrid(t *testing.T) {
	grid, err := ParseGrid("3x4")
	require.NoError(t, err)
	assert.Equal(t, Size{Height: 3, Width: 4}, grid)
	for _, text := range []string{"", "3", "0x0", "3x0"} {
		_, err := ParseGrid(text)
		assert.ErrorContains(t, err, "ROWSxCOLUMNS", text)
	}
}

func TestCombinePoolAndGrid(t *testing.T) {
	grid, globalMax := Size{3, 4}, &Pool{Kind: MaxPool, AdaptiveSize: Square(1)}
	for _, c := range []struct {
		pool, expected *Pool
		grid           Size
	}{
		{},
		{pool: globalMax, expected: globalMax},
		{grid: grid, expected: &Pool{Kind: MeanPool, AdaptiveSize: grid}},
		{pool: globalMax, grid: grid, expected: &Pool{Kind: MaxPool, AdaptiveSize: grid}},
	} {
		actual, err := CombinePoolAndGrid(c.pool, c.grid)
		require.NoError(t, err)
		assert.Equal(t, c.expected, actual)
	}
	_, err := CombinePoolAndGrid(&Pool{}, grid)
	assert.ErrorContains(t, err, "not --pool none")
}
