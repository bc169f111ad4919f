package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/network"
	"github.com/sparsedge/sparsedge/bench/internal/python"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func (b *bench) runNetworksSuite() error {
	results, err := b.compareNetworks(slices.Concat(network.ListFloat(), network.ListPrequantized()))
	if len(results) == 0 {
		return err
	}
	table := newMarkdownTable("Deep networks", "network", "int8", "fastest peer", "fastest peer / int8", "TF Lite / int8", "fraction of peak",
		"float32", "fastest float32 peer / float32", "cosine", "ORT's best cosine")
	peak := b.measurePeak(modelfmt.Int8)
	for _, c := range results {
		int8Duration := c.getDuration(sparsedgeName, modelfmt.Int8)
		fastest, int8Ratio := c.findFastest(modelfmt.Int8, networkPeers...)
		_, tfliteRatio := c.findFastest(modelfmt.Int8, network.TFLite)
		_, floatRatio := c.findFastest(modelfmt.Float32, networkPeers...)
		var sparsedgeCosine, ortCosine cosine
		if c.network.ONNXFile != "" && int8Duration > 0 && b.cosineImageCount > 0 {
			var cosineErr error
			sparsedgeCosine, ortCosine, cosineErr = b.measureCosines(c.network)
			err = errors.Join(err, cosineErr)
		}
		table.addRow(c.network.Name, int8Duration, fastest, int8Ratio, tfliteRatio, formatPeakFraction(c.multiplyAdds, int8Duration, peak),
			c.getDuration(sparsedgeName, modelfmt.Float32), floatRatio, sparsedgeCosine, ortCosine)
	}
	table.print()
	b.printPeak(modelfmt.Int8, peak)
	return errors.Join(err, printPeerDurations(results))
}

func (b *bench) runNetworkSweepSuite() error {
	results, err := b.compareNetworks(network.ListSweep())
	if len(results) == 0 {
		return err
	}
	for _, t := range weightTypes {
		slices.SortStableFunc(results, func(x, y networkComparison) int {
			_, xRatio := x.findFastest(t, networkPeers...)
			_, yRatio := y.findFastest(t, networkPeers...)
			return cmp.Compare(xRatio, yRatio)
		})
		table := newMarkdownTable(fmt.Sprint("Generated networks, worst first: ", t),
			"network", sparsedgeName, "fastest peer", "its time", "fastest peer / Sparsedge", "fraction of peak")
		peak := b.measurePeak(t)
		for _, c := range results {
			duration := c.getDuration(sparsedgeName, t)
			fastest, r := c.findFastest(t, networkPeers...)
			table.addRow(c.network.Name, duration, fastest, c.durations[fastest], r, formatPeakFraction(c.multiplyAdds, duration, peak))
		}
		table.print()
		b.printPeak(t, peak)
	}
	return errors.Join(err, printPeerDurations(results))
}

func (b *bench) compareNetworks(networks []network.Network) (results []networkComparison, err error) {
	err = b.forEachNetwork(networks, func(n network.Network) error {
		c, err := b.compareNetwork(n)
		if len(c.durations) > 0 {
			results = append(results, c)
		}
		return err
	})
	return results, err
}

func printPeerDurations(results []networkComparison) error {
	var version string
	if err := python.RunTFLite.Call("get_version", nil, &version); err != nil {
		return err
	}
	columns := []string{"network"}
	var keys []runtimeKey
	for _, p := range networkPeers {
		for _, t := range weightTypes {
			key := runtimeKey{name: p.Name, weightType: t}
			keys, columns = append(keys, key), append(columns, key.String())
		}
	}
	table := newMarkdownTable("The peers' times, with TF Lite "+version, columns...)
	for _, c := range results {
		row := []any{c.network.Name}
		for _, key := range keys {
			row = append(row, c.durations[key])
		}
		table.addRow(row...)
	}
	table.print()
	return nil
}

// A cosine is the mean cosine between int8 and float32 outputs. Zero means not measured.
type cosine float64

func (c cosine) String() string {
	if c == 0 {
		return "-"
	}
	return fmt.Sprintf("%.4f", float64(c))
}

// measureCosines compares the default export, and the best of ONNX Runtime's quantizations, with ONNX Runtime's
// float32 outputs.
func (b *bench) measureCosines(n network.Network) (sparsedgeCosine, ortCosine cosine, err error) {
	floatFile, err := n.PrepareFloatONNX()
	if err != nil {
		return 0, 0, err
	}
	v, err := newVerifier(n, floatFile, b.cosineImageCount)
	if err != nil {
		return 0, 0, err
	}
	measureCosine := func(s network.Session, err error) (cosine, error) {
		if err != nil {
			return 0, err
		}
		defer s.Close()
		actual, err := s.ComputeOutputs(v.batches)
		if err != nil {
			return 0, err
		}
		return cosine(network.ComputeMeanCosine(actual, v.expected)), nil
	}
	for _, setting := range network.ONNXQuantizations {
		file, err := n.QuantizeONNX(setting)
		if err != nil {
			return 0, 0, err
		}
		settingCosine, err := measureCosine(network.ONNXRuntime.Open(n, file))
		if err != nil {
			return 0, 0, err
		}
		log.Printf("%s: ORT's cosine with %+v is %v", n.Name, setting, settingCosine)
		ortCosine = max(ortCosine, settingCosine)
	}
	path, err := b.exporter.Export(n, modelfmt.Int8)
	if err != nil {
		return 0, 0, err
	}
	sparsedgeCosine, err = measureCosine(n.OpenSparsedge(path, b.getOptions()))
	return sparsedgeCosine, ortCosine, err
}

func (b *bench) runNetworkThreadsSuite() error {
	table := newMarkdownTable("Threads, deep networks", "network", "type", "one", "two", "one / two")
	defer table.print()
	return b.forEachNetwork(network.ListFloat(), func(n network.Network) (joined error) {
		for _, t := range weightTypes {
			durations, err := b.measureThreadCounts(n, t)
			if err == nil {
				table.addRow(n.Name, t, durations[0], durations[1], divideDurations(durations[0], durations[1]))
			}
			joined = errors.Join(joined, err)
		}
		return joined
	})
}

// measureThreadCounts returns the durations on one thread and on two, whose outputs must agree.
func (b *bench) measureThreadCounts(n network.Network, t modelfmt.DataType) ([]seconds, error) {
	path, err := b.exporter.Export(n, t)
	if err != nil {
		return nil, err
	}
	batches, err := n.ReadBatches(network.TestImages, n.BatchSize)
	if err != nil {
		return nil, err
	}
	var runners []job.Runner
	defer func() { closeRunners(runners) }()
	options := b.getOptions()
	for _, options.Threads = range []int{1, 2} {
		s, err := n.OpenSparsedge(path, options)
		if err != nil {
			return nil, err
		}
		runners = append(runners, s.Runner)
		if _, err := s.ComputeOutputs(batches); err != nil {
			return nil, err
		}
	}
	minSNR := math.Inf(1)
	if t == modelfmt.Float32 {
		minSNR = minFloat32SNR
	}
	if err := verifyCodes(runners[1], runners[0].Codes(), minSNR); err != nil {
		return nil, err
	}
	return b.measureInterleaved(runners...)
}
