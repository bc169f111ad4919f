// Package python calls the functions of the modules in scripts/, each module in a child process of its own.
package python

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sparsedge/sparsedge/bench/internal/cache"
	"github.com/sparsedge/sparsedge/bench/internal/job"
)

//go:embed scripts/*.py
var scripts embed.FS

var networkPackages = []string{"python=3.12", "tensorflow-cpu=2.19.1", "onnxruntime=1.24.2=*cpu", "onnx"}

// The modules. The first call of each installs its packages and starts its process, which exits with this one.
var (
	GenerateONNX  = &Module{name: "generate_onnx", packages: networkPackages}
	PrepareONNX   = &Module{name: "prepare_onnx", packages: networkPackages}
	PrepareTFLite = &Module{name: "prepare_tflite", packages: networkPackages}
	RunTFLite     = &Module{name: "run_tflite", packages: networkPackages}
	RunOpenCV     = &Module{name: "run_opencv", packages: []string{"py-opencv=5.0.0"}}
)

// Arguments holds keyword arguments. A []byte arrives as base64 text.
type Arguments map[string]any

// Module is a script with the conda-forge packages that it needs. It serves one goroutine at a time.
type Module struct {
	name     string
	packages []string

	logPath   string
	requests  *json.Encoder
	responses *json.Decoder
}

func readScript(name string) string {
	source, err := scripts.ReadFile("scripts/" + name + ".py")
	if err != nil {
		panic(err)
	}
	return string(source)
}

func (m *Module) start() error {
	environment, err := cache.EnsureEnvironment("python", m.packages...)
	if err != nil {
		return err
	}
	m.logPath, err = cache.GetPath("logs", m.name+".log")
	if err != nil {
		return err
	}
	logFile, err := os.Create(m.logPath)
	if err != nil {
		return err
	}
	defer logFile.Close()
	command := exec.Command(filepath.Join(environment, "bin", "python"), "-I", "-c", readScript("serve"), m.name, readScript(m.name))
	command.Env = append(os.Environ(), "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1", "ORT_DISABLE_TELEMETRY=1")
	command.Stderr = logFile
	stdin, stdinErr := command.StdinPipe()
	stdout, stdoutErr := command.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, command.Start()); err != nil {
		return err
	}
	m.requests, m.responses = json.NewEncoder(stdin), json.NewDecoder(stdout)
	return nil
}

// Call calls a function and decodes its return value into result, which may be nil.
func (m *Module) Call(function string, arguments Arguments, result any) error {
	if m.requests == nil {
		if err := m.start(); err != nil {
			return err
		}
	}
	response := struct {
		Result any
		Error  string
	}{Result: result}
	err := m.requests.Encode(map[string]any{"function": function, "arguments": arguments})
	if err == nil {
		err = m.responses.Decode(&response)
	}
	if err == nil && response.Error != "" {
		err = errors.New(response.Error)
	}
	if err != nil {
		return fmt.Errorf("%s.%s: %w; see %s", m.name, function, err, m.logPath)
	}
	return nil
}

// EnsureFile returns the cached file that a function writes to its output_path argument. The cache key covers the
// module's source and the arguments, so a path among them must change whenever its contents do.
func (m *Module) EnsureFile(name, function string, arguments Arguments) (string, error) {
	key := cache.ComputeKey(readScript(m.name), m.packages, function, arguments)
	return cache.EnsureFile(filepath.Join("networks", key+"-"+name), func(temporaryPath string) error {
		arguments["output_path"] = temporaryPath
		return m.Call(function, arguments, nil)
	})
}

// NewRunner returns a runner for an object that one of the module's functions has opened. The module times its own
// calls in measure_runs, so the pipe's latency is excluded.
func (m *Module) NewRunner(handle int) job.Runner {
	var elapsedSeconds float64
	return job.Runner{
		Run: func(repeatCount int) error {
			return m.Call("measure_runs", Arguments{"handle": handle, "repeat_count": repeatCount}, &elapsedSeconds)
		},
		GetElapsed: func() time.Duration { return time.Duration(elapsedSeconds * float64(time.Second)) },
		Codes: func() (codes []float32) {
			// After an error codes is empty, which fails every verification.
			_ = m.Call("get_output", Arguments{"handle": handle}, &codes)
			return codes
		},
		Close: func() { _ = m.Call("close_handle", Arguments{"handle": handle}, nil) },
	}
}
