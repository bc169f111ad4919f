// Package runtime runs .senc encoders on patches and images.
//
// A [Model] is immutable and shareable. An [Encoder] owns the scratch memory and threads for running one,
// and allocates nothing once it has seen an input of each size. An int8 model gives the same bytes on
// every processor, kernel, thread count and batch size.
package runtime

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Model is a loaded encoder. The methods of a nil or zero Model return an error or a zero value.
type Model struct {
	spec *modelfmt.Model

	weights weightCache
}

// Open reads a model file whole, so the file may be replaced afterwards.
func Open(path string) (*Model, error) { return newModel(modelfmt.ReadFile(path)) }

// Load reads a model from the bytes of a file. It keeps no reference to them.
func Load(data []byte) (*Model, error) { return newModel(modelfmt.Unmarshal(data)) }

// New returns the model that a copy of spec describes. It needs no known answer.
func New(spec *modelfmt.Model) (*Model, error) {
	if spec == nil {
		return nil, errors.New("spec is nil; expected a model")
	}
	if err := spec.ValidateGraph(); err != nil {
		return nil, err
	}
	return newModel(spec.Clone(), nil)
}

func newModel(spec *modelfmt.Model, err error) (*Model, error) {
	if err != nil {
		return nil, err
	}
	return &Model{spec: spec}, nil
}

// Spec returns a copy of everything that the model's file holds.
func (m *Model) Spec() *modelfmt.Model {
	if !m.isInitialized() {
		return nil
	}
	return m.spec.Clone()
}

// SharedSpec is Spec without the copy, for a caller that only reads the result.
func (m *Model) SharedSpec() *modelfmt.Model {
	if !m.isInitialized() {
		return nil
	}
	return m.spec
}

// Channels returns 1 for a model that reads gray pixels and 3 for one that reads RGB.
func (m *Model) Channels() int {
	if !m.isInitialized() {
		return 0
	}
	return m.spec.InputChannels()
}

// Labels returns the names of a classifier's units, or nil.
func (m *Model) Labels() []string {
	if !m.isInitialized() {
		return nil
	}
	return slices.Clone(m.spec.Labels)
}

// Tensors returns the names of the model's outputs, the default first. A model of one output may leave it unnamed.
func (m *Model) Tensors() []string {
	if !m.isInitialized() {
		return nil
	}
	var names []string
	for _, output := range m.spec.Outputs {
		names = append(names, m.spec.Nodes[output].Name)
	}
	return names
}

// Kernels returns the names of the kernels that this processor runs, fastest first.
func Kernels() []string {
	var names []string
	for _, k := range asm.Kernels() {
		names = append(names, k.Name())
	}
	return names
}

// RunGeneric runs the graph on contiguous pixels with the pure-Go kernel and no preprocessing.
// It returns every output, one after another: the values that a known answer samples.
func (m *Model) RunGeneric(size modelfmt.Size, pixels []uint8) ([]float32, error) {
	if !m.isInitialized() {
		return nil, errUninitializedModel
	}
	return m.runOutputs("go", size, pixels)
}

func (m *Model) runOutputs(kernel string, size modelfmt.Size, pixels []uint8) ([]float32, error) {
	spec := &modelfmt.Model{InputSize: m.spec.InputSize}
	spec.Graph, _ = m.spec.Cut(m.spec.Outputs...)
	e, err := m.newEncoder(spec, Options{Kernel: kernel})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	codes, err := e.allocateTensors(toPoint(size))
	if err == nil {
		err = e.EncodeImageTensors(codes, wrapPixels(size, m.Channels(), pixels))
	}
	return slices.Concat(codes...), err
}

// isExact reports whether every kernel gives the same bytes: the graph has int8 weights, and no float32 ConvPool.
func isExact(g *modelfmt.Graph) bool {
	return g.HasWeights(modelfmt.Int8) && !slices.ContainsFunc(g.Nodes, func(n modelfmt.Node) bool {
		return n.Operator.Opcode() == modelfmt.OpConvPool && n.Filter().Type == modelfmt.Float32
	})
}

// Check runs the known-answer test on a kernel. An int8 model must give the recorded bytes, and one
// with float32 layers the recorded codes to within 1e-4 (of the largest, where that is above 1).
func (m *Model) Check(kernel string) error {
	if !m.isInitialized() {
		return errUninitializedModel
	}
	known := &m.spec.Known
	codes, err := m.runOutputs(kernel, known.Size, known.GeneratePixels(m.Channels()))
	if err != nil {
		return err
	}
	codes = known.SampleCodes(codes)
	if len(codes) != len(known.Codes) {
		return fmt.Errorf("the known answer has %d codes where the model gives %d: export the model again", len(known.Codes), len(codes))
	}
	var tolerance float64
	if !isExact(&m.spec.Graph) {
		tolerance = 1e-4 * float64(max(1, slices.Max(known.Codes), -slices.Min(known.Codes)))
	}
	for i, expected := range known.Codes {
		difference := math.Abs(float64(codes[i] - expected))
		if difference > tolerance || math.IsNaN(difference) {
			return fmt.Errorf("kernel %s gives %v for code %d of the known answer; expected %v: use another kernel, and report this as a bug",
				kernel, codes[i], i, expected)
		}
	}
	return nil
}
