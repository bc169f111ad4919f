package runtime

import (
	"fmt"
	"image"
	"time"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// NodeProfile describes one node of the graph and the time that it takes.
type NodeProfile struct {
	// Name is the tensor's, and may be empty.
	Name, Operator string
	Shape          Shape
	MultiplyAdds   int64
	// Duration is the shortest of the runs.
	Duration time.Duration
}

// Profile encodes an image runCount times, and returns one element for each node that the encoder runs.
func (e *Encoder) Profile(img image.Image, runCount int) ([]NodeProfile, error) {
	if runCount < 1 {
		return nil, fmt.Errorf("runCount is %d; expected 1 or more", runCount)
	}
	if _, err := e.SetImage(img); err != nil {
		return nil, err
	}
	codes, err := e.allocateTensors(img.Bounds().Size())
	if err != nil {
		return nil, err
	}
	if err := e.acquire(); err != nil {
		return nil, err
	}
	defer e.release()
	x, profiles := e.executor, make([]NodeProfile, len(e.spec.Nodes))
	x.durations = make([]time.Duration, len(profiles))
	defer func() { x.durations = nil }()
	for run := range runCount {
		clear(x.durations)
		if err := e.encodeTensors(codes, img); err != nil {
			return nil, err
		}
		for index, duration := range x.durations {
			if run == 0 || duration < profiles[index].Duration {
				profiles[index].Duration = duration
			}
		}
	}
	for index, node := range e.spec.Nodes {
		p := &profiles[index]
		p.Name, p.Operator, p.Shape = node.Name, node.Operator.Opcode().String(), e.getShape(x.sizes, index)
		p.MultiplyAdds = countMultiplyAdds(&node, x.sizes, index)
	}
	return profiles[1:], nil
}

func countMultiplyAdds(node *modelfmt.Node, sizes []modelfmt.Size, index int) int64 {
	filter, size := node.Filter(), sizes[index]
	if filter == nil {
		return 0
	}
	if operator, ok := node.Operator.(*modelfmt.ConvPool); ok {
		rows, columns := operator.Axes()
		input := sizes[node.Inputs[0]]
		size = modelfmt.Size{Height: rows.ConvOutputLen(input.Height), Width: columns.ConvOutputLen(input.Width)}
	}
	return int64(size.Height) * int64(size.Width) * int64(filter.OutputChannels) * int64(filter.FilterLen())
}
