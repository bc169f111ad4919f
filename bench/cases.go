package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/sparsedge/sparsedge/modelfmt"
)

const trainingDigits = "mnist/train-images-idx3-ubyte.gz"

var (
	natural = exportedModel("natural", "photos", "../testdata/photos")
	digits  = exportedModel("digits", trainingDigits, digitsPath)
	strokes = exportedModel("strokes", trainingDigits, digitsPath)

	patchCases, frameCases = getTableCases(natural, digits, strokes)
)

func getTableCases(natural, digits, strokes model) (patches, frames []workload) {
	return []workload{batchCase(natural, 1), batchCase(natural, 256), batchCase(digits, 1), batchCase(digits, 256)},
		[]workload{frameCase(natural, 640, 480, 4, ""), frameCase(natural, 640, 480, 4, "max:8"), frameCase(strokes, 640, 480, 1, "max:2")}
}

func batchCase(m model, patchCount int) workload { return workload{model: m, patchCount: patchCount} }

func frameCase(m model, width, height, stride int, pool string) workload {
	return workload{model: m, frameSize: size(width, height), stride: stride, pool: pool}
}

func (b *bench) runTableSuite() error {
	return b.compareAll("Default exports", append(patchCases, frameCases...), false)
}

func (b *bench) runBuiltinsSuite() error {
	patches, frames := getTableCases(builtinModel("natural"), builtinModel("digits"), builtinModel("strokes"))
	return b.compareAll("Built-in models", append(patches, frames...), false)
}

func (b *bench) runSweepSuite() error {
	// filterBank takes the kernel size, the input channel count and the unit count.
	return b.compareAll("Dense random filters, worst first", []workload{
		batchCase(filterBank(3, 1, 8), 1), batchCase(filterBank(3, 1, 8), 4096), batchCase(filterBank(3, 3, 64), 33), batchCase(filterBank(3, 1, 1600), 256),
		batchCase(filterBank(4, 1, 17), 1000), batchCase(filterBank(5, 1, 50), 1), batchCase(filterBank(5, 3, 100), 2), batchCase(filterBank(6, 3, 1600), 1),
		batchCase(filterBank(6, 3, 1600), 729), batchCase(filterBank(7, 1, 33), 7), batchCase(filterBank(8, 1, 64), 4096), batchCase(filterBank(8, 3, 400), 3),
		batchCase(filterBank(8, 3, 400), 512), batchCase(filterBank(9, 1, 10), 100), batchCase(filterBank(11, 3, 96), 16), batchCase(filterBank(12, 1, 200), 1),
		batchCase(filterBank(12, 1, 200), 5), batchCase(filterBank(12, 1, 200), 4096), batchCase(filterBank(13, 1, 24), 64), batchCase(filterBank(16, 1, 256), 9),
		batchCase(filterBank(16, 3, 768), 196), batchCase(filterBank(20, 1, 1000), 13), batchCase(filterBank(28, 1, 10), 1), batchCase(filterBank(28, 1, 10), 1024),
		batchCase(filterBank(28, 1, 500), 4), batchCase(filterBank(31, 1, 129), 255), batchCase(filterBank(32, 1, 1600), 1), batchCase(filterBank(32, 1, 1600), 1024),
		batchCase(filterBank(32, 3, 8), 4096), batchCase(filterBank(32, 3, 256), 1), batchCase(filterBank(32, 3, 256), 128),

		frameCase(filterBank(3, 1, 8), 28, 28, 1, ""), frameCase(filterBank(5, 1, 50), 28, 28, 1, "max:2"), frameCase(filterBank(7, 1, 33), 28, 28, 3, "mean"),
		frameCase(filterBank(6, 3, 1600), 32, 32, 1, "mean:14"), frameCase(filterBank(8, 3, 400), 64, 64, 1, "mean:19"),
		frameCase(filterBank(3, 3, 64), 97, 61, 1, "max:3"), frameCase(filterBank(3, 1, 1600), 97, 61, 2, ""), frameCase(filterBank(20, 1, 1000), 161, 121, 5, "max"),
		frameCase(filterBank(3, 3, 32), 224, 224, 2, ""), frameCase(filterBank(7, 3, 64), 224, 224, 2, "max:2"), frameCase(filterBank(16, 3, 768), 224, 224, 16, ""),
		frameCase(filterBank(11, 3, 96), 227, 227, 4, "max:3"), frameCase(filterBank(4, 1, 17), 321, 241, 1, "mean:2"), frameCase(filterBank(9, 1, 10), 321, 241, 1, ""),
		frameCase(filterBank(32, 3, 256), 321, 241, 7, "mean:4"), frameCase(filterBank(3, 1, 8), 640, 480, 1, ""), frameCase(filterBank(3, 1, 8), 640, 480, 1, "max:2"),
		frameCase(filterBank(12, 1, 200), 640, 480, 4, "mean:8"), frameCase(filterBank(32, 1, 1600), 640, 480, 16, ""), frameCase(filterBank(5, 3, 100), 641, 479, 3, "max:4"),
		frameCase(filterBank(13, 1, 24), 641, 479, 2, "max:5"), frameCase(filterBank(3, 3, 16), 1280, 720, 2, "max:2"), frameCase(filterBank(8, 1, 64), 1280, 720, 11, ""),
		frameCase(filterBank(16, 1, 256), 1920, 1080, 8, "mean"), frameCase(filterBank(32, 3, 8), 1920, 1080, 8, ""), frameCase(filterBank(31, 1, 129), 1919, 1081, 31, ""),
		frameCase(filterBank(3, 1, 8), 4056, 3040, 2, "max:4"), frameCase(filterBank(8, 3, 32), 4056, 3040, 8, ""), frameCase(filterBank(12, 1, 200), 4056, 3040, 12, "max:8"),
	}, true)
}

func (b *bench) runStacksSuite() error {
	const logistic, relu = modelfmt.Logistic, modelfmt.ReLU
	beliefNet := randomModel("784-500-500-2000", 1, digitsPath,
		layer{kernelSize: 28, unitCount: 500, activation: logistic},
		layer{kernelSize: 1, unitCount: 500, activation: logistic},
		layer{kernelSize: 1, unitCount: 2000, activation: logistic})
	convolutional := randomModel("5x5 to 16, max:2, 3x3 to 32, max:2", 1, photoPath,
		layer{kernelSize: 5, unitCount: 16, padding: 2, poolSize: 2, activation: relu},
		layer{kernelSize: 3, unitCount: 32, padding: 1, poolSize: 2, activation: relu})
	cases := []workload{batchCase(beliefNet, 1), {model: convolutional, frameSize: vga}, batchCase(builtinModel("recogniser"), 1)}
	if data := os.Getenv("SPARSEDGE_DATA"); data != "" {
		cases = append(cases, batchCase(zooMNISTModel(filepath.Join(data, "formats", "mnist-8.onnx")), 1))
	} else {
		log.Print("skipping mnist-8: SPARSEDGE_DATA is not set")
	}
	return b.compareAll("Multi-layer models", cases, false)
}
