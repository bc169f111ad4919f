package openvino

import (
	"errors"
	"os"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/ort"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Variants lists the ONNX graphs that could be the fastest for a job.
func Variants(j job.Job, t modelfmt.DataType) []ort.Variant {
	variants := ort.Variants(j, modelfmt.Float32)
	for i := range variants {
		variants[i].Type, variants[i].QDQ = t, t == modelfmt.Int8
	}
	return variants
}

// New returns a runner whose input tensor holds the job's pixels.
func New(j job.Job, variant ort.Variant) (job.Runner, error) {
	g, err := ort.Build(j, variant)
	if err != nil {
		return job.Runner{}, err
	}
	file, err := os.CreateTemp("", "sparsedge-bench-*.onnx")
	if err != nil {
		return job.Runner{}, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(g.File)
	if err := errors.Join(err, file.Close()); err != nil {
		return job.Runner{}, err
	}
	s, err := Open(file.Name(), g.In)
	if err != nil {
		return job.Runner{}, err
	}
	copy(s.Input(), j.Pixels)
	getCodes := func() []float32 { return g.InterleaveCodes(asm.Reinterpret[float32](s.Output())) }
	return job.Runner{Run: s.Run, Codes: getCodes, Close: s.Close}, nil
}
