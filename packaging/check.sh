#!/usr/bin/env bash
# Uses what build.sh left in dist/ (or $DIST) as a user would, outside the checkout, and installs the
# current commit through Go. Every copy of edge must write the same bytes.
# Needs an x86-64 Debian system with Go, git, unzip and qemu-user.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
cd "$repository"
dist=$(realpath "${DIST:-dist}")
module=$(go list -m)
commit=$(git rev-parse HEAD)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cp testdata/photos/chelsea.png "$work_directory/photo.png"
cd "$work_directory"

(cd "$dist" && sha256sum --quiet --check SHA256SUMS)
version=$(sed -n 's/.*  sparsedge_\(.*\)_amd64\.deb$/\1/p' "$dist/SHA256SUMS")
release=sparsedge_$version

# run_quietly COMMAND... shows a command's output only if it fails.
run_quietly() {
	"$@" >log 2>&1 || { cat log >&2 && false; }
}

# check_encode COMMAND... runs edge encode, and compares its output with that of the first call.
check_encode() {
	run_quietly "$@" check
	"$@" encode photo.png --normalize frame --pool max:8 -o codes.npy
	[[ -e expected.npy ]] || cp codes.npy expected.npy
	cmp expected.npy codes.npy
	rm codes.npy
}

# check_train_and_export DIRECTORY EXPORTER [EMULATOR...] trains on an image, exports the model and runs it.
check_train_and_export() {
	local directory=$1 exporter=$2
	shift 2
	run_quietly "$@" "$directory/edge-train" photo.png --patch 4x4 --units 24 --steps 100 -o trained.safetensors
	run_quietly "$@" "$directory/$exporter" trained.safetensors --dtype float32 -o trained.senc
	run_quietly "$@" "$directory/edge" encode photo.png --model trained.senc --pool mean -o trained.npy
	rm trained.*
}

# check_release DIRECTORY [EMULATOR...] tests the three programs of a release.
check_release() {
	local directory=$1 program
	shift
	echo "== $directory $*" >&2
	for program in edge edge-export edge-train; do
		diff <("$@" "$directory/$program" --version) - <<<"$program version $version"
	done
	check_encode "$@" "$directory/edge"
	check_train_and_export "$directory" edge-export "$@"
}

for platform in linux_amd64 linux_arm64 linux_armv7 linux_armv6 darwin_arm64; do
	tar -xf "$dist/${release}_$platform.tar.gz"
done
unzip -q "$dist/${release}_windows_amd64.zip"
go version -m "${release}_darwin_arm64/edge" | grep GOOS=darwin >/dev/null
go version -m "${release}_windows_amd64/edge.exe" | grep GOOS=windows >/dev/null
check_release "${release}_linux_amd64"
for cpu in cortex-a53 cortex-a72 cortex-a76; do
	check_release "${release}_linux_arm64" qemu-aarch64 -cpu "$cpu"
done
check_release "${release}_linux_armv7" qemu-arm -cpu cortex-a7
check_release "${release}_linux_armv6" qemu-arm -cpu arm1176

for architecture in amd64 arm64 armhf; do
	package=$dist/${release}_$architecture.deb
	diff <(dpkg-deb --field "$package" Architecture) - <<<"$architecture"
	mkdir -p "$architecture/var/lib/dpkg"
	PATH=$PATH:/usr/sbin:/sbin run_quietly dpkg --root="$work_directory/$architecture" --log=/dev/null --force-not-root,architecture \
		--install "$package"
	test -s "$architecture/usr/lib/systemd/system/sparsedge-camera.service"
done
check_release amd64/usr/bin
check_release arm64/usr/bin qemu-aarch64 -cpu cortex-a53
check_release armhf/usr/bin qemu-arm -cpu arm1176

echo "== go install" >&2
export GOPRIVATE=$module GOBIN=$work_directory/go-bin CGO_ENABLED=0 GOFLAGS=-trimpath GIT_ALLOW_PROTOCOL=file
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$repository.insteadOf GIT_CONFIG_VALUE_0=https://$module
go install "$module/cmd/...@$commit"
check_encode go-bin/edge
check_train_and_export go-bin export

echo "== import from another module" >&2
mkdir consumer
cp "$repository/packaging/testdata/consumer.go" consumer
run_quietly go -C consumer mod init example.com/consumer
run_quietly go -C consumer get "$module/runtime/builtin@$commit"
go -C consumer run . <photo.png >imported.f32
test -s imported.f32
cmp imported.f32 <(tail -c "$(wc -c <imported.f32)" expected.npy)

echo "== the size of edge" >&2
"$repository/packaging/check_size.sh" "$release"_*/edge "$release"_*/edge.exe
echo "every package works" >&2
