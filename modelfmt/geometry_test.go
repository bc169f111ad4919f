package modelfmt

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func generateConvPool(random *rand.Rand) *ConvPool {
	size := func(maxLen int) Size { return Size{1 + random.IntN(maxLen), 1 + random.IntN(maxLen)} }
	l := &ConvPool{KernelSize: size(5), Stride: size(3), Padding: Padding{random.IntN(3), random.IntN(3), random.IntN(3), random.IntN(3)}}
	switch random.IntN(4) {
	case 0:
	case 1:
		l.Pool = Pool{Kind: MeanPool, AdaptiveSize: size(4)}
	default:
		l.Pool = Pool{Kind: MaxPool, KernelSize: size(4), Stride: size(4), CeilMode: random.IntN(2) == 0}
	}
	return l
}

// listWindows returns the half-open ranges that a window takes on its way from start to end. With partial, it
// goes on until one reaches the end.
func listWindows(start, end, window, stride int, partial bool) (ranges [][2]int) {
	for at := start; at < end && (partial || at+window <= end); at += stride {
		ranges = append(ranges, [2]int{at, min(at+window, end)})
		if at+window >= end {
			break
		}
	}
	return ranges
}

func TestAxisAgainstSlidingWindows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		l, input := generateConvPool(random), 1+random.IntN(25)
		_, a := l.Axes()
		patches := listWindows(-l.Padding.Left, input+l.Padding.Right, l.KernelSize.Width, l.Stride.Width, false)
		require.Equal(t, len(patches), a.ConvOutputLen(input), "%+v on %d", a, input)

		var cells [][2]int
		for cell := range a.PoolOutputLen(len(patches)) {
			first, end := a.PoolRange(cell, len(patches))
			from, to := a.InputRange(first, end)
			require.Equal(t, [2]int{patches[first][0], patches[end-1][1]}, [2]int{from, to}, "%+v on %d", a, input)
			cells = append(cells, [2]int{first, end})
		}
		if l.Pool.AdaptiveSize.Width > 0 {
			requireEvenCover(t, cells, l.Pool.AdaptiveSize.Width, len(patches))
			continue
		}
		expected := listWindows(0, len(patches), max(l.Pool.KernelSize.Width, 1), max(l.Pool.Stride.Width, 1), l.Pool.CeilMode)
		require.Equal(t, expected, cells, "%+v on %d", a, input)
	}
}

func requireEvenCover(t *testing.T, cells [][2]int, grid, patches int) {
	t.Helper()
	if patches < grid {
		require.Empty(t, cells)
		return
	}
	require.Len(t, cells, grid)
	covered := 0
	for _, cell := range cells {
		require.Equal(t, covered, cell[0])
		require.Contains(t, []int{patches / grid, (patches + grid - 1) / grid}, cell[1]-cell[0])
		covered = cell[1]
	}
	require.Equal(t, patches, covered)
}

// generateOperator returns an operator of one input whose output size depends on the input's.
func generateOperator(random *rand.Rand) Operator {
	layer := generateConvPool(random)
	switch random.IntN(5) {
	case 0:
		return &Convolution{Filter: layer.Filter, Dilation: Size{1 + random.IntN(3), 1 + random.IntN(3)}}
	case 1:
		return generatePooling(random)
	case 2:
		return &Pad{Padding: layer.Padding, Mode: PadConstant + PadMode(random.IntN(3))}
	case 3:
		return &Resize{Factor: layer.Stride}
	}
	return layer
}

func generatePooling(random *rand.Rand) *Pooling {
	kernel := Size{1 + random.IntN(4), 1 + random.IntN(4)}
	if random.IntN(4) == 0 {
		return &Pooling{Kind: MeanPool, AdaptiveSize: kernel, Overlap: random.IntN(2) == 0}
	}
	return &Pooling{
		Kind: MeanPool, KernelSize: kernel, Stride: Size{1 + random.IntN(4), 1 + random.IntN(4)},
		Padding:  Padding{random.IntN(kernel.Height), random.IntN(kernel.Width), random.IntN(kernel.Height), random.IntN(kernel.Width)},
		CeilMode: random.IntN(2) == 0, CountPadding: random.IntN(2) == 0,
	}
}

func TestPoolAxisAgainstSlidingWindows(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 3000 {
		p, inputLen := generatePooling(random), 1+random.IntN(12)
		var windows [][2]int
		if cellCount := p.AdaptiveSize.Width; cellCount == 0 {
			windows = listWindows(-p.Padding.Left, inputLen+p.Padding.Right, p.KernelSize.Width, p.Stride.Width, p.CeilMode)
		} else if p.Overlap || cellCount <= inputLen {
			roundEnd := map[bool]func(float64) float64{false: math.Floor, true: math.Ceil}[p.Overlap]
			for cell := range cellCount {
				windows = append(windows, [2]int{cell * inputLen / cellCount, int(roundEnd(float64((cell+1)*inputLen) / float64(cellCount)))})
			}
		}
		var expected, actual [][3]int
		for _, window := range windows {
			first, end := max(window[0], 0), min(window[1], inputLen)
			if divisor := map[bool]int{false: end - first, true: window[1] - window[0]}[p.CountPadding]; first < end {
				expected = append(expected, [3]int{first, end, divisor})
			}
		}
		_, columns := p.Axes()
		for cell := range columns.OutputLen(inputLen) {
			first, end, divisor := columns.Window(cell, inputLen)
			actual = append(actual, [3]int{first, end, divisor})
		}
		require.Equal(t, expected, actual, "%#v on %d", p, inputLen)
	}
}

func TestMinInputSizeAgainstSearch(t *testing.T) {
	const largeSide = 1000
	random := rand.New(rand.NewPCG(3, 4))
	for iteration := range 3000 {
		m := newChainModel(1, generateSlice(1+random.IntN(3), func() Operator { return generateOperator(random) })...)
		if m.OutputSize(Square(largeSide)) == (Size{}) {
			continue // An adaptive size is too small for the operators after it, whatever the input.
		}
		expected := Square(1)
		for m.OutputSize(Size{expected.Height, largeSide}) == (Size{}) {
			expected.Height++
		}
		for m.OutputSize(Size{largeSide, expected.Width}) == (Size{}) {
			expected.Width++
		}
		require.Equal(t, expected, m.MinInputSize(), "iteration %d", iteration)
	}
}

func TestGridCellsOfAHugeFrame(t *testing.T) {
	first, end := Axis{AdaptiveSize: MaxPoolSide}.PoolRange(MaxPoolSide-1, 1<<24)
	require.Equal(t, [2]int{1<<24 - 1<<12, 1 << 24}, [2]int{first, end})
}
