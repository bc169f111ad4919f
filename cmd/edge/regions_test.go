//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/draw"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/runtime/input"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// writeMeter saves an upside-down image of the first three test digits (7, 2 and 1) and a blank position, in dark ink.
func (w *workspace) writeMeter() *image.Gray {
	meter := image.NewGray(image.Rect(0, 0, 4*56, 56))
	for i, digit := range w.readDigits()[:3] {
		draw.Draw(meter, image.Rect(56*i, 0, 56*i+56, 56), resizeToGray(w.T, digit, image.Pt(56, 56)), image.Point{}, draw.Src)
	}
	for i, level := range meter.Pix {
		meter.Pix[i] = 230 - level/2
	}
	slices.Reverse(meter.Pix)
	w.writePNG("meter.png", meter)
	return meter
}

func TestClassifyGivesEachRegionItsResult(t *testing.T) {
	w := newWorkspace(t)
	meter := w.writeMeter()
	const flags = " --rotate 180 --crop a=56x56+0+0 --crop 56x56+56+0 --crop =c=56x56+112+0 --crop blank=56x56+168+0"
	assert.Regexp(t, `^meter.png\t0\ta\t7\t.*\nmeter.png\t0\t56x56\+56\+0\t2\t.*\nmeter.png\t0\t=c\t1\t.*\nmeter.png\t0\tblank\tunknown\t0.0000\n$`,
		string(w.output("edge classify meter.png"+flags)))
	assert.Regexp(t, `(?s)^file,frame,time,region,label,probability\nmeter.png,0,,a,7,.*,'=c,1,`, string(w.output("edge classify meter.png --format csv"+flags)))

	img, err := input.ReadImage(w.path("meter.png"))
	require.NoError(t, err)
	p := w.start("edge classify - --raw gray --size 224x56 --format jsonl" + flags)
	p.send(meter.Pix)
	for i := range 4 {
		var actual task.Prediction
		require.NoError(t, json.Unmarshal([]byte(p.readLine(p.stdout)), &actual))
		classifier, err := task.NewClassifier(openBuiltin(t, "recogniser"), task.Options{Rotate: 180, Crop: image.Rect(56*i, 0, 56*i+56, 56)})
		require.NoError(t, err)
		expected, err := classifier.Classify(img)
		classifier.Close()
		require.NoError(t, err)
		assert.Equal(t, expected[0], actual)
	}
	require.NoError(t, p.stdin.Close())
	assert.Contains(t, p.waitForExit(0), "encoded 1 frame on")
}

func TestRegionsGiveTheCodesAndMatchesOfSingleCrops(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("in/a.png", noiseImage(40, 30, 1))
	w.writePNG("in/b.png", noiseImage(40, 30, 2))
	spec := openBuiltin(t, "strokes").Spec()
	spec.Preprocessing.Crop = image.Rect(0, 0, 25, 25)
	w.writeModel("m.senc", spec)
	const common, both = " -m m.senc --rotate 7", " --crop left=12x10+1+2 --crop right=12x10+20+5"
	var expected []float32
	for _, name := range []string{"a", "b"} {
		for _, crop := range []string{"12x10+1+2", "12x10+20+5"} {
			_, codes := readNPY[float32](t, w.output(fmt.Sprintf("edge encode in/%s.png -o - --crop %s%s", name, crop, common)))
			expected = append(expected, codes...)
		}
	}
	w.output("edge encode in -o all.npy" + common + both + " && edge encode in -o all.npz" + common + both + " && edge encode in -o each/" + common + both)
	_, actual := readNPY[float32](t, w.read("all.npy"))
	assert.True(t, slices.Equal(expected, actual))
	assert.Equal(t, "image,file,frame,time,region\n0,in/a.png,0,,left\n1,in/a.png,0,,right\n2,in/b.png,0,,left\n3,in/b.png,0,,right\n", string(w.read("all.npy.index.csv")))
	_, actual = readNPY[float32](t, w.read("each/b.png.npy"))
	assert.True(t, slices.Equal(expected[len(expected)/2:], actual))
	archive, err := zip.OpenReader(w.path("all.npz"))
	require.NoError(t, err)
	defer archive.Close()
	regions, err := archive.Open("regions.npy")
	require.NoError(t, err)
	var data bytes.Buffer
	_, err = data.ReadFrom(regions)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(strings.ReplaceAll(data.String(), "\x00", ""), "\nleftrightleftright"))

	w.writePNG("query.png", noiseImage(40, 30, 3))
	assert.Equal(t, slices.Concat(w.runMatch("-r in query.png --top 2 --crop 12x10+1+2"+common), w.runMatch("-r in query.png --top 2 --crop 12x10+20+5"+common)),
		w.runMatch("-r in query.png --top 2"+common+both))
}

func TestInvalidRegionsAreRejected(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("a.png", noiseImage(40, 30, 1))
	stdout, messages := w.run(1, "edge encode a.png --format csv -o - --crop 20x20+0+0 --crop 20x20+21+0")
	assert.Empty(t, stdout)
	assert.Contains(t, messages, "40x30")
	for line, cause := range map[string]string{
		"classify a.png --crop a=9x9+0+0 --crop a=9x9+1+1":        `two regions have the name "a"`,
		"classify a.png --crop =9x9+0+0":                          "empty name",
		"classify a.png --rotate 361":                             "expected -360 to 360",
		"show a.png -o b.png --crop 20x20+0+0 --crop 20x20+1+1":   "one region",
		"index a.png -o b.sidx --crop 20x20+0+0 --crop 20x20+1+1": "one region",
		"bench --rotate 90":                                       "leave out --rotate",
	} {
		_, messages := w.run(2, "edge "+line)
		assert.Contains(t, messages, cause)
	}
}
