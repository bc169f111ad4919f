package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/internal/stream/runner"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// defaultThreshold is the minimum magnitude of a sparse code.
const defaultThreshold = 0.1

type encodeCommand struct {
	Output string
	Model  string
	Format output.Format
	Index  string
	featureFlags
	Codes     output.Codes
	Threshold *float32
	inputFlags
}

func (c *encodeCommand) Declare(flags cli.Flags) {
	c.Model, c.Codes = defaultModel, "float32"
	flags.Require(&c.Output, "-o --output OUT", "A file; DIR/ for a file for each input; or - for standard output.")
	flags.Add(&c.Model, "-m --model NAME|FILE", "A built-in model or a .senc file (default: natural).")
	cli.Choice(flags, &c.Format, "--format FORMAT", "npy, npz, csv, jsonl, raw or records (default: by the output's extension; without one, raw for streams and npy for files).", "npy", "npz", "csv", "jsonl", "raw", "records")
	flags.Add(&c.Index, "--index FILE.csv", "List which image each index of the output holds.")
	c.featureFlags.Declare(flags)
	cli.Choice(flags.Group("Code flags"), &c.Codes, "--codes FORM", "float32 (the default); uint8, which is round(255 * code); or sparse.", "float32", "uint8", "sparse")
	flags.Group("Code flags").Add(&c.Threshold, "--threshold T", "The minimum magnitude of a sparse code, after pooling (default: 0.1; required after mean pooling).")
	c.inputFlags.Declare(flags)
}

func newEncode() *cobra.Command {
	return cli.New(&encodeCommand{}, &cobra.Command{
		Use:   "encode INPUT... -o OUT",
		Args:  cobra.MinimumNArgs(1),
		Short: "Turn images, directories and camera streams into codes.",
		Long: `Turn images, directories and camera streams into codes.

An INPUT is an image, a directory, an IDX or .npy array, or a Y4M or MJPEG stream; - is standard input.
Dense codes are [images, rows, columns, units]. A stream ends cleanly on SIGINT or SIGTERM, and
SIGHUP reloads its model.`,
		Example: `  edge encode photo.jpg -o codes.npy
  edge encode photos/ --pool mean -o table.csv
  edge encode photos/ --codes sparse -o codes/
  edge encode t10k-images-idx3-ubyte.gz --model digits -o digits.npz
  ffmpeg -i clip.mp4 -f yuv4mpegpipe - | edge encode - --grid 3x4 -o clip.jsonl
  rpicam-vid -n -t 0 --flush --width 640 --height 480 --codec yuv420 -o - |
    edge encode - --raw yuv420 --size 640x480 --drop-stale --normalize frame --pool max:8 -o - | ./reader`,
	})
}

func (c *encodeCommand) Run(args []string) error {
	c.Inputs = args
	config, err := c.buildConfig()
	if err != nil {
		return err
	}
	format, err := c.resolveFormat()
	if err != nil {
		return err
	}
	model, err := builtin.Resolve(c.Model)
	if err != nil {
		return err
	}
	if err := c.validateModel(model, config.Options); err != nil {
		return cli.Usagef("%w", err)
	}
	r, err := c.newRunner(c.Model, model, config)
	if err != nil {
		return err
	}
	r.ValidateReload = func(next *runtime.Model) (bool, error) {
		return !format.StatesShapes(), c.validateModel(next, config.Options)
	}
	return r.WriteOutput(c.Output, func() (runner.Destination, error) { return c.openOutput(format) })
}

func (c *encodeCommand) buildConfig() (pipeline.Config, error) {
	options, err := c.options()
	config := c.newConfig(options, c.Output)
	config.Codes, config.Threshold = c.Codes, defaultThreshold
	config.Rotate, config.Regions = c.Rotate, c.listRegions()
	if c.Threshold != nil {
		config.Threshold = *c.Threshold
		if c.Codes != output.Sparse || !(config.Threshold >= 0) {
			return config, cli.Usagef("--threshold is %g with --codes %s; expected a non-negative number and --codes sparse", config.Threshold, c.Codes)
		}
	}
	return config, err
}

// validateModel rejects flags that would give wrong codes with this model.
func (c *encodeCommand) validateModel(model *runtime.Model, options runtime.Options) error {
	spec := model.SharedSpec()
	if c.Codes == output.Sparse && c.Threshold == nil && pipeline.EndsInMeanPool(spec, options) {
		return fmt.Errorf("--codes sparse needs --threshold after mean pooling, because most means are below the default of %g: "+
			"give a lower one, such as --threshold 0.01, or use --pool max", defaultThreshold)
	}
	if len(spec.Labels) > 0 && options.Layer == 0 && options.Tensor == "" {
		// The codes are a classifier's probabilities, so its restrictions apply.
		classifier, err := task.NewClassifier(model, task.Options{Options: options})
		if err != nil {
			return err
		}
		classifier.Close()
	}
	return nil
}

func (c *encodeCommand) isDirectoryOutput() bool {
	info, err := os.Stat(c.Output)
	return c.Output != "-" && (err == nil && info.IsDir() || os.IsPathSeparator(c.Output[len(c.Output)-1]))
}

// resolveFormat returns the output's format, or "" if the first image is to decide it.
func (c *encodeCommand) resolveFormat() (output.Format, error) {
	if c.Output == "" {
		return "", cli.Usagef("-o is empty: name a file, a directory or -")
	}
	named := output.FormatOf(c.Output)
	if c.isDirectoryOutput() {
		named = ""
	}
	format := cmp.Or(c.Format, named)
	switch {
	case named != "" && named != format && named != output.Raw:
		return "", cli.Usagef("--format %s does not match the name %s: change one of them", format, c.Output)
	case format == output.NPY && c.Codes == output.Sparse:
		return "", cli.Usagef("a .npy file cannot hold sparse codes: use .npz")
	case format == "" && c.isDirectoryOutput():
		return output.ArrayFormat(c.Codes), nil
	case format == "" && !runner.IsPipe(c.Output) && filepath.Dir(c.Output) != "/dev":
		return "", cli.Usagef("the name %s states no format: end it in .npy, .npz, .csv, .jsonl, .raw or .records, "+
			"add --format, or end it in / for a directory", c.Output)
	case !format.Text():
		return format, rejectTerminal(c.Output)
	}
	return format, nil
}

func (c *encodeCommand) openOutput(format output.Format) (runner.Destination, error) {
	inputs := c.newInputSet(c.Model)
	if c.isDirectoryOutput() {
		if c.Index != "" || slices.Contains(c.Inputs, "-") {
			return nil, cli.Usagef("a directory of outputs is named after input files, so it takes neither --index nor -: give -o a file")
		}
		return output.NewDirectoryWriter(c.Output, format, c.Codes, c.Inputs, inputs, c.fileOptions())
	}
	if err := inputs.CheckOutput(c.Output, format.Kinds()...); err != nil {
		return nil, cli.Usagef("%w", err)
	}
	table, err := output.NewTable(c.Output, format, c.Codes, c.fileOptions())
	if err != nil {
		return nil, err
	}
	if err := table.AddIndex(c.Index, inputs); err != nil {
		table.Abort()
		return nil, err
	}
	return table, nil
}

func (f *inputFlags) fileOptions() output.FileOptions {
	return output.FileOptions{WaitForReader: f.DropStale, Logf: f.logf, LogErrorf: cli.Logf}
}
