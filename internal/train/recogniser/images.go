package recogniser

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"image"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// maxImageCount images occupy 784 MB.
const maxImageCount = 1_000_000

var inputSize = modelfmt.Square(Side)

// Images holds 28x28 gray images and their class indices.
type Images struct {
	// The Crop and Invert of Preprocessing are applied to each image. Add sets Resize if any image needs it.
	Preprocessing modelfmt.Preprocessing
	Classes       []int
	// ClassNames is indexed by class.
	ClassNames []string

	pixels    []uint8
	converter pixels.Converter
}

// Add stores a copy of img.
func (s *Images) Add(img image.Image) error {
	if len(s.pixels) == maxImageCount*Side*Side {
		return fmt.Errorf("the recogniser takes %d images at most: give fewer", maxImageCount)
	}
	s.converter.Channels, s.converter.Crop, s.converter.Resize = 1, s.Preprocessing.Crop, image.Point{}
	cropped, err := s.converter.Size(img.Bounds().Size())
	if err != nil {
		return err
	}
	if expected := image.Pt(Side, Side); cropped != expected {
		s.converter.Resize, s.Preprocessing.Resize = expected, inputSize
	}
	plane, err := s.converter.Plane(img)
	if err != nil {
		return err
	}
	for y := range Side {
		for _, pixel := range plane.Row(y) {
			if s.Preprocessing.Invert {
				pixel = math.MaxUint8 - pixel
			}
			s.pixels = append(s.pixels, pixel)
		}
	}
	return nil
}

func (s *Images) getPixels(i int) []uint8 { return s.pixels[i*Side*Side:][:Side*Side] }

// median is the background of writing, whether its ink is dark or light.
func (s *Images) median() int {
	var counts [math.MaxUint8 + 1]int
	for _, pixel := range s.pixels {
		counts[pixel]++
	}
	level := 0
	for seen := counts[0]; seen < len(s.pixels)/2; seen += counts[level] {
		level++
	}
	return level
}

// measureContrast returns the largest difference of a pixel from background if that is under half of the 8-bit
// range, as for faint ink or an array of zeros and ones. Otherwise it returns 255.
func (s *Images) measureContrast(background int) int {
	contrast := max(int(slices.Max(s.pixels))-background, background-int(slices.Min(s.pixels)), 1)
	if contrast > math.MaxUint8/2 {
		return math.MaxUint8
	}
	return contrast
}

// Digest returns a hash of the pixels and classes. Its text is part of the checkpoint format.
func (s *Images) Digest() string {
	table := crc64.MakeTable(crc64.ECMA)
	return fmt.Sprintf("%d:%x", len(s.Classes), crc64.Update(crc64.Checksum(s.pixels, table), table, fmt.Append(nil, s.Classes)))
}

// validationFoldCount holds out 5,000 of MNIST's 60,000 digits.
const validationFoldCount = 12

// Split returns the indices of the training and held-out images. A maxTrainingCount of 0 means no limit.
func (s *Images) Split(holdOut bool, maxTrainingCount int) (training, heldOut []int, err error) {
	training, heldOut = dataset.StratifiedSplit(s.Classes, validationFoldCount-1, validationFoldCount)
	if !holdOut {
		training, heldOut = append(training, heldOut...), nil
	}
	training = dataset.Subsample(training, cmp.Or(maxTrainingCount, len(training)))
	return training, heldOut, dataset.CheckClassCoverage(s.Classes, training)
}
