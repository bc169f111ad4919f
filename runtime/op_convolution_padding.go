package runtime

import (
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// fillBorders writes the pad values that the convolution reads. Other tensors reuse that memory between runs.
func (o *convolutionOperator) fillBorders(imageCount int) {
	if o.padPixel == nil {
		return
	}
	in := o.input
	rows, _ := o.Axes()
	first, end := rows.InputRange(o.output.rowRange.first, o.output.rowRange.end)
	for image := range imageCount {
		for y := first; y < end; y++ {
			o.padInputRow(in.data[in.getOffset(image, y, -o.Padding.Left):], y)
		}
	}
}

// padInputRow writes the pad values of input row y, which starts with its left padding.
func (o *convolutionOperator) padInputRow(row []uint8, y int) {
	if y < 0 || y >= o.input.size.Height {
		copy(row, o.padRow)
		return
	}
	rightBytes := o.Padding.Right * o.input.pixelStride
	copy(row, o.padRow[:o.Padding.Left*o.input.pixelStride])
	copy(row[len(o.padRow)-rightBytes:], o.padRow[:rightBytes])
}

// countZeroTaps returns how many of the kernel's first and last taps read only zero padding, as most do in an image
// of one or two pixels.
func (o *convolutionOperator) countZeroTaps() (leading, trailing int) {
	if o.hasPackedRows || slices.ContainsFunc(o.PadValues, func(value float32) bool { return value != 0 }) {
		return 0, 0
	}
	countOutside := func(axis modelfmt.Axis, dilation, inputLen, outputLen int) (before, after int) {
		first, end := axis.InputRange(outputLen-1, 1) // where the last patch starts and the first one ends
		return (max(-first, 0) + dilation - 1) / dilation, (max(end-inputLen, 0) + dilation - 1) / dilation
	}
	rows, columns := o.Axes()
	top, bottom := countOutside(rows, o.Dilation.Height, o.input.size.Height, o.output.size.Height)
	left, right := countOutside(columns, o.Dilation.Width, o.input.size.Width, o.output.size.Width)
	return top*o.KernelSize.Width + left, bottom*o.KernelSize.Width + right
}
