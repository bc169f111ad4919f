package quant

import (
	"math"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// exposureCopyCount is the number of copies that makeExposureCopies returns.
const exposureCopyCount = 2

// makeExposureCopies returns a brighter and a darker copy of plane, so that calibration does not depend
// on the light in which the images were taken. The brighter copy has a gain of at least minBrightGain,
// and enough to saturate the brightest 1% of the values. The darker copy has a gain of darkGain.
func makeExposureCopies(plane pixels.Plane) [exposureCopyCount]pixels.Plane {
	const minBrightGain, darkGain = 1.25, 0.5
	rowLength := plane.Width * plane.Channels
	var histogram [256]int
	for y := range plane.Height {
		for _, value := range plane.Pix[y*plane.Stride:][:rowLength] {
			histogram[value]++
		}
	}
	highlight := math.MaxUint8
	for count := histogram[highlight]; highlight > 1 && count <= plane.Height*rowLength/100; count += histogram[highlight] {
		highlight--
	}
	var copies [exposureCopyCount]pixels.Plane
	for i, gain := range [...]float64{max(minBrightGain, math.MaxUint8/float64(highlight)), darkGain} {
		var table [256]uint8
		for value := range table {
			table[value] = toByte(gain * float64(value))
		}
		copies[i] = plane
		copies[i].Pix, copies[i].Stride = make([]uint8, 0, plane.Height*rowLength), rowLength
		for y := range plane.Height {
			for _, value := range plane.Pix[y*plane.Stride:][:rowLength] {
				copies[i].Pix = append(copies[i].Pix, table[value])
			}
		}
	}
	return copies
}
