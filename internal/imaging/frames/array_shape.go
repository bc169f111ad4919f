package frames

import (
	"fmt"
	"image"
)

// arrayShape is the interpretation of an array's axes.
type arrayShape struct {
	imageCount, height, width, channelCount int
	isChannelsFirst                         bool
}

func isChannelCount(length int) bool { return length == 1 || length == 3 || length == 4 }

// interpretShape assigns the axes in lengths. It rejects a shape that has two meanings for the model in options.
func interpretShape(lengths []int, options *Options) (arrayShape, error) {
	shape := arrayShape{imageCount: 1, channelCount: 1}
	switch s := lengths; {
	case len(s) == 1:
		return shape, fmt.Errorf("%w: the array is a list of %d numbers, such as labels: give the file of images", errNotImages, s[0])
	case len(s) == 2:
		shape.height, shape.width = s[0], s[1]
		return shape, rejectFlattenedImages(s[0], s[1], options)
	case len(s) == 3 && isChannelCount(s[2]):
		shape.height, shape.width, shape.channelCount = s[0], s[1], s[2]
	case len(s) == 3 && (s[0] == 3 || s[0] == 4) && !options.Gray:
		return shape, fmt.Errorf("the array's shape %v may be one color image with its channels first, or %d gray images: "+
			"save array[None] for the color image, or array[..., None] for the gray images", s, s[0])
	case len(s) == 3:
		shape.imageCount, shape.height, shape.width = s[0], s[1], s[2]
	case len(s) == 4 && isChannelCount(s[3]):
		shape.imageCount, shape.height, shape.width, shape.channelCount = s[0], s[1], s[2], s[3]
	case len(s) == 4 && isChannelCount(s[1]):
		shape.imageCount, shape.channelCount, shape.height, shape.width, shape.isChannelsFirst = s[0], s[1], s[2], s[3], true
	default:
		return shape, fmt.Errorf("%w: the array's shape is %v: save [h, w], [h, w, channels], [images, h, w], "+
			"[images, h, w, channels] or [images, channels, h, w] with 1, 3 or 4 channels", errNotImages, s)
	}
	return shape, nil
}

// rejectFlattenedImages rejects a matrix whose rows have the length of the model's input or of an MNIST digit.
func rejectFlattenedImages(rowCount, rowLength int, options *Options) error {
	for _, size := range []image.Point{options.PatchSize, image.Pt(28, 28)} {
		var axes string
		switch {
		case size.Y <= 1:
			continue
		case rowLength == size.X*size.Y:
			axes = fmt.Sprintf("%d, %d, 1", size.Y, size.X)
		case rowLength == 3*size.X*size.Y && !options.Gray:
			axes = fmt.Sprintf("%d, %d, 3", size.Y, size.X)
		default:
			continue
		}
		return fmt.Errorf("the array's shape [%d %d] may be flattened images of %dx%d, or one image: "+
			"save array.reshape(-1, %s) for the images, or array[..., None] for one image", rowCount, rowLength, size.X, size.Y, axes)
	}
	return nil
}

// arrayStrides holds the distances between adjacent elements along each axis, in elements.
type arrayStrides struct{ row, column, channel int }

// computeStrides returns the strides within one image. In Fortran order the image index varies fastest.
func (s arrayShape) computeStrides(fortranOrder bool) arrayStrides {
	switch {
	case fortranOrder && s.isChannelsFirst:
		return arrayStrides{channel: s.imageCount, row: s.imageCount * s.channelCount, column: s.imageCount * s.channelCount * s.height}
	case fortranOrder:
		return arrayStrides{row: s.imageCount, column: s.imageCount * s.height, channel: s.imageCount * s.height * s.width}
	case s.isChannelsFirst:
		return arrayStrides{column: 1, row: s.width, channel: s.width * s.height}
	}
	return arrayStrides{channel: 1, column: s.channelCount, row: s.channelCount * s.width}
}

// appendInterleaved appends the image that starts at source[0] in row, column, channel order.
func (s arrayShape) appendInterleaved(out, source []byte, strides arrayStrides, sampleBytes int) []byte {
	for y := range s.height {
		for x := range s.width {
			for channel := range s.channelCount {
				offset := sampleBytes * (y*strides.row + x*strides.column + channel*strides.channel)
				out = append(out, source[offset:offset+sampleBytes]...)
			}
		}
	}
	return out
}
