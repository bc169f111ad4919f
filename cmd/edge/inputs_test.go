package main

import (
	"encoding/binary"
	"fmt"
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/runtime"
)

func widenImage(source *image.Gray, gain, offset uint16) *image.Gray16 {
	img := &image.Gray16{Stride: 2 * source.Stride, Rect: source.Rect}
	for _, value := range source.Pix {
		img.Pix = binary.BigEndian.AppendUint16(img.Pix, offset+gain*uint16(value))
	}
	return img
}

func TestSixteenBitImagesGiveTheCodesOfEightBitCopies(t *testing.T) {
	w := newWorkspace(t)
	model, source := openBuiltin(t, "natural"), noiseImage(20, 16, 1)
	source.Pix[0], source.Pix[1] = 0, 255
	twelveBit, thermal := widenImage(source, 16, 5), widenImage(source, 2, 29000)
	w.writePNG("camera.png", twelveBit)
	w.writePNG("thermal.png", thermal)

	_, messages := w.run(1, "edge encode camera.png -o codes.npy")
	assert.Contains(t, messages, "--bit-depth")
	expected := encodeWithAPI(t, model, runtime.Options{}, source)
	w.run(0, "edge encode camera.png --bit-depth 12 -o codes.npy")
	_, actual := readNPY[float32](t, w.read("codes.npy"))
	assert.Equal(t, expected, actual)
	assert.Equal(t, expected, encodeWithAPI(t, model, runtime.Options{BitDepth: 12}, twelveBit))
	assert.Contains(t, string(w.output("edge match --reference camera.png --bit-depth 12 camera.png")), "1.0000")

	// The later images of an array take the batched path.
	const header = "{'descr': '>u2', 'fortran_order': False, 'shape': (3, 16, 20)}\n"
	w.write("thermal.npy", fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%s%s", len(header), header, slices.Repeat(thermal.Pix, 3)))
	expected = encodeWithAPI(t, model, runtime.Options{Normalize: true}, source)
	w.run(0, "edge encode thermal.png thermal.npy --normalize frame -o codes.npy")
	_, actual = readNPY[float32](t, w.read("codes.npy"))
	assert.Equal(t, slices.Repeat(expected, 4), actual)
	assert.Equal(t, expected, encodeWithAPI(t, model, runtime.Options{Normalize: true}, thermal))
}
