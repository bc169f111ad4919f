package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// quickTraining trains a small valid model on the fixture's digits.
const quickTraining = "digits --preset strokes --patch 4 --units 20 --steps 300 --rate 0.05 "

// enterFixtureDirectory moves to a directory that holds only the fixtures, as digits, labels and cat.
func enterFixtureDirectory(t *testing.T) {
	directory := t.TempDir()
	for name, source := range map[string]string{
		"digits": "digits/images-idx3-ubyte.gz", "labels": "digits/labels-idx1-ubyte", "cat": "photos/chelsea.png",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), readFile(t, fixture.Path(t, source)), 0o600))
	}
	t.Chdir(directory)
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("training is slow")
	}
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func runCommand(ctx context.Context, arguments string) error {
	_, err := cli.Execute(newRoot(func() context.Context { return ctx }), strings.Fields(arguments))
	return err
}

func evaluateMetrics(t *testing.T, arguments string) (metrics map[string]float64) {
	printed, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer printed.Close()
	stdout := os.Stdout
	os.Stdout = printed
	err = runCommand(t.Context(), "evaluate --json "+arguments)
	os.Stdout = stdout
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(readFile(t, printed.Name()), &metrics))
	return metrics
}

func exportCheckpoint(t *testing.T, path string) *modelfmt.Model {
	file, err := checkpoint.Read(path)
	require.NoError(t, err)
	net, err := file.Network()
	require.NoError(t, err)
	model, err := net.Model()
	require.NoError(t, err)
	return model
}

// countdownContext cancels itself after remainingCalls calls of Err. Training makes one call for each step.
type countdownContext struct {
	context.Context
	remainingCalls int
	cancel         func()
}

func cancelAfter(t *testing.T, callCount int) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return &countdownContext{Context: ctx, remainingCalls: callCount, cancel: cancel}
}

func (c *countdownContext) Err() error {
	c.remainingCalls--
	if c.remainingCalls < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestOutputIsIndependentOfThreadsAndInterruptions(t *testing.T) {
	enterFixtureDirectory(t)
	for _, arguments := range []string{quickTraining, "cat --resize 60x40 --preset topographic --patch 3 --units 25 --sparsity 0.1 --steps 200 "} {
		require.NoError(t, runCommand(t.Context(), arguments+"--threads 1 -o uninterrupted"))
		require.ErrorContains(t, runCommand(cancelAfter(t, 70), arguments+"--threads 3 -o resumed"), "--resume")
		require.ErrorContains(t, runCommand(t.Context(), arguments+"--seed 2 -o resumed --resume"), "the same images and flags")
		require.NoError(t, runCommand(t.Context(), arguments+"--threads 2 -o resumed --resume"))
		assert.Equal(t, readFile(t, "uninterrupted"), readFile(t, "resumed"))
	}
}

func TestTrainEvaluateAndStack(t *testing.T) {
	skipIfShort(t)
	enterFixtureDirectory(t)
	require.NoError(t, runCommand(t.Context(), quickTraining+"--stride 2 --pool max:5 -o ink.safetensors"))
	assert.FileExists(t, "ink.filters.png")
	metrics := evaluateMetrics(t, "ink.safetensors digits --parts parts.png --labels labels --fit digits --fit-labels labels")
	assert.Less(t, metrics["regression_error"], 0.1, "chance is 0.9")
	assert.ErrorContains(t, runCommand(t.Context(), "evaluate ink.safetensors digits digits --labels labels --fit digits --fit-labels labels"), "100 labels end before image 101")
	assert.FileExists(t, "parts.png")
	assert.Less(t, metrics["unexplained"], 0.3)
	assert.Less(t, metrics["active"], 4.0)
	assert.Less(t, metrics["minimum_energy"], metrics["encoder_energy"])

	require.NoError(t, runCommand(t.Context(), "digits --on ink.safetensors --on-pool max:2 --patch 2 --units 16 --sparsity 0.15 --steps 150 -o stack"))
	below, stack := exportCheckpoint(t, "ink.safetensors"), exportCheckpoint(t, "stack")
	require.Len(t, stack.Chain(), 2)
	assert.Equal(t, below.Chain()[0].Float32Weights, stack.Chain()[0].Float32Weights)
	assert.Equal(t, modelfmt.Square(6), stack.OutputSize(modelfmt.Square(28)))
	assert.Less(t, evaluateMetrics(t, "stack digits")["unexplained"], 0.6)
}

func TestInvalidTrainingIsRejected(t *testing.T) {
	enterFixtureDirectory(t)
	const raw = " --raw gray --size 64x64 "
	pixels := make([]uint8, 64*64)
	require.NoError(t, os.WriteFile("blank", pixels, 0o600))
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels)
	require.NoError(t, os.WriteFile("noise", pixels, 0o600))
	for arguments, message := range map[string]string{
		"noise" + raw + "-o out":                          "mostly noise",
		"blank" + raw + "-o out":                          "not blank",
		"digits --patch 29 -o out":                        "no image is large enough",
		"digits --patch 9999 -o out":                      "too many",
		"digits --sparsity 1 -o out":                      "--sparsity must be",
		"digits --preset topographic --units 50 -o out":   "square",
		"digits --on-pool max:2 -o out":                   "need --on",
		"digits --on cat -o out":                          "--on takes a checkpoint",
		"digits -o out.senc":                              "writes a checkpoint",
		"digits -o digits":                                "also an input",
		"digits -o missing/out":                           "cannot create",
		"digits -o out --resume":                          "cannot resume",
		quickTraining + "--rate 1e38 -o out":              "diverged: try a tenth of --rate",
		quickTraining + "--l2 100 --sparsity 0.05 -o out": "collapsed",
	} {
		assert.ErrorContains(t, runCommand(t.Context(), arguments), message, arguments)
		assert.NoFileExists(t, "out", arguments)
	}
}

func TestFailedRunIsSavedForInspection(t *testing.T) {
	enterFixtureDirectory(t)
	require.ErrorContains(t, runCommand(t.Context(), quickTraining+"--units 2 --sparsity 0.01 -o small.safetensors"), "collapsed")
	assert.NoFileExists(t, "small.safetensors")
	assert.FileExists(t, "small.failed.filters.png")
	assert.Greater(t, evaluateMetrics(t, "small.failed.safetensors digits")["unexplained"], 0.7)

	require.ErrorContains(t, runCommand(t.Context(), quickTraining+"--rate 1e38 -o diverged.safetensors"), "diverged")
	assert.FileExists(t, "diverged.failed.safetensors")
}
