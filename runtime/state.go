package runtime

import (
	"errors"
	"time"
)

// The values of Encoder.state. A call that uses scratch memory moves it from idle to busy and back.
const (
	stateIdle = iota
	stateBusy
	stateClosed
)

var (
	errUninitializedModel   = errors.New("the Model is nil or zero; create it with Open, Load or New")
	errUninitializedEncoder = errors.New("the Encoder is nil or zero; create it with Model.NewEncoder")
	errConcurrentUse        = errors.New("the Encoder is in use by another goroutine; create one Encoder for each goroutine")
	errClosed               = errors.New("the Encoder is closed; create another with Model.NewEncoder")
)

func (m *Model) isInitialized() bool { return m != nil && m.spec != nil }

func (e *Encoder) isInitialized() bool { return e != nil && e.spec != nil }

// acquire gives the caller exclusive use of the encoder until release. It never blocks.
func (e *Encoder) acquire() error {
	switch {
	case !e.isInitialized():
		return errUninitializedEncoder
	case e.state.CompareAndSwap(stateIdle, stateBusy):
		return nil
	case e.state.Load() == stateClosed:
		return errClosed
	default:
		return errConcurrentUse
	}
}

func (e *Encoder) release() { e.state.Store(stateIdle) }

// Close waits for a call in progress and stops the encoder's goroutines. SetImage and the Encode methods
// then return an error. Closing a closed, nil or zero Encoder does nothing.
func (e *Encoder) Close() {
	err := e.acquire()
	for errors.Is(err, errConcurrentUse) {
		time.Sleep(time.Millisecond) // Polling keeps release a single store.
		err = e.acquire()
	}
	if err == nil {
		e.executor.scheduler.pool.Close()
		e.state.Store(stateClosed)
	}
}
