package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// layout describes how a tensor's values lie in memory.
type layout struct {
	isFloat bool
	// isPacked leaves no padding after a pixel's channels. Otherwise they are padded to asm.ChannelAlignment.
	isPacked bool
	// signMask is XORed with each uint8 value.
	signMask uint8
}

// tensor is an NHWC buffer in the executor's arena, or the executor's input.
type tensor struct {
	layout
	// nodeIndex identifies the node whose size and row range the tensor has.
	nodeIndex    int
	channelCount int
	// quantization is empty if isFloat is set.
	quantization modelfmt.Quantization
	// border surrounds each image, so that a padded convolution reads the tensor in place.
	border modelfmt.Padding
	// overreadPixels is how far past the last pixel an operator may read.
	overreadPixels int
	// parent, if set, holds this tensor as its channels from firstChannel on.
	parent       *tensor
	firstChannel int
	// firstUse and lastUse are the live range, as operator indexes. useCount counts the writer and the readers.
	firstUse, lastUse, useCount int
	// dequantizer and quantizer convert to and from real values. They are set on first use, while compiling.
	dequantizer, quantizer asm.Affine

	// The rest is set for each input size. The tensor holds the rows in rowRange.
	size                                modelfmt.Size
	rowRange                            indexRange
	pixelStride, rowStride, imageStride int
	// ringRowCount, if positive, makes the tensor one ring buffer of that many rows for each thread, imageStride apart.
	// pipelineLastUse extends the live range to the end of the pipelines that read the tensor.
	ringRowCount, pipelineLastUse int
	// arenaRange locates data, which starts at the top left corner of the border.
	arenaRange indexRange
	data       []uint8
}

func (t *tensor) getElementBytes() int {
	if t.isFloat {
		return 4
	}
	return 1
}

// getStorage returns the tensor that owns t's memory.
func (t *tensor) getStorage() *tensor {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

// computeStrides sets the strides of a tensor that owns its memory, and returns the bytes of one image.
// The strides are meaningful only if that fits an int32.
func (t *tensor) computeStrides() int64 {
	t.pixelStride = asm.AlignChannels(t.channelCount) * t.getElementBytes()
	if t.isPacked {
		t.pixelStride = t.channelCount * t.getElementBytes()
	}
	rowBytes := int64(t.border.Left+t.size.Width+t.border.Right) * int64(t.pixelStride)
	imageBytes := int64(t.border.Top+t.rowRange.len()+t.border.Bottom) * rowBytes
	if t.ringRowCount > 0 {
		imageBytes = alignToCacheLine(int64(t.ringRowCount)*rowBytes + asm.TensorOverreadBytes)
	}
	t.rowStride, t.imageStride = int(rowBytes), int(imageBytes)
	return imageBytes
}

// bindToParent makes t a view of its parent, whose own memory is already bound.
func (t *tensor) bindToParent() {
	p := t.parent
	t.pixelStride, t.rowStride, t.imageStride, t.border = p.pixelStride, p.rowStride, p.imageStride, p.border
	t.data = p.data[t.firstChannel*t.getElementBytes():]
}

// getOffset returns the byte offset of a position, which may lie in the border.
func (t *tensor) getOffset(image, y, x int) int {
	return image*t.imageStride + (y-t.rowRange.first+t.border.Top)*t.rowStride + (x+t.border.Left)*t.pixelStride
}

// getPixels returns the pixels from a position on, one in each row of the result.
func (t *tensor) getPixels(image, y, x int) asm.Rows {
	return asm.Rows{Data: t.data[t.getOffset(image, y, x):], Stride: t.pixelStride, IsFloat: t.isFloat}
}

// isContiguous reports whether each row follows the last pixel of the row above.
func (t *tensor) isContiguous() bool { return t.rowStride == t.size.Width*t.pixelStride }

// getDequantizer returns the map from stored values to real ones.
func (t *tensor) getDequantizer() *asm.Affine {
	if t.dequantizer.Scales == nil {
		t.dequantizer = asm.NewAffine(t.channelCount, t.getDequantization)
	}
	return &t.dequantizer
}

// getQuantizer returns the map from real values to stored ones.
func (t *tensor) getQuantizer() *asm.Affine {
	if t.quantizer.Scales == nil {
		t.quantizer = asm.NewAffine(t.channelCount, t.getQuantization)
	}
	return &t.quantizer
}

func (t *tensor) getDequantization(channel int) (scale, offset float32) {
	scale, zeroPoint := t.quantization.At(channel)
	return scale, -float32(scale * float32(zeroPoint))
}

func (t *tensor) getQuantization(channel int) (inverseScale, zeroPoint float32) {
	scale, zero := t.quantization.At(channel)
	return 1 / scale, float32(zero)
}

// selectChannels returns the quantization whose channel i is channel getSource(i) of q.
func selectChannels(q modelfmt.Quantization, channelCount int, getSource func(channel int) int) (selected modelfmt.Quantization) {
	if len(q.Scales) <= 1 {
		return q
	}
	for channel := range channelCount {
		scale, zeroPoint := q.At(getSource(channel))
		selected.Scales, selected.ZeroPoints = append(selected.Scales, scale), append(selected.ZeroPoints, zeroPoint)
	}
	return selected
}

// hasQuantization reports whether t stores every channel as q would. An empty q means float32.
func (t *tensor) hasQuantization(q modelfmt.Quantization) bool {
	for channel := range max(len(q.Scales), len(t.quantization.Scales)) {
		scale, zeroPoint := t.quantization.At(channel)
		if otherScale, otherZeroPoint := q.At(channel); scale != otherScale || zeroPoint != otherZeroPoint {
			return false
		}
	}
	return t.isFloat == (len(q.Scales) == 0)
}

// encodePixel returns the bytes of one pixel whose stored values getValue returns. A uint8 value is an integer.
func (t *tensor) encodePixel(getValue func(channel int) float32) []uint8 {
	floats := make([]float32, t.channelCount)
	pixel := make([]uint8, t.channelCount)
	for channel := range floats {
		floats[channel] = getValue(channel)
		pixel[channel] = uint8(int(floats[channel])) ^ t.signMask
	}
	if t.isFloat {
		return slices.Clip(asm.Reinterpret[uint8](floats))
	}
	return pixel
}
