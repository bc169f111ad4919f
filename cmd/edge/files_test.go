//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

var meanPool = runtime.Options{Pool: runtime.MeanPool}

func TestDirectoryKeepsItsOrderAndSurvivesBadFiles(t *testing.T) {
	w := newWorkspace(t)
	var images []image.Image
	index := "image,file,frame,time\n"
	for i := range 20 {
		images = append(images, noiseImage(12+i%3*90, 40, uint8(i)))
		w.writePNG(fmt.Sprintf("in/%02d.png", i), images[i])
		index += fmt.Sprintf("%d,in/%02d.png,0,\n", i, i)
	}
	w.write("in/.DS_Store", []byte("junk"))
	w.write("in/05cut.png", w.read("in/05.png")[:90])
	w.writePNG("in/07tiny.png", noiseImage(5, 5, 0))

	_, messages := w.run(1, "edge encode in --pool mean -o in/table.npy")
	assert.Contains(t, messages, "in/05cut.png")
	assert.Contains(t, messages, "in/07tiny.png: the image is 5x5")
	assert.Contains(t, messages, "encoded 20 images to 1x1x200 codes on the ")
	_, actual := readNPY[float32](t, w.read("in/table.npy"))
	assert.Equal(t, encodeWithAPI(t, openBuiltin(t, "natural"), meanPool, images...), actual)
	assert.Equal(t, index, string(w.read("in/table.npy.index.csv")))

	_, messages = w.run(1, "edge encode in -o in/table.npy")
	assert.Contains(t, messages, "use --pool mean")
	_, kept := readNPY[float32](t, w.read("in/table.npy"))
	assert.Equal(t, actual, kept)

	w.output("edge encode in/03.png -o in/table.npy")
	assert.Equal(t, "image,file,frame,time\n0,in/03.png,0,\n", string(w.read("in/table.npy.index.csv")))
}

func TestEachInputGetsItsOwnFile(t *testing.T) {
	w := newWorkspace(t)
	names := []string{"a/x.png", "a/x.jpg", "a/deep/x.png", "b/x.png"}
	for i, name := range names {
		w.writePNG(name, noiseImage(20+4*i, 20, uint8(i)))
	}
	w.output("edge encode a b/x.png digits.gz -o out/")
	for i, name := range names {
		_, actual := readNPY[float32](t, w.read("out/"+name+".npy"))
		assert.Equal(t, encodeWithAPI(t, openBuiltin(t, "natural"), runtime.Options{}, noiseImage(20+4*i, 20, uint8(i))), actual)
	}
	shape, _ := readNPY[float32](t, w.read("out/digits.gz.npy"))
	assert.Equal(t, []int{100, 5, 5, 200}, shape)
	w.output("edge encode a -o a && edge encode a -o a && test -f a/x.png.npy && test ! -e a/x.png.npy.npy")
}

func TestNoInputIsOverwritten(t *testing.T) {
	w := newWorkspace(t)
	w.write("in/a", w.read("digits.gz"))
	w.write("in/a.npy", w.read("digits.gz"))
	w.writeModel("m.senc", openBuiltin(t, "strokes").Spec())
	require.NoError(t, os.Symlink("in/a.npy", w.path("link.npy")))
	for line, status := range map[string]int{
		"edge encode in/a.npy -o ./in/../in/a.npy":             2,
		"edge encode in/a.npy -o link.npy":                     2,
		"edge encode in -o in/a.npy":                           2,
		"edge encode - -o in/a.npy < in/a.npy":                 2,
		"edge encode in/a.npy -o - >> in/a.npy":                2,
		"edge encode in/a -m m.senc --format raw -o m.senc":    2,
		"edge show in/a -o in/a":                               2,
		"edge encode in/a.npy -o /dev/null --index in/a.npy":   1,
		"edge encode in -o in/":                                1,
		"edge encode in --raw gray --size 12x12 -o ./in/a.npy": 2,
	} {
		_, messages := w.run(status, line)
		assert.Contains(t, messages, "is also an input", line)
		assert.Equal(t, w.read("digits.gz"), w.read("in/a.npy"), line)
	}
}

func TestFailureLeavesTheOldOutputAndNothingElse(t *testing.T) {
	w := newWorkspace(t)
	w.write("old.npy", []byte("old"))
	w.write("old.npz", []byte("old"))
	w.output("edge info --json > not.senc && gzip -d < digits.gz > digits")
	before := w.listFiles()
	for line, cause := range map[string]string{
		"edge encode missing.png -o old.npy":                         "missing.png: no such file",
		"edge encode digits.gz -m not.senc -o old.npy":               "not a .senc model",
		"edge encode digits.gz -m natrual -o old.npy":                "are digits, natural",
		"edge encode digits.gz --stride 9 --grid 3x3 -o old.npy":     "smaller than",
		"edge encode digits.gz -o /dev/full":                         "no space left",
		"trap '' XFSZ; ulimit -f 100; edge encode digits -o old.npy": "file too large",
		"trap '' XFSZ; ulimit -f 100; edge encode digits -o old.npz": "file too large",
	} {
		_, messages := w.run(1, line)
		assert.Contains(t, messages, cause)
		assert.Less(t, strings.Count(messages, "\n"), 3, messages)
	}
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 1, syscall.SIGTERM: 1, syscall.SIGKILL: -1} {
		p := w.start("edge encode - -o old.npy --stride 1")
		p.send(w.read("digits")[:60_000])
		p.waitUntil(func() bool { return p.readProcField("io", "wchar") > 100_000 })
		p.signal(signal)
		p.waitForExit(status)
	}
	assert.Equal(t, "oldold", string(w.read("old.npy"))+string(w.read("old.npz")))
	assert.Equal(t, before, w.listFiles())
}

func TestAUsageErrorNamesItsCause(t *testing.T) {
	w := newWorkspace(t)
	for arguments, cause := range map[string]string{
		"":                                      "-o OUT",
		"-o a.npy --codes sparse":               "use .npz",
		"-o a.npz --codes sparse --pool mean":   "needs --threshold",
		"-o a.npz --codes sparse --pool mean:2": "needs --threshold",
		"-o a.npz --codes sparse --grid 2x2":    "needs --threshold",
		"-o a.txt":                              "states no format",
		"-o a.npy --format csv":                 "does not match",
		"-o a.npy --threshold 0.5":              "--codes sparse",
		"-o a.npy --kernel abacus":              "abacus",
		"-o a.npy --layer 2":                    "no layer 2",
		"-o a.npy --raw gray":                   "--size",
		"-o a.npy --background mauve":           "--background",
		"-o a.npy --pool max:2 --grid 2x2":      "--grid",
		"-o a.npy --raw rgb565 --size 16x16":    "rgb565",
	} {
		stdout, messages := w.run(2, "edge encode digits.gz "+arguments)
		assert.Contains(t, messages, cause)
		assert.Empty(t, stdout)
	}
	assert.Equal(t, []string{"digits.gz"}, w.listFiles())
}

func TestNamesStayText(t *testing.T) {
	w := newWorkspace(t)
	name := "=a,\"é\"\x1b.png"
	w.writePNG(name, noiseImage(12, 12, 0))
	assert.Contains(t, string(w.output("edge encode =* --format csv -o -")), "\n\"'=a,\"\"é\"\"\\x1b.png\",0,")
	assert.Equal(t, name, parseJSONLines[float32](t, w.output("edge encode =* --format jsonl -o -"))[0].File)
	files := readArchiveMember(t, w.output("edge encode =* digits.gz --pool max --format npz -o -"), "files")
	assert.Contains(t, string(files), "'<U11'")
	assert.Equal(t, name+"digits.gz\x00\x00", string(readValues[rune](t, bytes.NewReader(files[128:]), 22)))
	_, messages := w.run(1, "edge encode =* -m digits -o -")
	assert.Contains(t, messages, `\x1b.png`)
}

func TestTransparentPixelsLieOnTheBackground(t *testing.T) {
	w := newWorkspace(t)
	gray := noiseImage(20, 20, 0)
	ink := image.NewNRGBA(gray.Rect)
	for i, level := range gray.Pix {
		ink.SetNRGBA(i%20, i/20, color.NRGBA{A: 255 - level})
	}
	w.writePNG("ink.png", ink)
	for flags, seen := range map[string]image.Image{"": gray, "--background black": image.NewGray(gray.Rect)} {
		_, actual := readNPY[float32](t, w.output("edge encode ink.png -o - "+flags))
		assert.Equal(t, encodeWithAPI(t, openBuiltin(t, "natural"), runtime.Options{}, seen), actual)
	}
}

func TestUnpooledCodesAreNeverHeldWhole(t *testing.T) {
	w := newWorkspace(t)
	p := w.start("edge encode - --raw gray --size 800x600 -m strokes --threads 2 -o -")
	p.send(noiseImage(800, 600, 0).Pix)
	_, err := p.stdout.Discard(796 * 596 * 50 * 4)
	require.NoError(t, err)
	assert.Less(t, p.readProcField("status", "VmHWM"), int64(24<<10), "KiB, for 90 MiB of codes")
}

func TestInfoCheckAndBench(t *testing.T) {
	w := newWorkspace(t)
	assert.Regexp(t, `1 +int8 +50 +5x5 +1 +1x1 +none +logistic`, string(w.output("edge info strokes")))
	assert.Contains(t, string(w.output("edge check -m digits")), "go      ok")
	assert.Regexp(t, `^edge version \S+\n$`, string(w.output("edge --version")))
	assert.Contains(t, string(w.output("edge completion bash")), "__start_edge edge")
	assert.Contains(t, string(w.output("edge __complete encode --codes s")), "sparse\n")
	for _, line := range []string{"edge", "edge encoder", "edge completion tcsh", "edge encode -o x.npy", "edge info a b", "edge help nope", "edge help encode nope"} {
		w.run(2, line)
	}
	assert.Contains(t, string(w.output("edge help match")), "edge match --reference")
	assert.Contains(t, string(w.output("edge encode --help")), "edge encode photo.jpg")

	spec := openBuiltin(t, "strokes").Spec()
	spec.Preprocessing = modelfmt.Preprocessing{
		Crop: image.Rect(1, 2, 31, 22), Resize: modelfmt.Square(28), ResizeMode: modelfmt.ResizeDigit, Invert: true, Normalize: modelfmt.DefaultNormalization(),
	}
	w.writeModel("steps.senc", spec)
	assert.Contains(t, string(w.output("edge info steps.senc")), "crop 30x20+1+2, resize 28x28 (digit), invert, normalize (mean 128")

	w.writeWrongAnswerModel("wrong.senc")
	stdout, _ := w.run(1, "edge check wrong.senc")
	assert.Contains(t, string(stdout), "go      FAILED")

	var report benchReport
	require.NoError(t, json.Unmarshal(w.output("edge bench strokes --size 32x32 --time 1ms --json"), &report))
	last := report.Kernels[len(report.Kernels)-1]
	assert.Equal(t, "go", last.Kernel)
	assert.LessOrEqual(t, last.PatchP50, last.PatchP99)
	assert.Positive(t, last.FramesPerSecond)
}

func TestShow(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("a.png", noiseImage(40, 40, 0))
	for arguments, size := range map[string]image.Point{
		"--columns 10":        {382, 762},
		"--units 3,4":         {78, 40},
		"a.png --units 7":     {774, 388},
		"digits.gz -m digits": {782, 392},
	} {
		drawn, err := png.Decode(bytes.NewReader(w.output("edge show -o - " + arguments)))
		require.NoError(t, err)
		assert.Equal(t, size, drawn.Bounds().Size(), arguments)
	}
	w.run(2, "edge show --units 200 -o b.png")
}

func TestAMistypedCommandGetsASuggestion(t *testing.T) {
	_, messages := newWorkspace(t).run(2, "edge encde")
	assert.Contains(t, messages, "\n  encode\nRun")
}
