package main

import (
	"cmp"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
	"github.com/sparsedge/sparsedge/internal/stream/output"
)

// lineFlags say where and how a command writes its line for each image.
type lineFlags struct {
	Output string
	Format output.Format
}

func (f *lineFlags) declare(flags cli.Flags, defaultOutput string) {
	flags.Add(&f.Output, "-o --output OUT", "Where each image's line goes (default: "+defaultOutput+").")
	cli.Choice(flags, &f.Format, "--format FORMAT", "text, csv or jsonl (default: by the output's extension, or text).", "text", "csv", "jsonl")
}

// createOutput resolves f.Format and creates the file, which may be neither an input nor one of the others.
func (f *lineFlags) createOutput(inputs *inputFlags, others ...string) (*output.File, error) {
	f.Format = cmp.Or(f.Format, output.FormatOf(f.Output), "text")
	if !f.Format.Text() && f.Format != "text" {
		return nil, cli.Usagef("results are written as text, .csv or .jsonl: use edge encode for codes or probabilities as %s", f.Format)
	}
	if err := inputs.newInputSet(others...).CheckOutput(f.Output, filekind.Table); err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return output.Create(f.Output, inputs.fileOptions())
}
