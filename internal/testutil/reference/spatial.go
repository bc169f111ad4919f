package reference

import (
	"cmp"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// listCells returns the half-open range of each cell along one axis, which may extend into the padding.
func listCells(p *modelfmt.Pooling, inputLen, before, after int, side func(modelfmt.Size) int) (cells [][2]int) {
	count := side(p.AdaptiveSize)
	for i := range count {
		end := math.Floor(float64((i+1)*inputLen) / float64(count))
		if p.Overlap {
			end = math.Ceil(float64((i+1)*inputLen) / float64(count))
		}
		cells = append(cells, [2]int{i * inputLen / count, int(end)})
	}
	kernelLen, limit := side(p.KernelSize), inputLen+after
	for start := -before; count == 0 && start < inputLen && (p.CeilMode || start+kernelLen <= limit); start += side(p.Stride) {
		cells = append(cells, [2]int{start, min(start+kernelLen, limit)})
		if start+kernelLen >= limit {
			break
		}
	}
	return cells
}

func runPooling(p *modelfmt.Pooling, input Tensor) Tensor {
	rows := listCells(p, input.Size.Height, p.Padding.Top, p.Padding.Bottom, func(s modelfmt.Size) int { return s.Height })
	columns := listCells(p, input.Size.Width, p.Padding.Left, p.Padding.Right, func(s modelfmt.Size) int { return s.Width })
	var cell []float64
	return generateTensor(modelfmt.Size{Height: len(rows), Width: len(columns)}, input.Channels, func(values []float64, row, column int) {
		for channel := range values {
			cell = cell[:0]
			for y := rows[row][0]; y < rows[row][1]; y++ {
				for x := columns[column][0]; x < columns[column][1]; x++ {
					if input.contains(y, x) {
						cell = append(cell, input.At(y, x)[channel])
					} else if p.CountPadding && p.Kind == modelfmt.MeanPool {
						cell = append(cell, 0)
					}
				}
			}
			values[channel] = slices.Max(cell)
			if p.Kind == modelfmt.MeanPool {
				values[channel] = sum(cell) / float64(len(cell))
			}
		}
	})
}

func runPad(p *modelfmt.Pad, input Tensor) Tensor {
	locate := func(position, length int) int {
		nearest := min(max(position, 0), length-1)
		return map[modelfmt.PadMode]int{modelfmt.PadConstant: position, modelfmt.PadEdge: nearest, modelfmt.PadReflect: 2*nearest - position}[p.Mode]
	}
	size := modelfmt.Size{Height: input.Size.Height + p.Padding.Top + p.Padding.Bottom, Width: input.Size.Width + p.Padding.Left + p.Padding.Right}
	return generateTensor(size, input.Channels, func(values []float64, row, column int) {
		y, x := locate(row-p.Padding.Top, input.Size.Height), locate(column-p.Padding.Left, input.Size.Width)
		for channel := range values {
			values[channel] = float64(p.Value)
			if input.contains(y, x) {
				values[channel] = input.At(y, x)[channel]
			}
		}
	})
}

func runResize(r *modelfmt.Resize, input Tensor) Tensor {
	size := cmp.Or(r.Size, modelfmt.Size{Height: input.Size.Height * r.Factor.Height, Width: input.Size.Width * r.Factor.Width})
	locate := func(index, inputLen, outputLen int) float64 {
		i, n, m := float64(index), float64(inputLen), float64(outputLen)
		position := [...]float64{
			modelfmt.Asymmetric: i * n / m, modelfmt.HalfPixel: (i+0.5)*n/m - 0.5, modelfmt.AlignCorners: i * (n - 1) / max(m-1, 1),
		}[r.Coordinates]
		position = [...]float64{
			modelfmt.NearestFloor: math.Floor(position), modelfmt.NearestHalfUp: math.Floor(position + 0.5),
			modelfmt.NearestHalfDown: math.Ceil(position - 0.5), modelfmt.Bilinear: position,
		}[r.Interpolation]
		return min(max(position, 0), n-1)
	}
	return generateTensor(size, input.Channels, func(values []float64, row, column int) {
		y, x := locate(row, input.Size.Height, size.Height), locate(column, input.Size.Width, size.Width)
		for i := math.Floor(y); i <= math.Ceil(y); i++ {
			for j := math.Floor(x); j <= math.Ceil(x); j++ {
				for channel, value := range input.At(int(i), int(j)) {
					values[channel] += (1 - math.Abs(y-i)) * (1 - math.Abs(x-j)) * value
				}
			}
		}
	})
}
