// Package job describes a workload independently of the runtime, and lowers it to the operators of a peer.
package job

import (
	"image"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// Job is a model, with its own stride and pooling, and the pixels to run it on.
type Job struct {
	Model *modelfmt.Model
	// Patches is the number of packed inputs of the model's minimum size, or 0 for one frame.
	Patches int
	Size    modelfmt.Size
	// Pixels is [input][row][column][channel].
	Pixels []uint8
}

// Runner runs one job repeatedly on one runtime.
type Runner struct {
	Run func(repeatCount int) error
	// Codes returns the last run's codes as [input][row][column][unit].
	Codes func() []float32
	Close func()
	// GetElapsed is nil, or returns the duration of the last Run as a child process measured it.
	GetElapsed func() time.Duration
}

// Repeat returns a Runner.Run function that calls runOnce repeatCount times.
func Repeat(runOnce func() error) func(int) error {
	return func(repeatCount int) error {
		for range repeatCount {
			if err := runOnce(); err != nil {
				return err
			}
		}
		return nil
	}
}

// BatchSize returns the number of inputs.
func (j Job) BatchSize() int { return max(j.Patches, 1) }

// CodeCount returns the number of output codes.
func (j Job) CodeCount() int {
	return j.BatchSize() * Area(j.Model.OutputSize(j.Size)) * j.Model.Chain()[len(j.Model.Chain())-1].OutputChannels
}

// Area returns the number of positions in a grid.
func Area(s modelfmt.Size) int { return s.Height * s.Width }

// CountMultiplyAdds returns the job's nominal multiply-add count, ignoring zero skipping and tile padding.
func (j Job) CountMultiplyAdds() (total float64) {
	size := j.Size
	for _, l := range j.Model.Chain() {
		total += float64(j.BatchSize() * Area(convOutputSize(&l, size)) * l.FilterLen() * l.OutputChannels)
		size = l.OutputSize(size)
	}
	return total
}

func convOutputSize(l *modelfmt.Conv, in modelfmt.Size) modelfmt.Size {
	rows, columns := l.Axes()
	return modelfmt.Size{Height: rows.ConvOutputLen(in.Height), Width: columns.ConvOutputLen(in.Width)}
}

// Image returns the job's frame.
func (j Job) Image() image.Image {
	channels := j.Model.Chain()[0].InputChannels
	if channels == 1 {
		return &image.Gray{Pix: j.Pixels, Stride: j.Size.Width, Rect: image.Rect(0, 0, j.Size.Width, j.Size.Height)}
	}
	return &pixels.Plane{Pix: j.Pixels, Stride: j.Size.Width * channels, Width: j.Size.Width, Height: j.Size.Height, Channels: channels}
}

// NewEncoder returns a Sparsedge encoder for the job's model.
func (j Job) NewEncoder(options runtime.Options) (*runtime.Encoder, error) {
	model, err := runtime.New(j.Model)
	if err != nil {
		return nil, err
	}
	return model.NewEncoder(options)
}

// NewSparsedgeRunner returns a runner that uses the public Go API.
func (j Job) NewSparsedgeRunner(options runtime.Options) (Runner, error) {
	encoder, err := j.NewEncoder(options)
	if err != nil {
		return Runner{}, err
	}
	codes, frame := make([]float32, j.CodeCount()), j.Image()
	encode := func() error { return encoder.EncodeImage(codes, frame) }
	if j.Patches > 0 {
		encode = func() error { return encoder.EncodePatches(codes, j.Pixels) }
	}
	return Runner{Run: Repeat(encode), Codes: func() []float32 { return codes }, Close: func() { encoder.Close() }}, nil
}
