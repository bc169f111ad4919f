package network

import (
	"fmt"
	"image"
	"os"
	"slices"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/openvino"
	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
	"github.com/sparsedge/sparsedge/bench/internal/python"
	"github.com/sparsedge/sparsedge/runtime"
)

// Session is a network on one runtime. Its Runner repeats the last batch that ComputeOutputs set.
type Session struct {
	job.Runner
	setPixels func(batch []uint8) error
}

// ComputeOutputs returns the output for each batch.
func (s Session) ComputeOutputs(batches [][]uint8) (outputs [][]float32, err error) {
	for _, batch := range batches {
		if err := s.setPixels(batch); err != nil {
			return nil, err
		}
		if err := s.Run(1); err != nil {
			return nil, err
		}
		outputs = append(outputs, slices.Clone(s.Codes()))
	}
	return outputs, nil
}

// Peer is another runtime.
type Peer struct {
	Name string
	// Accepts reports whether a file is one of the peer's candidates.
	Accepts func(File) bool
	Open    func(Network, File) (Session, error)
}

// The peers.
var (
	ONNXRuntime = Peer{Name: "ORT", Accepts: File.isONNX, Open: Network.openONNXRuntime}
	TFLite      = Peer{Name: "TF Lite", Accepts: func(f File) bool { return !f.isONNX() }, Open: Network.openTFLite}
	OpenVINO    = Peer{Name: "OpenVINO", Accepts: func(f File) bool { return !f.IsConverted }, Open: Network.openOpenVINO}
)

// OpenReference opens a file on the runtime that defines its format.
func (n Network) OpenReference(file File) (Session, error) {
	if file.isONNX() {
		return n.openONNXRuntime(file)
	}
	return n.openTFLite(file)
}

func (n Network) openONNXRuntime(file File) (Session, error) {
	graph, err := os.ReadFile(file.Path)
	if err != nil {
		return Session{}, err
	}
	input := make([]float32, n.getBatchLen())
	var enabledKeys []string
	if file.canSaturate {
		enabledKeys = []string{"session.x64quantprecision"}
	}
	s, err := session.New(graph, input, n.getNCHWShape(), []int{n.BatchSize, n.OutputLen}, enabledKeys...)
	if err != nil {
		return Session{}, err
	}
	return Session{
		Runner:    job.Runner{Run: job.Repeat(s.Run), Codes: func() []float32 { return s.Codes }, Close: s.Close},
		setPixels: func(batch []uint8) error { return copyInput(asm.Reinterpret[byte](input), n.encodeInput(batch, true)) },
	}, nil
}

func (n Network) openOpenVINO(file File) (Session, error) {
	shape := n.getNCHWShape()
	if !file.isONNX() {
		shape = []int{n.BatchSize, n.InputSize.Y, n.InputSize.X, n.ChannelCount}
	}
	s, err := openvino.Open(file.Path, shape)
	if err != nil {
		return Session{}, err
	}
	return Session{
		Runner:    job.Runner{Run: s.Run, Codes: func() []float32 { return n.decodeOutput(s.Output()) }, Close: s.Close},
		setPixels: func(batch []uint8) error { return copyInput(s.Input(), n.encodeInput(batch, file.isONNX())) },
	}, nil
}

func (n Network) openTFLite(file File) (Session, error) {
	var handle int
	if err := python.RunTFLite.Call("open_model", python.Arguments{"path": file.Path}, &handle); err != nil {
		return Session{}, err
	}
	return Session{
		Runner: python.RunTFLite.NewRunner(handle),
		setPixels: func(batch []uint8) error {
			return python.RunTFLite.Call("set_input", python.Arguments{"handle": handle, "data": n.encodeInput(batch, false)}, nil)
		},
	}, nil
}

// OpenSparsedge opens an export through the public Go API.
func (n Network) OpenSparsedge(path string, options runtime.Options) (Session, error) {
	encoder, err := openEncoder(path, options)
	if err != nil {
		return Session{}, err
	}
	input, codes := make([]uint8, n.getBatchLen()), make([]float32, n.BatchSize*encoder.PatchCodes())
	run := job.Repeat(func() error { return encoder.EncodePatches(codes, input) })
	return Session{
		Runner:    job.Runner{Run: run, Codes: func() []float32 { return codes }, Close: encoder.Close},
		setPixels: func(batch []uint8) error { return copyInput(input, batch) },
	}, nil
}

// CountMultiplyAdds returns the nominal multiply-add count of one batch through an export.
func (n Network) CountMultiplyAdds(path string) (total float64, err error) {
	encoder, err := openEncoder(path, runtime.Options{Threads: 1})
	if err != nil {
		return 0, err
	}
	defer encoder.Close()
	nodes, err := encoder.Profile(image.NewGray(image.Rectangle{Max: n.InputSize}), 1)
	for _, node := range nodes {
		total += float64(node.MultiplyAdds) * float64(n.BatchSize)
	}
	return total, err
}

func openEncoder(path string, options runtime.Options) (*runtime.Encoder, error) {
	model, err := runtime.Open(path)
	if err != nil {
		return nil, err
	}
	return model.NewEncoder(options)
}

func copyInput(tensor, data []byte) error {
	if len(tensor) != len(data) {
		return fmt.Errorf("the input tensor has %d bytes; expected %d", len(tensor), len(data))
	}
	copy(tensor, data)
	return nil
}
