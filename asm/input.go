package asm

import "math"

// InputPacker converts pixels to the input type of a [PackedWeights]. It is not safe for concurrent use.
type InputPacker struct {
	microkernel, fallback func(*packArgs)
	// minWidth is the minimum row width in pixels for microkernel; elementBytes is the size of a packed element.
	minWidth, elementBytes int
	identity               bool
	args                   packArgs
}

// NewInputPacker returns a packer for m. If invert is true, it replaces each pixel by 255 - pixel.
func (m *PackedWeights) NewInputPacker(invert bool) *InputPacker {
	k := m.kernel
	p := &InputPacker{microkernel: k.packInput[m.inputType], fallback: getGenericPackers()[m.inputType], elementBytes: m.InputBytes()}
	p.minWidth = 4 * k.laneCount / p.elementBytes
	if invert {
		p.args.xorMask = 0xff
	}
	if m.inputType == uint8Input {
		p.args.xorMask ^= uint32(k.signMask)
	}
	p.args.xorMask *= [...]uint32{uint8Input: 0x01010101, int16Input: 0x00010001, float32Input: 1}[m.inputType]
	p.identity = p.elementBytes == 1 && p.args.xorMask == 0 && m.shape.RowLength%stepBytes == 0
	return p
}

// IsIdentity reports whether contiguous patches can be multiplied in place, without Pack.
func (p *InputPacker) IsIdentity() bool { return p.identity }

// SetInput stores value as element i of packed. For int8 weights it is rounded and clamped to 0 to 255.
func (m *PackedWeights) SetInput(packed []uint8, i int, value float64) {
	pixel := uint8(min(max(math.RoundToEven(value), 0), math.MaxUint8))
	switch m.inputType {
	case uint8Input:
		packed[i] = pixel ^ m.kernel.signMask
	case int16Input:
		Reinterpret[int16](packed)[i] = int16(pixel)
	default:
		Reinterpret[float32](packed)[i] = float32(value)
	}
}

// Pack converts rowCount rows of width pixels. packedStride and pixelStride are in bytes.
func (p *InputPacker) Pack(packed []uint8, packedStride int, pixels []uint8, pixelStride, rowCount, width int) {
	if pixelStride == width && packedStride == width*p.elementBytes {
		p.PackRow(packed, pixels[:rowCount*width])
		return
	}
	_, _ = packed[(rowCount-1)*packedStride+width*p.elementBytes-1], pixels[(rowCount-1)*pixelStride+width-1]
	a := &p.args
	a.packed, a.packedStride, a.pixels, a.pixelStride, a.rowCount, a.width = packed, packedStride, pixels, pixelStride, rowCount, width
	p.selectMicrokernel(width)(a)
}

// PackRow converts contiguous pixels.
func (p *InputPacker) PackRow(packed, pixels []uint8) {
	_ = packed[len(pixels)*p.elementBytes-1]
	a := &p.args
	a.packed, a.pixels, a.rowCount, a.width = packed, pixels, 1, len(pixels)
	p.selectMicrokernel(len(pixels))(a)
}

func (p *InputPacker) selectMicrokernel(width int) func(*packArgs) {
	if width < p.minWidth {
		return p.fallback
	}
	return p.microkernel
}
