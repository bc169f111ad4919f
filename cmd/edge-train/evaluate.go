package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/imaging/plot"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/evaluate"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
)

func newEvaluate() *cobra.Command {
	return cli.New(&evaluateCommand{}, &cobra.Command{
		Use:     "evaluate CHECKPOINT DATA...",
		Args:    cobra.MinimumNArgs(2),
		Short:   "Measure a checkpoint on images.",
		Long:    `Measure a CHECKPOINT whose last layer is logistic on DATA, images that it was not trained on.`,
		Example: `  edge-train evaluate photos.safetensors other-photos/ --parts parts.png`,
	})
}

type evaluateCommand struct {
	Checkpoint string
	Data       []string
	Parts      string
	JSON       bool
	Threads    cli.Count

	Overrides  checkpointFlags
	Regression regressionFlags
	Input      cli.InputFlags
}

func (c *evaluateCommand) Declare(flags cli.Flags) {
	flags.Add(&c.Parts, "--parts FILE.png", "Draw inputs beside their reconstructions and parts.")
	flags.Add(&c.JSON, "--json", "Print the metrics as JSON.")
	flags.Add(&c.Threads, "--threads N", "Default: one for each core.")
	c.Overrides.Declare(flags.Group("For a checkpoint that does not state them, as for edge-export"))
	c.Regression.Declare(flags.Group("Logistic regression on the int8 codes"))
	c.Input.Declare(flags.Group("Input"))
}

type regressionFlags struct {
	Labels    string
	Fit       cli.Paths
	FitLabels string
}

func (f *regressionFlags) Declare(flags cli.Flags) {
	flags.Add(&f.Labels, "--labels FILE", "The labels of DATA: a file,label CSV, or a list as IDX, .npy or text.")
	flags.Add(&f.Fit, "--fit PATH", "Other images, to fit the regression on.")
	flags.Add(&f.FitLabels, "--fit-labels FILE", "The labels of the --fit images.")
	flags.MarkFlagsRequiredTogether("labels", "fit", "fit-labels")
}

type checkpointFlags struct {
	Mean       string
	Std        string
	Divide     string
	Activation string
	Patch      string
	Layout     string
}

func (f *checkpointFlags) Declare(flags cli.Flags) {
	flags.Add(&f.Mean, "--mean NUMBER|patch", "The value that was subtracted from the pixels.")
	flags.Add(&f.Std, "--std NUMBER", "The divisor that was applied after --mean.")
	flags.Add(&f.Divide, "--divide NUMBER", "The divisor that was applied before --mean.")
	flags.Add(&f.Activation, "--activation logistic", "The last layer's activation.")
	flags.Add(&f.Patch, "--patch HxW[xC]", "The patch of flat weights.")
	flags.Add(&f.Layout, "--layout ORDER", "The order of the weights' axes.")
}

func (f *checkpointFlags) loadLayer(path string) (*energy.Layer, error) {
	file, err := checkpoint.Read(path)
	if err != nil {
		return nil, err
	}
	s, err := file.Settings()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	last := &s.Layers[len(s.Layers)-1]
	s.Override(f.Mean, f.Std, f.Divide)
	last.Activation, last.Patch, last.Layout = cmp.Or(f.Activation, last.Activation), cmp.Or(f.Patch, last.Patch), cmp.Or(f.Layout, last.Layout)
	layer, err := energy.Load(file, s)
	if _, isSettingError := errors.AsType[checkpoint.SettingError](err); isSettingError {
		return nil, cli.Usagef("%s: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return layer, nil
}

func (c *evaluateCommand) Run(args []string) error {
	c.Checkpoint, c.Data = args[0], args[1:]
	layer, err := c.Overrides.loadLayer(c.Checkpoint)
	if err != nil {
		return err
	}
	if c.Parts != "" && layer.NoDecoder {
		return fmt.Errorf("%s has no array named decoder, so there are no parts to draw", c.Checkpoint)
	}
	if err := output.NewInputs(false, append([]string{c.Checkpoint}, c.Data...)...).CheckNotInput(c.Parts); err != nil {
		return cli.Usagef("%s is an input: give --parts another name", c.Parts)
	}
	if err := plot.CheckReplace(c.Parts); err != nil {
		return err
	}
	reader := newReader(withNetwork(c.Input.Options(), layer.Network))
	set, err := reader.SamplePatches(c.Data, layer.Network, 0, int(c.Threads))
	if err != nil {
		return err
	}
	set.Preprocess(layer.Input)
	if layer.NoDecoder {
		cli.Logf("the checkpoint has no array named decoder, so nothing is reconstructed")
	}
	executor := matrix.NewExecutor(int(c.Threads))
	metrics := evaluate.MeasureLayer(executor, layer, set)
	if c.Regression.Labels != "" {
		training := evaluate.LabeledInput{Paths: c.Regression.Fit, LabelPath: c.Regression.FitLabels}
		test := evaluate.LabeledInput{Paths: c.Data, LabelPath: c.Regression.Labels}
		metric, err := evaluate.MeasureRegression(layer.Network, reader, training, test, int(c.Threads))
		if err != nil {
			return err
		}
		metrics = append(metrics, metric)
	}
	if c.Parts != "" {
		if err := plot.Save(c.Parts, evaluate.DrawParts(executor, layer.Model, set, layer.Last().Patch)); err != nil {
			return err
		}
	}
	return writeMetrics(os.Stdout, metrics, c.JSON)
}
