// Package match runs a matcher in a pipeline: it collects references, and writes matches and duplicates.
package match

import (
	"errors"
	"fmt"
	"image"

	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// References holds an index for each region of a pipeline, or one for the whole image.
// As a sink, it adds the results of NewDescribeTask.
type References struct {
	// BitDepth is --bit-depth, the one input flag that also applies to reference images.
	BitDepth int
	Matcher  *task.Matcher
	Indexes  []*task.Index
}

// NewReferences returns empty indexes for the regions of config. The caller closes the Matcher.
func NewReferences(model *runtime.Model, config *pipeline.Config, options task.Options) (*References, error) {
	model, err := config.AdaptModel(model)
	if err != nil {
		return nil, err
	}
	matcher, err := task.NewMatcher(model, options)
	if err != nil {
		return nil, err
	}
	r := &References{Matcher: matcher}
	for range max(len(config.Regions), 1) {
		r.Indexes = append(r.Indexes, matcher.NewIndex())
	}
	return r, nil
}

// NewDescribeTask is a pipeline.Config.NewTask that encodes references. It always uses the matcher's model.
func (r *References) NewDescribeTask(*runtime.Model) (*pipeline.Task, error) {
	return &pipeline.Task{Process: func(img image.Image, _ int) (any, error) { return r.Matcher.Describe(img) }}, nil
}

// NewSearchTask returns a task that gives the top matches of each region, among the same region of the references.
func (r *References) NewSearchTask(top int) *pipeline.Task {
	return &pipeline.Task{Process: func(img image.Image, regionIndex int) (any, error) { return r.Indexes[regionIndex].Match(img, top) }}
}

// WriteBlock adds one reference.
func (r *References) WriteBlock(b *output.RowBlock) error {
	origin := output.Origin{File: b.File, Frame: b.Frame}
	if err := r.Indexes[b.RegionIndex].AddDescriptor(origin.String(), b.Result.(*task.Descriptor)); err != nil {
		return fmt.Errorf("%v: %w", &b.Origin, err)
	}
	return nil
}

// Read adds the images and the index files in paths, in order. It returns the number of images that could not be
// encoded, which config.LogErrorf has named.
func (r *References) Read(paths []string, model *runtime.Model, config pipeline.Config) (failedCount int64, err error) {
	config.NewTask = r.NewDescribeTask
	for len(paths) > 0 && err == nil {
		imagePathCount := 0
		for imagePathCount < len(paths) && !filekind.Holds(paths[imagePathCount], filekind.Index) {
			imagePathCount++
		}
		switch {
		case imagePathCount > 0:
			var stats pipeline.Stats
			stats, err = r.readImages(paths[:imagePathCount], model, config)
			failedCount += stats.Failed
		case len(config.Regions) > 0:
			err = fmt.Errorf("%s is an index, which holds one region of each image: give the images instead, or one --crop without a name", paths[0])
		default:
			err = r.Indexes[0].Load(paths[0])
		}
		paths = paths[max(imagePathCount, 1):]
	}
	if err == nil && r.Indexes[0].Len() == 0 {
		err = errors.New("there is no image to compare with")
	}
	return failedCount, err
}

func (r *References) readImages(paths []string, model *runtime.Model, config pipeline.Config) (pipeline.Stats, error) {
	source, err := frames.Open(paths, frames.Options{BitDepth: r.BitDepth}.WithModel(model.SharedSpec()))
	if err != nil {
		return pipeline.Stats{}, err
	}
	p, err := pipeline.New(model, config)
	if err != nil {
		return pipeline.Stats{}, err
	}
	return p.Run(source, r)
}

// IndexWriter collects references, and writes them to File on Commit.
type IndexWriter struct {
	*References
	File *output.File
}

// Commit writes the index and completes the file.
func (w *IndexWriter) Commit() error {
	if err := w.Indexes[0].Write(w.File); err != nil {
		return err
	}
	return w.File.Commit()
}

// Abort discards the file.
func (w *IndexWriter) Abort() { w.File.Abort() }
