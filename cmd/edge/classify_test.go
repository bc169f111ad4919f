//go:build linux

package main

import (
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// newPointwiseModel returns a model of one pixel, with a unit for each channels weights.
func newPointwiseModel(activation modelfmt.Activation, channels int, weights ...float32) *modelfmt.Model {
	units := len(weights) / channels
	return &modelfmt.Model{Graph: modelfmt.NewChain(modelfmt.Conv{
		Type: modelfmt.Float32, OutputChannels: units, KernelSize: modelfmt.Square(1), InputChannels: channels, Stride: modelfmt.Square(1),
		Float32Weights: weights, Scales: slices.Repeat([]float32{1}, units), Biases: make([]float32, units), Activation: activation,
	})}
}

// writeBrightnessClassifier saves a classifier whose odds on "light" are exp((pixel - 100) / 50), and three images for it.
func (w *workspace) writeBrightnessClassifier(activation modelfmt.Activation) {
	spec := newPointwiseModel(activation, 1, 0, 0.02)
	spec.Chain()[0].Biases[1], spec.Labels = -2, []string{"=dark", "light"}
	w.writeModel("m.senc", spec)
	for name, level := range map[string]uint8{"in/=dark/a.png": 0, "in/light/b.png": 50, "in/light/c.png": 150} {
		w.writePNG(name, &image.Gray{Pix: []uint8{level}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)})
	}
}

func TestClassifyPrintsProbabilities(t *testing.T) {
	w := newWorkspace(t)
	for _, activation := range []modelfmt.Activation{modelfmt.Softmax, modelfmt.Identity} {
		w.writeBrightnessClassifier(activation)
		assert.Equal(t, "in/=dark/a.png\t0\t=dark\t0.8808\nin/light/b.png\t0\t=dark\t0.7311\nin/light/c.png\t0\tlight\t0.7311\n",
			string(w.output("edge classify -m m.senc in")))
	}
	assert.Regexp(t, `^file,frame,time,label,probability,label2,probability2\nin/light/c.png,0,,light,0.731\d+,'=dark,0.268\d+\n$`,
		string(w.output("edge classify -m m.senc in/light/c.png --top 5 -o a.csv && cat a.csv")))

	p := w.start("edge classify -m m.senc - --raw gray --size 1x1 --format jsonl --top 2")
	p.send([]byte{200})
	assert.Regexp(t, `^{"file":"-","frame":0,"time":[\d.]+,"label":"light","probability":0.880\d+,"others":\[{"label":"=dark","probability":0.119\d+}\]}\n$`,
		p.readLine(p.stdout))
}

func TestClassifyScores(t *testing.T) {
	w := newWorkspace(t)
	w.writeBrightnessClassifier(modelfmt.Softmax)
	const expected = `error rate 33.33% (1 of 3)

  truth \ answer  =dark  light
           =dark      1      0
           light      1      1
`
	w.write("labels.txt", []byte("\ufeff=dark\r\nlight\r\nlight\r\n"))
	assert.Equal(t, expected, string(w.output("edge classify -m m.senc in --folder-labels")))
	assert.Equal(t, expected, string(w.output("edge classify -m m.senc in --labels labels.txt")))

	w.writeModel("unnamed.senc", newPointwiseModel(modelfmt.Identity, 1, 0, 1))
	w.write("labels.idx", []byte{0, 0, 8, 1, 0, 0, 0, 2, 1, 0})
	assert.Contains(t, string(w.output("edge classify -m unnamed.senc in/light --labels labels.idx")), "50.00% (1 of 2)")
	assert.Contains(t, string(w.output("cat labels.idx | edge classify -m unnamed.senc in/light --labels /dev/stdin")), "50.00% (1 of 2)")
	w.run(2, "edge classify -m m.senc in --folder-labels --labels labels.txt")

	for arguments, cause := range map[string]string{
		"in/=dark --labels labels.txt": "3 labels for 1 images",
		"in in --labels labels.txt":    "labels end before",
		"in --labels labels.idx":       `no class "1"`,
		"digits.gz":                    "28 rows and 28 columns of predictions",
	} {
		stdout, messages := w.run(1, "edge classify -m m.senc "+arguments)
		assert.Contains(t, messages, cause)
		assert.Empty(t, stdout)
	}
	_, messages := w.run(2, "edge classify -m natural in")
	assert.Contains(t, messages, "features, not classes")
}

func TestLayerGivesAnInnerLayersCodes(t *testing.T) {
	w := newWorkspace(t)
	spec := openBuiltin(t, "strokes").Spec()
	spec.AppendLayer(newPointwiseModel(modelfmt.Identity, 50, make([]float32, 100)...).GetLayer(0))
	w.writeModel("layers.senc", spec)
	_, actual := readNPY[float32](t, w.output("edge encode digits.gz -m layers.senc --layer 1 -o -"))
	assert.True(t, slices.Equal(encodeWithAPI(t, openBuiltin(t, "strokes"), runtime.Options{}, w.readDigits()...), actual))
	for flags, cause := range map[string]string{"--stride 2": "a multi-layer model", "--codes uint8": "within [0, 1]"} {
		_, messages := w.run(2, "edge encode digits.gz -m layers.senc -o - "+flags)
		assert.Contains(t, messages, cause)
	}
}

func TestDigitAllowsForAModelsFrameSteps(t *testing.T) {
	w := newWorkspace(t)
	w.writeBrightnessClassifier(modelfmt.Softmax)
	meter, err := modelfmt.ReadFile(w.path("m.senc"))
	require.NoError(t, err)
	meter.GetLayer(0).Pool = modelfmt.Pool{Kind: modelfmt.MeanPool, AdaptiveSize: modelfmt.Square(1)}
	classify := func(status int, frame modelfmt.Preprocessing) string {
		meter.Preprocessing = frame
		w.writeModel("m.senc", meter)
		stdout, messages := w.run(status, "edge classify -q -m m.senc --digit digits.gz")
		return string(stdout) + messages
	}
	assert.Equal(t, classify(0, modelfmt.Preprocessing{}), classify(0, modelfmt.Preprocessing{Invert: true}))
	assert.Contains(t, classify(2, modelfmt.Preprocessing{Crop: image.Rect(0, 0, 20, 20)}), "records a crop")
}
