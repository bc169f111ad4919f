package quant

import (
	"errors"
	"math"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// maxKnownCodeCount bounds the codes that a known answer stores.
const maxKnownCodeCount = 1024

// noiseRanges lists the pixel ranges of the candidate inputs: full contrast, then lower contrasts on black and on gray.
var noiseRanges = [...][2]uint8{{0, 255}, {0, 127}, {64, 191}, {0, 63}, {96, 159}, {0, 25}, {115, 140}}

// AddKnownAnswer gives a model of either type the known answer that a file needs. Of a few random inputs
// of the smallest size it takes the one with most codes away from saturation, which would mask a wrong accumulator.
func AddKnownAnswer(model *modelfmt.Model) error {
	graph := model.Graph
	loaded, err := runtime.New(&modelfmt.Model{InputSize: model.InputSize, Graph: graph})
	if err != nil {
		return err
	}
	known, err := selectKnownInput(loaded, model.MinInputSize())
	if err != nil {
		return err
	}
	codes, err := loaded.RunGeneric(known.Size, known.GeneratePixels(graph.InputChannels()))
	if err != nil {
		return err
	}
	// A step that is coprime to the channel count reaches every channel.
	step := (len(codes) + maxKnownCodeCount - 1) / maxKnownCodeCount
	for computeGCD(step, graph.Output().Channels) > 1 {
		step++
	}
	known.CodeGap = step - 1
	known.Codes = known.SampleCodes(codes)
	model.Known = known
	return nil
}

// selectKnownInput returns a known answer without codes. It compares the candidates on the fastest kernel.
func selectKnownInput(model *runtime.Model, size modelfmt.Size) (best modelfmt.KnownAnswer, err error) {
	encoder, err := model.NewEncoder(runtime.Options{})
	if err != nil {
		return best, err
	}
	defer encoder.Close()
	maxCount := -1
	for i, bounds := range noiseRanges {
		candidate := modelfmt.KnownAnswer{Size: size, Noise: modelfmt.Noise{Seed: uint32(i + 1), Min: bounds[0], Max: bounds[1]}}
		output, err := encodePlane(encoder, &pixels.Plane{
			Pix: candidate.GeneratePixels(model.Channels()), Stride: size.Width * model.Channels(),
			Width: size.Width, Height: size.Height, Channels: model.Channels(),
		})
		if err != nil {
			return best, err
		}
		if count := countUnsaturatedCodes(output.values); count > maxCount {
			best, maxCount = candidate, count
		}
	}
	if maxCount < 0 {
		return best, errors.New("the model gives NaN or infinity for every test input; check its weights, mean and std")
	}
	return best, nil
}

// countUnsaturatedCodes counts the codes away from -1, 0 and 1, where activations saturate.
// It returns -1 if any code is not finite.
func countUnsaturatedCodes(codes []float32) (count int) {
	const minDistance = 1e-3
	for _, code := range codes {
		magnitude := math.Abs(float64(code))
		if !(magnitude <= math.MaxFloat32) {
			return -1
		}
		if min(magnitude, math.Abs(magnitude-1)) > minDistance {
			count++
		}
	}
	return count
}

func computeGCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
