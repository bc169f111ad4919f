// Package patches draws a uniform sample of a layer's input patches from any number of images, in bounded memory.
package patches

import (
	"image"
	"math"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// affine maps a stored byte to its value: gain * byte + offset.
type affine struct{ gain, offset float32 }

// inputPlane is the input of the layer for one image.
type inputPlane struct {
	pixels.Plane
	affine affine
}

// Source turns images into what a network's last layer reads: pixels, or the codes of the layers below it.
type Source struct {
	layer         *fold.Layer
	preprocessing modelfmt.Preprocessing
	converter     pixels.Converter
	lowerEncoder  *runtime.Encoder
	minInputSize  modelfmt.Size
	codes         pixels.Plane
}

// NewSource returns the source for net's last layer, which needs no weights yet. Close it after use.
func NewSource(net *fold.Network, threads int) (*Source, error) {
	last := len(net.Layers) - 1
	s := &Source{layer: &net.Layers[last], preprocessing: net.Preprocessing, converter: pixels.NewConverter(net.Layers[0].Channels, net.Preprocessing)}
	if last == 0 {
		return s, nil
	}
	below := *net
	below.Layers, below.Labels = net.Layers[:last], nil
	spec, err := below.Model()
	if err != nil {
		return nil, err
	}
	model, err := runtime.New(spec)
	if err != nil {
		return nil, err
	}
	s.minInputSize = spec.MinInputSize()
	s.lowerEncoder, err = model.NewEncoder(runtime.Options{Threads: threads})
	return s, err
}

// Close stops the source's threads.
func (s *Source) Close() {
	if s.lowerEncoder != nil {
		s.lowerEncoder.Close()
	}
}

// computeInputPlane returns an empty plane for an image that is too small to give any codes.
func (s *Source) computeInputPlane(img image.Image) (inputPlane, error) {
	if s.lowerEncoder == nil {
		plane, err := s.converter.Plane(img)
		if err != nil {
			return inputPlane{}, err
		}
		pixelAffine := pixels.ComputePixelAffine(s.preprocessing, plane)
		return inputPlane{plane, affine{gain: float32(pixelAffine.Gain), offset: float32(pixelAffine.Offset)}}, nil
	}
	size, err := s.converter.Size(img.Bounds().Size())
	if err != nil || size.X < s.minInputSize.Width || size.Y < s.minInputSize.Height {
		return inputPlane{}, err
	}
	shape, err := s.lowerEncoder.Shape(img.Bounds().Size())
	if err != nil {
		return inputPlane{}, err
	}
	s.codes.Reshape(image.Pt(shape.Columns, shape.Rows), shape.Units)
	return inputPlane{s.codes, affine{gain: 1.0 / math.MaxUint8}}, s.lowerEncoder.EncodeImageUint8(s.codes.Pix, img)
}
