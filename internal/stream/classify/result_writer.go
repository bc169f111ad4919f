// Package classify runs a classifier in a pipeline, and writes and scores its predictions.
package classify

import (
	"cmp"
	"fmt"
	"image"
	"io"

	"github.com/sparsedge/sparsedge/internal/dataset"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// result holds one image's predictions, and the labels of the model that gave them.
type result struct {
	labels      []string
	predictions []task.Prediction
}

// NewTask returns the pipeline task whose results a ResultWriter takes.
func NewTask(model *runtime.Model, options task.Options) (*pipeline.Task, error) {
	classifier, err := task.NewClassifier(model, options)
	if err != nil {
		return nil, err
	}
	labels := classifier.Labels()
	process := func(img image.Image, _ int) (any, error) {
		predictions, err := classifier.Classify(img)
		return result{labels: labels, predictions: predictions}, err
	}
	return &pipeline.Task{Process: process, CheckSize: classifier.CheckSize, Close: classifier.Close}, nil
}

// ResultWriter takes a classifier's results. It writes each image's Top labels to File, if there is one, and
// scores them against GroundTruth, if there is one.
type ResultWriter struct {
	File        *output.File
	Lines       LineFormatter
	Top         int
	GroundTruth dataset.GroundTruth
	// Report gets the score on Commit.
	Report io.Writer

	confusion *ConfusionMatrix
}

// WriteBlock takes one image's result.
func (a *ResultWriter) WriteBlock(b *output.RowBlock) error {
	r := b.Result.(result)
	if a.GroundTruth != nil {
		if err := a.score(&b.Origin, r); err != nil {
			return err
		}
	}
	if a.File == nil {
		return nil
	}
	a.Lines.ColumnCount = cmp.Or(a.Lines.ColumnCount, min(a.Top, len(r.labels)))
	_, err := a.File.Write(a.Lines.Append(a.File.AvailableBuffer(), &b.Origin, r.predictions[:min(a.Top, len(r.predictions))]))
	if err == nil && b.Streamed() {
		err = a.File.EndFrame()
	}
	return err
}

func (a *ResultWriter) score(origin *output.Origin, r result) error {
	if a.confusion == nil {
		a.confusion = NewConfusionMatrix(r.labels)
	}
	expected, err := a.GroundTruth.GetLabel(a.confusion.imageCount, origin.File)
	if err != nil {
		return err
	}
	if err := a.confusion.Add(expected, r.predictions[0].Label); err != nil {
		return fmt.Errorf("%v: %w", origin, err)
	}
	return nil
}

// Commit completes the file and reports the score. It leaves the file uncommitted if the number of labels is wrong.
func (a *ResultWriter) Commit() error {
	if a.confusion != nil {
		if err := a.GroundTruth.CheckCount(a.confusion.imageCount); err != nil {
			return err
		}
	}
	if a.File != nil {
		if err := a.File.Commit(); err != nil {
			return err
		}
	}
	if a.confusion == nil {
		return nil
	}
	return a.confusion.Report(a.Report)
}

// Abort discards the file.
func (a *ResultWriter) Abort() {
	if a.File != nil {
		a.File.Abort()
	}
}
