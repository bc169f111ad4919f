package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// imageShape is one interpretation of the input.
type imageShape struct {
	layout       ir.Layout
	size         modelfmt.Size
	channelCount int
}

// addInput starts the graph, and returns the image in the input's declared shape.
func (s imageShape) addInput(b *ir.Builder, declared []int) *ir.Tensor {
	batchLen := 1 // An open batch is taken as one image, which is how the runtime encodes.
	if len(declared) > 1 {
		batchLen = max(declared[0], 1)
	}
	image := b.SetInput(s.layout, batchLen, s.size, s.channelCount)
	switch len(declared) {
	case 4:
		return image
	case 3:
		height, width, _ := s.layout.Split(image.Shape()[1:])
		return b.Reshape(image, []int{batchLen, height, width})
	case 2:
		return b.Reshape(image, []int{batchLen, declared[1]})
	}
	return b.Reshape(image, declared)
}

// tryLayouts imports the graph under each interpretation of its input. ONNX does not say which axis holds the
// channels, but a wrong interpretation rarely fits both the shape and the operators. If two do, the user decides.
func (im *importer) tryLayouts() (found *ir.Graph, listing []ir.TensorInfo, firstErr error) {
	in := im.input
	if !in.dataType.isFloat() && in.dataType != uint8Type {
		return nil, nil, fmt.Errorf("the input %q is %v; it must be floating-point or UINT8", in.name, in.dataType)
	}
	if im.Layout != "" && im.Layout != "chw" && im.Layout != "hwc" {
		return nil, nil, fmt.Errorf("--layout for an ONNX graph is chw or hwc, not %q", im.Layout)
	}
	lengths, err := im.findImageLengths()
	if err != nil {
		return nil, nil, fmt.Errorf("the input %q: %w", in.name, err)
	}
	for i, layout := range []ir.Layout{ir.ChannelsFirst, ir.ChannelsLast} {
		image, fits := im.interpretLengths(lengths, layout)
		// Both layouts are the same for a gray image without an axis of channels.
		if !fits || im.Layout != "" && im.Layout != []string{"chw", "hwc"}[i] || found != nil && image.channelCount == 1 && image.size == found.InputSize {
			continue
		}
		graph, translated, err := im.translate(image)
		switch {
		case err != nil && found == nil && (firstErr == nil || len(translated) > len(listing)):
			listing, firstErr = translated, err
		case err != nil:
		case found != nil:
			return nil, listing, fmt.Errorf("the input %q may hold its channels first or last; give --layout chw or --layout hwc", in.name)
		default:
			found, listing = graph, translated
		}
	}
	if found != nil {
		return found, listing, nil
	}
	return nil, listing, cmp.Or(firstErr, fmt.Errorf(
		"the input %q, of shape %s, is not an image of 1 or 3 channels that agrees with any --input, --patch and --layout", in.name, ir.FormatShape(in.shape)))
}

// interpretLengths returns the image that two or three lengths describe, if it agrees with the options.
func (im *importer) interpretLengths(lengths []int, layout ir.Layout) (image imageShape, fits bool) {
	if shape := im.input.shape; len(lengths) == 2 {
		channelCount := 1
		if len(shape) <= 2 {
			channelCount = shape[len(shape)-1] / max(ir.Product(lengths...), 1)
		}
		lengths = layout.Arrange(lengths[0], lengths[1], channelCount)
	}
	lengths = slices.Clone(lengths)
	for i, given := range layout.Arrange(im.Size.Height, im.Size.Width, im.Channels) {
		if lengths[i] == ir.Unknown {
			lengths[i] = cmp.Or(given, ir.Unknown)
		}
		if given != 0 && given != lengths[i] {
			return image, false
		}
	}
	image.layout = layout
	image.size.Height, image.size.Width, image.channelCount = layout.Split(lengths)
	if min(image.size.Height, image.size.Width) == ir.Unknown { // A model cannot fix one side alone.
		image.size = modelfmt.Size{}
	}
	return image, image.channelCount == 1 || image.channelCount == 3
}

// unflattenedShape ends a probing run on a flat input, at the Reshape that shows the image's lengths.
type unflattenedShape struct{ lengths []int }

func (unflattenedShape) Error() string { return "the input is reshaped to an image" }

// findImageLengths returns the lengths of one image of the input. For a flat input they come from the graph's own
// Reshape, from the user, or from a square.
func (im *importer) findImageLengths() ([]int, error) {
	shape := im.input.shape
	switch {
	case len(shape) == 3 || len(shape) == 4:
		return shape[1:], nil
	case len(shape) == 0 || len(shape) > 4:
		return nil, fmt.Errorf("the shape %s is not [batch, values], [batch, h, w], [batch, c, h, w] or [batch, h, w, c]", ir.FormatShape(shape))
	}
	count := shape[len(shape)-1]
	if count == ir.Unknown {
		return nil, errors.New("its length is not fixed; export with a fixed number of values")
	}
	// Any factors serve for the probe, which stops at the first Reshape, but a side has a limit.
	height := 1
	for count/height > modelfmt.MaxSide || count%height != 0 {
		height++
	}
	im.isProbingShape = true
	_, _, err := im.translate(imageShape{layout: ir.ChannelsFirst, size: modelfmt.Size{Height: height, Width: count / height}, channelCount: 1})
	im.isProbingShape = false
	if shown, ok := errors.AsType[unflattenedShape](err); ok {
		return shown.lengths, nil
	}
	lengths := []int{im.Size.Height, im.Size.Width}
	if im.Size == (modelfmt.Size{}) {
		lengths = slices.Repeat([]int{int(math.Sqrt(float64(count)))}, 2)
	}
	if pixelCount := ir.Product(lengths...); pixelCount != count && (3*pixelCount != count || im.Size == modelfmt.Size{}) {
		return nil, fmt.Errorf("it is a flat list of %d values; give the image that they make as --patch HxW or --patch HxWx3", count)
	}
	return lengths, nil
}
