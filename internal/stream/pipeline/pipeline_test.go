package pipeline

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

type sinkFunc func(*output.RowBlock) error

func (f sinkFunc) WriteBlock(b *output.RowBlock) error { return f(b) }

const side, testImageCount = 6, 600

// runPipeline passes count random images through several workers, as a stream or as an array.
func runPipeline(t *testing.T, stream, drop bool, sink func(p *Pipeline, b *output.RowBlock, expected []float32) error) (Stats, error) {
	model, err := builtin.Open("strokes")
	require.NoError(t, err)
	encoder, err := model.NewEncoder(runtime.Options{})
	require.NoError(t, err)
	defer encoder.Close()
	pixels := make([]uint8, testImageCount*side*side)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels)

	options := frames.Options{Raw: "gray", Size: image.Pt(side, side), Stdin: bytes.NewReader(pixels)}
	if !stream {
		header, _ := binary.Append(nil, binary.BigEndian, []uint32{0x803, testImageCount, side, side})
		options = frames.Options{Stdin: bytes.NewReader(slices.Concat(header, pixels))}
	}
	source, err := frames.Open([]string{"-"}, options)
	require.NoError(t, err)
	p, err := New(model, Config{Options: runtime.Options{Threads: 4}, Codes: output.Float32, DropStale: drop, OnStream: context.Background})
	require.NoError(t, err)
	return p.Run(source, sinkFunc(func(b *output.RowBlock) error {
		expected := make([]float32, b.Shape.Len())
		require.NoError(t, encoder.EncodeImage(expected, &image.Gray{Pix: pixels[b.Frame*side*side:], Stride: side, Rect: image.Rect(0, 0, side, side)}))
		return sink(p, b, expected)
	}))
}

func TestFramesKeepTheirOrderAndTheirCodes(t *testing.T) {
	for _, c := range []struct{ stream, drop bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		last := int64(-1)
		stats, err := runPipeline(t, c.stream, c.drop, func(p *Pipeline, b *output.RowBlock, expected []float32) error {
			require.Greater(t, b.Frame, last)
			require.Equal(t, expected, b.Floats)
			if last = b.Frame; last%100 == 0 {
				return p.Reload(p.model.Load().Model, true)
			}
			return nil
		})
		require.NoError(t, err)
		assert.EqualValues(t, testImageCount-1, last)
		assert.EqualValues(t, testImageCount, stats.Encoded+stats.Dropped)
		if !c.stream || !c.drop {
			assert.Zero(t, stats.Dropped)
		}
	}
}

func TestTheSinksFirstErrorEndsTheRun(t *testing.T) {
	full := errors.New("full")
	for _, stream := range []bool{false, true} {
		stats, err := runPipeline(t, stream, false, func(_ *Pipeline, b *output.RowBlock, _ []float32) error {
			if b.Frame == 10 {
				return full
			}
			return nil
		})
		require.ErrorIs(t, err, full)
		assert.EqualValues(t, 10, stats.Encoded)
	}
}
