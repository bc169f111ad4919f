// Command consumer stands for another module that imports the runtime: a PNG in, float32 codes out.
package main

import (
	"encoding/binary"
	"image/png"
	"log"
	"os"

	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

func main() {
	img, err := png.Decode(os.Stdin)
	must(err)
	model, err := builtin.Open("natural")
	must(err)
	encoder, err := model.NewEncoder(runtime.Options{Normalize: true, Pool: runtime.MaxPool, PoolSize: 8})
	must(err)
	defer encoder.Close()
	shape, err := encoder.Shape(img.Bounds().Size())
	must(err)
	codes := make([]float32, shape.Len())
	must(encoder.EncodeImage(codes, img))
	must(binary.Write(os.Stdout, binary.LittleEndian, codes))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
