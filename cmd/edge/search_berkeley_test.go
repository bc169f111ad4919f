//go:build linux

package main

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/runtime/input"
)

var searchModel = flag.String("search-model", "", "the absolute path of a .senc encoder (default: export MediaPipe's embedder)")

// geometricChanges return the transform from an image of width x height to its copy, and the copy's size as a fraction.
var geometricChanges = map[string]func(width, height float64) (f64.Aff3, float64){
	"mirror":      func(width, _ float64) (f64.Aff3, float64) { return f64.Aff3{-1, 0, width, 0, 1, 0}, 1 },
	"corner crop": func(_, _ float64) (f64.Aff3, float64) { return f64.Aff3{1, 0, 0, 0, 1, 0}, 0.7 },
	"rotation": func(width, height float64) (f64.Aff3, float64) {
		sin, cos := math.Sincos(10 * math.Pi / 180)
		return f64.Aff3{cos, -sin, (width - cos*width + sin*height) / 2, sin, cos, (height - sin*width - cos*height) / 2}, 1
	},
}

func TestADeepEncoderFindsChangedBerkeleyImages(t *testing.T) {
	if testing.Short() {
		t.Skip("exports a model and encodes a whole test set")
	}
	directory, w, model := fixture.SharedPath(t, "bsds/test"), newWorkspace(t), *searchModel
	if model == "" {
		model = w.path("embedder.senc")
		messages, err := exec.CommandContext(t.Context(), "go", "run", "../export", "-o", model, "--calibrate", fixture.SharedPath(t, "flowers/train"),
			fixture.SharedPath(t, "models/mediapipe_mobilenet_v3_small_embedder_f32.tflite")).CombinedOutput()
		require.NoError(t, err, string(messages))
	}
	paths, err := filepath.Glob(filepath.Join(directory, "*.jpg"))
	require.NoError(t, err)
	require.Len(t, paths, 100)
	w.output(fmt.Sprintf("edge index -m %s %s -o known.sidx", model, directory))
	countCorrect := func(arguments string) (count int) {
		for _, line := range w.runMatch(arguments + " changed") {
			if filepath.Base(line.File) == filepath.Base(line.Reference) {
				count++
			}
		}
		return count
	}
	for name, change := range geometricChanges {
		var originals, copies []*image.RGBA
		for _, path := range paths {
			img, err := input.ReadImage(path)
			require.NoError(t, err)
			original := image.NewRGBA(img.Bounds())
			draw.Draw(original, original.Rect, img, image.Point{}, draw.Src)
			width, height := float64(original.Rect.Dx()), float64(original.Rect.Dy())
			transform, fraction := change(width, height)
			changed := image.NewRGBA(image.Rect(0, 0, int(fraction*width), int(fraction*height)))
			draw.ApproxBiLinear.Transform(changed, transform, original, original.Rect, draw.Src, nil)
			var data bytes.Buffer
			require.NoError(t, jpeg.Encode(&data, changed, &jpeg.Options{Quality: 90}))
			w.write("changed/"+filepath.Base(path), data.Bytes())
			originals, copies = append(originals, original), append(copies, changed)
		}
		correctCount := countCorrect("-r known.sidx -m " + model)
		assert.GreaterOrEqual(t, correctCount, 95, name)
		t.Logf("%s: %d", name, correctCount)
		if *withBaselines {
			describeThumbnail := func(img *image.RGBA) []float64 { return computeThumbnail(t, resizeToGray(t, img, img.Rect.Size())) }
			t.Logf("%s: natural %d, thumbnail %d, color histogram %d", name, countCorrect("-r "+directory),
				countNearestCorrect(originals, copies, describeThumbnail), countNearestCorrect(originals, copies, computeColorHistogram))
		}
	}
}

func countNearestCorrect(originals, copies []*image.RGBA, describe func(*image.RGBA) []float64) (count int) {
	var known [][]float64
	for _, img := range originals {
		known = append(known, describe(img))
	}
	for i, img := range copies {
		nearest, _ := findNearest(known, describe(img))
		if nearest == i {
			count++
		}
	}
	return count
}

// computeColorHistogram returns the square roots of the fractions in 8 x 8 x 6 bins of red, green and blue.
func computeColorHistogram(img *image.RGBA) []float64 {
	histogram := make([]float64, 8*8*6)
	for i := 0; i < len(img.Pix); i += 4 {
		histogram[(int(img.Pix[i])/32*8+int(img.Pix[i+1])/32)*6+int(img.Pix[i+2])*6/256]++
	}
	for i, count := range histogram {
		histogram[i] = math.Sqrt(count / float64(len(img.Pix)/4))
	}
	return histogram
}
