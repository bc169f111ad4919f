package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/runtime"
)

func builtWithoutAssembly() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-tags", Value: "noasm"})
}

func (b *bench) runFallbackSuite() error {
	if !builtWithoutAssembly() {
		// The noasm tag also disables cpuid, so only this suite is built with it. GOMAXPROCS=1 limits gonum to one thread.
		subprocess := exec.Command("go", "run", "-tags", "noasm", "-exec", "env GOMAXPROCS=1", ".", "-suite", "fallback",
			"-run", b.filter.String(), "-time", b.timePerCase.String(), "-rounds", fmt.Sprint(b.roundCount))
		subprocess.Stdout, subprocess.Stderr = os.Stdout, os.Stderr
		return subprocess.Run()
	}
	table := newMarkdownTable("The pure-Go kernel", "case", "gonum f32, noasm", "int8", "gonum / int8", "float32", "gonum / float32")
	defer table.print()
	return b.forEachCase(patchCases, func(name string, j job.Job) error {
		runners := []job.Runner{newGonumRunner(j.ToFloat32())}
		defer func() { closeRunners(runners) }()
		for _, typedJob := range []job.Job{j, j.ToFloat32()} {
			r, err := typedJob.NewSparsedgeRunner(runtime.Options{Threads: 1, Kernel: "go"})
			if err != nil {
				return err
			}
			runners = append(runners, r)
		}
		t, err := b.measureInterleaved(runners...)
		if err != nil {
			return err
		}
		table.addRow(name, t[0], t[1], ratio(t[0]/t[1]), t[2], ratio(t[0]/t[2]))
		return verifyCodes(runners[0], runners[2].Codes(), minFloat32SNR)
	})
}

// newGonumRunner encodes the patches of a one-layer logistic model with gonum.
func newGonumRunner(j job.Job) job.Runner {
	matrix := func(rows, columns int, values []float32) blas32.General {
		return blas32.General{Rows: rows, Cols: columns, Stride: columns, Data: values}
	}
	vector := func(m blas32.General) blas32.Vector { return blas32.Vector{N: m.Cols, Inc: 1, Data: m.Data} }
	l := job.Layer{Conv: j.Model.Chain()[0]}
	weights := matrix(l.OutputChannels, l.FilterLen(), l.ScaledWeights())
	inputs := matrix(j.Patches, l.FilterLen(), make([]float32, len(j.Pixels)))
	codes := matrix(j.Patches, l.OutputChannels, make([]float32, j.CodeCount()))
	encode := func() error {
		for i, pixel := range j.Pixels {
			inputs.Data[i] = float32(pixel)
		}
		if j.Patches == 1 {
			blas32.Gemv(blas.NoTrans, 1, weights, vector(inputs), 0, vector(codes))
		} else {
			blas32.Gemm(blas.NoTrans, blas.Trans, 1, inputs, weights, 0, codes)
		}
		for patch := range slices.Chunk(codes.Data, l.OutputChannels) {
			for u, accumulator := range patch {
				patch[u] = 1 / (1 + float32(math.Exp(float64(-accumulator-l.Biases[u]))))
			}
		}
		return nil
	}
	return job.Runner{Run: job.Repeat(encode), Codes: func() []float32 { return codes.Data }}
}
