// Package session drives ONNX Runtime. It links nothing of Sparsedge, so that the start-up peer stays small.
package session

import (
	"errors"
	"fmt"
	"os"
	"sync"

	onnx "github.com/yalue/onnxruntime_go"
)

// The names of a graph's input and output.
const (
	Input  = "pixels"
	Output = "codes"
)

// Load loads the library that $ONNXRUNTIME_LIBRARY names, once, and returns its version.
var Load = sync.OnceValues(func() (string, error) {
	// Set before loading, so that ONNX Runtime neither sends telemetry nor spends start-up time initializing it.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return "", err
	}
	onnx.SetSharedLibraryPath(os.Getenv("ONNXRUNTIME_LIBRARY"))
	if err := onnx.InitializeEnvironment(onnx.WithLogLevelError()); err != nil {
		return "", fmt.Errorf("%w; start the benchmark with bench/run, which fetches ONNX Runtime", err)
	}
	return onnx.GetVersion(), nil
})

// Session is a fully optimized one-thread session whose output is preallocated.
type Session struct {
	*onnx.AdvancedSession
	Codes   []float32
	tensors []onnx.Value
}

// New binds an ONNX file to its input. Each of enabledKeys is a session configuration key to set to 1.
func New[T uint8 | float32](file []byte, input []T, in, out []int, enabledKeys ...string) (*Session, error) {
	if _, err := Load(); err != nil {
		return nil, err
	}
	options, err := onnx.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	defer func() { _ = options.Destroy() }()
	pixels, pixelsErr := onnx.NewTensor(toShape(in), input)
	codes, codesErr := onnx.NewEmptyTensor[float32](toShape(out))
	err = errors.Join(pixelsErr, codesErr, options.SetIntraOpNumThreads(1), options.SetInterOpNumThreads(1),
		options.SetGraphOptimizationLevel(onnx.GraphOptimizationLevelEnableAll))
	for _, key := range enabledKeys {
		err = errors.Join(err, options.AddSessionConfigEntry(key, "1"))
	}
	if err != nil {
		return nil, err
	}
	s := &Session{Codes: codes.GetData(), tensors: []onnx.Value{pixels, codes}}
	s.AdvancedSession, err = onnx.NewAdvancedSessionWithONNXData(file, []string{Input}, []string{Output}, s.tensors[:1], s.tensors[1:], options)
	return s, err
}

// Close frees the session and its tensors.
func (s *Session) Close() {
	_ = s.Destroy()
	for _, tensor := range s.tensors {
		_ = tensor.Destroy()
	}
}

func toShape(dimensions []int) (shape onnx.Shape) {
	for _, dimension := range dimensions {
		shape = append(shape, int64(dimension))
	}
	return shape
}
