// Command probe makes the calls that package arm traces:
//
//	probe MODEL PIXELS WIDTH HEIGHT PATCH_COUNT CODE_COUNT
//
// It encodes one frame if PATCH_COUNT is 0, and writes the float32 codes to standard output.
package main

import (
	"log"
	"os"
	goruntime "runtime"
	"strconv"
	_ "unsafe" // for go:linkname

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/runtime"
)

// A traced call runs so slowly that the scheduler would preempt it, unless it is pinned.
//
//go:linkname pinProcessor runtime.procPin
func pinProcessor() int

//go:linkname unpinProcessor runtime.procUnpin
func unpinProcessor()

// Only the main thread is traced.
func init() { goruntime.LockOSThread() }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	parseInteger := func(index int) int { return must(strconv.Atoi(os.Args[index])) }
	encoder := must(must(runtime.Open(os.Args[1])).NewEncoder(runtime.Options{Threads: 1}))
	input, width, height := must(os.ReadFile(os.Args[2])), parseInteger(3), parseInteger(4)
	codes, channelCount := make([]float32, parseInteger(6)), len(input)/(width*height)
	frame := &pixels.Plane{Pix: input, Stride: width * channelCount, Width: width, Height: height, Channels: channelCount}
	encode := func() error { return encoder.EncodeImage(codes, frame) }
	if parseInteger(5) > 0 {
		encode = func() error { return encoder.EncodePatches(codes, input) }
	}
	must(0, encode())
	pinProcessor()
	os.Getppid()
	err := encode()
	os.Getppid()
	unpinProcessor()
	must(0, err)
	must(os.Stdout.Write(asm.Reinterpret[uint8](codes)))
}
