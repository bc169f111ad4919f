package task

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/sparsedge/sparsedge/internal/imaging/glyph"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

var mnistSize = modelfmt.Square(28)

// preparer returns the image to encode in place of img. The result is valid until the next call.
type preparer func(img image.Image) (image.Image, error)

// digitFraming says what a classifier does to an image before its encoder reads it.
type digitFraming struct {
	newPreparer func() preparer
	// If the preparer frames digits, it applies crop and gives an image of this size. Otherwise size is zero.
	size image.Point
	crop image.Rectangle
}

// configureFraming sets up digit framing if the model records it or options.Digit asks for it, and removes the
// steps that framing replaces from options.
func configureFraming(options *Options, model *modelfmt.Model, labels []string) (digitFraming, error) {
	recordsFraming, digit := model.Preprocessing.ResizeMode == modelfmt.ResizeDigit, options.Digit
	switch {
	case digit != nil && !*digit && recordsFraming:
		return digitFraming{}, errors.New("--digit=false has no effect on a model that records digit framing: leave it out")
	case recordsFraming || digit != nil && *digit:
		return newDigitFraming(&options.Options, model, digit != nil)
	case digit == nil && resemblesMNISTClassifier(model, labels):
		return newFramingCheck(options.Options), nil
	}
	return digitFraming{newPreparer: newIdentityPreparer}, nil
}

func newIdentityPreparer() preparer {
	return func(img image.Image) (image.Image, error) { return img, nil }
}

// newDigitFraming takes cropping and framing over from the encoder if reframe is set. Framing sets the size and the polarity, so
// the encoder's options to resize and invert are cleared.
func newDigitFraming(options *runtime.Options, model *modelfmt.Model, reframe bool) (digitFraming, error) {
	recorded := model.ResolvePreprocessing()
	size, crop := toPoint(cmp.Or(recorded.Resize, model.InputSize, mnistSize)), options.Crop
	if options.Resize != (image.Point{}) && options.Resize != size {
		return digitFraming{}, fmt.Errorf("--resize is %dx%d, but digit framing gives %dx%d: leave out --resize", options.Resize.X, options.Resize.Y, size.X, size.Y)
	}
	options.Resize, options.Invert = image.Point{}, false
	if !reframe {
		return digitFraming{newPreparer: newIdentityPreparer}, nil // The encoder crops and frames.
	}
	if !recorded.Crop.Empty() {
		return digitFraming{}, errors.New("the model records a crop, which would cut the framed digit: leave out --digit, or export the model without --crop")
	}
	options.Crop = image.Rectangle{}
	// A model that inverts its input and does not record framing takes dark ink.
	darkInk := recorded.Invert && recorded.ResizeMode != modelfmt.ResizeDigit
	newPreparer := func() preparer {
		framer := glyph.Framer{Size: size, Crop: crop, Background: options.Background, BitDepth: options.BitDepth, Reframe: true}
		var framed pixels.Plane
		return func(img image.Image) (_ image.Image, err error) {
			framed, err = framer.Frame(img)
			if err == nil && darkInk {
				framed = invertPlane(&framed)
			}
			return &framed, err
		}
	}
	return digitFraming{newPreparer: newPreparer, size: size, crop: crop}, nil
}

// resemblesMNISTClassifier reports whether model takes 28x28 gray pixels, records no preprocessing and
// has the labels 0 to 9. Such a model may need digit framing: format version 1 could not record it.
func resemblesMNISTClassifier(model *modelfmt.Model, labels []string) bool {
	return model.Preprocessing == modelfmt.Preprocessing{} && model.MinInputSize() == mnistSize &&
		model.InputChannels() == 1 && slices.Equal(labels, []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"})
}

var errNotFramed = errors.New("the model has the input size and labels of MNIST and records no preprocessing, but the image is not " +
	"framed as in MNIST: add --digit to frame it, or --digit=false if the model was trained on images like this one")

// newFramingCheck rejects each image that the encoder would not see as MNIST's light ink on black.
func newFramingCheck(options runtime.Options) digitFraming {
	newPreparer := func() preparer {
		converter := pixels.Converter{Channels: 1, Crop: options.Crop, Resize: options.Resize, Background: options.Background}
		return func(img image.Image) (image.Image, error) {
			plane, err := converter.Plane(img)
			if err != nil {
				return nil, err
			}
			if options.Invert {
				plane = invertPlane(&plane)
			}
			// The position of the ink is not checked in an image of the model's size, which may come from a data set such as Fashion-MNIST.
			isOriginalSize := img.Bounds().Size() == toPoint(mnistSize)
			if plane.Bounds().Size() != toPoint(mnistSize) || !glyph.IsLightOnBlack(&plane) || !isOriginalSize && !glyph.IsFramed(&plane) {
				return nil, errNotFramed
			}
			return img, nil
		}
	}
	return digitFraming{newPreparer: newPreparer}
}

func invertPlane(plane *pixels.Plane) (inverted pixels.Plane) {
	inverted.Reshape(plane.Bounds().Size(), plane.Channels)
	for y := range plane.Height {
		for x, level := range plane.Row(y) {
			inverted.Row(y)[x] = 255 - level
		}
	}
	return inverted
}
