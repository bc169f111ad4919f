package evaluate

import (
	"image/color"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// pairs is a set of two-pixel patches.
type pairs [][2]float32

func (p pairs) Len() int                { return len(p) }
func (p pairs) InputLen() int           { return 2 }
func (p pairs) Read(x []float32, i int) { copy(x, p[i][:]) }

// newSwitchModel has a unit that fires for the first pixel, one for the second, one that never does and one that always does.
func newSwitchModel(gain float32) *energy.Model {
	weights := matrix.From(4, 2, []float32{2 * gain, 0, 0, 2 * gain, 0, 0, 0, 0})
	decoder := matrix.From(4, 2, []float32{1, 0, 0, 0.5, 0, 0, 0, 0})
	return energy.NewFrozenModel(weights, decoder, []float64{float64(-gain), float64(-gain), -30, 30}, 1)
}

func TestEncoderFigures(t *testing.T) {
	var set pairs
	for range 100 { // More than one batch, and not a whole number of them.
		set = append(set, pairs{{1, 0}, {1, 1}, {0, 0}}...)
	}
	codes := MeasureEncoder(matrix.NewExecutor(2), newSwitchModel(30), set, math.MaxInt)
	assert.InDelta(t, 0.25/3, codes.Unexplained, 1e-6)
	assert.InDelta(t, 2, codes.Active, 1e-9)
	assert.Equal(t, 2, codes.Dead)
	assert.InDelta(t, 0.5, MedianCosine(newSwitchModel(30)), 1e-6)
}

func TestSearchLowersTheEnergy(t *testing.T) {
	c := CompareWithMinimum(matrix.NewExecutor(1), newSwitchModel(0.1), pairs{{1, 0}, {1, 1}}, 2)
	assert.Less(t, c.Minimum.Energy, c.Encoder.Energy)
	assert.Less(t, c.Minimum.Unexplained, c.Encoder.Unexplained)
	assert.Less(t, c.Cosine, 1.0)
	assert.Greater(t, c.Cosine, 0.99)
}

func measureGratings(degrees ...float64) Orientations {
	const side = 16
	filters := matrix.New(len(degrees), side*side)
	for unit, angle := range degrees {
		sin, cos := math.Sincos(angle * math.Pi / 180)
		for i := range side * side {
			filters.Row(unit)[i] = float32(math.Sin(0.5 * (cos*float64(i%side) + sin*float64(i/side))))
		}
	}
	return MeasureOrientations(filters, modelfmt.Square(side))
}

func TestOrientations(t *testing.T) {
	// Rows at 170, 20 and 50 degrees are 30, 30 and 60 apart.
	o := measureGratings(170, 170, 170, 20, 20, 20, 50, 50, 50)
	neighbors, all := o.ComputeMeanAngles(3)
	assert.InDelta(t, 40.0/2, neighbors, 0.5)
	assert.InDelta(t, 40.0*27/36, all, 0.5)
	assert.InDelta(t, 1, o.MedianCoherence(), 0.01)

	spot := matrix.From(1, 9, []float32{0, 0, 0, 0, 1, 0, 0, 0, 0})
	assert.InDelta(t, 0, MeasureOrientations(spot, modelfmt.Square(3)).MedianCoherence(), 1e-9)
	assert.InDelta(t, 1.0/9, MedianSupport(spot), 1e-9)
}

func TestPartsShareOneScale(t *testing.T) {
	const columns = 6
	sheet := DrawParts(matrix.NewExecutor(1), newSwitchModel(30), pairs{{1, 1}}, modelfmt.Size{Height: 1, Width: 2})
	var levels []uint8
	for pixel := range 2 * 4 {
		at := sheet.At(sheet.Rect.Dx()*(2*pixel+1)/(4*columns), sheet.Rect.Dy()/2)
		levels = append(levels, color.GrayModel.Convert(at).(color.Gray).Y)
	}
	assert.InDeltaSlice(t, []uint8{255, 255, 255, 191, 255, 128, 128, 191}, levels, 1)
}
