//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

// program is the built command. It suits the machine that runs the Go tool, even under an emulator.
var program string

func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "edge")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	program = filepath.Join(directory, "edge")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=")
	if messages, err := build.CombinedOutput(); err != nil {
		panic(string(messages))
	}
	m.Run()
}

// workspace is a directory in which a test runs the program.
type workspace struct {
	*testing.T
	directory string
}

func newWorkspace(t *testing.T) *workspace {
	t.Parallel()
	w := &workspace{t, t.TempDir()}
	w.write("digits.gz", readFile(t, fixture.Path(t, "digits/images-idx3-ubyte.gz")))
	return w
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func (w *workspace) path(name string) string { return filepath.Join(w.directory, name) }

func (w *workspace) read(name string) []byte { return readFile(w.T, w.path(name)) }

func (w *workspace) write(name string, data []byte) {
	require.NoError(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o777))
	require.NoError(w, os.WriteFile(w.path(name), data, 0o666))
}

func (w *workspace) writePNG(name string, img image.Image) {
	var data bytes.Buffer
	require.NoError(w, png.Encode(&data, img))
	w.write(name, data.Bytes())
}

// writeModel saves a model with its known answer.
func (w *workspace) writeModel(name string, spec *modelfmt.Model) *runtime.Model {
	model, err := runtime.New(spec)
	require.NoError(w, err)
	size := spec.MinInputSize()
	spec.Known = modelfmt.KnownAnswer{Size: size, Pixels: randomPixels(size.Width * size.Height * model.Channels())}
	spec.Known.Codes, err = model.RunGeneric(size, spec.Known.Pixels)
	require.NoError(w, err)
	data, err := modelfmt.Marshal(spec)
	require.NoError(w, err)
	w.write(name, data)
	return model
}

// writeWrongAnswerModel saves a model that fails its known-answer test.
func (w *workspace) writeWrongAnswerModel(name string) {
	spec := openBuiltin(w.T, "strokes").Spec()
	spec.Known.Codes[0] += 0.25
	data, err := modelfmt.Marshal(spec)
	require.NoError(w.T, err)
	w.write(name, data)
}

func (w *workspace) listFiles() (names []string) {
	entries, err := os.ReadDir(w.directory)
	require.NoError(w, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// newCommand prepares a command line, in which edge is the program.
func (w *workspace) newCommand(line string) *exec.Cmd {
	command := exec.CommandContext(w.Context(), "sh", "-c", line)
	command.Dir = w.directory
	command.Env = append(os.Environ(), "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	return command
}

// run runs a command line that must end with the given status.
func (w *workspace) run(status int, line string) (stdout []byte, stderr string) {
	w.Helper()
	var messages strings.Builder
	command := w.newCommand(line)
	command.Stderr = &messages
	stdout, _ = command.Output()
	require.Equal(w, status, command.ProcessState.ExitCode(), "%s\n%s", line, &messages)
	return stdout, messages.String()
}

func (w *workspace) output(line string) []byte {
	w.Helper()
	stdout, _ := w.run(0, line)
	return stdout
}

// process is the running program, with its standard streams connected to the test.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdin          io.WriteCloser
	stdout, stderr *bufio.Reader
	closeStdout    func() error
}

// processTimeout bounds a test of a program that hangs.
const processTimeout = time.Minute

func (w *workspace) start(line string) *process {
	p := &process{Cmd: w.newCommand("exec " + line), t: w.T}
	p.stdin, _ = p.StdinPipe()
	stdout, _ := p.StdoutPipe()
	stderr, _ := p.StderrPipe()
	p.stdout, p.stderr, p.closeStdout = bufio.NewReader(stdout), bufio.NewReader(stderr), stdout.Close
	require.NoError(w, p.Start())
	watchdog := time.AfterFunc(processTimeout, func() { _ = p.Process.Kill() })
	w.Cleanup(func() { watchdog.Stop(); _ = p.Wait() })
	return p
}

func (p *process) send(data []byte) {
	p.t.Helper()
	_, err := p.stdin.Write(data)
	require.NoError(p.t, err)
}

func (p *process) signal(signal os.Signal) { require.NoError(p.t, p.Process.Signal(signal)) }

func (p *process) readLine(from *bufio.Reader) string {
	p.t.Helper()
	line, err := from.ReadString('\n')
	require.NoError(p.t, err)
	return line
}

// waitForExit waits for the given status, and returns the rest of standard error.
func (p *process) waitForExit(status int) string {
	p.t.Helper()
	messages, _ := io.ReadAll(p.stderr)
	_ = p.Wait()
	require.Equal(p.t, status, p.ProcessState.ExitCode(), string(messages))
	return string(messages)
}

// readProcField returns a number from the process's /proc/PID/status or /proc/PID/io.
func (p *process) readProcField(file, field string) (n int64) {
	_, rest, _ := strings.Cut(string(readFile(p.t, fmt.Sprintf("/proc/%d/%s", p.Process.Pid, file))), field+":")
	_, err := fmt.Sscan(rest, &n)
	require.NoError(p.t, err)
	return n
}

func (p *process) waitUntil(condition func() bool) {
	p.t.Helper()
	require.Eventually(p.t, condition, processTimeout, 2*time.Millisecond)
}

// waitUntilIdle waits until every thread is asleep and none has used processor time for 100 ms.
func (p *process) waitUntilIdle() {
	p.t.Helper()
	readThreadStates := func() (states []byte) {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Process.Pid))
		for _, path := range paths {
			state, _ := os.ReadFile(path)
			states = append(states, state...)
		}
		return states
	}
	p.waitUntil(func() bool {
		before := readThreadStates()
		time.Sleep(100 * time.Millisecond)
		return len(before) > 0 && bytes.Count(before, []byte(") S ")) == bytes.Count(before, []byte("\n")) && bytes.Equal(before, readThreadStates())
	})
}

// noiseImage returns an image that differs with the seed.
func noiseImage(width, height int, seed uint8) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(img.Pix)
	return img
}

func openBuiltin(t *testing.T, name string) *runtime.Model {
	model, err := builtin.Resolve(name)
	require.NoError(t, err)
	return model
}

// encodeWithAPI returns the concatenated codes that the Go API gives for images.
func encodeWithAPI(t *testing.T, model *runtime.Model, options runtime.Options, images ...image.Image) (all []float32) {
	encoder, err := model.NewEncoder(options)
	require.NoError(t, err)
	defer encoder.Close()
	for _, img := range images {
		shape, err := encoder.Shape(img.Bounds().Size())
		require.NoError(t, err)
		codes := make([]float32, shape.Len())
		require.NoError(t, encoder.EncodeImage(codes, img))
		all = append(all, codes...)
	}
	return all
}

func readNPY[T any](t *testing.T, data []byte) (shape []int, values []T) {
	t.Helper()
	reader, err := npy.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	require.NoError(t, reader.Read(&values))
	return reader.Header.Descr.Shape, values
}

func randomPixels(count int) []uint8 { return noiseImage(count, 1, 0).Pix }
