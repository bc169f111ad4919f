package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/processor"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// A comparison holds one case's durations.
type comparison struct {
	name         string
	multiplyAdds float64
	sparsedge    map[modelfmt.DataType]seconds
	peers        []seconds
}

// isComparable reports whether p is a baseline for Sparsedge's weight type t. int8 is compared with every peer.
func (p peer) isComparable(t modelfmt.DataType) bool { return t == modelfmt.Int8 || p.weight == t }

func (c comparison) ratio(t modelfmt.DataType) ratio {
	fastest := seconds(math.Inf(1))
	for i, p := range peers {
		if p.isComparable(t) && c.peers[i] > 0 {
			fastest = min(fastest, c.peers[i])
		}
	}
	return ratio(fastest / c.sparsedge[t])
}

func (b *bench) compare(name string, j job.Job) (comparison, error) {
	var runners []job.Runner
	defer func() { closeRunners(runners) }()
	for _, typedJob := range []job.Job{j.ToFloat32(), j} {
		r, err := typedJob.NewSparsedgeRunner(b.getOptions())
		if err != nil {
			return comparison{}, err
		}
		runners = append(runners, r)
	}
	if err := runners[0].Run(1); err != nil {
		return comparison{}, err
	}
	expected := runners[0].Codes()
	if err := verifyCodes(runners[1], expected, minInt8SNR); err != nil {
		return comparison{}, fmt.Errorf("int8 against float32: %w", err)
	}
	for _, p := range peers {
		r, err := b.selectFastestVariant(p, j, expected)
		if err != nil {
			return comparison{}, fmt.Errorf("%s: %w", p.name, err)
		}
		runners = append(runners, r)
	}
	durations, err := b.measureInterleaved(runners...)
	if err != nil {
		return comparison{}, err
	}
	sparsedge := map[modelfmt.DataType]seconds{modelfmt.Float32: durations[0], modelfmt.Int8: durations[1]}
	return comparison{name: name, multiplyAdds: j.CountMultiplyAdds(), sparsedge: sparsedge, peers: durations[2:]}, nil
}

// compareAll prints a table for each weight type.
func (b *bench) compareAll(title string, cases []workload, worstFirst bool) error {
	var results []comparison
	err := b.forEachCase(cases, func(name string, j job.Job) error {
		c, err := b.compare(name, j)
		results = append(results, c)
		return err
	})
	if err != nil {
		return err
	}
	for _, t := range weightTypes {
		if worstFirst {
			slices.SortFunc(results, func(a, b comparison) int { return cmp.Compare(a.ratio(t), b.ratio(t)) })
		}
		b.printComparisons(fmt.Sprintf("%s: %s", title, t), results, t)
	}
	return nil
}

func (b *bench) printComparisons(title string, results []comparison, t modelfmt.DataType) {
	peak := b.measurePeak(t)
	columns := []string{"case", "Sparsedge"}
	for _, p := range peers {
		if p.isComparable(t) {
			columns = append(columns, p.name)
		}
	}
	table := newMarkdownTable(title, append(columns, "fastest peer / Sparsedge", "fraction of peak")...)
	for _, c := range results {
		row := []any{c.name, c.sparsedge[t]}
		for i, p := range peers {
			if p.isComparable(t) {
				row = append(row, c.peers[i])
			}
		}
		table.addRow(append(row, c.ratio(t), formatPeakFraction(c.multiplyAdds, c.sparsedge[t], peak))...)
	}
	table.print()
	if len(results) > 0 {
		b.printPeak(t, peak)
	}
}

func (b *bench) printPeak(t modelfmt.DataType, peak float64) {
	if peak > 0 {
		fmt.Printf("\nThe peak is %.0f G multiply-adds per second, from a loop of only %s.\n", peak/1e9, processor.Peaks[b.kernel][t].Instruction)
	}
}

// measurePeak returns the processor's multiply-adds per second, or 0 if the kernel has no peak loop.
func (b *bench) measurePeak(t modelfmt.DataType) float64 {
	loop, ok := processor.Peaks[b.kernel][t]
	if !ok {
		return 0
	}
	const iterationCount = 30_000
	// Take the minimum of many short runs: a preempted run would inflate every fraction of peak.
	minDuration := time.Hour
	for range 2000 {
		start := time.Now()
		loop.Run(iterationCount)
		minDuration = min(minDuration, time.Since(start))
	}
	return float64(loop.MultiplyAdds*iterationCount) / minDuration.Seconds()
}
