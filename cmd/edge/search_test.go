//go:build linux

package main

import (
	"fmt"
	"image"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/task"
)

func TestTopRanksByTheCorrelationOfEmbeddings(t *testing.T) {
	w := newWorkspace(t)
	model, query := w.writeModel("m.senc", newGraphClassifier(1)), noiseImage(16, 16, 9)
	embed := func(img image.Image) []float64 {
		return reference.ToFloat64(encodeWithAPI(t, model, runtime.Options{Tensor: "embedding"}, img))
	}
	expectedScores := map[string]float64{}
	for seed := range uint8(4) {
		name := fmt.Sprintf("known/%d.png", seed)
		w.writePNG(name, noiseImage(16, 16, seed))
		expectedScores[name] = stat.Correlation(embed(query), embed(noiseImage(16, 16, seed)), nil)
	}
	w.writePNG("query.png", query)
	lines := w.runMatch("-m m.senc -r known query.png --top 9")
	require.Len(t, lines, 4)
	for rank, line := range lines {
		assert.InDelta(t, expectedScores[line.Reference], line.Score, 5e-4)
		assert.LessOrEqual(t, line.Score, lines[max(rank-1, 0)].Score)
	}

	w.output("edge index -m m.senc known/[01].png -o first.sidx && edge index -m m.senc known -o all")
	assert.Equal(t, lines[:3], w.runMatch("-m m.senc -r first.sidx -r known/2.png -r known/3.png query.png --top 3"))
	matcher, err := task.NewMatcher(openBuiltin(t, w.path("m.senc")), task.Options{})
	require.NoError(t, err)
	defer matcher.Close()
	index := matcher.NewIndex()
	require.NoError(t, index.Load(w.path("all")))
	matches, err := index.Match(query, 4)
	require.NoError(t, err)
	for rank, match := range matches {
		assert.Equal(t, task.Match{Reference: lines[rank].Reference, Score: float32(lines[rank].Score), CellScore: float32(lines[rank].CellScore)}, match)
	}
}

func TestIndexRejectsMismatchesAndLosesNothing(t *testing.T) {
	w := newWorkspace(t)
	w.writeModel("m.senc", newGraphClassifier(1))
	w.writeModel("other.senc", newGraphClassifier(2))
	w.writePNG("known/a.png", noiseImage(16, 16, 1))
	w.write("known/b.png", w.read("known/a.png")[:60])
	_, messages := w.run(1, "edge index -m m.senc known -o a.sidx")
	assert.Contains(t, messages, "b.png")
	assert.Equal(t, "known/a.png", w.runMatch("-m m.senc -r a.sidx known/a.png")[0].Reference)

	saved := w.read("a.sidx")
	w.write("short.sidx", saved[:len(saved)-9])
	for _, c := range []struct {
		status      int
		line, cause string
	}{
		{1, "match -m other.senc -r a.sidx known/a.png", "written with the model"},
		{1, "match -m m.senc --invert -r a.sidx known/a.png", `written with "--resize 16x16 --pool mean"`},
		{1, "match -m m.senc -r short.sidx known/a.png", "corrupt or truncated"},
		{1, "match -m m.senc -r a.sidx known/a.png --crop a=9x9+0+0", "holds one region"},
		{1, "index -m m.senc missing known/a.png -o a.sidx", "unchanged"},
		{2, "index -m m.senc known/a.png -o other.senc", "holds a .senc model"},
		{2, "match -m m.senc -r known/a.png known/a.png -o a.sidx", "holds an index"},
		{2, "match --duplicates known known/a.png", "takes no INPUT"},
		{2, "match --duplicates known --min-score 2", "at most 1"},
		{2, "match -r known known --min-score 0.5", "only to --duplicates"},
	} {
		stdout, messages := w.run(c.status, "edge "+c.line)
		assert.Empty(t, stdout)
		assert.Contains(t, messages, c.cause)
	}
	assert.Equal(t, saved, w.read("a.sidx"))
}

func TestDuplicatesListsGroups(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range []string{"camera", "chelsea"} {
		img := readImages(t, fixture.Path(t, "photos/"+name+".png"))[0]
		w.writePNG("in/"+name+".png", img)
		w.writePNG("in/small/"+name+".png", resizeToGray(t, img, img.Rect.Size().Mul(3).Div(4)))
	}
	w.writePNG("in/noise.png", noiseImage(64, 48, 1))
	text := w.output("edge match --duplicates in")
	assert.Regexp(t, `^in/camera.png\t1\t.*\nin/small/camera.png\t1\t.*\nin/chelsea.png\t2\t.*\nin/small/chelsea.png\t2\t0.9\d+\n$`, string(text))
	assert.Equal(t, text, w.output("edge index in -o in/all.sidx && edge match --duplicates in/all.sidx"))
	assert.Regexp(t, `^{"file":"in/camera.png","group":1,"score":0.9\d+}\n`, string(w.output("edge match --duplicates in --format jsonl")))
	assert.Equal(t, "file,group,score\n", string(w.output("edge match --duplicates in --min-score 1 --format csv")))

	w.write("in/broken.png", w.read("in/noise.png")[:60])
	stdout, messages := w.run(1, "edge match --duplicates in")
	assert.Equal(t, text, stdout)
	assert.Contains(t, messages, "broken.png")
}
