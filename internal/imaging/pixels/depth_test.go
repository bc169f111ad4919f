package pixels

import (
	"image"
	"image/color"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func makeGray16(width int, getSample func(x int) int) *image.Gray16 {
	img := image.NewGray16(image.Rect(0, 0, width, 1))
	for x := range width {
		img.SetGray16(x, 0, color.Gray16{Y: uint16(getSample(x))})
	}
	return img
}

func TestFitRangeRecoversEightBitData(t *testing.T) {
	ramp := make([]uint8, 256)
	for x := range ramp {
		ramp[x] = uint8(x)
	}
	fitting := Converter{Channels: 1, FitRange: true}
	for _, gain := range []int{1, 3, 16} {
		assert.Equal(t, ramp, requireConverted(t, fitting, makeGray16(256, func(x int) int { return 7301 + gain*x })))
	}
	// A widened image keeps its low contrast, so the normalization's floor applies as it does in 8 bits.
	assert.Equal(t, ramp[10:14], requireConverted(t, fitting, makeGray16(4, func(x int) int { return 257 * (10 + x) })))
	fitting.Crop = image.Rect(0, 0, 256, 1)
	assert.Equal(t, ramp, requireConverted(t, fitting, makeGray16(300, func(x int) int { return 7301 + x + x/256*9000 })))
}

func TestFitRangeExcludesDefectivePixel(t *testing.T) {
	img := makeGray16(60000, func(x int) int { return 29000 + x%1000 })
	img.SetGray16(5000, 0, color.Gray16{Y: math.MaxUint16})
	scene := requireConverted(t, Converter{Channels: 1, FitRange: true}, img)[:1000]
	assert.True(t, slices.IsSorted(scene))
	assert.Greater(t, int(scene[999])-int(scene[0]), 75)
}

func TestUnusedTopBits(t *testing.T) {
	_, err := (&Converter{Channels: 1}).Plane(makeGray16(2, func(x int) int { return x * 16383 }))
	require.ErrorIs(t, err, ErrUnknownBitDepth)
	for sample, expected := range map[int]uint8{0: 0, 3 * 257: 3, 16384: 64} {
		assert.Equal(t, []uint8{0, expected}, requireConverted(t, Converter{Channels: 1}, makeGray16(2, func(x int) int { return x * sample })))
	}
	withAlpha := image.NewNRGBA64(image.Rect(0, 0, 2, 1))
	withAlpha.SetNRGBA64(0, 0, color.NRGBA64{R: 4095, G: 160, B: 16, A: 4095})
	assert.Equal(t, []uint8{255, 10, 1, 255, 255, 255}, requireConverted(t, Converter{Channels: 3, BitDepth: 12}, withAlpha))
}

// Each buffer and each stride of each type is made invalid in turn.
func TestInvalidBuffersAndStrides(t *testing.T) {
	bounds := image.Rect(2, 2, 18, 10)
	planes := image.NewYCbCr(bounds, image.YCbCrSubsampleRatio420)
	for _, img := range append(generateEveryType(bounds), image.NewAlpha16(bounds), generateNoisePlane(bounds.Size(), 3), planes) {
		value, converter := reflect.ValueOf(img).Elem(), Converter{Channels: 3}
		_, err := converter.Plane(img)
		require.NoError(t, err, "%T", img)
		for _, name := range []string{"Pix", "Y", "Cb", "Cr", "A", "Palette", "Stride", "YStride", "CStride", "AStride"} {
			field := value.FieldByName(name)
			if !field.IsValid() {
				continue
			}
			original := field.Interface()
			invalid := []any{0, 1, -100, 1000, math.MaxInt, math.MaxInt/7*2 + 20, math.MinInt}
			if field.Kind() == reflect.Slice {
				invalid = []any{field.Slice(0, 0).Interface(), field.Slice(0, field.Len()-1).Interface()}
			}
			if name == "Palette" {
				invalid[1] = color.Palette{nil}
			}
			for _, replacement := range invalid {
				field.Set(reflect.ValueOf(replacement))
				_, err := converter.Plane(img)
				require.Error(t, err, "%T.%s", img, name)
			}
			field.Set(reflect.ValueOf(original))
		}
	}
}
