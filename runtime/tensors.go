package runtime

import (
	"fmt"
	"image"
)

// TensorShapes returns the shape of each tensor of Options.Tensors for an image of the given width and height.
func (e *Encoder) TensorShapes(imageSize image.Point) ([]Shape, error) {
	sizes, err := e.inferSizes(nil, imageSize)
	if err != nil {
		return nil, err
	}
	var shapes []Shape
	for _, output := range e.spec.Outputs {
		shapes = append(shapes, e.getShape(sizes, output))
	}
	return shapes, nil
}

// EncodeImageTensors writes every tensor of Options.Tensors in one run. Each element of codes has the Len of its shape.
func (e *Encoder) EncodeImageTensors(codes [][]float32, img image.Image) error {
	if err := e.acquire(); err != nil {
		return err
	}
	defer e.release()
	return e.encodeTensors(codes, img)
}

func (e *Encoder) encodeTensors(codes [][]float32, img image.Image) error {
	defer e.frame.reset()
	if len(codes) != len(e.spec.Outputs) {
		return fmt.Errorf("codes has %d slices; expected %d, one for each tensor", len(codes), len(e.spec.Outputs))
	}
	if _, err := e.setImage(img); err != nil {
		return err
	}
	for i, output := range e.spec.Outputs {
		if expected := e.getShape(e.frame.sizes, output).Len(); len(codes[i]) != expected {
			return fmt.Errorf("codes[%d] has length %d; expected %d", i, len(codes[i]), expected)
		}
		e.executor.outputs[i] = outputBuffer{floats: codes[i]}
	}
	return e.runFrame(indexRange{})
}

// allocateTensors returns buffers for EncodeImageTensors.
func (e *Encoder) allocateTensors(imageSize image.Point) ([][]float32, error) {
	shapes, err := e.TensorShapes(imageSize)
	codes := make([][]float32, len(shapes))
	for i, shape := range shapes {
		codes[i] = make([]float32, shape.Len())
	}
	return codes, err
}
