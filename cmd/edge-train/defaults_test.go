package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
)

// saveNumberedDigits writes the fixture's digits as set/0.png to set/99.png, and returns their labels.
func saveNumberedDigits(t *testing.T) (labels []string) {
	require.NoError(t, os.Mkdir("set", 0o700))
	getLabel := readListedLabels(t, "labels")
	require.NoError(t, frames.ForEach([]string{"digits"}, func(_ string, img image.Image) error {
		var encoded bytes.Buffer
		require.NoError(t, png.Encode(&encoded, img))
		writeFile(t, fmt.Sprintf("set/%d.png", len(labels)), encoded.String())
		labels = append(labels, getLabel("", len(labels)))
		return nil
	}))
	return labels
}

func writeFile(t *testing.T, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestNumberedFilesArePairedByName(t *testing.T) {
	skipIfShort(t)
	enterFixtureDirectory(t)
	labels := saveNumberedDigits(t)
	const arguments = "set --preset linear --on strokes --grid 3x3 -o m.senc --labels "
	writeFile(t, "list.txt", strings.Join(labels, "\n"))
	require.ErrorContains(t, runCommand(t.Context(), arguments+"list.txt"), "file,label")

	table := []string{"file,label"}
	for index, label := range labels {
		table = append(table, fmt.Sprintf("%d.png,%s.000e+00", index, label))
	}
	writeFile(t, "table.csv", strings.Join(table, "\r\n"))
	require.NoError(t, runCommand(t.Context(), arguments+"table.csv"))
	assert.Less(t, computeErrorRate(t, openModel(t, "m.senc"), "digits", readListedLabels(t, "labels")), 0.1)
}

func TestFitNoBetterThanChanceKeepsTheOldOutput(t *testing.T) {
	skipIfShort(t)
	enterFixtureDirectory(t)
	random, labels := rand.New(rand.NewPCG(1, 2)), make([]string, 200)
	for index := range labels {
		labels[index] = strconv.Itoa(random.IntN(2))
	}
	writeFile(t, "100.txt", strings.Join(labels[:100], "\n"))
	writeFile(t, "m.senc", "old")
	assert.ErrorContains(t, runCommand(t.Context(), "digits --labels 100.txt --preset linear --on strokes --grid 2x2 -o m.senc"), "no better than chance")
	assert.Equal(t, "old", string(readFile(t, "m.senc")))

	// The second copy of the digits has unrelated labels, so a network can fit 20 examples but cannot generalize.
	writeFile(t, "200.txt", strings.Join(labels, "\n"))
	assert.ErrorContains(t, runCommand(t.Context(), "digits digits --labels 200.txt --preset recogniser --examples 20 --epochs 30 --rate 1 -o m"),
		"no better than chance")
	assert.NoFileExists(t, "m")
}

func TestOutputsReplaceOnlyTheirOwnKind(t *testing.T) {
	enterFixtureDirectory(t)
	for range 2 {
		require.NoError(t, runCommand(t.Context(), quickTraining+"-o ink.safetensors"))
		evaluateMetrics(t, "ink.safetensors digits --parts parts.png")
	}
	saveNumberedDigits(t)
	for _, data := range []string{string(readFile(t, "cat")), string(readFile(t, "set/0.png")), "notes"} {
		for path, arguments := range map[string]string{
			"photo.png":     quickTraining + "-o photo.png",
			"a.filters.png": quickTraining + "-o a.safetensors",
			"b.safetensors": "digits --labels labels --preset recogniser -o b.safetensors",
			"c.png":         "evaluate ink.safetensors digits --parts c.png",
		} {
			writeFile(t, path, data)
			assert.ErrorContains(t, runCommand(t.Context(), arguments), path+" exists and")
			assert.Equal(t, data, string(readFile(t, path)))
		}
	}
	assert.NoFileExists(t, "a.safetensors")

	expected := readFile(t, "ink.safetensors")
	for _, arguments := range []string{"missing " + quickTraining, quickTraining + "--rate 1e38 "} {
		require.Error(t, runCommand(t.Context(), arguments+"-o ink.safetensors"))
		assert.Equal(t, expected, readFile(t, "ink.safetensors"))
	}
}

func TestStrayImageIsNotAClass(t *testing.T) {
	enterFixtureDirectory(t)
	saveNumberedDigits(t)
	assert.ErrorContains(t, runCommand(t.Context(), "cat set/0.png --preset linear --on natural -o m.senc"), "different depths")
}
