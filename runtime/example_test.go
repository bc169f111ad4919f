package runtime_test

import (
	"fmt"
	"image"
	"image/png"
	"log"
	"os"

	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func loadPhotograph() image.Image {
	file := must(os.Open("../testdata/photos/camera.png"))
	defer func() { _ = file.Close() }()
	return must(png.Decode(file))
}

func Example() {
	model := must(runtime.Open("builtin/natural.senc"))
	encoder := must(model.NewEncoder(runtime.Options{Stride: 4, Pool: runtime.MaxPool, PoolSize: 8}))
	defer encoder.Close()

	img := loadPhotograph()
	shape := must(encoder.Shape(img.Bounds().Size()))
	codes := make([]float32, shape.Len())
	if err := encoder.EncodeImage(codes, img); err != nil {
		log.Print(err)
		return
	}
	fmt.Printf("%+v\n", shape)
	fmt.Println("row 1, column 2 covers", must(encoder.Cell(img.Bounds().Size(), 1, 2)))
	// Output:
	// {Rows:16 Columns:16 Units:200}
	// row 1, column 2 covers (64,32)-(104,72)
}

func ExampleEncoder_EncodePatches() {
	encoder := must(must(builtin.Open("digits")).NewEncoder(runtime.Options{}))
	defer encoder.Close()

	const count = 3
	size := encoder.PatchSize()
	pixels := make([]uint8, count*size.X*size.Y)
	codes := make([]float32, count*encoder.PatchCodes())
	err := encoder.EncodePatches(codes, pixels)
	fmt.Println(size, len(codes), err)
	// Output: (28,28) 588 <nil>
}

func ExampleEncoder_EncodeImageSparse() {
	encoder := must(must(builtin.Open("natural")).NewEncoder(runtime.Options{Normalize: true}))
	defer encoder.Close()

	var codes runtime.Sparse // reused from frame to frame
	err := encoder.EncodeImageSparse(&codes, loadPhotograph(), 0.1)
	cells := len(codes.Starts) - 1
	fmt.Println(cells, "cells; under a tenth of the codes kept:", len(codes.Codes) < cells*encoder.Units()/10, err)
	// Output: 15876 cells; under a tenth of the codes kept: true <nil>
}

// A large image's unpooled codes need not be in memory together.
func ExampleEncoder_EncodeRows() {
	encoder := must(must(builtin.Open("natural")).NewEncoder(runtime.Options{Stride: 2}))
	defer encoder.Close()

	shape := must(encoder.SetImage(loadPhotograph()))
	const bandRows = 100
	band := make([]float32, bandRows*shape.Columns*shape.Units)
	for first := 0; first < shape.Rows; first += bandRows {
		rows := min(bandRows, shape.Rows-first)
		err := encoder.EncodeRows(band[:rows*shape.Columns*shape.Units], first)
		fmt.Println(rows, "rows from", first, err)
	}
	// Output:
	// 100 rows from 0 <nil>
	// 100 rows from 100 <nil>
	// 51 rows from 200 <nil>
}
