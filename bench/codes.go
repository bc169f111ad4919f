package main

import (
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/runtime"
)

// sparseThreshold is the default of `edge encode --codes sparse`.
const sparseThreshold = 0.1

func (b *bench) runCodesSuite() error {
	table := newMarkdownTable("Output types", "case", "float32", "uint8", "float32 / uint8", "sparse", "float32 / sparse", "float32, normalized")
	defer table.print()
	return b.forEachCase(append(frameCases, frameCase(natural, 1920, 1080, 4, "")), func(name string, j job.Job) error {
		options := b.getOptions()
		encoder, err := j.NewEncoder(options)
		if err != nil {
			return err
		}
		defer encoder.Close()
		options.Normalize = true
		normalizingEncoder, err := j.NewEncoder(options)
		if err != nil {
			return err
		}
		defer normalizingEncoder.Close()

		img, floats, bytes := j.Image(), make([]float32, j.CodeCount()), make([]uint8, j.CodeCount())
		var sparse runtime.Sparse
		t, err := b.measureInterleaved(
			job.Runner{Run: job.Repeat(func() error { return encoder.EncodeImage(floats, img) })},
			job.Runner{Run: job.Repeat(func() error { return encoder.EncodeImageUint8(bytes, img) })},
			job.Runner{Run: job.Repeat(func() error { return encoder.EncodeImageSparse(&sparse, img, sparseThreshold) })},
			job.Runner{Run: job.Repeat(func() error { return normalizingEncoder.EncodeImage(floats, img) })},
		)
		if err == nil {
			table.addRow(name, t[0], t[1], ratio(t[0]/t[1]), t[2], ratio(t[0]/t[2]), t[3])
		}
		return err
	})
}
