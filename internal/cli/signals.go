package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
)

// ErrInterrupted is the cause of a command's cancelled context.
var ErrInterrupted = errors.New("interrupted")

// cancelShutdown is set once the command has called NotifyShutdown.
var cancelShutdown atomic.Pointer[context.CancelCauseFunc]

// NotifyShutdown returns a context that the first SIGINT or SIGTERM from now on cancels, instead of ending
// the program. Call it once.
func NotifyShutdown() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancelShutdown.Store(&cancel)
	return ctx
}

func watchSignals() {
	received := make(chan os.Signal, 2)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-received
		if cancel := cancelShutdown.Load(); cancel != nil {
			(*cancel)(ErrInterrupted)
			waitForSecondSignal(received)
		}
		Logf("%v", ErrInterrupted)
		atomicfile.AbortAndExit(statusFailure)
	}()
}

// waitForSecondSignal waits for a second request to stop. Tools such as timeout signal both a process and
// its group, so signals within 200 ms of the first are ignored.
func waitForSecondSignal(received <-chan os.Signal) {
	for first := time.Now(); time.Since(first) < 200*time.Millisecond; {
		<-received
	}
}
