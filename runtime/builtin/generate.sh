#!/bin/sh
# Trains and exports the built-in models: SPARSEDGE_DATA=/path/to/data go generate ./runtime/builtin
# Training repeats exactly on one machine only, so the float weights are kept in testdata/encoders.
# "sh generate.sh --keep-weights" exports those again.
set -eu
cd "$(dirname "$0")"
data=${SPARSEDGE_DATA:?name the directory that holds photos and mnist}
digits=$data/mnist/train-images-idx3-ubyte.gz
mode=${1:-}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

generate() {
	name=$1 images=$2 budget=$3
	weights=../../testdata/encoders/$name.safetensors
	if [ "$mode" != --keep-weights ]; then
		go run ../../cmd/edge-train "$images" --preset "$name" -o "$scratch/$name.safetensors"
		go run strip.go "$scratch/$name.safetensors" "$weights"
	fi
	go run ../../cmd/export "$weights" -o "$name.senc" --name "$name" --calibrate "$images" --min-snr "$budget"
}

# Each budget gives the longest chains that stay 3 dB above ONNX Runtime's best setting on one batch.
# After training, check that with bench/run -suite accuracy.
generate natural "$data/photos" 43
generate topographic "$data/photos" 47.3
generate digits "$digits" 45.06
generate strokes "$digits" 47

# This one trains far longer, with the flags of bench/recogniser-table.sh.
weights=../../testdata/encoders/recogniser.safetensors
if [ "$mode" != --keep-weights ]; then
	go run ../../cmd/edge-train "$digits" --labels "$data/mnist/train-labels-idx1-ubyte.gz" --preset recogniser \
		--on ../../testdata/encoders/strokes.safetensors --distort --epochs 150 --train-all -o "$scratch/recogniser.safetensors"
	cp "$scratch/recogniser.safetensors" "$weights"
fi
go run ../../cmd/export "$weights" -o recogniser.senc --name recogniser --resize-mode digit --calibrate "$digits"
go run ../../internal/train/nondigit recogniser.senc "$data"
