package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/runtime"
)

type checkCommand struct{ modelArgument }

func newCheck() *cobra.Command {
	return cli.New(&checkCommand{}, &cobra.Command{
		Use:   "check [MODEL]",
		Args:  cobra.MaximumNArgs(1),
		Short: "Test this processor's kernels against a model's known answer.",
		Long: `Test this processor's kernels against a model's known answer.

MODEL is a .senc file or a built-in model (default: natural). Every model carries an input and the
codes that it must give. The fastest kernel is listed first.`,
		Example: `  edge check
  edge check model.senc`,
	})
}

func (c *checkCommand) Run(args []string) error {
	model, err := c.open(args)
	if err != nil {
		return err
	}
	var failures []error
	for _, kernel := range runtime.Kernels() {
		result := "ok"
		if err := model.Check(kernel); err != nil {
			result, failures = "FAILED", append(failures, err)
		}
		if _, err := fmt.Printf("%-7s %s\n", kernel, result); err != nil {
			return err
		}
	}
	return errors.Join(failures...)
}
