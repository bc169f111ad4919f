package modelfmt

import (
	"errors"
	"fmt"
	"image"
	"strconv"
	"strings"
)

// ParseCrop parses a non-empty rectangle of the form WIDTHxHEIGHT+X+Y.
func ParseCrop(text string) (image.Rectangle, error) {
	extent, corner, _ := strings.Cut(text, "+")
	left, top, _ := strings.Cut(corner, "+")
	var size Size
	x, errX := strconv.ParseUint(left, 10, 30)
	y, errY := strconv.ParseUint(top, 10, 30)
	if errors.Join(size.UnmarshalText([]byte(extent)), errX, errY) != nil || size == (Size{}) {
		return image.Rectangle{}, fmt.Errorf("%q is not WIDTHxHEIGHT+X+Y, such as 320x240+160+120", text)
	}
	return image.Rect(0, 0, size.Width, size.Height).Add(image.Pt(int(x), int(y))), nil
}

// ParseGrid parses the non-empty output size of an adaptive pooling, of the form ROWSxCOLUMNS.
func ParseGrid(text string) (Size, error) {
	var transposed Size
	if transposed.UnmarshalText([]byte(text)) != nil || transposed == (Size{}) {
		return Size{}, fmt.Errorf("%q is not ROWSxCOLUMNS, such as 3x4", text)
	}
	return Size{Height: transposed.Width, Width: transposed.Height}, nil
}

// CombinePoolAndGrid returns the pooling that the options --pool and --grid specify together.
// pool is nil and grid is zero where the option is absent; the result is nil if both are.
func CombinePoolAndGrid(pool *Pool, grid Size) (*Pool, error) {
	switch {
	case grid == Size{}:
		return pool, nil
	case pool == nil:
		return &Pool{Kind: MeanPool, AdaptiveSize: grid}, nil
	case pool.AdaptiveSize == Size{}:
		return nil, fmt.Errorf("--grid goes with --pool max or --pool mean, not --pool %v", pool)
	}
	return &Pool{Kind: pool.Kind, AdaptiveSize: grid}, nil
}
