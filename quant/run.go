package quant

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// grid holds a crop's pixels or codes, as [row][column][channel].
type grid struct {
	size   modelfmt.Size
	values []float32
}

func newEncoder(layers []modelfmt.Conv) (*runtime.Encoder, error) {
	layers = append([]modelfmt.Conv(nil), layers...)
	last := &layers[len(layers)-1]
	last.OutputScale, last.OutputZero = 0, 0
	model, err := runtime.New(&modelfmt.Model{Graph: modelfmt.NewChain(layers...)})
	if err != nil {
		return nil, err
	}
	return model.NewEncoder(runtime.Options{Threads: 1})
}

// run returns what the layers make of each crop: its pixels, if there are no layers.
func run(layers []modelfmt.Conv, crops []crop) ([]grid, error) {
	grids := make([]grid, len(crops))
	if len(layers) == 0 {
		for i, w := range crops {
			grids[i] = grid{w.size(), make([]float32, len(w.Pix))}
			for j, pixel := range w.Pix {
				grids[i].values[j] = float32(pixel)
			}
		}
		return grids, nil
	}
	encoder, err := newEncoder(layers)
	if err != nil {
		return nil, err
	}
	defer encoder.Close()
	for i := range crops {
		if grids[i], err = encodePlane(encoder, &crops[i].Plane); err != nil {
			return nil, err
		}
	}
	return grids, nil
}

// encodePlane returns the default output of encoder for plane.
func encodePlane(encoder *runtime.Encoder, plane *pixels.Plane) (grid, error) {
	shape, err := encoder.Shape(image.Pt(plane.Width, plane.Height))
	if err != nil {
		return grid{}, err
	}
	output := grid{modelfmt.Size{Height: shape.Rows, Width: shape.Columns}, make([]float32, shape.Len())}
	return output, encoder.EncodeImage(output.values, plane)
}

// patchCodes returns a float32 layer's unpooled codes for patches that are already gathered.
func patchCodes(l *modelfmt.Conv, patches table) (table, error) {
	flat := *l
	flat.KernelSize, flat.InputChannels, flat.Stride = modelfmt.Size{Height: 1, Width: l.FilterLen()}, 1, modelfmt.Square(1)
	flat.Padding, flat.PadValues, flat.Pool = modelfmt.Padding{}, nil, modelfmt.Pool{}
	encoder, err := newEncoder([]modelfmt.Conv{flat})
	if err != nil {
		return table{}, err
	}
	defer encoder.Close()
	codes := table{make([]float32, patches.rows()*l.OutputChannels), l.OutputChannels}
	return codes, encoder.EncodeFloatPatches(codes.values, patches.values)
}

// gather returns an even selection of the patches that a layer reads from the grids, and how many
// patches a grid has on average.
func gather(l *modelfmt.Conv, grids []grid) (patches table, perGrid float64) {
	rows, columns := l.Axes()
	var total float64
	for _, g := range grids {
		total += float64(rows.ConvOutputLen(g.size.Height)) * float64(columns.ConvOutputLen(g.size.Width))
	}
	sampleCount := min(maxCropCount, sampleBudget/max(l.FilterLen(), l.OutputChannels), int(total))
	patches = table{make([]float32, 0, sampleCount*l.FilterLen()), l.FilterLen()}
	random, left, geometry := newRandom(), total, patchGeometry{l.KernelSize, modelfmt.Square(1), l.InputChannels}
	for _, g := range grids {
		for row := range rows.ConvOutputLen(g.size.Height) {
			for column := range columns.ConvOutputLen(g.size.Width) {
				if random.Float64()*left < float64(sampleCount) {
					top, _ := rows.InputRange(row, row+1)
					start, _ := columns.InputRange(column, column+1)
					patches.values = g.appendPatch(patches.values, geometry, l.PadValues, top, start)
					sampleCount--
				}
				left--
			}
		}
	}
	return patches, total / float64(len(grids))
}

// patchGeometry locates the values of a patch in a grid.
type patchGeometry struct {
	kernelSize, dilation modelfmt.Size
	channelCount         int
}

// appendPatch appends the patch whose first tap is at top and left. Taps outside the grid read padPixel.
func (g grid) appendPatch(values []float32, p patchGeometry, padPixel []float32, top, left int) []float32 {
	for row := range p.kernelSize.Height {
		for column := range p.kernelSize.Width {
			y, x, pixel := top+row*p.dilation.Height, left+column*p.dilation.Width, padPixel
			if y >= 0 && y < g.size.Height && x >= 0 && x < g.size.Width {
				pixel = g.values[(y*g.size.Width+x)*p.channelCount:][:p.channelCount]
			}
			values = append(values, pixel...)
		}
	}
	return values
}
