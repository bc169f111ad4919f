package asm

// Moments holds the exact count, sum and sum of squares of pixels. It is not safe for concurrent use.
type Moments struct {
	Count, Sum, Squares uint64
	args                momentsArgs
}

// Add accumulates pixels, using kernel k.
func (m *Moments) Add(k *Kernel, pixels []uint8) {
	const maxCount = 1 << 16 // keeps a sum of squares within uint32
	m.Count += uint64(len(pixels))
	for a := &m.args; len(pixels) > 0; pixels = pixels[a.count:] {
		a.pixels, a.count = pixels, min(len(pixels), maxCount)&-(4*k.laneCount)
		if a.count > 0 {
			k.moments(a)
		} else {
			a.count = len(pixels)
			momentsGeneric(a)
		}
		for lane := range k.laneCount {
			m.Sum += uint64(a.sums[lane])
			m.Squares += uint64(a.sumsOfSquares[lane])
		}
	}
}
