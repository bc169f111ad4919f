// Package openvino runs ONNX and TF Lite files on OpenVINO's CPU plugin, through its C API.
package openvino

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "openvino.h"
import "C"

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/sparsedge/sparsedge/bench/internal/cache"
)

const release, libraryName = "2026.4.0", "libopenvino_c.so.2640"

// Load installs and loads the library, once, and returns its version. It must precede the loading of ONNX Runtime,
// which would otherwise bind the system's older libstdc++ for the whole process.
var Load = sync.OnceValues(func() (string, error) {
	cpuPlugin := map[string]string{"amd64": "libopenvino-intel-cpu-plugin", "arm64": "libopenvino-arm-cpu-plugin"}[runtime.GOARCH]
	environment, err := cache.EnsureEnvironment("openvino",
		"libopenvino="+release, "libopenvino-onnx-frontend", "libopenvino-tensorflow-lite-frontend", cpuPlugin)
	if err != nil {
		return "", err
	}
	path := C.CString(filepath.Join(environment, "lib", libraryName))
	defer C.free(unsafe.Pointer(path))
	var buildNumber *C.char
	if err := toError(C.openvino_load(path, &buildNumber)); err != nil {
		return "", err
	}
	version, _, _ := strings.Cut(C.GoString(buildNumber), "-")
	return version, nil
})

func toError(message *C.char) error {
	if message == nil {
		return nil
	}
	return errors.New(strings.Join(strings.Fields(C.GoString(message)), " "))
}

// Session is a model of one input and one output, compiled for one thread.
type Session struct{ session C.openvino_session }

// Open compiles a model file for one input shape.
func Open(modelPath string, inputShape []int) (*Session, error) {
	if _, err := Load(); err != nil {
		return nil, err
	}
	path, s := C.CString(modelPath), &Session{}
	defer C.free(unsafe.Pointer(path))
	var shape []C.int64_t
	for _, dimension := range inputShape {
		shape = append(shape, C.int64_t(dimension))
	}
	if err := toError(C.openvino_open(path, &shape[0], C.int(len(shape)), &s.session)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Input returns the memory of the input tensor.
func (s *Session) Input() []byte {
	return unsafe.Slice((*byte)(s.session.input), s.session.input_bytes)
}

// Output returns the memory of the output tensor.
func (s *Session) Output() []byte {
	return unsafe.Slice((*byte)(s.session.output), s.session.output_bytes)
}

// Run runs repeatCount inferences in a C loop.
func (s *Session) Run(repeatCount int) error {
	return toError(C.openvino_run(&s.session, C.long(repeatCount)))
}

// Close frees the session.
func (s *Session) Close() { C.openvino_close(&s.session) }
