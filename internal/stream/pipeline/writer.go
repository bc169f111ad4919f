package pipeline

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/imaging/glyph"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime"
)

// progressDelay is how long a run takes before it shows a bar.
const progressDelay = 300 * time.Millisecond

// Stats says what a run did.
type Stats struct {
	Encoded, Failed, Dropped int64
	// FailedDirectories counts the failures that are directories: unreadable, or without images.
	FailedDirectories int64
	// Streamed is set if the last image encoded was a frame of a stream.
	Streamed bool
	// Shape is that of every image's codes, or zero if they differ.
	Shape   runtime.Shape
	Kernel  string
	Elapsed time.Duration
}

// failure is an image that gave no codes.
type failure struct {
	origin output.Origin
	err    error
	// unreadable marks an error that names its image itself.
	unreadable bool
	// partial is set if earlier blocks of the image have been written.
	partial bool
}

// writer passes codes to the sink in the order of the jobs.
type writer struct {
	*Pipeline
	Stats
	sink        Sink
	lastFailure failure
	// last is the origin of the latest codes, if hasOutput is set.
	last      output.Origin
	hasOutput bool

	bar ProgressBar
}

// run returns the first error, once the workers have stopped.
func (w *writer) run(order <-chan assignment, written chan<- struct{}) (err error) {
	start := time.Now()
	for job := range order {
		for ended := false; !ended; {
			c := <-job.worker.full
			ended = c.endsJob
			if err == nil {
				err = w.write(c)
				if err != nil {
					close(w.quit)
				}
			}
			job.worker.free <- c
		}
		if w.DropStale {
			written <- struct{}{}
		}
		w.Elapsed = time.Since(start)
		w.showProgress(job)
	}
	if w.bar != nil {
		w.bar.Close()
	}
	if err == nil {
		close(w.quit)
	}
	return err
}

func (w *writer) write(c *chunk) error {
	for i := range c.blocks {
		b := &c.blocks[i]
		if err := w.sink.WriteBlock(b); err != nil {
			return err
		}
		if !b.IsLast() {
			continue
		}
		if !w.hasOutput {
			w.Shape = b.Shape
		} else if w.Shape != b.Shape {
			w.Shape = runtime.Shape{}
		}
		// The regions of an image count once, even if the first has failed.
		if !w.hasOutput || b.RegionIndex <= w.last.RegionIndex || b.Frame != w.last.Frame || b.File != w.last.File {
			w.Encoded++
		}
		w.hasOutput, w.last, w.Streamed = true, b.Origin, b.Streamed()
	}
	if c.failure != nil {
		return w.reportFailure(*c.failure)
	}
	return nil
}

func (w *writer) reportFailure(f failure) error {
	w.Failed++
	if info, err := os.Stat(f.origin.File); err == nil && info.IsDir() {
		w.FailedDirectories++
	}
	last := w.lastFailure
	w.lastFailure = f
	switch {
	case f.unreadable:
		w.logErrorf("%v", f.err)
	case f.partial, f.origin.Streamed() && !w.Streamed && !errors.Is(f.err, glyph.ErrNoInk):
		// The output would hold part of an image, or the stream would fail in the same way indefinitely.
		return fmt.Errorf("%v: %w", &f.origin, f.err)
	case f.origin.File != last.origin.File || f.err.Error() != last.err.Error():
		w.logErrorf("%v: %v", &f.origin, f.err)
	}
	return nil
}

func (w *writer) logErrorf(format string, args ...any) {
	if w.bar != nil {
		w.bar.Logf(format, args...)
	} else if w.LogErrorf != nil {
		w.LogErrorf("%s", escape.Message(fmt.Sprintf(format, args...)))
	}
}

func (w *writer) showProgress(job assignment) {
	doneCount := w.Encoded + w.Failed
	switch {
	case w.bar != nil:
		w.bar.Add(job.imageCount)
	case w.NewProgressBar != nil && w.Elapsed > progressDelay && doneCount != int64(job.total):
		w.bar = w.NewProgressBar(int64(job.total))
		w.bar.Add(int(doneCount))
	default:
		return
	}
	w.bar.SetTotal(int64(job.total))
	if w.DropStale {
		w.bar.SetStatus("(%d dropped)", w.dropped.Load())
	}
}
