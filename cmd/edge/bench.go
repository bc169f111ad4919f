package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"text/tabwriter"
	"time"

	"github.com/klauspost/cpuid/v2"
	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/stream/benchmark"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// The default batch has maxDefaultBatch patches, or fewer if they would hold more than maxDefaultBatchPixels.
const maxDefaultBatch, maxDefaultBatchPixels = 256, 1 << 18

var defaultFrameSize = modelfmt.Size{Width: 640, Height: 480}

type benchCommand struct {
	modelArgument
	featureFlags
	Size    cli.Size
	Batch   cli.Count
	Time    time.Duration
	Profile bool
	JSON    bool
}

func (c *benchCommand) Declare(flags cli.Flags) {
	c.Time = 300 * time.Millisecond
	c.modelArgument.Declare(flags)
	c.featureFlags.Declare(flags)
	flags.Add(&c.Size, "--size WxH", "Size of the frame (default: 640x480, or the only size that the model takes).")
	flags.Add(&c.Batch, "--batch N", "Patches in a batch (default: 256, or fewer for a model with a large input).")
	flags.Add(&c.Time, "--time DURATION", "Time to spend on each figure (default: 300ms).")
	flags.Add(&c.Profile, "--profile", "List each node's time for one frame, on one kernel.")
	flags.Add(&c.JSON, "--json", "Print JSON.")
}

func newBench() *cobra.Command {
	return cli.New(&benchCommand{}, &cobra.Command{
		Use:   "bench [MODEL]",
		Args:  cobra.MaximumNArgs(1),
		Short: "Time a model on each of this processor's kernels.",
		Long: `Time a model on each of this processor's kernels.

MODEL is a .senc file or a built-in model (default: natural). Each call on one patch is timed by
itself, and the median cost of reading the clock is subtracted. The batch and frame rates come from
the median call.`,
		Example: `  edge bench
  edge bench mobilenet.senc --profile --threads 1
  edge bench model.senc --threads 1 --stride 4 --pool max:8 --size 1280x720 --json`,
	})
}

type benchReport struct {
	Model     string             `json:"model"`
	Processor string             `json:"processor"`
	Threads   int                `json:"threads"`
	Batch     int                `json:"batch"`
	Frame     modelfmt.Size      `json:"frame"`
	ClockNS   time.Duration      `json:"clock_ns"`
	Kernels   []benchmark.Timing `json:"kernels"`
}

func (c *benchCommand) Run(args []string) error {
	if c.hasRegions() || c.Rotate != 0 {
		return cli.Usagef("edge bench times the encoder alone: leave out --rotate, and give at most one --crop, without a name")
	}
	model, err := c.open(args)
	if err != nil {
		return err
	}
	options, err := c.options()
	if err != nil {
		return err
	}
	spec := model.SharedSpec()
	if c.Profile {
		return c.printProfile(model, options, c.frameSize(spec))
	}
	patch := spec.MinInputSize()
	batchSize := cmp.Or(int(c.Batch), min(max(maxDefaultBatchPixels/patch.Width/patch.Height, 1), maxDefaultBatch))
	report := benchReport{
		Model: c.Model, Processor: cmp.Or(cpuid.CPU.BrandName, goruntime.GOARCH),
		Threads: cmp.Or(options.Threads, goruntime.GOMAXPROCS(0)), Batch: batchSize,
		Frame: c.frameSize(spec), ClockNS: benchmark.MeasureClockOverhead(c.Time),
	}
	kernels := runtime.Kernels()
	if c.Kernel != "" {
		kernels = []string{c.Kernel}
	}
	for _, options.Kernel = range kernels {
		timing, err := c.timeKernel(model, options, &report)
		if err != nil {
			return err
		}
		report.Kernels = append(report.Kernels, timing)
	}
	if c.JSON {
		return printJSON(report)
	}
	return report.print()
}

func (c *benchCommand) frameSize(spec *modelfmt.Model) modelfmt.Size {
	fixed := spec.InputSize
	if spec.Preprocessing.Resize != (modelfmt.Size{}) || !spec.Preprocessing.Crop.Empty() || c.Resize != (cli.Size{}) || len(c.Regions) > 0 {
		fixed = modelfmt.Size{}
	}
	return cmp.Or(modelfmt.Size(c.Size), fixed, defaultFrameSize)
}

func (c *benchCommand) timeKernel(model *runtime.Model, options runtime.Options, report *benchReport) (benchmark.Timing, error) {
	encoder, err := newEncoder(model, options)
	if err != nil {
		return benchmark.Timing{}, err
	}
	defer encoder.Close()
	workload := benchmark.Workload{FrameSize: cli.Size(report.Frame).Point(), BatchSize: report.Batch, Duration: c.Time, ClockOverhead: report.ClockNS}
	if _, err := encoder.Shape(workload.FrameSize); err != nil {
		return benchmark.Timing{}, cli.Usagef("%w", err)
	}
	timing, err := workload.Measure(encoder, model.Channels())
	if errors.Is(err, benchmark.ErrTooLarge) {
		err = cli.Usagef("%w: lower --batch or --size, or add --pool", err)
	}
	return timing, err
}

func (r *benchReport) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s on %s, %s; reading the clock costs %v, which is subtracted\n\n",
		escape.Message(r.Model), r.Processor, output.FormatCount(int64(r.Threads), "thread"), r.ClockNS)
	fmt.Fprintf(table, "kernel\tpatch p50\tpatch p99\tpatches/s in batches of %d\t%v frames/s\n", r.Batch, r.Frame)
	for _, k := range r.Kernels {
		fmt.Fprintf(table, "%s\t%v\t%v\t%.0f\t%.1f\n", k.Kernel, k.PatchP50, k.PatchP99, k.PatchesPerSecond, k.FramesPerSecond)
	}
	return table.Flush()
}
