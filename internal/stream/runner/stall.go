package runner

import (
	"sync/atomic"
	"time"

	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/internal/stream/pipeline"
)

// stallTimeout is how long a write to a pipe may block after a shutdown request.
const stallTimeout = 3 * time.Second

// stallDetector is a sink that detects a blocked write. It does not embed sink, so that no method can bypass it.
type stallDetector struct {
	sink pipeline.Sink
	// sequence counts the starts and ends of writes, so it is odd during a write.
	sequence atomic.Uint32
}

func (d *stallDetector) WriteBlock(b *output.RowBlock) error {
	d.sequence.Add(1)
	defer d.sequence.Add(1)
	return d.sink.WriteBlock(b)
}

// waitForStall returns once one write has blocked for stallTimeout.
func (d *stallDetector) waitForStall() {
	for {
		before := d.sequence.Load()
		time.Sleep(stallTimeout)
		if before%2 == 1 && d.sequence.Load() == before {
			return
		}
	}
}
