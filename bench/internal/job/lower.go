package job

import (
	"errors"
	"fmt"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Builder appends a peer's operators to a sequential graph whose input is uint8 pixels.
type Builder interface {
	// Dequantize converts 8-bit values to float32, and Quantize converts float32 to 8-bit values.
	Dequantize(from QuantParams)
	Quantize(to QuantParams)
	// ConvFloat32 takes float32 input. ConvInt8 takes 8-bit input, and its output is 8-bit unless it returns true.
	// A float32 output includes the ReLU, if the layer has one.
	ConvFloat32(s *Layer)
	ConvInt8(s *Layer, in, out QuantParams) (isFloat bool)
	// Pool takes float32 input, or 8-bit input for max pooling.
	Pool(s *Layer)
	Activate(s *Layer)
	// LogisticLUT applies the logistic through an 8-bit lookup table. Its output has LogisticQuantParams.
	LogisticLUT(from QuantParams)
}

// Plan selects one of several equivalent operator sequences.
type Plan struct {
	Type modelfmt.DataType
	// LastLogisticLUT uses the 8-bit lookup table for the last layer's logistic too.
	LastLogisticLUT bool
}

// Lower builds the job with every optimization that a user of the peer could apply: folded weights, a fused
// ReLU, max pooling before the activation, and 8-bit tensors between layers.
func (j Job) Lower(b Builder, plan Plan) error {
	layers, pixels, err := j.prepareLayers()
	if err != nil {
		return err
	}
	c := lowering{b, &pixels}
	var codes QuantParams
	for i := range layers {
		s := &layers[i]
		if plan.Type == modelfmt.Float32 {
			c.dequantize()
			b.ConvFloat32(s)
		} else {
			if s.Int8Weights == nil {
				return fmt.Errorf("%w: int8 for a float32 layer", errors.ErrUnsupported)
			}
			if c.quantParams == nil {
				b.Quantize(codes)
				c.quantParams = new(codes)
			}
			var preActivation QuantParams
			if preActivation, codes, err = j.calibrateQuantParams(i); err != nil {
				return err
			}
			if b.ConvInt8(s, *c.quantParams, preActivation) {
				c.quantParams = nil
			} else {
				c.quantParams = &preActivation
			}
		}
		c.appendEpilogue(s, plan.LastLogisticLUT || i < len(layers)-1)
	}
	c.dequantize()
	return nil
}

type lowering struct {
	Builder
	// quantParams describes the current output tensor. It is nil if that tensor is float32.
	quantParams *QuantParams
}

func (c *lowering) dequantize() {
	if c.quantParams != nil {
		c.Dequantize(*c.quantParams)
		c.quantParams = nil
	}
}

// appendEpilogue appends a layer's activation and pooling.
func (c *lowering) appendEpilogue(s *Layer, useLUT bool) {
	needsPooling := s.Pool.Kind != modelfmt.NoPool && Area(s.Patches) > 1
	if needsPooling && s.Pool.Kind == modelfmt.MaxPool && s.Activation != modelfmt.Softmax {
		c.Pool(s)
		needsPooling = false
	}
	switch {
	case s.Activation == modelfmt.Identity || s.Activation == modelfmt.ReLU:
	case s.Activation == modelfmt.Logistic && c.quantParams != nil && useLUT:
		c.LogisticLUT(*c.quantParams)
		c.quantParams = &LogisticQuantParams
	default:
		c.dequantize()
		c.Activate(s)
	}
	if needsPooling {
		c.dequantize()
		c.Pool(s)
	}
}
