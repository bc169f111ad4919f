package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/cli/progress"
	"github.com/sparsedge/sparsedge/internal/stream/match"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/internal/stream/runner"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

// matcherFlags are the flags that edge match and edge index share.
type matcherFlags struct {
	Model string
	featureFlags
	inputFlags
}

func (f *matcherFlags) Declare(flags cli.Flags) {
	f.Model = defaultModel
	flags.Add(&f.Model, "-m --model NAME|FILE", "A built-in model or a .senc file (default: natural).")
	f.featureFlags.Declare(flags)
	f.inputFlags.Declare(flags)
}

// matchSession is a model with its matcher and pipeline configuration.
type matchSession struct {
	*match.References
	model  *runtime.Model
	config pipeline.Config
}

func (f *matcherFlags) newSession(outputPath string) (*matchSession, error) {
	model, err := builtin.Resolve(f.Model)
	if err != nil {
		return nil, err
	}
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	s := &matchSession{model: model, config: f.newConfig(options, outputPath)}
	taskOptions := f.configureTask(&s.config)
	s.References, err = match.NewReferences(model, &s.config, taskOptions)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	s.BitDepth = int(f.BitDepth)
	return s, nil
}

func rejectReload(*runtime.Model) (bool, error) {
	return false, errors.New("the references' codes came from the old one; start the command again")
}

type matchCommand struct {
	Reference, Duplicates cli.Paths
	Top                   cli.Count
	MinScore              *float32
	lineFlags
	matcherFlags
}

func (c *matchCommand) Declare(flags cli.Flags) {
	c.Output = "-"
	flags.Add(&c.Reference, "-r --reference DIR|FILE", "The images to look among: a directory, an image file, or a file from edge index. May repeat.")
	flags.Add(&c.Top, "--top K", "Print the K nearest references, one on each line (default: 1).")
	flags.Add(&c.Duplicates, "--duplicates DIR|FILE", "List the groups of near-duplicates among these images, or in this index. May repeat.")
	flags.Add(&c.MinScore, "--min-score S", "The score from which two images are duplicates (default: 0.85 for an embedding, 0.97 for a grid).")
	c.declare(flags, "standard output")
	c.matcherFlags.Declare(flags)
}

func newMatch() *cobra.Command {
	return cli.New(&matchCommand{}, &cobra.Command{
		Use:   "match (--reference DIR|FILE INPUT... | --duplicates DIR)",
		Args:  cobra.ArbitraryArgs,
		Short: "Print the nearest reference images for each image or frame, or list near-duplicates.",
		Long: `Print the nearest reference images for each image or frame, or list near-duplicates.

An INPUT is an image, a directory, an IDX or .npy array, or a Y4M or MJPEG stream; - is standard input.
Each line holds the file, the frame, the reference and its score, then the row, column and score of
the cell that differs most. A score of 1 means the same.

A deep model compares whole images by their embeddings. With a sparse model, every image is
normalised and, unless the flags or the model say otherwise, taken as with --resize 320x240 --grid 6x8.

With --duplicates, each line holds a file, its group's number and its best score in that group.`,
		Example: `  edge match --reference rooms/ photo.jpg
  edge match --model embedder.senc --reference photos.sidx --top 5 query.jpg
  edge match --model embedder.senc --duplicates photos/
  edge match --reference good.png --grid 12x16 parts/ -o parts.csv
  ffmpeg -i /dev/video0 -f yuv4mpegpipe - | edge match --reference rooms/ - --drop-stale --format jsonl`,
	})
}

func (c *matchCommand) Run(args []string) error {
	c.Inputs = args
	if err := c.validateFlags(); err != nil {
		return err
	}
	s, err := c.newSession(c.Output)
	if err != nil {
		return err
	}
	defer s.Matcher.Close()
	// Nothing is printed while the references are encoded, so they have a progress bar even on a terminal.
	referenceConfig := s.config
	referenceConfig.NewProgressBar = c.newConfig(s.config.Options, "").NewProgressBar
	if len(c.Duplicates) > 0 {
		return c.listDuplicates(s, referenceConfig)
	}
	s.config.NewTask = func(*runtime.Model) (*pipeline.Task, error) { return s.NewSearchTask(cmp.Or(int(c.Top), 1)), nil }
	r, err := c.newRunner(c.Model, s.model, s.config)
	if err != nil {
		return err
	}
	r.ValidateReload = rejectReload
	// An input that shows a missing reference would be matched to another.
	failedCount, err := s.Read(c.Reference, s.model, referenceConfig)
	if failedCount > 0 {
		err = fmt.Errorf("%s could not be encoded, so nothing was matched", output.FormatCount(failedCount, "reference"))
	}
	if err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	return r.WriteOutput(c.Output, func() (runner.Destination, error) {
		file, err := c.createOutput(&c.inputFlags, append([]string{c.Model}, c.Reference...)...)
		return &match.ResultWriter{File: file, Format: c.Format}, err
	})
}

func (c *matchCommand) validateFlags() error {
	switch {
	case len(c.Duplicates) == 0 && (len(c.Reference) == 0 || len(c.Inputs) == 0):
		return cli.Usagef("expected --reference DIR and at least one INPUT, or --duplicates DIR")
	case len(c.Duplicates) == 0 && c.MinScore != nil:
		return cli.Usagef("--min-score applies only to --duplicates")
	case len(c.Duplicates) == 0:
		return nil
	case len(c.Reference) > 0 || len(c.Inputs) > 0 || c.Top != 0 || c.InputFlags != cli.InputFlags{BitDepth: c.BitDepth} || c.DropStale:
		return cli.Usagef("--duplicates takes no INPUT, --reference, --top or video flags: repeat it to add images")
	case c.MinScore != nil && !(*c.MinScore > 0 && *c.MinScore <= 1):
		return cli.Usagef("--min-score is %g; expected more than 0 and at most 1", *c.MinScore)
	}
	return c.rejectRegions("--duplicates")
}

func (c *matchCommand) listDuplicates(s *matchSession, config pipeline.Config) error {
	if err := runner.CheckReadable(c.Duplicates); err != nil {
		return err
	}
	file, err := c.createOutput(&c.inputFlags, slices.Concat([]string{c.Model}, c.Duplicates)...)
	if err != nil {
		return err
	}
	defer file.Abort()
	failedCount, err := s.Read(c.Duplicates, s.model, config)
	if err != nil {
		return fmt.Errorf("--duplicates: %w", err)
	}
	minScore := *cmp.Or(c.MinScore, new(s.Matcher.DuplicateScore()))
	var bar *progress.Bar
	const stepCount = 1000
	if !c.Quiet {
		bar = progress.New("comparing", stepCount)
	}
	doneSteps := int64(0)
	groups := s.Indexes[0].FindDuplicates(minScore, func(doneCount, pairCount int64) {
		steps := stepCount * doneCount / max(pairCount, 1)
		bar.Add(int(steps - doneSteps))
		doneSteps = steps
	})
	bar.Close()
	_, _ = file.Write(match.FormatDuplicates(groups, c.Format)) // Commit repeats the error.
	if err := file.Commit(); err != nil {
		return err
	}
	c.logf("found %s among %s, at scores from %g", output.FormatCount(int64(len(groups)), "group"), output.FormatCount(int64(s.Indexes[0].Len()), "image"), minScore)
	if failedCount > 0 {
		return fmt.Errorf("%s could not be encoded; the groups of the others are listed", output.FormatCount(failedCount, "image"))
	}
	return nil
}
