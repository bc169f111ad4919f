#!/usr/bin/env bash
# Trains the six recognisers of docs/recogniser.md, two at a time, and prints their test errors.
# Run it again to resume: finished runs are kept. edge, edge-train and edge-export must be on the PATH.
set -euo pipefail

if [ $# -lt 2 ] || [ $# -gt 3 ]; then
	echo "usage: $0 MNIST-DIRECTORY OUTPUT-DIRECTORY [SEED]" >&2
	exit 2
fi
export mnist_directory=$1 output_directory=$2 seed=${3:-1}
export threads=$((($(getconf _NPROCESSORS_ONLN) + 1) / 2))
runs=({distorted,60000,20000}-{pretrained,random})

train_model() {
	local name=$output_directory/$1-seed$seed flags=(--preset recogniser --seed "$seed" --threads "$threads" --train-all)
	case $1 in
	20000-*) flags+=(--epochs 60 --examples 20000) ;;
	60000-*) flags+=(--epochs 40) ;;
	distorted-*) flags+=(--epochs 150 --distort) ;;
	esac
	if [[ $1 == *-pretrained ]]; then flags+=(--on "$output_directory/strokes-seed$seed.safetensors"); fi
	if [ -e "$name.safetensors" ]; then flags+=(--resume); fi
	# The filter image is written last.
	if [ ! -e "$name.filters.png" ]; then
		TIMEFORMAT='%U %S %R'
		{ time edge-train "$mnist_directory/train-images-idx3-ubyte.gz" --labels "$mnist_directory/train-labels-idx1-ubyte.gz" \
			"${flags[@]}" -o "$name.safetensors" 2>>"$name.log"; } 2>>"$name.times"
	fi
	edge-export "$name.safetensors" --dtype float32 -o "$name.float32.senc" >>"$name.log" 2>&1
	edge-export "$name.safetensors" --calibrate "$mnist_directory/train-images-idx3-ubyte.gz" -o "$name.int8.senc" >>"$name.log" 2>&1
}

get_test_error() {
	edge classify --model "$1" "$mnist_directory/t10k-images-idx3-ubyte.gz" --labels "$mnist_directory/t10k-labels-idx1-ubyte.gz" 2>/dev/null |
		grep -o '[0-9.]*%' | sed -n 1p
}

print_row() {
	local name=$output_directory/$1-seed$seed
	if ! train_in_subshell "$1"; then
		echo "$1 failed: see $name.log" >&2
		return 1
	fi
	echo "| ${1%-*} | ${1#*-} | $seed | $(get_test_error "$name.float32.senc") | $(get_test_error "$name.int8.senc") |" \
		"$(awk '{ cpu += $1 + $2; wall += $3 } END { printf "%.0f | %.0f |", cpu, wall }' "$name.times")"
}

# A separate shell keeps -e in effect inside a condition.
train_in_subshell() { bash -ec 'train_model "$0"' "$1"; }
export -f train_model train_in_subshell get_test_error print_row

mkdir -p "$output_directory"
if [ ! -e "$output_directory/strokes-seed$seed.safetensors" ] || [ ! -e "$output_directory/strokes-seed$seed.filters.png" ]; then
	edge-train "$mnist_directory/train-images-idx3-ubyte.gz" --preset strokes --seed "$seed" -o "$output_directory/strokes-seed$seed.safetensors"
fi
echo "| digits | first layer | seed | float32 error | int8 error | CPU, s | wall, s |"
echo "|---|---|---|---|---|---|---|"
printf '%s\n' "${runs[@]}" | xargs -n 1 -P 2 bash -c 'print_row "$0"'
