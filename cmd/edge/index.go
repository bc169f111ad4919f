package main

import (
	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
	"github.com/sparsedge/sparsedge/internal/stream/match"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/runner"
)

type indexCommand struct {
	Output string
	matcherFlags
}

func (c *indexCommand) Declare(flags cli.Flags) {
	flags.Require(&c.Output, "-o --output FILE", "The index to write, such as photos.sidx.")
	c.matcherFlags.Declare(flags)
}

func newIndex() *cobra.Command {
	return cli.New(&indexCommand{}, &cobra.Command{
		Use:   "index INPUT... -o FILE",
		Args:  cobra.MinimumNArgs(1),
		Short: "Encode reference images once, for edge match.",
		Long: `Encode reference images once, for edge match.

An INPUT is an image, a directory, an IDX or .npy array, or a Y4M or MJPEG stream; - is standard input.
The file records the model and the image and code flags, and edge match rejects it with any others.`,
		Example: `  edge index photos/ --model embedder.senc -o photos.sidx
  edge match --model embedder.senc --reference photos.sidx --top 5 query.jpg`,
	})
}

func (c *indexCommand) Run(args []string) error {
	c.Inputs = args
	if err := c.rejectRegions("edge index"); err != nil {
		return err
	}
	if err := rejectTerminal(c.Output); err != nil {
		return err
	}
	s, err := c.newSession(c.Output)
	if err != nil {
		return err
	}
	defer s.Matcher.Close()
	s.config.NewTask = s.NewDescribeTask
	r, err := c.newRunner(c.Model, s.model, s.config)
	if err != nil {
		return err
	}
	r.ValidateReload = rejectReload
	return r.WriteOutput(c.Output, func() (runner.Destination, error) {
		if err := c.newInputSet(c.Model).CheckOutput(c.Output, filekind.Index); err != nil {
			return nil, cli.Usagef("%w", err)
		}
		file, err := output.Create(c.Output, c.fileOptions())
		return &match.IndexWriter{References: s.References, File: file}, err
	})
}
