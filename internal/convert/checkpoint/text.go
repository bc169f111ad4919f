package checkpoint

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func parseNumbers(text string) ([]float64, bool) {
	var numbers []float64
	for field := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	return numbers, true
}

func formatNumbers(numbers []float64) string {
	fields := make([]string, len(numbers))
	for i, n := range numbers {
		fields[i] = strconv.FormatFloat(n, 'g', -1, 64)
	}
	return strings.Join(fields, ",")
}

// parseCounts returns the numbers between separators, or nil unless each is from minValue to 65535.
func parseCounts(text, separator string, minValue uint64) []int {
	var counts []int
	for field := range strings.SplitSeq(text, separator) {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil || n < minValue {
			return nil
		}
		counts = append(counts, int(n))
	}
	return counts
}

// Patch is a patch's extent. A field is 0 where it is not known.
type Patch struct {
	Size     modelfmt.Size
	Channels int
}

// ParsePatch reads HxW or HxWxC. Empty text gives the zero Patch.
func ParsePatch(text string) (Patch, error) {
	switch n := parseCounts(text, "x", 1); {
	case text == "":
		return Patch{}, nil
	case len(n) == 2:
		return Patch{Size: modelfmt.Size{Height: n[0], Width: n[1]}}, nil
	case len(n) == 3:
		return Patch{modelfmt.Size{Height: n[0], Width: n[1]}, n[2]}, nil
	}
	return Patch{}, SettingErrorf("--patch %q is not HxW or HxWxC, such as 12x12 or 8x8x3", text)
}

func parseStride(text string) (modelfmt.Size, error) {
	n := parseCounts(text, "x", 1)
	if len(n) != 1 && len(n) != 2 {
		return modelfmt.Size{}, SettingErrorf("--stride %q is not a whole number from 1 up, or HxW", text)
	}
	return modelfmt.Size{Height: n[0], Width: n[len(n)-1]}, nil
}

func parsePadding(text string) (modelfmt.Padding, error) {
	switch n := parseCounts(text, ":", 0); len(n) {
	case 1:
		return modelfmt.Padding{Top: n[0], Left: n[0], Bottom: n[0], Right: n[0]}, nil
	case 4:
		return modelfmt.Padding{Top: n[0], Left: n[1], Bottom: n[2], Right: n[3]}, nil
	}
	return modelfmt.Padding{}, SettingErrorf("--padding %q is not N or TOP:LEFT:BOTTOM:RIGHT", text)
}

// wholeBlocks ends a pooling that drops the partial blocks at the edges, as PyTorch's does.
const wholeBlocks = ":whole"

func parsePool(poolText, gridText string) (modelfmt.Pool, error) {
	var pool *modelfmt.Pool
	var grid modelfmt.Size
	var err error
	poolText, whole := strings.CutSuffix(poolText, wholeBlocks)
	if poolText != "" {
		pool = new(modelfmt.Pool)
		if *pool, err = modelfmt.ParsePool(poolText); err != nil {
			return modelfmt.Pool{}, SettingErrorf("--pool: %w", err)
		}
	}
	if gridText != "" {
		if grid, err = modelfmt.ParseGrid(gridText); err != nil {
			return modelfmt.Pool{}, SettingErrorf("--grid: %w", err)
		}
	}
	pool, err = modelfmt.CombinePoolAndGrid(pool, grid)
	if err != nil {
		return modelfmt.Pool{}, SettingError{err}
	}
	if pool == nil {
		return modelfmt.Pool{}, nil
	}
	pool.CeilMode = pool.CeilMode && !whole
	return *pool, nil
}

func formatPool(pool modelfmt.Pool) (text, grid string, err error) {
	switch {
	case pool.Kind == modelfmt.NoPool:
	case pool.AdaptiveSize != modelfmt.Size{}:
		text, grid = pool.Kind.String(), fmt.Sprintf("%dx%d", pool.AdaptiveSize.Height, pool.AdaptiveSize.Width)
	case pool.KernelSize != modelfmt.Square(pool.KernelSize.Height) || pool.Stride != pool.KernelSize:
		err = fmt.Errorf("a checkpoint cannot state the pooling %v: its blocks must be square and adjacent", pool)
	case pool.CeilMode:
		text = fmt.Sprintf("%v:%d", pool.Kind, pool.KernelSize.Height)
	default:
		text = fmt.Sprintf("%v:%d%s", pool.Kind, pool.KernelSize.Height, wholeBlocks)
	}
	return text, grid, err
}

const activations = "logistic, identity, relu, tanh, shrink:T or softmax"

func parseActivation(text string, layer *fold.Layer) error {
	if text == "" {
		return SettingErrorf("the checkpoint does not state the activation: give --activation %s", activations)
	}
	name, thresholdText, hasThreshold := strings.Cut(strings.ToLower(text), ":")
	if name == "sigmoid" {
		name = "logistic"
	}
	err := layer.Activation.UnmarshalText([]byte(name))
	if err == nil && hasThreshold {
		layer.Threshold, err = strconv.ParseFloat(thresholdText, 64)
	}
	if err != nil || hasThreshold != (layer.Activation == modelfmt.Shrink) || !(layer.Threshold >= 0) {
		return SettingErrorf("--activation %q is not %s", text, activations)
	}
	return nil
}

func formatActivation(layer *fold.Layer) string {
	if layer.Activation == modelfmt.Shrink {
		return fmt.Sprintf("%v:%v", layer.Activation, layer.Threshold)
	}
	return layer.Activation.String()
}

// ApplyGeometry records in a layer the stride, padding and pooling that the settings state, and keeps the rest.
func (s *LayerSettings) ApplyGeometry(stride *modelfmt.Size, padding *modelfmt.Padding, pool *modelfmt.Pool) (err error) {
	if s.Stride != "" {
		if *stride, err = parseStride(s.Stride); err != nil {
			return err
		}
	}
	if s.Padding != "" {
		if *padding, err = parsePadding(s.Padding); err != nil {
			return err
		}
	}
	if s.Pool != "" || s.Grid != "" {
		*pool, err = parsePool(s.Pool, s.Grid)
	}
	return err
}
