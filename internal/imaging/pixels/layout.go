package pixels

import (
	"fmt"
	"image"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Layout is the geometry of a conversion: Source is scaled to Target, in a plane of Size that is otherwise black.
type Layout struct {
	Source image.Rectangle // measured from the image's top left corner
	Target image.Rectangle
	Size   image.Point
}

// ComputeLayout returns the geometry of the conversion of an image of the given size.
func (c *Converter) ComputeLayout(imageSize image.Point) (Layout, error) {
	area, err := c.computeCropArea(imageSize)
	if err != nil {
		return Layout{}, err
	}
	size := c.Resize
	if size == (image.Point{}) {
		size = area.Size()
	} else if err := CheckSize(size); err != nil {
		return Layout{}, fmt.Errorf("resize: %w", err)
	}
	layout := Layout{Source: area, Target: image.Rectangle{Max: size}, Size: size}
	switch c.ResizeMode {
	case modelfmt.ResizeCrop:
		layout.Source = fitAspectRatio(area, size)
	case modelfmt.ResizePad:
		layout.Target = fitAspectRatio(layout.Target, area.Size())
	default:
	}
	return layout, nil
}

// fitAspectRatio returns the largest centered rectangle in bounds that has the aspect ratio of shape.
// Its sides are rounded half up, to at least 1, and its offset is rounded down.
func fitAspectRatio(bounds image.Rectangle, shape image.Point) image.Rectangle {
	scaleLength := func(length, numerator, denominator, limit int) int {
		rounded := (2*int64(length)*int64(numerator) + int64(denominator)) / (2 * int64(denominator))
		return int(min(max(rounded, 1), int64(limit)))
	}
	outer := bounds.Size()
	inner := image.Pt(scaleLength(outer.Y, shape.X, shape.Y, outer.X), scaleLength(outer.X, shape.Y, shape.X, outer.Y))
	return image.Rectangle{Max: inner}.Add(bounds.Min).Add(outer.Sub(inner).Div(2))
}

// MapToSource returns the region of the image that area of the converted plane shows, rounded outwards.
// It is empty if area holds only padding.
func (l Layout) MapToSource(area image.Rectangle) image.Rectangle {
	area = area.Intersect(l.Target)
	if area.Empty() {
		return image.Rectangle{}
	}
	area = area.Sub(l.Target.Min)
	area.Min.X, area.Max.X = scaleRange(area.Min.X, area.Max.X, l.Target.Dx(), l.Source.Dx())
	area.Min.Y, area.Max.Y = scaleRange(area.Min.Y, area.Max.Y, l.Target.Dy(), l.Source.Dy())
	return area.Add(l.Source.Min)
}

// scaleRange scales [start, end) by targetLength/sourceLength, rounding outwards.
func scaleRange(start, end, sourceLength, targetLength int) (int, int) {
	source, target := int64(sourceLength), int64(targetLength)
	return int(int64(start) * target / source), int((int64(end)*target + source - 1) / source)
}

// padPlane copies plane to layout.Target in a black plane of layout.Size.
func (c *Converter) padPlane(plane *Plane, layout Layout) Plane {
	c.padded.Reshape(layout.Size, plane.Channels)
	clear(c.padded.Pix)
	for y := range plane.Height {
		copy(c.padded.Row(layout.Target.Min.Y + y)[layout.Target.Min.X*plane.Channels:], plane.Row(y))
	}
	return c.padded
}
