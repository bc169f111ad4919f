// Command cli measures the edge program end to end, and prints a Markdown table.
// It runs on Linux, from the bench directory, and needs GNU time.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/png"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

type bench struct {
	directory, edge       string
	frameCount, fileCount int
	photo                 image.Image
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.edge, "edge", "", "the program to measure (default: build it)")
	flag.IntVar(&b.frameCount, "frames", 100_000, "frames in the long stream")
	flag.IntVar(&b.fileCount, "files", 200, "JPEGs in the smaller directory")
	only := flag.String("only", "stream,directory,digits,photograph,rejections", "comma-separated suites to run")
	flag.Parse()
	if b.frameCount < 100 || b.fileCount < 1 {
		log.Fatal("-frames must be at least 100 and -files at least 1")
	}
	if err := b.run(strings.Split(*only, ",")); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(names []string) (err error) {
	if b.directory, err = os.MkdirTemp("", "sparsedge-cli"); err != nil {
		return err
	}
	defer os.RemoveAll(b.directory)
	if err := b.prepare(); err != nil {
		return err
	}
	suites := map[string]func() error{
		"stream": b.measureStream, "directory": b.measureJPEGDirectory, "digits": b.measureDigits, "photograph": b.measureLargePhoto,
		"rejections": b.measureRejections,
	}
	fmt.Println("| case | measured |\n|---|---|")
	for _, name := range names {
		suite, ok := suites[name]
		if !ok {
			return fmt.Errorf("unknown suite %q in -only: see -help", name)
		}
		if err := suite(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (b *bench) prepare() error {
	data, err := os.ReadFile("../testdata/photos/chelsea.png")
	if err != nil {
		return fmt.Errorf("run this from the bench directory: %w", err)
	}
	if b.photo, err = png.Decode(bytes.NewReader(data)); err != nil || b.edge != "" {
		return err
	}
	b.edge = b.getPath("edge")
	build := exec.Command("go", "-C", "..", "build", "-o", b.edge, "./cmd/edge")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return build.Run()
}

func (b *bench) getPath(name string) string { return filepath.Join(b.directory, name) }

func (b *bench) resizePhoto(width, height, channels int) (*pixels.Plane, error) {
	converter := pixels.Converter{Channels: channels, Resize: image.Pt(width, height)}
	plane, err := converter.Plane(b.photo)
	return &plane, err
}

func printRow(name, format string, args ...any) {
	fmt.Printf("| %s | %s |\n", name, fmt.Sprintf(format, args...))
}

// resourceUsage describes one run of a program.
type resourceUsage struct {
	wall, cpuTime time.Duration
	peakMebibytes float64
	exitCode      int
	stderr        string
}

// measure runs a command under GNU time, because Linux includes the parent's memory at fork, here
// the whole benchmark, in the child's maximum resident set size.
func (b *bench) measure(command ...string) (resourceUsage, error) {
	var stderr strings.Builder
	timed := exec.Command("time", append([]string{"-q", "-f", "%M", "-o", b.getPath("peak")}, command...)...)
	timed.Stderr = &stderr
	start := time.Now()
	if err := timed.Run(); timed.ProcessState == nil {
		return resourceUsage{}, err
	}
	state := timed.ProcessState
	c := resourceUsage{wall: time.Since(start), cpuTime: state.UserTime() + state.SystemTime(), exitCode: state.ExitCode(), stderr: stderr.String()}
	peak, err := os.ReadFile(b.getPath("peak"))
	_, parseErr := fmt.Sscan(string(peak), &c.peakMebibytes)
	c.peakMebibytes /= 1024
	return c, errors.Join(err, parseErr)
}

// measureEncode measures a run of edge encode that must succeed.
func (b *bench) measureEncode(input, flags string) (resourceUsage, error) {
	c, err := b.measure(append([]string{b.edge, "encode", input}, strings.Fields(flags)...)...)
	if err == nil && c.exitCode != 0 {
		err = errors.New(c.stderr)
	}
	return c, err
}

func newEncoder(model string, options runtime.Options) (*runtime.Encoder, error) {
	m, err := builtin.Open(model)
	if err != nil {
		return nil, err
	}
	return m.NewEncoder(options)
}

// timeCalls returns the time of n calls, after one to warm up.
func timeCalls(n int, call func() error) (time.Duration, error) {
	err := call()
	start := time.Now()
	for i := 0; i < n && err == nil; i++ {
		err = call()
	}
	return time.Since(start), err
}
