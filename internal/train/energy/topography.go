package energy

import (
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// neighborhoodKernel is the paper's fixed kernel. It is symmetric, so blur is its own transpose and serves
// for gradients too.
var neighborhoodKernel = [3][3]float32{{.08, .12, .08}, {.12, .23, .12}, {.08, .12, .08}}

// blur sets the rows units of blurred to the rows of filters, arranged on a side x side torus and convolved with
// neighborhoodKernel. Blurring Wc is equivalent to blurring every Wc X.
func blur(units parallel.Range, blurred, filters matrix.Matrix, side int) {
	for unit := units.First; unit < units.End; unit++ {
		sum := blurred.Row(unit)
		clear(sum)
		for i, weights := range neighborhoodKernel {
			for j, weight := range weights {
				row, column := (unit/side+i-1+side)%side, (unit%side+j-1+side)%side
				matrix.AddScaled(sum, weight, filters.Row(row*side+column))
			}
		}
	}
}
