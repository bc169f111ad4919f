//go:build ignore

// Strip copies a checkpoint without its decoder: go run strip.go FROM TO
package main

import (
	"log"
	"os"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
)

func main() {
	trained, err := checkpoint.Read(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	encoder := checkpoint.New()
	encoder.Metadata = trained.Metadata
	for _, name := range []string{"weight", "bias"} {
		array, err := trained.Array(name)
		if err != nil {
			log.Fatal(err)
		}
		encoder.SetArray(name, array)
	}
	if err := encoder.Write(os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
