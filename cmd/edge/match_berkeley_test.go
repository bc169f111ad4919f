//go:build linux

package main

import (
	"flag"
	"fmt"
	"image"
	"image/draw"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
)

var withBaselines = flag.Bool("baselines", false, "measure the whole table of docs/results.md")

// A perturbation describes how an image is changed, in addition to sensor noise of 8 levels.
type perturbation struct {
	name string
	// left and right are the brightness at the two edges. shift is a fraction of the width and the height.
	left, right, shift float64
	paste              bool
	// minCorrect is the number of the 100 images that must be found.
	minCorrect int
}

var perturbations = []perturbation{
	{name: "dim", left: 0.4, right: 0.4, minCorrect: 100},
	{name: "lit from one side", left: 0.1, right: 1, minCorrect: 88},
	{name: "dim, moved 3%", left: 0.4, right: 0.4, shift: 0.03, minCorrect: 98},
	{name: "dim, moved 6%", left: 0.4, right: 0.4, shift: 0.06, minCorrect: 93},
	{name: "dim, pasted", left: 0.4, right: 0.4, paste: true, minCorrect: 87},
}

func TestMatchFindsBerkeleyImagesAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("encodes a whole test set")
	}
	directory := fixture.SharedPath(t, "bsds/test")
	w, images := newWorkspace(t), readImages(t, directory)
	require.Len(t, images, 100)
	selfMatches := w.runMatch("-r " + directory + " " + directory)
	for _, r := range perturbations {
		perturbed, pasted := r.apply(images)
		for i, img := range perturbed {
			w.write(fmt.Sprintf("again/%03d.pgm", i), append(fmt.Appendf(nil, "P5 %d %d 255\n", img.Rect.Dx(), img.Rect.Dy()), img.Pix...))
		}
		lines := w.runMatch("-r " + directory + " again")
		// countCorrect counts the right references and, where a piece was pasted, requires the cell to touch it too.
		countCorrect := func(predict func(i int) (right bool, cell int)) (count int) {
			for i, img := range perturbed {
				right, cell := predict(i)
				size, x, y := img.Rect.Size(), cell%8, cell/8
				if right && (!r.paste || pasted[i].Overlaps(image.Rect(x*size.X/8, y*size.Y/6, (x+1)*size.X/8, (y+1)*size.Y/6))) {
					count++
				}
			}
			return count
		}
		correctCount := countCorrect(func(i int) (bool, int) {
			return lines[i].Reference == selfMatches[i].File, lines[i].Row*8 + lines[i].Column
		})
		assert.GreaterOrEqual(t, correctCount, r.minCorrect, r.name)
		if !*withBaselines {
			continue
		}
		baseline := func(describe func(*testing.T, *image.Gray) []float64) int {
			var known [][]float64
			for _, img := range images {
				known = append(known, describe(t, img))
			}
			return countCorrect(func(i int) (bool, int) {
				nearest, cell := findNearest(known, describe(t, perturbed[i]))
				return nearest == i, cell
			})
		}
		var scores, cellScores []float64
		for _, line := range lines {
			scores, cellScores = append(scores, line.Score), append(cellScores, line.CellScore)
		}
		slices.Sort(scores)
		slices.Sort(cellScores)
		t.Logf("%s: edge match %d, thumbnail %d, LBP %d; median score %.3f, and of the worst cell %.3f",
			r.name, correctCount, baseline(computeThumbnail), baseline(computeLBP), scores[50], cellScores[50])
	}
}

func (r perturbation) apply(images []*image.Gray) (perturbed []*image.Gray, pasted []image.Rectangle) {
	random := rand.New(rand.NewPCG(1, 2))
	for i, original := range images {
		size, img := original.Rect.Size(), image.NewGray(original.Rect)
		scene := &image.Gray{Pix: slices.Clone(original.Pix), Stride: size.X, Rect: original.Rect}
		if r.paste {
			pasted = append(pasted, image.Rect(0, 0, 24, 24).Add(image.Pt(random.IntN(size.X-24), random.IntN(size.Y-24))))
			draw.Draw(scene, pasted[i], images[(i+1)%len(images)], image.Pt(150, 150), draw.Src)
		}
		for j := range img.Pix {
			x, y := j%size.X, j/size.X
			level := scene.GrayAt(min(x+int(r.shift*float64(size.X)), size.X-1), min(y+int(r.shift*float64(size.Y)), size.Y-1)).Y
			gain := r.left + (r.right-r.left)*float64(x)/float64(size.X)
			img.Pix[j] = uint8(min(max(math.Round(gain*float64(level)+8*random.NormFloat64()), 0), 255))
		}
		perturbed = append(perturbed, img)
	}
	return perturbed, pasted
}

func readImages(t *testing.T, path string) (images []*image.Gray) {
	require.NoError(t, frames.ForEach([]string{path}, func(_ string, img image.Image) error {
		images = append(images, resizeToGray(t, img, img.Bounds().Size()))
		return nil
	}))
	return images
}

func resizeToGray(t *testing.T, img image.Image, size image.Point) *image.Gray {
	plane, err := (&pixels.Converter{Channels: 1, Resize: size}).Plane(img)
	require.NoError(t, err)
	gray := image.NewGray(image.Rectangle{Max: size})
	for y := range size.Y {
		copy(gray.Pix[y*size.X:][:size.X], plane.Pix[y*plane.Stride:])
	}
	return gray
}

// findNearest takes descriptions that are 6 x 8 cells, one after another, and gives the cell that differs most too.
func findNearest(known [][]float64, description []float64) (nearest, cell int) {
	var whole, cells []float64
	for _, other := range known {
		whole = append(whole, floats.Distance(description, other, 2))
	}
	nearest, width := floats.MinIdx(whole), len(description)/48
	for first := 0; first < len(description); first += width {
		cells = append(cells, floats.Distance(description[first:][:width], known[nearest][first:][:width], 2))
	}
	return nearest, floats.MaxIdx(cells)
}

// computeThumbnail is 32 x 24 pixels with a mean of 0 and a standard deviation of 1.
func computeThumbnail(t *testing.T, img *image.Gray) []float64 {
	levels, description := reference.ToFloat64(resizeToGray(t, img, image.Pt(32, 24)).Pix), make([]float64, 32*24)
	mean, std := stat.MeanStdDev(levels, nil)
	for i, level := range levels {
		x, y := i%32, i/32
		description[(y/4*8+x/4)*16+y%4*4+x%4] = (level - mean) / std
	}
	return description
}

// computeLBP is the square root of each cell's histogram of uniform 8-neighbour LBP. It works at 80 x 60,
// since noise decides most patterns at full size.
func computeLBP(t *testing.T, img *image.Gray) []float64 {
	levels, counts := resizeToGray(t, img, image.Pt(80, 60)).Pix, make([]float64, 48*256)
	for y := 1; y < 59; y++ {
		for x := 1; x < 79; x++ {
			var pattern uint8
			for bit, step := range [8]int{-81, -80, -79, 1, 81, 80, 79, -1} {
				if levels[y*80+x+step] >= levels[y*80+x] {
					pattern |= 1 << bit
				}
			}
			if bits.OnesCount8(pattern^bits.RotateLeft8(pattern, 1)) > 2 {
				pattern = 0b01010101 // All patterns that are not uniform share a bin.
			}
			counts[(y/10*8+x/10)*256+int(pattern)]++
		}
	}
	for i, count := range counts {
		counts[i] = math.Sqrt(count)
	}
	return counts
}
