package loop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
)

// FailureError is the error of a step or of the final check. Its message is that of Err.
type FailureError struct {
	Err error
	// Path holds the failed run's checkpoint.
	Path string
}

func (e *FailureError) Error() string { return e.Err.Error() }

func (e *FailureError) Unwrap() error { return e.Err }

// isFailedCheckpoint reports whether path holds the checkpoint of a failed run.
func isFailedCheckpoint(path string) bool {
	file, err := checkpoint.Read(path)
	return err == nil && file.Metadata[checkpoint.FailureKey] != ""
}

// fail saves the model for inspection, and returns cause as a FailureError if that succeeds.
func (r Run) fail(learner Learner, cause error) error {
	path, err := r.saveFailed(learner, cause)
	if err != nil {
		return errors.Join(fmt.Errorf("cannot save the failed run: %w", err), cause)
	}
	return &FailureError{Err: cause, Path: path}
}

// saveFailed replaces no file but an earlier failed run. It removes this run's unfinished checkpoint, because resuming
// would repeat the failure.
func (r Run) saveFailed(learner Learner, cause error) (path string, err error) {
	paths := r.listSiblingPaths("failed")
	index := slices.IndexFunc(paths, func(path string) bool { return isAbsent(path) || isFailedCheckpoint(path) })
	if index < 0 {
		return "", fmt.Errorf("%s to %s hold other files", paths[0], paths[len(paths)-1])
	}
	file, err := r.buildCheckpoint(learner)
	if err != nil {
		return "", err
	}
	file.Metadata[checkpoint.FailureKey] = cause.Error()
	if err := file.Write(paths[index]); err != nil {
		return "", err
	}
	return paths[index], r.removeUnfinished()
}
