// Package runner runs a pipeline into an output. It decides whether the output is committed after an
// error or a signal, and reloads the model on SIGHUP.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/runtime"
)

// Destination is a sink whose output is committed or discarded at the end of a run.
type Destination interface {
	pipeline.Sink
	Commit() error
	Abort()
}

// Runner is one pass of a command's inputs through a model. Every field but ValidateReload is required.
type Runner struct {
	Pipeline *pipeline.Pipeline
	// Source reads the paths in Inputs.
	Source *frames.Source
	Inputs []string
	// ModelName is the built-in name or the path that SIGHUP reloads.
	ModelName string
	// ValidateReload rejects a reloaded model that the command cannot use, and reports whether the
	// shape of its codes must stay the same.
	ValidateReload func(*runtime.Model) (sameShape bool, err error)
	// NotifyShutdown returns a context that SIGINT or SIGTERM cancels. It is called at a stream's first frame.
	NotifyShutdown func() context.Context
	// Logf prints a message that is not an error.
	Logf func(format string, args ...any)

	reloadHandler sync.Once
}

// WriteOutput encodes the inputs into the destination that open returns, whose path is outputPath.
// The destination receives every image that could be encoded.
func (r *Runner) WriteOutput(outputPath string, open func() (Destination, error)) error {
	live := slices.ContainsFunc(r.Inputs, IsPipe)
	existing, statErr := os.Stat(outputPath)
	replaces := statErr == nil && !IsPipe(outputPath)
	replacesFile := replaces && existing.Mode().IsRegular()
	if replacesFile {
		if err := CheckReadable(r.Inputs); err != nil {
			return fmt.Errorf("%w; the existing output %s is unchanged", err, outputPath)
		}
	}
	// Opening a named pipe blocks until it has a reader, and SIGHUP must not end the program meanwhile.
	if live || isNamedPipe(outputPath) {
		r.reloadHandler.Do(r.handleReloads)
	}
	destination, err := open()
	if err != nil {
		return err
	}
	defer destination.Abort()
	stats, interruption, err := r.runPipeline(destination, IsPipe(outputPath))
	if err == nil && stats.Encoded == 0 {
		return errors.New("nothing was encoded, so nothing was written")
	}
	// Such a directory is usually a mistyped path or a volume that is not mounted.
	if err == nil && replacesFile && stats.FailedDirectories > 0 {
		return fmt.Errorf("an input directory gave no images; the existing output %s is unchanged", outputPath)
	}
	// A live stream cannot be read again.
	if errors.Is(err, output.ErrShape) && live && stats.Streamed {
		return cmp.Or(destination.Commit(), fmt.Errorf("%w; the frames before it are kept", err))
	}
	// Stored inputs have an end, so a signal leaves an incomplete result, which must not replace an earlier one.
	incomplete := interruption != nil && (!live || !stats.Streamed)
	if err == nil && incomplete && (replaces || !stats.Streamed) {
		err = interruption
	}
	if err == nil {
		err = destination.Commit()
	}
	// EPIPE means that the reader has closed the pipe, which is a normal end.
	if err == nil {
		r.Logf("%s", formatSummary(stats, r.Pipeline.DropStale))
	} else if !errors.Is(err, syscall.EPIPE) {
		return err
	}
	if incomplete {
		return fmt.Errorf("%w before the end of the input; the frames so far are kept", interruption)
	}
	// A signal is the normal end of a live stream, and it often truncates the producer's last frame too.
	if stats.Failed > 0 && interruption == nil {
		return fmt.Errorf("%d of %s could not be encoded; the results of the others are kept", stats.Failed, formatImageCount(stats, stats.Failed+stats.Encoded))
	}
	return nil
}

// runPipeline returns the run's statistics, the cause of a shutdown request if there was one, and the run's error.
func (r *Runner) runPipeline(sink pipeline.Sink, isPipe bool) (stats pipeline.Stats, interruption, err error) {
	signal.Ignore(syscall.SIGPIPE)
	shutdown, detector := context.Background(), &stallDetector{sink: sink}
	r.Pipeline.OnStream = func() context.Context {
		r.reloadHandler.Do(r.handleReloads)
		shutdown = r.NotifyShutdown()
		if isPipe {
			context.AfterFunc(shutdown, func() {
				detector.waitForStall()
				r.Pipeline.LogErrorf("interrupted while a write to the output was blocked for %v", stallTimeout)
				atomicfile.AbortAndExit(1)
			})
		}
		return shutdown
	}
	stats, err = r.Pipeline.Run(r.Source, detector)
	return stats, context.Cause(shutdown), err
}

// CheckReadable returns an error if one of paths cannot be opened. It does not open pipes, which could block.
func CheckReadable(paths []string) error {
	for _, path := range paths {
		if IsPipe(path) {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_ = file.Close()
	}
	return nil
}

// IsPipe reports whether path is "-", a pipe or a device.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func isNamedPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}
