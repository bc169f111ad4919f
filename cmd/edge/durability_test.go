//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (w *workspace) glob(pattern string) (names []string) {
	paths, err := filepath.Glob(w.path(pattern))
	require.NoError(w, err)
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

// waitForFile returns the name of a file that matches pattern and contains text, once there is one.
func (w *workspace) waitForFile(p *process, pattern, text string) (name string) {
	p.waitUntil(func() bool {
		return slices.ContainsFunc(w.glob(pattern), func(candidate string) bool {
			data, _ := os.ReadFile(w.path(candidate))
			name = candidate
			return bytes.Contains(data, []byte(text))
		})
	})
	return name
}

func TestSIGKILLKeepsEveryFinishedFrame(t *testing.T) {
	for name, c := range map[string]struct{ output, old, pattern string }{
		"new npy":      {output: "a.npy", pattern: "a.npy"},
		"existing npy": {output: "a.npy", old: "old", pattern: "a.partial-*.npy"},
		"new npz":      {output: "a.npz", pattern: "a.partial-*.npy"},
		"existing npz": {output: "a.npz", old: "old", pattern: "a.partial-*.npy"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			if c.old != "" {
				w.write(c.output, []byte(c.old))
			}
			p := w.start(cameraCommand + "-o " + c.output)
			p.send(slices.Concat(cameraFrame(0).Pix, cameraFrame(1).Pix, cameraFrame(2).Pix))
			kept := w.waitForFile(p, c.pattern, "'shape': (3,")
			p.signal(syscall.SIGKILL)
			p.waitForExit(-1)
			expected := encodeWithAPI(t, openBuiltin(t, "natural"), meanPool, cameraFrame(0), cameraFrame(1), cameraFrame(2))
			_, actual := readNPY[float32](t, w.read(kept))
			assert.Equal(t, expected, actual)
			if c.old != "" {
				assert.Equal(t, c.old, string(w.read(c.output)))
			}

			// A later run completes, leaves no partial file of its own, and keeps the earlier one.
			w.write("frame", cameraFrame(0).Pix)
			before := w.glob("*partial*")
			data := w.output("cat frame frame | " + cameraCommand + "-o " + c.output + " && cat " + c.output)
			if strings.HasSuffix(c.output, ".npz") {
				data = readArchiveMember(t, data, "codes")
			}
			_, actual = readNPY[float32](t, data)
			assert.Equal(t, slices.Repeat(expected[:200], 2), actual)
			assert.Equal(t, before, w.glob("*partial*"))
		})
	}
}

func TestAFullDiskKeepsEveryFinishedFrame(t *testing.T) {
	const limit, frameBytes = 20 * 512, 200 * 4
	for output, headerBytes := range map[string]int{"a.npy": 128, "a.npz": 128, "a.raw": 0} {
		t.Run(output, func(t *testing.T) {
			w := newWorkspace(t)
			w.write(output, []byte("old"))
			_, messages := w.run(1, "trap '' XFSZ; ulimit -f 20; "+cameraCommand+"-q -o "+output+" < /dev/zero")
			kept := w.glob("a.partial-*")
			require.Len(t, kept, 1)
			assert.Contains(t, messages, "the finished frames are in "+kept[0])
			frameCount := (limit - headerBytes) / frameBytes
			assert.Len(t, w.read(kept[0]), headerBytes+frameCount*frameBytes)
			if headerBytes > 0 {
				shape, _ := readNPY[float32](t, w.read(kept[0]))
				assert.Equal(t, frameCount, shape[0])
			}
			assert.Equal(t, "old", string(w.read(output)))
		})
	}
}

func TestASparseArchiveHasAJournalOfRecords(t *testing.T) {
	w := newWorkspace(t)
	const flags = "--codes sparse --threshold 0.01 "
	w.write("frame", cameraFrame(0).Pix)
	expected := w.output(cameraCommand + flags + "--format raw -o - < frame")
	p := w.start(cameraCommand + flags + "-o a.npz")
	p.send(cameraFrame(0).Pix)
	w.waitForFile(p, "a.partial-*.records", string(expected))
	require.NoError(t, p.stdin.Close())
	p.waitForExit(0)
	assert.Equal(t, []string{"a.npz"}, w.glob("a.*"))
}

func TestTheIndexOfAStreamSurvivesSIGKILL(t *testing.T) {
	w := newWorkspace(t)
	w.write("a.npy", []byte("old"))
	p := w.start(cameraCommand + "-o a.npy --index index.csv")
	p.send(slices.Concat(cameraFrame(0).Pix, cameraFrame(1).Pix))
	w.waitForFile(p, "index.partial-*.csv", "\n1,-,1,")
	assert.NoFileExists(t, w.path("index.csv"))
}

func TestNoFileOfAnotherKindIsOverwritten(t *testing.T) {
	w := newWorkspace(t)
	w.writePNG("b.png", noiseImage(28, 28, 0))
	for _, name := range []string{"a.png", "a", "a.npy", "out/b.png.npy", "a.raw.index.csv"} {
		w.write(name, w.read("b.png"))
	}
	for line, status := range map[string]int{
		"edge classify -o a.png digits.gz":         2,
		"edge match -r b.png -o a.png b.png":       2,
		"edge encode b.png --format raw -o a":      2,
		"edge encode b.png -o a.npy":               2,
		"edge encode b.png -o c.npy --index a.png": 1,
		"edge encode b.png -o a.raw":               1,
		"edge encode b.png -o out/":                1,
	} {
		_, messages := w.run(status, line)
		assert.Contains(t, messages, "holds a PNG image", line)
	}
	w.output("for f in a.png a a.npy out/b.png.npy a.raw.index.csv; do cmp b.png $f || exit 1; done")
	w.run(2, "edge show -o a.png b.png")
	w.run(2, "cp digits.gz c && edge show -o c")
	for _, line := range []string{"edge classify digits.gz -o results", "edge encode b.png --format raw -o codes.dat", "edge show -o filters"} {
		w.output(line + " && " + line)
	}
}

func TestAMistakeLeavesAnExistingOutput(t *testing.T) {
	w := newWorkspace(t)
	w.write("old.csv", []byte("old"))
	w.write("labels.txt", bytes.Repeat([]byte("1\n"), 101))
	for line, cause := range map[string]string{
		"edge encode digits.gz mistyped.png --pool mean": "mistyped.png",
		"mkdir empty && edge classify digits.gz empty":   "gave no images",
		"edge classify digits.gz mistyped.png":           "mistyped.png",
		"edge match -r digits.gz digits.gz mistyped/":    "mistyped/",
		"edge classify digits.gz --labels labels.txt":    "101 labels",
	} {
		_, messages := w.run(1, line+" -o old.csv")
		assert.Contains(t, messages, cause)
		assert.Equal(t, "old", string(w.read("old.csv")), line)
	}
}

func TestDifferentNamesStayDifferent(t *testing.T) {
	w := newWorkspace(t)
	names := []string{"'=a", "=a", "a\n", "a\r\n", `a\x0a`, `caf\xe9`, "caf\xe8", "caf\xe9", "caf\ufffd"}
	for _, name := range names {
		w.write("in/"+name, fmt.Appendf(nil, "P5 12 12 255\n%s", randomPixels(144)))
	}
	countDistinct := func(fields []string) int { return len(slices.Compact(slices.Sorted(slices.Values(fields)))) }
	listFirstFields := func(line, separator string) (fields []string) {
		for text := range strings.Lines(string(w.output("cd in && " + line))) {
			field, _, _ := strings.Cut(text, separator)
			fields = append(fields, field)
		}
		return fields
	}
	assert.Equal(t, len(names), countDistinct(listFirstFields("edge encode * --format csv -o -", ",")[1:]), "csv")
	assert.Equal(t, len(names), countDistinct(listFirstFields("edge match -r . *", "\t")), "text")

	var fields []string
	for _, line := range parseJSONLines[float32](t, w.output("edge encode in --format jsonl -o -")) {
		fields = append(fields, line.File)
	}
	assert.Equal(t, len(names), countDistinct(fields), "jsonl")
	assert.Contains(t, fields, `in/caf\xe9`)

	files := readArchiveMember(t, w.output("edge encode in --format npz -o -"), "files")[128:]
	fields = nil
	for field := range slices.Chunk(files, len(files)/len(names)) {
		fields = append(fields, string(field))
	}
	assert.Equal(t, len(names), countDistinct(fields), "npz")
}
