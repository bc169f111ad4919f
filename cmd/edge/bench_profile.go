package main

import (
	"cmp"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/stream/benchmark"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

type profileReport struct {
	Model  string        `json:"model"`
	Kernel string        `json:"kernel"`
	Frame  modelfmt.Size `json:"frame"`
	Total  time.Duration `json:"total_ns"`
	Nodes  []nodeTiming  `json:"nodes"`
}

type nodeTiming struct {
	Name         string        `json:"name"`
	Operator     string        `json:"operator"`
	Shape        [3]int        `json:"shape"`
	MultiplyAdds int64         `json:"multiply_adds"`
	Duration     time.Duration `json:"time_ns"`
}

func (c *benchCommand) printProfile(model *runtime.Model, options runtime.Options, frameSize modelfmt.Size) error {
	encoder, err := newEncoder(model, options)
	if err != nil {
		return err
	}
	defer encoder.Close()
	nodes, err := benchmark.Workload{FrameSize: cli.Size(frameSize).Point(), Duration: c.Time}.Profile(encoder, model.Channels())
	if err != nil {
		return cli.Usagef("%w", err)
	}
	report := profileReport{Model: c.Model, Kernel: encoder.Kernel(), Frame: frameSize}
	for _, node := range nodes {
		report.Total += node.Duration
		report.Nodes = append(report.Nodes, nodeTiming{
			Name: node.Name, Operator: node.Operator, Shape: [3]int{node.Shape.Rows, node.Shape.Columns, node.Shape.Units},
			MultiplyAdds: node.MultiplyAdds, Duration: node.Duration,
		})
	}
	if c.JSON {
		return printJSON(report)
	}
	return report.print()
}

func (r *profileReport) print() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s on the %s kernel, for a %v frame; the nodes' shortest times add up to %v\n\n",
		escape.Message(r.Model), r.Kernel, r.Frame, r.Total.Round(time.Microsecond))
	fmt.Fprintln(table, "operator\tshape\tmicroseconds\tpercent\tmultiply-adds/ns\tname")
	for _, n := range r.Nodes {
		throughput := "-"
		if n.MultiplyAdds > 0 {
			throughput = fmt.Sprintf("%.1f", float64(n.MultiplyAdds)/float64(max(n.Duration, 1)))
		}
		fmt.Fprintf(table, "%s\t%dx%dx%d\t%.1f\t%.1f\t%s\t%s\n", n.Operator, n.Shape[0], n.Shape[1], n.Shape[2],
			n.Duration.Seconds()*1e6, 100*float64(n.Duration)/float64(max(r.Total, 1)), throughput, cmp.Or(escape.Name(n.Name), "-"))
	}
	return table.Flush()
}
