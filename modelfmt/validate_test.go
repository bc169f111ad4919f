package modelfmt

import (
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var nan, infinity = float32(math.NaN()), float32(math.Inf(1))

// assertInvalid checks that Marshal rejects m with an error that contains message and a remedy.
func assertInvalid(t *testing.T, m *Model, message string) {
	t.Helper()
	_, err := Marshal(m)
	if assert.ErrorIs(t, err, ErrInvalid, message) {
		assert.ErrorContains(t, err, message)
		assert.ErrorContains(t, err, "; ", "the remedy")
	}
}

// assertModelDefects applies each function to its own copy of newGraphModel, and expects its key in the error.
func assertModelDefects(t *testing.T, isGraphValid bool, defects map[string]func(m *Model)) {
	t.Helper()
	for message, corrupt := range defects {
		m := newGraphModel()
		corrupt(m)
		assertInvalid(t, m, message)
		assert.Equal(t, isGraphValid, m.ValidateGraph() == nil, message)
	}
}

func TestGraphDefects(t *testing.T) {
	assertModelDefects(t, false, map[string]func(m *Model){
		"it has 0 nodes":                   func(m *Model) { m.Nodes = nil },
		"it has 1 nodes":                   func(m *Model) { m.Nodes = m.Nodes[:1] },
		"it has 4097 nodes":                func(m *Model) { m.Nodes = slices.Repeat(m.Nodes[:1], MaxNodes+1) },
		`node 0 (concat "input"): node 0`:  func(m *Model) { m.Nodes[0].Operator = &Concat{} },
		`node 3 (input "pointwise"): node`: func(m *Model) { m.Nodes[3].Operator = &Input{} },
		"node 2: node 0 must be the input": func(m *Model) { m.Nodes[2].Operator = nil },
		"it reads node 3, which does not":  func(m *Model) { m.Nodes[3].Inputs[0] = 3 },
		"it reads node 4, which does not":  func(m *Model) { m.Nodes[3].Inputs[0] = 4 },
		"it reads node -1":                 func(m *Model) { m.Nodes[3].Inputs[0] = -1 },
		"an earlier tensor has the same":   func(m *Model) { m.Nodes[3].Name = "input" },
		"it has 0 outputs":                 func(m *Model) { m.Outputs = nil },
		"it has 257 outputs":               func(m *Model) { m.Outputs = slices.Repeat([]int{1}, MaxOutputs+1) },
		"output 2 is node 0":               func(m *Model) { m.Outputs[1] = 0 },
		"output 1 is node 19":              func(m *Model) { m.Outputs[0] = len(m.Nodes) },
		"output 1 of 2 has no name":        func(m *Model) { m.Output().Name = "" },
	})
}

func TestTextDefects(t *testing.T) {
	assertModelDefects(t, false, map[string]func(m *Model){
		"the name has 1025 bytes":           func(m *Model) { m.Name = strings.Repeat("x", MaxTextBytes+1) },
		"label 1 is not UTF-8":              func(m *Model) { m.Labels[0] = "caf\xe9" },
		`label 2 "\x1b[2J" holds a control`: func(m *Model) { m.Labels[1] = "\x1b[2J" },
		"1 labels for 2 units":              func(m *Model) { m.Labels = m.Labels[:1] },
		"257 metadata entries":              func(m *Model) { m.Metadata = make([]Property, MaxProperties+1) },
		"metadata entry 1 is not UTF-8":     func(m *Model) { m.Metadata[0].Key = "\xff" },
		`metadata entry 1 "\n" holds`:       func(m *Model) { m.Metadata[0].Value = "\n" },
	})
}

func TestPreprocessingAndSizeDefects(t *testing.T) {
	assertModelDefects(t, false, map[string]func(m *Model){
		"the crop is (-1,2)":                 func(m *Model) { m.Preprocessing.Crop.Min.X = -1 },
		"the crop is (5,5)-(5,9)":            func(m *Model) { m.Preprocessing.Crop = image.Rect(5, 5, 5, 9) },
		"the resize is 0x12":                 func(m *Model) { m.Preprocessing.Resize.Width = 0 },
		"mode is crop but there is no":       func(m *Model) { m.InputSize, m.Preprocessing.Resize = Size{}, Size{} },
		"unknown resize mode 5":              func(m *Model) { m.Preprocessing.ResizeMode = ResizeDigit + 1 },
		"mean NaN":                           func(m *Model) { m.Preprocessing.Normalize.Mean = nan },
		"std 0":                              func(m *Model) { m.Preprocessing.Normalize.Std = 0 },
		"floor 0":                            func(m *Model) { m.Preprocessing.Normalize.Floor = 0 },
		"steps over more than 65536":         func(m *Model) { getNode(m, "pointwise").Filter().Stride = Square(MaxSide) },
		"the input is 13x-1":                 func(m *Model) { m.InputSize.Height = -1 },
		"resized frame is 9x9 but the model": func(m *Model) { m.Preprocessing.Resize = Square(9) },
		"cropped frame is 29x38 but the":     func(m *Model) { m.Preprocessing.Resize, m.Preprocessing.ResizeMode = Size{}, ResizeNone },
		"over the limit of 134217728":        func(m *Model) { m.InputSize, m.Preprocessing.Resize = Size{}, Square(1<<14) },
	})
}

func TestKnownAnswerDefects(t *testing.T) {
	assertModelDefects(t, true, map[string]func(m *Model){
		"no known answer":          func(m *Model) { m.Known = KnownAnswer{} },
		"code gap -1":              func(m *Model) { m.Known.CodeGap = -1 },
		"code gap 134217729":       func(m *Model) { m.Known.CodeGap = MaxTensorValues + 1 },
		"noise from 10 to 9":       func(m *Model) { m.Known.Noise.Min = 10 },
		"the known input is 13x13": func(m *Model) { m.Known.Size.Height = 13 },
		"1 known pixels":           func(m *Model) { m.Known.Pixels = m.Known.Pixels[:1] },
		"1 known codes":            func(m *Model) { m.Known.Codes = m.Known.Codes[:1] },
		"its shape needs 208":      func(m *Model) { m.Known.CodeGap = 0 }, // both outputs: 4x2x2 and 4x4x12
		"known code 1 is NaN":      func(m *Model) { m.Known.Codes[1] = nan },
	})
}

func TestLargestFilterIsValidAndExact(t *testing.T) {
	require.NoError(t, newOneLayerModel(Int8, 256, 1).Validate())
	assert.LessOrEqual(t, int64(MaxFilterLen)*255*127, int64(math.MaxInt32))
}

// Each operator is tiny, but together their geometry would overflow an int or exhaust the memory.
func TestSmallFilesCannotDemandMuch(t *testing.T) {
	filter := addWeights(Filter{Type: Float32, OutputChannels: 1, KernelSize: Square(1), InputChannels: 1, Stride: Square(1)})
	strided, padded, maxPadding := filter, filter, Padding{MaxPadding, MaxPadding, MaxPadding, MaxPadding}
	strided.Stride, padded.Padding, padded.PadValues = Square(2), maxPadding, []float32{0}
	pool := Pool{Kind: MaxPool, KernelSize: Square(MaxPoolSide), Stride: Square(1)}
	for message, operators := range map[string][]Operator{
		"steps over more than": {
			&ConvPool{Filter: strided, Activation: Identity}, &Convolution{Filter: strided, Groups: 1, Dilation: Square(1), Activation: Identity},
		},
		"spans more than":             {&ConvPool{Filter: filter, Activation: Identity, Pool: pool}, &Pooling{Pool: pool}},
		"over the limit of 134217728": {&ConvPool{Filter: padded, Activation: Identity}, &Pad{Padding: maxPadding, Mode: PadEdge}},
		"over the limit of 131072":    {&Resize{Factor: Square(MaxPoolSide), Interpolation: Bilinear, Coordinates: HalfPixel}},
	} {
		for _, operator := range operators {
			m := newChainModel(1, slices.Repeat([]Operator{operator}, MaxLayers)...)
			assert.ErrorContains(t, m.ValidateGraph(), message, operator.Opcode())
		}
	}
}
