package runner

import (
	"fmt"
	"time"

	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
	"github.com/sparsedge/sparsedge/runtime"
)

func formatSummary(stats pipeline.Stats, dropStale bool) string {
	text := formatImageCount(stats, stats.Encoded)
	if stats.Shape != (runtime.Shape{}) {
		text += " to " + output.DescribeShape(stats.Shape) + " codes"
	}
	text += fmt.Sprintf(" on the %s kernel in %v (%.1f a second, with reading and writing)",
		stats.Kernel, stats.Elapsed.Round(10*time.Microsecond), float64(stats.Encoded)/max(stats.Elapsed, 1).Seconds())
	if dropStale {
		text += fmt.Sprintf("; %d dropped", stats.Dropped)
	}
	return "encoded " + text
}

func formatImageCount(stats pipeline.Stats, count int64) string {
	if stats.Streamed {
		return output.FormatCount(count, "frame")
	}
	return output.FormatCount(count, "image")
}
