package frames

import (
	"image"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

var sequentialBytes = []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}

func TestArrayShapesAndOrders(t *testing.T) {
	for _, c := range []struct {
		data     []byte
		gray     bool
		size     image.Point
		expected [][]byte
	}{
		{encodeIDX(sequentialBytes, 2, 2, 3), true, image.Pt(3, 2), [][]byte{sequentialBytes[:6], sequentialBytes[6:]}},
		{encodeNPY("|u1", "False", "3, 4", sequentialBytes), true, image.Pt(4, 3), [][]byte{sequentialBytes}},
		{encodeNPY("|u1", "False", "2L, 3L, 2L", sequentialBytes), true, image.Pt(2, 3), [][]byte{sequentialBytes[:6], sequentialBytes[6:]}},
		{encodeNPY("|u1", "False", "2, 2, 3", sequentialBytes), false, image.Pt(2, 2), [][]byte{sequentialBytes}},
		{encodeNPY("|u1", "False", "3, 4, 1", sequentialBytes), true, image.Pt(4, 3), [][]byte{sequentialBytes}},
		{encodeNPY("|u1", "False", "2, 1, 4", []byte{1, 2, 3, 255, 1, 2, 3, 0}), false, image.Pt(1, 2), [][]byte{{1, 2, 3, 255, 255, 255}}},
		{encodeNPY("|u1", "False", "2, 1, 2, 3", sequentialBytes), false, image.Pt(2, 1), [][]byte{sequentialBytes[:6], sequentialBytes[6:]}},
		{encodeNPY("|u1", "False", "1, 1, 2, 4", []byte{1, 2, 3, 255, 1, 2, 3, 0}), false, image.Pt(2, 1), [][]byte{{1, 2, 3, 255, 255, 255}}},
		{encodeNPY("|u1", "True", "3, 4", sequentialBytes), true, image.Pt(4, 3), [][]byte{{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}}},
		{encodeNPY("|u1", "True", "2, 3, 2", sequentialBytes), true, image.Pt(2, 3), [][]byte{{0, 6, 2, 8, 4, 10}, {1, 7, 3, 9, 5, 11}}},
		{encodeNPY("|u1", "True", "2, 1, 2, 3", sequentialBytes), false, image.Pt(2, 1), [][]byte{{0, 4, 8, 2, 6, 10}, {1, 5, 9, 3, 7, 11}}},
	} {
		for _, results := range [][]result{readFile(t, Options{Gray: c.gray}, c.data), readPipe(t, Options{Gray: c.gray}, compressGzip(t, c.data))} {
			assert.Equal(t, c.expected, requirePixels(t, results), "%q", c.data)
			assert.Equal(t, c.size, results[0].size)
			assert.False(t, results[0].stream)
		}
	}
}

func TestArrayErrors(t *testing.T) {
	badChecksum := compressGzip(t, encodeIDX(sequentialBytes, 2, 2, 3))
	badChecksum[len(badChecksum)-6]++
	for message, data := range map[string][]byte{
		"save it as uint8":   encodeNPY("<f4", "False", "1, 3", sequentialBytes),
		"shape is [1 2 3 2]": encodeNPY("|u1", "False", "1, 2, 3, 2", sequentialBytes),
		"such as labels":     encodeIDX(sequentialBytes, 12),
		"header is corrupt":  encodeNPY("|u1", "Maybe", "3, 4", sequentialBytes),
		"holds no frames":    encodeIDX(nil, 0, 2, 2),
		"truncated":          encodeIDX(sequentialBytes, 3, 2, 3),
		"more data follows":  encodeIDX(sequentialBytes, 1, 2, 3),
		"invalid checksum":   badChecksum,
	} {
		results := readFile(t, Options{}, data)
		assert.ErrorContains(t, results[len(results)-1].err, message)
	}
}

func TestMNIST(t *testing.T) {
	digits := requirePixels(t, readPaths(t, Options{Gray: true}, fixture.SharedPath(t, "mnist/t10k-images-idx3-ubyte.gz")))
	assert.Len(t, digits, 10_000)
}

func TestArraysWrittenByNumPy(t *testing.T) {
	for order, expected := range map[string][]byte{"corder": {0, 1, 2, 3, 4, 5}, "forder": {0, 2, 4, 1, 3, 5}} {
		path := fixture.SharedPath(t, "formats/npy/data_uint8_2x3_"+order+".npy")
		assert.Equal(t, expected, requireOneImage(t, readPaths(t, Options{Gray: true}, path)))
	}
}
