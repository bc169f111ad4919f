package transform

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// Crop returns a view of area, which is measured from the top left corner of img.
func Crop(img image.Image, area image.Rectangle) (image.Image, error) {
	if err := pixels.ValidateImage(img, false); err != nil {
		return nil, err
	}
	if _, err := (&pixels.Converter{Crop: area}).Size(img.Bounds().Size()); err != nil {
		return nil, err
	}
	area = area.Add(img.Bounds().Min)
	switch img := img.(type) {
	case *pixels.Plane:
		view := *img
		view.Pix, view.Width, view.Height = img.Pix[area.Min.Y*img.Stride+area.Min.X*img.Channels:], area.Dx(), area.Dy()
		return &view, nil
	case subImager:
		return img.SubImage(area), nil
	}
	return &croppedImage{Image: img, area: area}, nil
}

type subImager interface {
	SubImage(area image.Rectangle) image.Image
}

type croppedImage struct {
	image.Image
	area image.Rectangle
}

func (c *croppedImage) Bounds() image.Rectangle { return c.area }
