package arm

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// Result holds the modelled cycles of one call.
type Result struct {
	Sparsedge int
	// XNNPACK is its fastest formulation, and XNNPACKPerChannel the fastest that keeps a weight scale for each channel.
	XNNPACK, XNNPACKPerChannel int
}

// minSNR is the accuracy in dB that a formulation needs to count.
const minSNR = 20

// CompareJob models a job of an int8 model, from uint8 pixels to float32 codes.
func (t *Toolchain) CompareJob(j job.Job, core Core) (Result, error) {
	cycles, expected, err := t.modelSparsedge(j, core)
	if err != nil {
		return Result{}, err
	}
	return t.modelXNNPACK(cycles, expected, core, func(f formulation) (*program, error) {
		p := newProgram(f, j.Pixels, j.BatchSize())
		return p, j.Lower(p, job.Plan{Type: modelfmt.Int8, LastLogisticLUT: true})
	})
}

// getCachedCycles returns what count returned for core and key, in this run or an earlier one.
func (t *Toolchain) getCachedCycles(core Core, key []byte, count func() (int, error)) (int, error) {
	path := filepath.Join(t.cacheDirectory, "cycles", fmt.Sprintf("%s-%x", core.llvmCPU, sha256.Sum256(key)))
	if cached, err := os.ReadFile(path); err == nil {
		return strconv.Atoi(string(cached))
	}
	cycles, err := count()
	if err != nil {
		return 0, err
	}
	return cycles, os.WriteFile(path, []byte(strconv.Itoa(cycles)), 0o644)
}

// runOnHost returns the codes of a job's model for one input.
func runOnHost(spec *modelfmt.Model, size modelfmt.Size, pixels []uint8) ([]float32, error) {
	model, err := runtime.New(spec)
	if err != nil {
		return nil, err
	}
	return model.RunGeneric(size, pixels)
}

// modelSparsedge returns the cycles and the codes of a job. The codes must be those of the pure-Go kernel.
func (t *Toolchain) modelSparsedge(j job.Job, core Core) (cycles int, codes []float32, err error) {
	spec := j.Model.Clone()
	for pixels := range slices.Chunk(j.Pixels, len(j.Pixels)/j.BatchSize()) {
		imageCodes, err := runOnHost(spec, j.Size, pixels)
		if err != nil {
			return 0, nil, err
		}
		spec.Known, codes = modelfmt.KnownAnswer{Size: j.Size, Pixels: pixels, Codes: imageCodes}, append(codes, imageCodes...)
	}
	file, err := modelfmt.Marshal(spec)
	modelPath, pixelsPath := t.getWorkPath("model.senc"), t.getWorkPath("pixels")
	if err := errors.Join(err, os.WriteFile(modelPath, file, 0o644), os.WriteFile(pixelsPath, j.Pixels, 0o644)); err != nil {
		return 0, nil, err
	}
	command := []string{t.getWorkPath("probe"), modelPath, pixelsPath}
	for _, argument := range []int{j.Size.Width, j.Size.Height, j.Patches, len(codes)} {
		command = append(command, strconv.Itoa(argument))
	}
	recorded, err := t.recordTrace(core, command...)
	if err != nil {
		return 0, nil, err
	}
	if !slices.Equal(recorded.codes, codes) {
		return 0, nil, errors.New("the arm64 codes differ from those of the pure-Go kernel")
	}
	cycles, err = countCycles(core, recorded.instructions)
	return cycles, codes, err
}

// modelXNNPACK completes a result with the fastest formulations whose codes are near expected.
func (t *Toolchain) modelXNNPACK(sparsedgeCycles int, expected []float32, core Core, build func(formulation) (*program, error)) (Result, error) {
	var cycles [2]int
	for i, isPerTensor := range []bool{false, true} {
		var programs []*program
		key := slices.Clone(asm.Reinterpret[uint8](expected))
		for _, usesIm2col := range []bool{false, true} {
			p, err := build(formulation{isPerTensor: isPerTensor, usesIm2col: usesIm2col})
			if err != nil {
				return Result{}, err
			}
			if p.hasIm2col == usesIm2col {
				programs, key = append(programs, p), slices.Concat(key, []byte(p.formatSource()), p.data.Bytes())
			}
		}
		var err error
		cycles[i], err = t.getCachedCycles(core, key, func() (int, error) { return t.countMinCycles(core, programs, expected) })
		if err != nil {
			return Result{}, err
		}
	}
	if cycles[0] == 0 {
		return Result{}, fmt.Errorf("XNNPACK's codes have an SNR under %d dB against Sparsedge's", minSNR)
	}
	return Result{Sparsedge: sparsedgeCycles, XNNPACKPerChannel: cycles[0], XNNPACK: min(cycles[0], cmp.Or(cycles[1], cycles[0]))}, nil
}

// countMinCycles returns the cycles of the fastest program whose codes are near expected, or 0 if there is none.
// It does not schedule a trace that is over twice as long as another.
func (t *Toolchain) countMinCycles(core Core, programs []*program, expected []float32) (minCycles int, err error) {
	var traces []trace
	for _, p := range programs {
		command, err := t.compile(p)
		if err != nil {
			return 0, err
		}
		recorded, err := t.recordTrace(core, command...)
		if err != nil {
			return 0, err
		}
		if len(recorded.codes) == len(expected) && reference.SNR(reference.ToFloat64(expected), reference.ToFloat64(recorded.codes)) >= minSNR {
			traces = append(traces, recorded)
		}
	}
	slices.SortFunc(traces, func(a, b trace) int { return len(a.instructions) - len(b.instructions) })
	for _, candidate := range traces {
		if len(candidate.instructions) > 2*len(traces[0].instructions) {
			break
		}
		cycles, err := countCycles(core, candidate.instructions)
		if err != nil {
			return 0, err
		}
		minCycles = min(cycles, cmp.Or(minCycles, cycles))
	}
	return minCycles, nil
}
