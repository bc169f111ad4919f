// Command edge-train learns sparse encoders from images, and measures them.
package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
)

func main() { cli.Main(newRoot(cli.NotifyShutdown)) }

// newRoot returns the program. Training stops, and saves its state, when the context from interruptible ends.
func newRoot(interruptible func() context.Context) *cobra.Command {
	root := newTrain("edge-train", interruptible)
	root.AddCommand(newTrain("train", interruptible), newEvaluate())
	return root
}
