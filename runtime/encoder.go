package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"sync/atomic"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/glyph"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Encoder runs a model with one set of options. It serves one goroutine at a time: SetImage and the Encode
// methods return an error while another such call is in progress. The methods that only describe the encoder
// may be called at any time; on a nil or zero Encoder they return an error or a zero value.
type Encoder struct {
	spec      *modelfmt.Model
	kernel    *asm.Kernel
	model     *Model
	executor  *executor
	unitCount int
	// hasUnitRange is set if the codes lie within [0, 1].
	hasUnitRange bool
	state        atomic.Int32

	converter glyph.Converter
	frame     frame
	batch     batchJob
	// sliding is set for a patch encoder.
	sliding *slidingJob
}

// NewEncoder returns an encoder, which must be closed.
func (m *Model) NewEncoder(options Options) (*Encoder, error) {
	if !m.isInitialized() {
		return nil, errUninitializedModel
	}
	spec, err := options.applyTo(m.spec)
	if err != nil {
		return nil, err
	}
	e, err := m.newEncoder(spec, options)
	if err != nil {
		return nil, err
	}
	// If the smallest image that contains the crop is rejected, so is every other.
	size := cmp.Or(spec.Preprocessing.Crop.Max, toPoint(spec.Preprocessing.Resize))
	if size != (image.Point{}) {
		if _, err := e.Shape(size); err != nil {
			return nil, fmt.Errorf("the crop or resize is invalid for this model: %w", err)
		}
	}
	return e, nil
}

func (m *Model) newEncoder(spec *modelfmt.Model, options Options) (*Encoder, error) {
	kernel, err := asm.LookupKernel(options.Kernel)
	if err != nil {
		return nil, err
	}
	e := &Encoder{spec: spec, kernel: kernel, model: m, unitCount: spec.Output().Channels, hasUnitRange: isWithinUnitRange(&spec.Graph, spec.Outputs[0])}
	e.converter = glyph.NewConverter(m.Channels(), spec.Preprocessing)
	e.converter.Kernel = e.kernel
	e.converter.Background, e.converter.BitDepth = options.Background, options.BitDepth
	e.executor = m.compile(spec, kernel, parallel.NewPool(options.Threads))
	e.sliding = newSlidingJob(e)
	e.batch.prepare(e)
	return e, nil
}

// Kernel returns the name of the kernel that the encoder runs.
func (e *Encoder) Kernel() string {
	if !e.isInitialized() {
		return ""
	}
	return e.kernel.Name()
}

// Units returns the number of codes in a cell.
func (e *Encoder) Units() int {
	if !e.isInitialized() {
		return 0
	}
	return e.unitCount
}

// Sparse holds codes in compressed sparse row (CSR) form, one row a cell. Its memory is reused between calls.
// Starts, Units and Codes are SciPy's indptr, indices and data: row i has the units
// Units[Starts[i]:Starts[i+1]], in ascending order, and the same range of Codes.
type Sparse = asm.Sparse

// prepareOutput validates output for cellCount cells of the encoder's codes, and resets it if it is sparse.
func (e *Encoder) prepareOutput(output *outputBuffer, cellCount int64) error {
	expectedLength := cellCount * int64(e.unitCount)
	switch {
	case len(e.spec.Outputs) > 1:
		return fmt.Errorf("Options.Tensors names %d tensors: call EncodeImageTensors", len(e.spec.Outputs))
	case output.format == uint8Format && !e.hasUnitRange:
		return errors.New("uint8 codes need an activation within [0, 1], such as logistic or softmax: use float32 or sparse codes")
	case output.format != sparseFormat && int64(output.len()) != expectedLength:
		return fmt.Errorf("codes has length %d; expected %d (%d cells of %d units)", output.len(), expectedLength, cellCount, e.unitCount)
	case output.format != sparseFormat:
		return nil
	case output.sparse == nil:
		return errors.New("codes is nil; expected a pointer to a Sparse")
	case !(output.threshold >= 0):
		return fmt.Errorf("threshold is %v; expected 0 or more", output.threshold)
	case expectedLength > maxSparseCodes:
		return fmt.Errorf("sparse output indexes at most %d codes, not %d: encode fewer rows or patches at a time", maxSparseCodes, expectedLength)
	}
	output.sparse.Reset()
	return nil
}
