//go:build linux

package main

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

const cameraCommand = "edge encode - --raw gray --size 32x24 --pool mean "

func cameraFrame(i int) *image.Gray { return noiseImage(32, 24, uint8(i)) }

func (p *process) readResult() jsonLine[float32] {
	return parseJSONLines[float32](p.t, []byte(p.readLine(p.stdout)))[0]
}

func TestEachFrameIsWrittenBeforeTheNextIsRead(t *testing.T) {
	w := newWorkspace(t)
	p := w.start("edge encode - --raw yuv420 --size 32x24 --row-bytes 64 --pool mean --format jsonl -o -")
	for i := range 5 {
		padded := bytes.Repeat([]byte{77}, 64*24*3/2)
		for y := range 24 {
			copy(padded[64*y:], cameraFrame(i).Pix[32*y:][:32])
		}
		before := time.Now().Unix()
		p.send(padded)
		line := p.readResult()
		assert.Equal(t, i, line.Frame)
		assert.GreaterOrEqual(t, line.Time, float64(before))
		assert.Equal(t, encodeWithAPI(t, openBuiltin(t, "natural"), meanPool, cameraFrame(i)), line.Codes)
	}
	require.NoError(t, p.stdin.Close())
	assert.Contains(t, p.waitForExit(0), "encoded 5 frames")
}

func TestRawFormatsAreNamedByByteOrder(t *testing.T) {
	w := newWorkspace(t)
	w.writeModel("m.senc", newPointwiseModel(modelfmt.Identity, 3, 1, 0, 0))
	w.write("pixel", []byte{255, 0, 0})
	for format, red := range map[string]float32{"rgb": 255, "bgr": 0} {
		stdout := w.output("edge encode pixel -m m.senc --size 1x1 -o - --raw " + format)
		assert.Equal(t, []float32{red}, readValues[float32](t, bytes.NewReader(stdout), len(stdout)/4))
	}
}

func TestEveryShutdownKeepsCompleteFrames(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, nil} {
		t.Run(fmt.Sprint(signal), func(t *testing.T) {
			w := newWorkspace(t)
			// The codes are large enough to pass the output's buffer, which shows that they have been written.
			p := w.start("edge encode - --raw gray --size 32x24 --stride 1 -o a.npy")
			p.send(slices.Concat(cameraFrame(0).Pix, cameraFrame(1).Pix, cameraFrame(2).Pix[:100]))
			p.waitUntil(func() bool { return p.readProcField("io", "wchar") > 2*13*21*800-64<<10 })
			if signal == nil {
				require.NoError(t, p.stdin.Close())
				assert.Contains(t, p.waitForExit(1), "inside this frame")
			} else {
				p.signal(signal)
				p.waitForExit(0)
			}
			_, actual := readNPY[float32](t, w.read("a.npy"))
			assert.True(t, slices.Equal(encodeWithAPI(t, openBuiltin(t, "natural"), runtime.Options{Stride: 1}, cameraFrame(0), cameraFrame(1)), actual))
		})
	}
}

func TestANewFileGrowsAndSurvivesSIGKILL(t *testing.T) {
	w := newWorkspace(t)
	p := w.start(cameraCommand + "-o a.jsonl")
	p.send(slices.Concat(cameraFrame(0).Pix, cameraFrame(1).Pix))
	p.waitUntil(func() bool {
		data, _ := os.ReadFile(w.path("a.jsonl"))
		return bytes.Count(data, []byte("\n")) == 2
	})
	p.signal(syscall.SIGKILL)
	p.waitForExit(-1)
	assert.Len(t, parseJSONLines[float32](t, w.read("a.jsonl")), 2)

	w.run(1, "trap '' XFSZ; ulimit -f 20; "+cameraCommand+"-o b.raw < /dev/zero")
	assert.Len(t, w.read("b.raw"), 20*512/800*800, "a full disk leaves whole frames")
}

func TestAClosedPipeEndsTheStream(t *testing.T) {
	p := newWorkspace(t).start(cameraCommand + "-q -o - < /dev/zero")
	_, err := p.stdout.Discard(800)
	require.NoError(t, err)
	require.NoError(t, p.closeStdout())
	assert.Empty(t, p.waitForExit(0))
}

func TestASignalEndsAStreamWhoseReaderHasStopped(t *testing.T) {
	p := newWorkspace(t).start("edge encode /dev/zero --raw gray --size 200x200 -o -")
	_, err := p.stdout.Discard(1)
	require.NoError(t, err)
	p.signal(syscall.SIGTERM)
	assert.Contains(t, p.waitForExit(1), "write to the output was blocked")
}

func TestAStreamThatCannotFitStopsAtOnce(t *testing.T) {
	_, messages := newWorkspace(t).run(1, cameraCommand+"-m digits -o - < /dev/zero")
	assert.Contains(t, messages, "the image is 32x24")
}

func TestAStreamThatChangesSizeKeepsItsEarlierFrames(t *testing.T) {
	w := newWorkspace(t)
	frame := func(side int) []byte {
		return append(fmt.Appendf(nil, "P5 %d %d 255\n", side, side), randomPixels(side*side)...)
	}
	w.write("frames", slices.Concat(frame(16), frame(16), frame(20)))
	_, messages := w.run(1, "cat frames | edge encode - -o codes.npy")
	assert.Contains(t, messages, "the frames before it are kept")
	shape, _ := readNPY[float32](t, w.read("codes.npy"))
	assert.Equal(t, []int{2, 2, 2, 200}, shape)
}

func TestACorruptFrameIsSkipped(t *testing.T) {
	w := newWorkspace(t)
	var whole bytes.Buffer
	require.NoError(t, jpeg.Encode(&whole, cameraFrame(0), nil))
	w.write("a.mjpeg", slices.Concat(whole.Bytes(), whole.Bytes()[:whole.Len()/2], whole.Bytes()))
	stdout, messages := w.run(1, "cat a.mjpeg | edge encode - --pool max --format jsonl -o -")
	assert.Contains(t, messages, "#1: corrupt frame")
	lines := parseJSONLines[float32](t, stdout)
	require.Len(t, lines, 2)
	assert.Equal(t, 2, lines[1].Frame)
	assert.Equal(t, lines[0].Codes, lines[1].Codes)

	w.run(1, "edge encode a.mjpeg -o a.npy; edge encode a.mjpeg -o a.npz")
	assert.Contains(t, string(w.read("a.npy.index.csv")), "\n1,a.mjpeg,2,")
	_, frameIndices := readNPY[int64](t, readArchiveMember(t, w.read("a.npz"), "frames"))
	assert.Equal(t, []int64{0, 2}, frameIndices)
	assert.Empty(t, w.glob("*partial*"))
}

func TestASlowReaderGetsTheNewestFrame(t *testing.T) {
	p := newWorkspace(t).start(cameraCommand + "--drop-stale --format jsonl -o -")
	// Far more than a pipe holds goes in while nothing is read.
	const frames = 1000
	for i := range frames {
		p.send(cameraFrame(i).Pix)
	}
	require.NoError(t, p.stdin.Close())
	p.waitUntilIdle()
	seen := 1
	for p.readResult().Frame != frames-1 {
		seen++
	}
	assert.Less(t, seen, 10)
	assert.Contains(t, p.waitForExit(0), fmt.Sprintf("; %d dropped", frames-seen))
}

func TestReload(t *testing.T) {
	w := newWorkspace(t)
	spec := openBuiltin(t, "strokes").Spec()
	first := w.writeModel("m.senc", spec)
	p := w.start(cameraCommand + "-m m.senc --format raw --threads 2 -o -")
	expect := func(model *runtime.Model) {
		t.Helper()
		p.send(cameraFrame(0).Pix)
		require.Equal(t, encodeWithAPI(t, model, meanPool, cameraFrame(0)), readValues[float32](t, p.stdout, 50))
	}
	reload := func(expectedMessage string) {
		t.Helper()
		p.signal(syscall.SIGHUP)
		require.Contains(t, p.readLine(p.stderr), expectedMessage)
	}
	expect(first)
	w.write("m.senc", w.read("m.senc")[:200])
	reload("keeping the old model")
	w.writeWrongAnswerModel("m.senc")
	reload("known answer")
	w.writeModel("m.senc", newPointwiseModel(modelfmt.Identity, 3, make([]float32, 3*50)...))
	reload("it reads 3 channels")
	w.writeModel("m.senc", openBuiltin(t, "natural").Spec())
	reload("it gives 1x1x200 codes and the output holds 1x1x50")
	expect(first)

	spec.Chain()[0].Biases[0]++
	second := w.writeModel("m.senc", spec)
	var baselinePeak int64
	for i := range 1000 {
		reload("reloaded")
		expect(second)
		if i == 300 {
			baselinePeak = p.readProcField("status", "VmHWM")
		}
	}
	assert.Less(t, p.readProcField("status", "VmHWM"), baselinePeak+4<<10, "KiB")
}

func TestReloadWhileAPipeAwaitsItsReader(t *testing.T) {
	w := newWorkspace(t)
	require.NoError(t, syscall.Mkfifo(w.path("out"), 0o600))
	p := w.start(cameraCommand + "-m strokes --format raw -o out")
	p.waitUntil(func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", p.Process.Pid))
		return slices.ContainsFunc(threads, func(path string) bool {
			waitingIn, _ := os.ReadFile(path)
			return slices.Contains([]string{"wait_for_partner", "fifo_open"}, string(waitingIn))
		})
	})
	p.signal(syscall.SIGHUP)
	require.Contains(t, p.readLine(p.stderr), "reloaded")
	p.send(cameraFrame(0).Pix)
	require.NoError(t, p.stdin.Close())
	assert.Len(t, w.read("out"), 50*4)
	p.waitForExit(0)
}

func TestAStalledPipeTakesNoProcessorTime(t *testing.T) {
	p := newWorkspace(t).start("edge encode - --raw gray --size 640x480 --pool mean --format jsonl -o -")
	p.send(noiseImage(640, 480, 0).Pix)
	p.readResult()
	p.waitUntilIdle()
}

func TestASignalLeavesStoredVideoUnfinished(t *testing.T) {
	w := newWorkspace(t)
	w.write("clip", nil)
	require.NoError(t, os.Truncate(w.path("clip"), 32*24<<20))
	interrupt := func() string {
		p := w.start("edge encode clip --raw gray --size 32x24 --pool mean -o a.npy")
		p.waitUntil(func() bool { return p.readProcField("io", "wchar") >= 64<<10 })
		p.signal(syscall.SIGINT)
		return p.waitForExit(1)
	}
	assert.Contains(t, interrupt(), "the frames so far are kept")
	shape, codes := readNPY[float32](t, w.read("a.npy"))
	assert.Len(t, codes, shape[0]*200)

	w.write("a.npy", []byte("earlier"))
	assert.Contains(t, interrupt(), "interrupted")
	assert.Equal(t, "earlier", string(w.read("a.npy")))
}
