package evaluate

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/train/corpus"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/softmax"
	"github.com/sparsedge/sparsedge/quant"
	"github.com/sparsedge/sparsedge/runtime"
)

// The limits of a regression: the codes of one image, and of all images.
const (
	maxFeatureCount = 1 << 16
	maxCodeCount    = 1 << 29
)

// LabeledInput names images and their label file.
type LabeledInput struct {
	Paths     []string
	LabelPath string
}

// codeTable holds the uint8 codes of images, one row of featureCount for each.
type codeTable struct {
	encoder      *runtime.Encoder
	featureCount int
	codes        []uint8
}

func (t *codeTable) readFeatures(x []float32, imageIndex int) {
	for i, code := range t.codes[imageIndex*t.featureCount:][:t.featureCount] {
		x[i] = float32(code) / math.MaxUint8
	}
}

func (t *codeTable) add(img image.Image) error {
	shape, err := t.encoder.Shape(img.Bounds().Size())
	if err != nil {
		return err
	}
	t.featureCount = cmp.Or(t.featureCount, shape.Len())
	if shape.Len() != t.featureCount {
		return fmt.Errorf("it gives %d codes and the first image gave %d: a regression needs images of one size", shape.Len(), t.featureCount)
	}
	if t.featureCount > maxFeatureCount || len(t.codes) > maxCodeCount-t.featureCount {
		return fmt.Errorf("a regression takes at most %d codes for each image and %d in total: give fewer or smaller images, or a checkpoint that pools",
			maxFeatureCount, maxCodeCount)
	}
	t.codes = append(t.codes, make([]uint8, t.featureCount)...)
	return t.encoder.EncodeImageUint8(t.codes[len(t.codes)-t.featureCount:], img)
}

// MeasureRegression quantizes net as edge-export does, fits a logistic regression to the codes of training,
// and returns the fraction of test that it misclassifies.
func MeasureRegression(net *fold.Network, reader *corpus.Reader, training, test LabeledInput, threadCount int) (Metric, error) {
	encoder, err := newInt8Encoder(net, threadCount)
	if err != nil {
		return Metric{}, err
	}
	defer encoder.Close()
	table := codeTable{encoder: encoder}
	testLabels, err := reader.ReadLabeled(test.Paths, test.LabelPath, table.add)
	if err != nil {
		return Metric{}, err
	}
	trainingLabels, err := reader.ReadLabeled(training.Paths, training.LabelPath, table.add)
	if err != nil {
		return Metric{}, err
	}
	_, classes, err := dataset.EncodeLabels(slices.Concat(testLabels, trainingLabels))
	if err != nil {
		return Metric{}, err
	}
	testCount := len(testLabels)
	readTraining := func(x []float32, index int) { table.readFeatures(x, testCount+index) }
	classifier := softmax.Fit(matrix.NewExecutor(threadCount), table.featureCount, readTraining, classes[testCount:])
	var score dataset.Score
	x := make([]float32, table.featureCount)
	for index, class := range classes[:testCount] {
		table.readFeatures(x, index)
		score.Add(class, classifier.Classify(x))
	}
	return Metric{
		Name: "regression_error", Value: float64(score.ErrorCount) / float64(testCount), Unit: Fraction,
		Description: "of the images, by logistic regression on the int8 codes",
	}, nil
}

func newInt8Encoder(net *fold.Network, threadCount int) (*runtime.Encoder, error) {
	floatSpec, err := net.Model()
	if err != nil {
		return nil, err
	}
	spec, _, err := quant.Quantize(floatSpec, quant.Options{})
	if err != nil {
		return nil, err
	}
	model, err := runtime.New(spec)
	if err != nil {
		return nil, err
	}
	return model.NewEncoder(runtime.Options{Threads: threadCount})
}
