package main

import (
	"errors"
	"fmt"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/openvino"
	"github.com/sparsedge/sparsedge/bench/internal/ort"
	"github.com/sparsedge/sparsedge/bench/internal/xnn"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// A peer is another runtime with one weight type.
type peer struct {
	name   string
	weight modelfmt.DataType
	// newRunners returns a runner for each equivalent graph of a job.
	newRunners func(job.Job, modelfmt.DataType) ([]job.Runner, error)
}

var peers = []peer{
	{"ORT f32", modelfmt.Float32, newRunnerFactory(ort.Variants, ort.New)},
	{"ORT int8", modelfmt.Int8, newRunnerFactory(ort.Variants, ort.New)},
	{"XNNPACK f32", modelfmt.Float32, newRunnerFactory(xnn.Variants, xnn.New)},
	{"XNNPACK int8", modelfmt.Int8, newRunnerFactory(xnn.Variants, xnn.New)},
	{"OpenVINO f32", modelfmt.Float32, newRunnerFactory(openvino.Variants, openvino.New)},
	{"OpenVINO int8", modelfmt.Int8, newRunnerFactory(openvino.Variants, openvino.New)},
}

func newRunnerFactory[V any](
	variants func(job.Job, modelfmt.DataType) []V, newRunner func(job.Job, V) (job.Runner, error),
) func(job.Job, modelfmt.DataType) ([]job.Runner, error) {
	return func(j job.Job, t modelfmt.DataType) (runners []job.Runner, err error) {
		for _, variant := range variants(j, t) {
			r, err := newRunner(j, variant)
			if err != nil {
				return runners, fmt.Errorf("%+v: %w", variant, err)
			}
			runners = append(runners, r)
		}
		return runners, nil
	}
}

// selectFastestVariant verifies every variant of p against expected and returns the fastest. It returns a zero
// Runner if p lacks an operator.
func (b *bench) selectFastestVariant(p peer, j job.Job, expected []float32) (best job.Runner, err error) {
	variants, err := p.newRunners(j, p.weight)
	for _, r := range variants {
		if err == nil {
			err = verifyCodes(r, expected, getMinSNR(p.weight))
		}
	}
	if err == nil {
		return b.selectFastest(variants)
	}
	closeRunners(variants)
	if errors.Is(err, errors.ErrUnsupported) {
		return best, nil
	}
	return best, err
}

func getMinSNR(t modelfmt.DataType) float64 {
	if t == modelfmt.Float32 {
		return minFloat32SNR
	}
	return minInt8SNR
}
