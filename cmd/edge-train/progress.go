package main

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/cli/progress"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/train/corpus"
)

// progressLineCount is the number of lines that replace the progress bar where there is no terminal.
const progressLineCount = 10

// trainingProgress is a loop.Observer that writes to standard error.
type trainingProgress struct {
	bar       *progress.Bar
	stepCount int
}

func (p *trainingProgress) StartTraining(firstStep, stepCount int) {
	p.bar, p.stepCount = progress.New("training", int64(stepCount-firstStep)), stepCount
	if firstStep > 0 {
		p.bar.Logf("resuming at step %d of %d", firstStep, stepCount)
	}
}

func (p *trainingProgress) FinishStep(step int, status string) {
	if p.bar != nil {
		p.bar.SetStatus("%s", status)
		p.bar.Add(1)
	} else if (p.stepCount-step-1)%max(p.stepCount/progressLineCount, 1) == 0 {
		cli.Logf("step %d of %d: %s", step+1, p.stepCount, status)
	}
}

// withNetwork returns options with Gray and PatchSize set for the first layer of net.
func withNetwork(options frames.Options, net *fold.Network) frames.Options {
	first := &net.Layers[0]
	options.Gray, options.PatchSize = first.Channels == 1, image.Pt(first.Patch.Width, first.Patch.Height)
	return options
}

// newReader returns a reader that applies options and shows a progress bar.
func newReader(options frames.Options) *corpus.Reader {
	return &corpus.Reader{
		Open: func(paths []string) (*frames.Source, error) {
			source, err := frames.Open(paths, options)
			if err != nil {
				return nil, cli.Usagef("%w", err)
			}
			return source, nil
		},
		NewProgress: func() corpus.Progress { return progress.New("reading images", 0) },
	}
}
