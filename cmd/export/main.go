// Command export, released as edge-export, turns a trained encoder into a .senc model.
package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/exporter"
	"github.com/sparsedge/sparsedge/internal/convert/modelfile"
	"github.com/sparsedge/sparsedge/internal/fileio/filekind"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func main() { cli.Main(newRoot(&command{})) }

func newRoot(export *command) *cobra.Command {
	return cli.New(export, &cobra.Command{
		Use:   "edge-export CHECKPOINT -o MODEL.senc",
		Args:  cobra.ExactArgs(1),
		Short: "Turn a trained encoder into a .senc model for edge.",
		Long: `Turn a trained encoder into a .senc model for edge. CHECKPOINT is a .safetensors, .npz, .npy,
.onnx or .tflite file.

For a multi-layer model, give --weight, --bias, --activation, --layout, --stride, --padding and --pool a value
for each layer, with commas between or by repeating the flag.`,
		Example: `  edge-export filters.safetensors -o filters.senc --calibrate photos/
  edge-export filters.npz -o filters.senc --mean patch --std 125 --activation logistic --stride 4
  edge-export autoencoder.onnx -o encoder.senc --output code --mean 0 --std 255 --calibrate images/
  edge-export mobilenet.tflite -o embedder.senc --calibrate photos/
  edge-export head.npz -o classifier.senc --on natural --stride 2 --pool max:3 --labels labels.txt`,
	})
}

type command struct {
	Out           string
	Name          string
	ListTensors   bool
	Source        exporter.Options
	Precision     precisionFlags
	Preprocessing cli.PreprocessingFlags
	ResizeMode    modelfmt.ResizeMode
}

func (c *command) Declare(flags cli.Flags) {
	flags.Add(&c.Out, "-o --out MODEL.senc", "The model to write.")
	flags.Add(&c.Name, "--name TEXT", "A name for edge info to show.")
	flags.Add(&c.Source.LabelsPath, "--labels FILE", "A text file that names each unit of the last layer, one a line.")
	flags.Add(&c.Source.On, "--on MODEL", "Put the checkpoint on top of this built-in model or .senc file, to which --stride, --pool and --grid then apply.")
	flags.Add((*cli.Paths)(&c.Source.Outputs), "--output NAME", "The tensor at which to cut an ONNX or TensorFlow Lite graph. May repeat.")
	flags.Add(&c.ListTensors, "--list-tensors", "Print the graph's tensors and write no model.")
	c.Precision.Declare(flags.Group("Precision"))
	declareInputFlags(flags.Group("The encoder's input, (pixel - mean) / std, unless the checkpoint states it"), &c.Source)
	declareLayerFlags(flags.Group("Layers"), &c.Source.Layers)
	flags = flags.Group("Preprocessing that the model applies to every image")
	c.Preprocessing.Declare(flags)
	flags.RegisterCompletions(flags.Add(&c.ResizeMode, "--resize-mode stretch|crop|pad|digit",
		"How an image of another size reaches the size of --resize or --input."), "stretch", "crop", "pad", "digit")
}

func (c *command) overridePreprocessing(preprocessing *modelfmt.Preprocessing) {
	c.Preprocessing.Apply(preprocessing)
	preprocessing.ResizeMode = cmp.Or(c.ResizeMode, preprocessing.ResizeMode)
}

// Run writes the model.
func (c *command) Run(args []string) error {
	c.Source.Path, c.Source.OverridePreprocessing, c.Source.Logf = args[0], c.overridePreprocessing, cli.Logf
	if c.ListTensors {
		return c.listTensors()
	}
	if err := c.validateOutputPath(); err != nil {
		return err
	}
	model, err := c.Source.Import()
	if err != nil {
		return asUsageError(err)
	}
	model.Name = c.Name
	model, report, err := c.Precision.apply(model, c.Source.On != "")
	if err != nil {
		return err
	}
	fileSize, err := modelfile.Write(c.Out, model)
	if err != nil {
		return err
	}
	cli.Logf("%s", formatSummary(c.Out, fileSize, model, report))
	return nil
}

// asUsageError marks an error in the flags as such, and returns any other unchanged.
func asUsageError(err error) error {
	if _, isUsageError := errors.AsType[checkpoint.SettingError](err); isUsageError {
		return cli.Usagef("%w", err)
	}
	return err
}

func (c *command) validateOutputPath() error {
	if c.Out == "" || c.Out == "-" {
		return cli.Usagef("give --out (-o) the name of the model file to write")
	}
	if err := output.NewInputs(false, c.Source.Path, c.Source.On).CheckOutput(c.Out, filekind.Model); err != nil {
		return cli.Usagef("%w", err)
	}
	return nil
}
