package runtime_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

func TestSparseOutputOfPartlySmoothImagesHasEveryActiveUnit(t *testing.T) {
	model := must(builtin.Open("natural"))
	for seed := range getTrialCount(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newModelGenerator(seed)
			size := modelfmt.Size{Height: g.randomInt(44, 80), Width: g.randomInt(44, 200)}
			img, _ := g.randomImage(t, size, 1)
			// The noise fades in and out along each row, through the contrast at which units become active.
			for y := range size.Height {
				for x := range size.Width {
					phase := (x + y*(seed%3)) % 120
					pixel := &img.Pix[y*img.Stride+x]
					*pixel = uint8(100 + (int(*pixel)-128)*max(phase-60, 0)/100)
				}
			}
			threshold := []float32{0.1, 0.5, 0.05, 0.001}[seed%4]
			options := runtime.Options{Stride: []int{4, 4, 5}[seed%3], Threads: 1 + seed%2, Invert: seed%5 == 0, Normalize: seed%7 == 6}
			for _, options.Kernel = range runtime.Kernels() {
				e := must(model.NewEncoder(options))
				dense, shape := encodeImage(t, e, img), must(e.SetImage(img))
				var sparse runtime.Sparse
				for first := 0; first < shape.Rows; {
					rowCount := min(g.randomInt(1, 12), shape.Rows-first)
					require.NoError(t, e.EncodeRowsSparse(&sparse, first, rowCount, threshold))
					rowLen := shape.Columns * shape.Units
					requireSameSparse(t, toSparse(dense[first*rowLen:][:rowCount*rowLen], shape.Units, threshold), sparse)
					first += rowCount
				}
				requireSameBytes(t, dense, encodeImage(t, e, img), "dense output after sparse")
				e.Close()
			}
		})
	}
}
