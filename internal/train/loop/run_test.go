package loop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

// randomWalkLearner takes a random walk, and is interrupted during one step of it.
type randomWalkLearner struct {
	position matrix.Matrix
	stopAt   int
	stop     func()
	checkErr error
}

func (w *randomWalkLearner) Step(step int) error {
	w.position.Row(0)[0] += NewRandom(7, step).Float32()
	if step == w.stopAt {
		w.stop()
	}
	return nil
}

func (w *randomWalkLearner) Status() string { return "walking" }
func (w *randomWalkLearner) Check() error   { return w.checkErr }
func (w *randomWalkLearner) State() map[string]matrix.Matrix {
	return map[string]matrix.Matrix{"at": w.position}
}

func (w *randomWalkLearner) Checkpoint() (*checkpoint.File, error) {
	file := checkpoint.New()
	file.SetArray("weight", checkpoint.Array{Shape: []int{1}, Values: matrix.Values[float64](w.position)})
	return file, nil
}

const never = -1

func trainUntil(t *testing.T, r Run, stopAt int) error {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	return r.Train(ctx, &randomWalkLearner{position: matrix.New(1, 1), stopAt: stopAt, stop: cancel})
}

func newRun(t *testing.T) Run {
	return Run{Output: filepath.Join(t.TempDir(), "walk.safetensors"), StepCount: 9, Settings: map[string]string{"seed": "7"}}
}

func readOutput(t *testing.T, r Run) []byte {
	data, err := os.ReadFile(r.Output)
	require.NoError(t, err)
	return data
}

func TestResumedRunEqualsAnUninterruptedRun(t *testing.T) {
	uninterrupted, interrupted := newRun(t), newRun(t)
	require.NoError(t, trainUntil(t, uninterrupted, never))
	require.ErrorContains(t, trainUntil(t, interrupted, 2), "step 3 of 9")
	interrupted.Resume = true
	require.ErrorContains(t, trainUntil(t, interrupted, 5), "step 6 of 9")
	require.NoError(t, trainUntil(t, interrupted, never))
	assert.Equal(t, readOutput(t, uninterrupted), readOutput(t, interrupted))
	assert.ErrorContains(t, trainUntil(t, interrupted, never), "no unfinished run")
}

func TestUnfinishedRunPreservesAFinishedCheckpoint(t *testing.T) {
	r := newRun(t)
	require.NoError(t, trainUntil(t, r, never))
	finished := readOutput(t, r)
	r.StepCount = 12
	require.ErrorContains(t, trainUntil(t, r, 2), "walk.unfinished.safetensors")
	assert.Equal(t, finished, readOutput(t, r))
	r.Resume = true
	require.NoError(t, trainUntil(t, r, never))
	assert.NotEqual(t, finished, readOutput(t, r))
	assert.NoFileExists(t, r.listCheckpointPaths()[1])
}

func TestResumingNeedsTheSameSettings(t *testing.T) {
	r := newRun(t)
	require.Error(t, trainUntil(t, r, 2))
	r.Resume, r.Settings["seed"] = true, "8"
	assert.ErrorContains(t, trainUntil(t, r, never), `its seed was "7" and is now "8"`)
}

// trainInvalidModel returns the path of the failed checkpoint.
func trainInvalidModel(t *testing.T, r Run) string {
	errInvalid := errors.New("invalid model")
	err := r.Train(t.Context(), &randomWalkLearner{position: matrix.New(1, 1), stopAt: never, checkErr: errInvalid})
	require.ErrorIs(t, err, errInvalid)
	var failure *FailureError
	require.ErrorAs(t, err, &failure)
	return failure.Path
}

func TestInvalidModelIsSavedUnderAnotherName(t *testing.T) {
	r := newRun(t)
	require.ErrorContains(t, trainUntil(t, r, 2), "and saved in")
	path := trainInvalidModel(t, r)
	assert.Equal(t, "walk.failed.safetensors", filepath.Base(path))
	assert.NoFileExists(t, r.Output, "the unfinished checkpoint is removed")
	file, err := checkpoint.Read(path)
	require.NoError(t, err)
	assert.Equal(t, "invalid model", file.Metadata[checkpoint.FailureKey])
	assert.Equal(t, path, trainInvalidModel(t, r), "a failed run replaces an earlier one")
}

func TestFailedRunPreservesFinishedCheckpoints(t *testing.T) {
	r := newRun(t)
	other := r
	other.Output = ReplaceExtension(r.Output, ".failed.safetensors")
	require.NoError(t, trainUntil(t, r, never))
	require.NoError(t, trainUntil(t, other, never))
	expected := readOutput(t, r)
	assert.Equal(t, "walk.failed2.safetensors", filepath.Base(trainInvalidModel(t, r)))
	assert.Equal(t, expected, readOutput(t, r))
	assert.Equal(t, expected, readOutput(t, other))
}

func TestForgettingResumeLosesNothing(t *testing.T) {
	r := newRun(t)
	require.ErrorContains(t, trainUntil(t, r, 5), "step 6 of 9")
	assert.NoError(t, trainUntil(t, r, 2), "step 2 is not taken again")
}

func TestRunsWithOneOutputKeepEachOthersProgress(t *testing.T) {
	r := newRun(t)
	for _, stop := range []int{2, 4} {
		for _, seed := range []string{"1", "2", "3"} {
			r.Resume, r.Settings["seed"] = stop > 2, seed
			require.ErrorContains(t, trainUntil(t, r, stop), "and saved in")
		}
	}
}

type restoringLearner struct {
	randomWalkLearner
	restoredStep string
}

func (l *restoringLearner) Restore(file *checkpoint.File) error {
	l.restoredStep = file.Metadata[checkpoint.UnfinishedKey]
	return nil
}

func TestRestorerReceivesTheResumedCheckpoint(t *testing.T) {
	r := newRun(t)
	require.Error(t, trainUntil(t, r, 2))
	learner := &restoringLearner{randomWalkLearner: randomWalkLearner{position: matrix.New(1, 1), stopAt: never}}
	require.NoError(t, r.Train(t.Context(), learner))
	assert.Equal(t, "3", learner.restoredStep)
}
