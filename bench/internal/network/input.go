package network

import (
	"errors"
	"image"
	"os"
	"path/filepath"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
)

// The image directories under $SPARSEDGE_DATA.
const (
	CalibrationImages = "imagenette/train"
	TestImages        = "imagenette/test"
)

// GetDataPath returns a path under $SPARSEDGE_DATA.
func GetDataPath(elements ...string) (string, error) {
	root := os.Getenv("SPARSEDGE_DATA")
	if !filepath.IsAbs(root) {
		return "", errors.New("SPARSEDGE_DATA must be the absolute path of the directory that holds models/ and imagenette/")
	}
	return filepath.Join(root, filepath.Join(elements...)), nil
}

// ReadBatches returns up to maxImageCount images, evenly spaced over the classes of a directory under
// $SPARSEDGE_DATA and stretched to the input size. Each element is one whole batch of NHWC pixels.
func (n Network) ReadBatches(directory string, maxImageCount int) ([][]uint8, error) {
	pattern, err := GetDataPath(directory, "*", "*")
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) < n.BatchSize {
		return nil, errors.Join(errors.New("too few images match "+pattern), err)
	}
	selected := make([]string, min(maxImageCount, len(paths))/n.BatchSize*n.BatchSize)
	for i := range selected {
		selected[i] = paths[i*len(paths)/len(selected)]
	}
	var packed []uint8
	converter := pixels.Converter{Channels: n.ChannelCount, Resize: n.InputSize}
	err = frames.ForEach(selected, func(_ string, img image.Image) error {
		plane, err := converter.Plane(img)
		for y := range plane.Height {
			packed = append(packed, plane.Row(y)...)
		}
		return err
	})
	return slices.Collect(slices.Chunk(packed, n.getBatchLen())), err
}

func (n Network) getBatchLen() int {
	return n.BatchSize * n.InputSize.X * n.InputSize.Y * n.ChannelCount
}

func (n Network) getNCHWShape() []int {
	return []int{n.BatchSize, n.ChannelCount, n.InputSize.Y, n.InputSize.X}
}

// encodeInput returns the bytes of a peer's input tensor for NHWC pixels. isPlanar selects NCHW order, which only a
// Float32 input has.
func (n Network) encodeInput(batch []uint8, isPlanar bool) []byte {
	encoded := slices.Clone(batch)
	switch n.portType {
	case Int8:
		for i := range encoded {
			encoded[i] -= 128
		}
	case Float32:
		encoded = make([]byte, 4*len(batch))
		values, area := asm.Reinterpret[float32](encoded), n.InputSize.X*n.InputSize.Y
		for i, pixel := range batch {
			channel, position, index := i%n.ChannelCount, i/n.ChannelCount, i
			if isPlanar {
				index = (position/area*n.ChannelCount+channel)*area + position%area
			}
			values[index] = (float32(pixel)/255 - n.normalization.mean[channel]) / n.normalization.std[channel]
		}
	}
	return encoded
}

// decodeOutput returns the stored values of a peer's output tensor, without dequantizing them.
func (n Network) decodeOutput(data []byte) []float32 {
	if n.portType == Float32 {
		return asm.Reinterpret[float32](data)
	}
	values := make([]float32, len(data))
	for i, value := range data {
		values[i] = float32(value)
		if n.portType == Int8 {
			values[i] = float32(int8(value))
		}
	}
	return values
}
