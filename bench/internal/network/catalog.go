// Package network describes the deep networks of the benchmark, and opens them on Sparsedge and on each peer.
package network

import (
	"fmt"
	"image"
)

// An ElementType is the type of a model file's input and output tensors.
type ElementType int

// A Uint8 input takes the pixels as they are, and an Int8 input the pixels minus 128.
const (
	Float32 ElementType = iota
	Uint8
	Int8
)

// Network is a published or a generated network.
type Network struct {
	Name string
	// ONNXFile and TFLiteFile name files in $SPARSEDGE_DATA/models. With both, they hold the same weights.
	ONNXFile, TFLiteFile string
	// Architecture is set for a network with random weights.
	Architecture *Architecture
	// IsPrequantized is set for a TFLiteFile with 8-bit weights.
	IsPrequantized bool

	InputSize               image.Point
	ChannelCount, BatchSize int
	// OutputLen is the number of output values for one image. Only networks with an ONNX graph need it.
	OutputLen int

	portType ElementType
	// A Float32 input is (pixel/255 - mean) / std.
	normalization *normalization
	// int8InputFlags tells edge-export which real values the pixels of an Int8 input stand for.
	int8InputFlags string
	// hasInvalidBiases marks a TFLiteFile that the peers read only after repair_bias_dimensions.
	hasInvalidBiases bool
}

// Architecture holds the arguments of generate_graph.
type Architecture struct {
	Name            string
	WidthMultiplier float64
	// Channel counts are rounded to a multiple of ChannelMultiple.
	ChannelMultiple int
}

type normalization struct{ mean, std [3]float32 }

var (
	unitRange   = &normalization{std: [3]float32{1, 1, 1}}
	signedRange = &normalization{mean: [3]float32{0.5, 0.5, 0.5}, std: [3]float32{0.5, 0.5, 0.5}}
	torchvision = &normalization{mean: [3]float32{0.485, 0.456, 0.406}, std: [3]float32{0.229, 0.224, 0.225}}
)

// The networks that several suites use.
var (
	Embedder = newPublished("MobileNet v3-small embedder", "mobilenet_v3_small_embedder_f32.onnx",
		"mediapipe_mobilenet_v3_small_embedder_f32.tflite", 1024, unitRange)
	MobileNetV2 = newPublished("MobileNet v2 backbone", "mobilenet_v2_1.0_backbone_f32.onnx", "", 1280, torchvision)
)

// ListFloat returns the float32 networks of the main table.
func ListFloat() []Network {
	resNet := newGenerated(resNet18, 1, 8, image.Pt(224, 224), 1)
	resNet.Name = "ResNet-18, random weights"
	return []Network{Embedder, MobileNetV2, newPublished("SqueezeNet 1.1", "squeezenet_1.1_f32.onnx", "", 1000, torchvision), resNet}
}

func newInt8Input(name string, side int, flags string) Network {
	n := newPrequantized(name, side, Int8)
	n.int8InputFlags = flags
	return n
}

// ListPrequantized returns the published 8-bit .tflite files.
func ListPrequantized() []Network {
	mcuNet := newPrequantized("mcunet_vww_int8", 80, Float32)
	mcuNet.normalization = signedRange
	personDetect := newInt8Input("tflm_person_detect_int8", 96, "--mean 127.5 --std 127.5")
	personDetect.ChannelCount, personDetect.hasInvalidBiases = 1, true
	return []Network{
		newPrequantized("mobilenet_v1_1.0_224_uint8_embedder", 224, Uint8),
		newPrequantized("mobilenet_v2_1.0_224_uint8", 224, Uint8),
		newPrequantized("mobilenet_v2_1.0_224_int8_ptq", 224, Uint8),
		newInt8Input("tinymaix_mobilenet_v1_0.25_128_int8", 128, "--mean 0 --std 255"),
		mcuNet,
		newInt8Input("mlperf_resnet8_int8", 32, "--mean 0 --std 1"),
		newInt8Input("mlperf_vww_96_int8", 96, "--mean 0 --std 255"),
		personDetect,
	}
}

const mobileNetV2, mobileNetV3, resNet18 = "MobileNet v2", "MobileNet v3-large", "ResNet-18"

// ListSweep returns generated networks of many sizes.
func ListSweep() []Network {
	// newGenerated takes the architecture, the width multiplier, the channel multiple, the input size and the batch size.
	return []Network{
		newGenerated(mobileNetV2, 0.25, 8, image.Pt(32, 32), 1),
		newGenerated(mobileNetV2, 0.35, 8, image.Pt(96, 96), 1),
		newGenerated(mobileNetV2, 0.35, 1, image.Pt(512, 512), 1),
		newGenerated(mobileNetV2, 0.5, 8, image.Pt(64, 64), 8),
		newGenerated(mobileNetV2, 0.6, 1, image.Pt(161, 121), 1),
		newGenerated(mobileNetV2, 0.75, 8, image.Pt(160, 160), 4),
		newGenerated(mobileNetV2, 1, 8, image.Pt(32, 32), 16),
		newGenerated(mobileNetV2, 1.1, 1, image.Pt(127, 127), 1),
		newGenerated(mobileNetV2, 1.4, 8, image.Pt(320, 240), 1),

		newGenerated(mobileNetV3, 0.25, 1, image.Pt(48, 48), 1),
		newGenerated(mobileNetV3, 0.3, 1, image.Pt(128, 128), 4),
		newGenerated(mobileNetV3, 0.5, 8, image.Pt(512, 512), 1),
		newGenerated(mobileNetV3, 0.75, 8, image.Pt(64, 64), 8),
		newGenerated(mobileNetV3, 0.9, 1, image.Pt(299, 299), 1),
		newGenerated(mobileNetV3, 1, 8, image.Pt(224, 224), 1),
		newGenerated(mobileNetV3, 1.25, 1, image.Pt(32, 32), 1),
		newGenerated(mobileNetV3, 1.4, 8, image.Pt(96, 96), 1),

		newGenerated(resNet18, 0.25, 8, image.Pt(32, 32), 1),
		newGenerated(resNet18, 0.25, 8, image.Pt(512, 512), 1),
		newGenerated(resNet18, 0.3, 1, image.Pt(97, 97), 1),
		newGenerated(resNet18, 0.5, 8, image.Pt(32, 32), 16),
		newGenerated(resNet18, 0.55, 1, image.Pt(200, 150), 2),
		newGenerated(resNet18, 1, 8, image.Pt(64, 64), 4),
		newGenerated(resNet18, 1.4, 1, image.Pt(112, 112), 1),
	}
}

func newPublished(name, onnxFile, tfliteFile string, outputLen int, n *normalization) Network {
	return Network{
		Name: name, ONNXFile: onnxFile, TFLiteFile: tfliteFile,
		InputSize: image.Pt(224, 224), ChannelCount: 3, BatchSize: 1, OutputLen: outputLen, normalization: n,
	}
}

func newPrequantized(name string, inputSide int, portType ElementType) Network {
	return Network{
		Name: name, TFLiteFile: name + ".tflite", IsPrequantized: true,
		InputSize: image.Pt(inputSide, inputSide), ChannelCount: 3, BatchSize: 1, portType: portType,
	}
}

func newGenerated(architecture string, widthMultiplier float64, channelMultiple int, inputSize image.Point, batchSize int) Network {
	name := fmt.Sprintf("%s x%g, %dx%d", architecture, widthMultiplier, inputSize.X, inputSize.Y)
	if channelMultiple%8 != 0 {
		name += ", unrounded channels"
	}
	if batchSize > 1 {
		name += fmt.Sprint(", batch ", batchSize)
	}
	return Network{
		Name: name, Architecture: &Architecture{Name: architecture, WidthMultiplier: widthMultiplier, ChannelMultiple: channelMultiple},
		InputSize: inputSize, ChannelCount: 3, BatchSize: batchSize, OutputLen: 1000, normalization: torchvision,
	}
}
