package main

import (
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/bench/internal/job"
)

func (b *bench) runThreadsSuite() error {
	table := newMarkdownTable("Threads", "case", "one", "two", "one / two")
	defer table.print()
	intermediateCases := []workload{
		batchCase(natural, 16), batchCase(natural, 1400), batchCase(natural, 4096),
		frameCase(strokes, 28, 28, 1, "max:2"), frameCase(natural, 160, 120, 4, ""), frameCase(natural, 1920, 1080, 4, "mean"),
	}
	return b.forEachCase(slices.Concat(patchCases, intermediateCases, frameCases), func(name string, j job.Job) error {
		options := b.getOptions()
		oneThread, err := j.NewSparsedgeRunner(options)
		if err != nil {
			return err
		}
		defer oneThread.Close()
		options.Threads = 2
		twoThreads, err := j.NewSparsedgeRunner(options)
		if err != nil {
			return err
		}
		defer twoThreads.Close()
		t, err := b.measureInterleaved(oneThread, twoThreads)
		if err != nil {
			return err
		}
		table.addRow(name, t[0], t[1], ratio(t[0]/t[1]))
		return verifyCodes(twoThreads, oneThread.Codes(), math.Inf(1))
	})
}
