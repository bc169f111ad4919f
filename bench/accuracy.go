package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/ort"
	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
)

// An accuracyCase names a built-in model, its test images and the number of patches sampled from each.
type accuracyCase struct {
	model           model
	imagePath       string
	patchesPerImage int
}

const (
	testPhotos = "bsds/test"
	testDigits = "mnist/t10k-images-idx3-ubyte.gz"
)

type decibels float64

func (d decibels) String() string { return fmt.Sprintf("%.1f dB", float64(d)) }

func (b *bench) runAccuracySuite() error {
	dataDirectory := os.Getenv("SPARSEDGE_DATA")
	if dataDirectory == "" {
		return errors.New("SPARSEDGE_DATA is not set; expected the directory that holds mnist/ and bsds/test/")
	}
	table := newMarkdownTable("Signal-to-noise ratio of int8 codes against float64", "model", "Sparsedge",
		"ORT default", "ORT best, one batch", "ORT setting", "Sparsedge - ORT", "ORT best, batch size 1", "ORT setting", "Sparsedge - ORT")
	defer table.print()
	for _, t := range []accuracyCase{
		{builtinModel("natural"), testPhotos, 200}, {builtinModel("topographic"), testPhotos, 200},
		{builtinModel("digits"), testDigits, 1}, {builtinModel("strokes"), testDigits, 4},
	} {
		if !b.filter.MatchString(t.model.name) {
			continue
		}
		if err := b.measureAccuracy(t, dataDirectory, table); err != nil {
			return fmt.Errorf("%s: %w", t.model.name, err)
		}
	}
	return nil
}

func (b *bench) measureAccuracy(t accuracyCase, dataDirectory string, table *markdownTable) error {
	m, modelErr := t.model.build()
	file, fileErr := checkpoint.Read(filepath.Join("..", "testdata", "encoders", t.model.name+".safetensors"))
	if err := errors.Join(modelErr, fileErr); err != nil {
		return err
	}
	patch := m.Chain()[0].KernelSize
	network, networkErr := file.Network()
	patches, err := readPatches(filepath.Join(dataDirectory, t.imagePath), pixels.Converter{Channels: 1}, patch, t.patchesPerImage)
	if err := errors.Join(networkErr, err); err != nil {
		return err
	}
	weights, biases := network.Layers[0].Weights, network.Layers[0].Biases
	patchCount, inputs := len(patches)/job.Area(patch), standardize(network.Standardization, patches, job.Area(patch))
	expected := computeReferenceCodes(weights, biases, inputs)
	snr := func(codes []float32) decibels { return decibels(reference.SNR(expected, reference.ToFloat64(codes))) }

	sparsedge, err := job.Job{Model: m, Patches: patchCount, Size: patch, Pixels: patches}.NewSparsedgeRunner(b.getOptions())
	if err != nil {
		return err
	}
	defer sparsedge.Close()
	if err := verifyCodes(sparsedge, toFloat32(expected), minInt8SNR); err != nil {
		return fmt.Errorf("is the built-in model from another checkpoint? %w", err)
	}

	row := []any{t.model.name, snr(sparsedge.Codes())}
	settings := ort.DynamicSettings()
	// A batch shares one input quantization range, so batch size 1 quantizes more finely.
	for _, batchSize := range []int{patchCount, 1} {
		var scores []decibels
		for _, setting := range settings {
			codes, err := setting.Encode(toFloat32(weights), toFloat32(biases), toFloat32(inputs), batchSize)
			if err != nil {
				return err
			}
			scores = append(scores, snr(codes))
		}
		if batchSize == patchCount {
			row = append(row, scores[0])
		}
		maxSNR := slices.Max(scores)
		row = append(row, maxSNR, settings[slices.Index(scores, maxSNR)], snr(sparsedge.Codes())-maxSNR)
	}
	table.addRow(row...)
	return nil
}

// standardize supports what the built-in models use: a single std, and either the patch mean or no mean.
func standardize(steps passes.Standardization, patches []uint8, width int) []float64 {
	inputs := reference.ToFloat64(patches)
	for patch := range slices.Chunk(inputs, width) {
		var mean float64
		if steps.PatchMean {
			mean = stat.Mean(patch, nil)
		}
		for i := range patch {
			patch[i] = (patch[i] - mean) / steps.Std[0]
		}
	}
	return inputs
}

// computeReferenceCodes uses the checkpoint's float weights, so it is independent of the exporter.
func computeReferenceCodes(weights, biases, inputs []float64) []float64 {
	width := len(weights) / len(biases)
	var codes mat.Dense
	codes.Mul(mat.NewDense(len(inputs)/width, width, inputs), mat.NewDense(len(biases), width, weights).T())
	codes.Apply(func(_, unit int, sum float64) float64 { return 1 / (1 + math.Exp(-sum-biases[unit])) }, &codes)
	return codes.RawMatrix().Data
}

func toFloat32(values []float64) []float32 {
	converted := make([]float32, len(values))
	for i, v := range values {
		converted[i] = float32(v)
	}
	return converted
}
