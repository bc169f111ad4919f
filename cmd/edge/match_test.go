//go:build linux

package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"image"
	"image/draw"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/runtime"
)

type matchLine struct {
	File, Reference    string
	Frame, Row, Column int
	Score              float64
	CellScore          float64 `json:"cell_score"`
}

func (w *workspace) runMatch(arguments string) (lines []matchLine) {
	for text := range bytes.Lines(w.output("edge match --format jsonl " + arguments)) {
		var line matchLine
		require.NoError(w, json.Unmarshal(text, &line))
		lines = append(lines, line)
	}
	return lines
}

func TestMatchAgreesWithCosinesOfTheCodes(t *testing.T) {
	w := newWorkspace(t)
	original, marked := resizeToGray(t, noiseImage(64, 48, 2), image.Pt(320, 240)), resizeToGray(t, noiseImage(64, 48, 2), image.Pt(320, 240))
	draw.Draw(marked, image.Rect(205, 85, 235, 115), image.White, image.Point{}, draw.Src)
	w.writePNG("known/a.png", noiseImage(320, 240, 1))
	w.writePNG("known/b.png", original)
	w.writePNG("marked.png", marked)

	options := runtime.Options{Normalize: true, Pool: runtime.MeanPool, GridRows: 6, GridColumns: 8}
	cells := slices.Collect(slices.Chunk(reference.ToFloat64(encodeWithAPI(t, openBuiltin(t, "natural"), options, original, marked)), 200))
	var cosines []float64
	for i, cell := range cells[:48] {
		cosines = append(cosines, floats.Dot(cell, cells[48+i])/floats.Norm(cell, 2)/floats.Norm(cells[48+i], 2))
	}
	actual := w.runMatch("-r known marked.png")[0]
	assert.Equal(t, matchLine{"marked.png", "known/b.png", 0, 2, 5, actual.Score, actual.CellScore}, actual)
	assert.InDelta(t, stat.Mean(cosines, nil), actual.Score, 1e-5)
	assert.InDelta(t, floats.Min(cosines), actual.CellScore, 1e-5)

	// Without pooling, an image's codes arrive in several blocks.
	actual = w.runMatch("-r known marked.png --pool none")[0]
	assert.Equal(t, "known/b.png", actual.Reference)
	assert.True(t, image.Pt(4*actual.Column+6, 4*actual.Row+6).In(image.Rect(199, 79, 241, 121)), actual)
}

func TestMatchTakesAnySizeAndModel(t *testing.T) {
	w := newWorkspace(t)
	w.write("known/camera.png", readFile(t, fixture.Path(t, "photos/camera.png")))
	w.write("known/chelsea.png", readFile(t, fixture.Path(t, "photos/chelsea.png")))
	w.writePNG("small.png", resizeToGray(t, readImages(t, w.path("known/chelsea.png"))[0], image.Pt(200, 133)))
	for _, flags := range []string{"", "-m topographic", "-m digits", "--resize 24x24", "--grid 1x1"} {
		assert.Equal(t, "known/chelsea.png", w.runMatch("-r known small.png " + flags)[0].Reference, flags)
	}
	digits := w.runMatch("-r digits.gz digits.gz -m digits --resize 28x28")
	assert.Equal(t, "digits.gz#7", digits[7].Reference)
}

func TestMatchFormatsKeepNamesAsText(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("=a,\x1b.png", noiseImage(40, 30, 1))
	w.writePNG("b.png", noiseImage(40, 30, 1))
	text := string(w.output("edge match -r =a* b.png"))
	assert.Regexp(t, `^b.png\t0\t[^\t\x1b]+\t1.0000\t\d\t\d\t1.0000\n$`, text)

	w.output("edge match -r =a* b.png b.png -o out.csv")
	rows, err := csv.NewReader(bytes.NewReader(w.read("out.csv"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 3)
	assert.Equal(t, "file,frame,time,reference,score,row,column,cell_score", strings.Join(rows[0], ","))
	assert.Equal(t, `'=a,\x1b.png`, rows[1][3])
}

func TestMatchFlushesEachFrame(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("known/a.png", noiseImage(64, 48, 1))
	w.writePNG("known/b.png", noiseImage(64, 48, 2))
	p := w.start("edge match -q -r known - --raw gray --size 64x48")
	p.send(noiseImage(64, 48, 2).Pix)
	assert.Contains(t, p.readLine(p.stdout), "-\t0\tknown/b.png\t1.0000")
	p.signal(syscall.SIGHUP)
	assert.Contains(t, p.readLine(p.stderr), "keeping the old model")
	p.send(noiseImage(64, 48, 1).Pix)
	assert.Contains(t, p.readLine(p.stdout), "-\t1\tknown/a.png\t1.0000")
	require.NoError(t, p.stdin.Close())
	p.waitForExit(0)
}

func TestMatchRejectsBadArguments(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("known/a.png", noiseImage(40, 30, 1))
	w.writePNG("corrupt/a.png", noiseImage(40, 30, 1))
	w.write("corrupt/b.png", w.read("known/a.png")[:100])
	w.output("mkdir empty")
	for _, c := range []struct {
		status        int
		flags, reason string
	}{
		{2, "", "reference"},
		{1, "-r missing", "missing"},
		{1, "-r empty", "--reference"},
		{1, "-r corrupt", "b.png"},
		{2, "-r known -o out.npy", "edge encode"},
		{2, "-r known -o known/a.png", "also an input"},
	} {
		stdout, messages := w.run(c.status, "edge match digits.gz "+c.flags)
		assert.Empty(t, stdout)
		assert.Contains(t, messages, c.reason)
	}
}

func TestACoveredLensMatchesNoScene(t *testing.T) {
	w := newWorkspace(t)
	random := rand.New(rand.NewPCG(1, 2))
	writeFrame := func(name string, noise float64, getLevel func(x, y float64) float64) {
		img := image.NewGray(image.Rect(0, 0, 320, 240))
		for i := range img.Pix {
			img.Pix[i] = uint8(min(max(getLevel(float64(i%320)/320, float64(i/320)/240)+noise*random.NormFloat64(), 0), 255))
		}
		w.writePNG(name, img)
	}
	// Like a landscape in fog, this reference is a gradient with one edge.
	writeFrame("known/fog.png", 0, func(x, y float64) float64 { return 60 + 120*y + 40*math.Round(y+0.1*math.Sin(9*x)) })
	w.write("known/camera.png", readFile(t, fixture.Path(t, "photos/camera.png")))
	for _, noise := range []float64{0, 2, 25} {
		for _, level := range []float64{0, 128, 255} {
			writeFrame(fmt.Sprint("covered/flat-", level, "-", noise, ".png"), noise, func(_, _ float64) float64 { return level })
		}
		writeFrame(fmt.Sprint("covered/glow-", noise, ".png"), noise, func(x, y float64) float64 { return 90 * math.Exp(-8*((x-0.7)*(x-0.7)+y*y)) })
	}
	unrelated := w.runMatch("-r known " + fixture.Path(t, "photos/chelsea.png"))[0].Score
	covered := w.runMatch("-r known covered")
	require.Len(t, covered, 12)
	for _, line := range covered {
		assert.Less(t, line.Score, unrelated, line.File)
	}
	writeFrame("sky.png", 0, func(_, y float64) float64 { return 60 + 120*y })
	for _, line := range w.runMatch("-r sky.png covered/flat*") {
		assert.Less(t, line.Score, unrelated, line.File)
	}
	for _, line := range w.runMatch("-r known -r covered/flat-0-0.png known covered/flat-0-0.png") {
		assert.Equal(t, line.File, line.Reference)
		assert.InDelta(t, 1, line.Score, 1e-6)
	}
}
