package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/runtime"
)

const streamFlags = "--raw yuv420 --size 640x480 --stride 4 --pool max:8 -q -o /dev/null"

// streamProcess is an edge process with a pipe to its standard input.
type streamProcess struct {
	*exec.Cmd
	pipe  io.WriteCloser
	frame []byte
}

func (b *bench) startStream(luma *pixels.Plane, threads int) (c *streamProcess, err error) {
	c = &streamProcess{
		Cmd:   exec.Command(b.edge, strings.Fields(fmt.Sprint("encode - ", streamFlags, " --threads ", threads))...),
		frame: slices.Concat(luma.Pix, bytes.Repeat([]byte{128}, len(luma.Pix)/2)),
	}
	c.Stderr = os.Stderr
	if c.pipe, err = c.StdinPipe(); err != nil {
		return nil, err
	}
	return c, c.Start()
}

func (c *streamProcess) sendFrames(frameCount int) (err error) {
	for i := 0; i < frameCount && err == nil; i++ {
		_, err = c.pipe.Write(c.frame)
	}
	return err
}

func (c *streamProcess) closeAndWait() error { return errors.Join(c.pipe.Close(), c.Wait()) }

func (c *streamProcess) readPeakMebibytes() (kibibytes float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, parseErr := fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, errors.Join(err, parseErr)
}

func (c *streamProcess) readCPUTime() (sum time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", c.Process.Pid))
	if threads == nil {
		return 0, errors.New("this kernel has no /proc/PID/task/TID/schedstat")
	}
	for _, path := range threads {
		var running time.Duration
		fields, _ := os.ReadFile(path)
		if _, err := fmt.Sscan(string(fields), &running); err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		}
		sum += running
	}
	return sum, nil
}

func (b *bench) measureStream() error {
	luma, err := b.resizePhoto(640, 480, 1)
	if err != nil {
		return err
	}
	for _, threads := range slices.Compact([]int{1, goruntime.GOMAXPROCS(0)}) {
		if err := b.measureStreamRate(luma, threads); err != nil {
			return err
		}
	}
	return b.measureStreamMemory(luma)
}

// measureStreamRate alternates the Go API and the program, and reports the median round of each.
// The pipe's writer competes for the same cores.
func (b *bench) measureStreamRate(luma *pixels.Plane, threads int) error {
	encoder, err := newEncoder("natural", runtime.Options{Stride: 4, Pool: runtime.MaxPool, PoolSize: 8, Threads: threads})
	if err != nil {
		return err
	}
	defer encoder.Close()
	shape, err := encoder.Shape(luma.Bounds().Size())
	if err != nil {
		return err
	}
	codes, frameCount := make([]float32, shape.Len()), min(b.frameCount, 1000)
	const roundCount = 15
	var apiRates, programRates []float64
	for range roundCount {
		elapsed, err := timeCalls(frameCount, func() error { return encoder.EncodeImage(codes, luma) })
		if err != nil {
			return err
		}
		apiRates = append(apiRates, float64(frameCount)/elapsed.Seconds())
		start := time.Now()
		c, err := b.startStream(luma, threads)
		if err != nil {
			return err
		}
		if err := errors.Join(c.sendFrames(frameCount), c.closeAndWait()); err != nil {
			return err
		}
		programRates = append(programRates, float64(frameCount)/time.Since(start).Seconds())
	}
	slices.Sort(apiRates)
	slices.Sort(programRates)
	api, program := apiRates[roundCount/2], programRates[roundCount/2]
	printRow(fmt.Sprintf("640x480 yuv420 from a pipe, `--stride 4 --pool max:8 --threads %d`", threads),
		"%.0f frames/s, %.0f%% of the Go API's %.0f", program, 100*program/api, api)
	return nil
}

func (b *bench) measureStreamMemory(luma *pixels.Plane) error {
	c, err := b.startStream(luma, goruntime.GOMAXPROCS(0))
	if err != nil {
		return err
	}
	const stall = 3 * time.Second
	initialFrameCount := b.frameCount / 100
	errInitial := c.sendFrames(initialFrameCount)
	early, errEarly := c.readPeakMebibytes()
	errRest := c.sendFrames(b.frameCount - initialFrameCount)
	late, errLate := c.readPeakMebibytes()
	time.Sleep(time.Second)
	before, errBefore := c.readCPUTime()
	time.Sleep(stall)
	after, errAfter := c.readCPUTime()
	if err := errors.Join(errInitial, errEarly, errRest, errLate, errBefore, errAfter, c.closeAndWait()); err != nil {
		return err
	}
	printRow("peak memory of that stream", "%.1f MiB after %d frames, %.1f MiB after %d", early, initialFrameCount, late, b.frameCount)
	printRow("CPU time while its pipe is stalled", "%v in %v", after-before, stall)
	return nil
}
