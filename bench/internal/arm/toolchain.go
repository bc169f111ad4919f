// Package arm models whole calls of Sparsedge and of Debian's arm64 XNNPACK on the Raspberry Pi's cores.
// qemu records the instructions that a call executes, and llvm-mca schedules them. The model assumes that
// every load hits the L1 cache and that every branch is predicted, so its cycles are not measurements.
package arm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
)

// Core is a processor core that the package models.
type Core struct {
	Name string
	// qemuCPU and llvmCPU are its names in those tools. part and features are its fields of /proc/cpuinfo.
	qemuCPU, llvmCPU, part, features string
}

// Cores lists the modelled cores. LLVM 19 schedules cortex-a76 as an A57; neoverse-n1 is the A76's server version.
var Cores = []Core{
	{Name: "Pi 4 (A72)", qemuCPU: "cortex-a72", llvmCPU: "cortex-a72", part: "0xd08"},
	{Name: "Pi 5 (N1)", qemuCPU: "cortex-a76", llvmCPU: "neoverse-n1", part: "0xd0b", features: "atomics fphp asimdhp asimdrdm asimddp"},
	{Name: "Pi 3 (A53)", qemuCPU: "cortex-a53", llvmCPU: "cortex-a53", part: "0xd03"},
}

// Toolchain holds the arm64 libraries and the probe. It is not safe for concurrent use.
type Toolchain struct {
	// cacheDirectory persists between runs, and workDirectory does not.
	cacheDirectory, workDirectory string
}

// NewToolchain builds the probe. The first call downloads XNNPACK into the user's cache directory.
func NewToolchain() (*Toolchain, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	t := &Toolchain{cacheDirectory: filepath.Join(userCache, "sparsedge-bench", "arm64")}
	if err := t.unpackLibraries(); err != nil {
		return nil, err
	}
	if t.workDirectory, err = os.MkdirTemp("", "sparsedge-arm"); err != nil {
		return nil, err
	}
	build := exec.Command("go", "build", "-o", t.getWorkPath("probe"), "github.com/sparsedge/sparsedge/bench/internal/arm/probe")
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
	_, err = runCommand(build)
	// The work directory is qemu's root, so that concurrent runs do not share a /proc/cpuinfo.
	for _, name := range []string{"lib", "usr"} {
		err = errors.Join(err, os.Symlink(filepath.Join(t.getSysroot(), name), t.getWorkPath(name)))
	}
	if err := errors.Join(err, os.Mkdir(t.getWorkPath("proc"), 0o755)); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Close removes the temporary files.
func (t *Toolchain) Close() error { return os.RemoveAll(t.workDirectory) }

func (t *Toolchain) getWorkPath(name string) string { return filepath.Join(t.workDirectory, name) }

func (t *Toolchain) getSysroot() string { return filepath.Join(t.cacheDirectory, "sysroot") }

// unpackScript keeps its own package lists, so it needs no privileges and changes nothing in the system.
const unpackScript = `
mkdir -p lists/partial cache/archives/partial
set -- -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 "-oDir::State::Lists=$PWD/lists" "-oDir::Cache=$PWD/cache"
apt-get "$@" update
apt-get "$@" download libxnnpack0 libxnnpack-dev libcpuinfo0 libpthreadpool0 libpthreadpool-dev
for package in *.deb; do dpkg -x "$package" unpacked; done
cp -r /usr/aarch64-linux-gnu/lib unpacked/
rm -r lists cache *.deb
mkdir -p cycles
mv unpacked sysroot`

func (t *Toolchain) unpackLibraries() error {
	if _, err := os.Stat(t.getSysroot()); err == nil {
		return nil
	}
	if err := os.MkdirAll(t.cacheDirectory, 0o755); err != nil {
		return err
	}
	unpack := exec.Command("sh", "-ec", unpackScript)
	unpack.Dir = t.cacheDirectory
	_, err := runCommand(unpack)
	return err
}

// writeCPUInfo makes XNNPACK select the microkernels of core.
func (t *Toolchain) writeCPUInfo(core Core) error {
	var text bytes.Buffer
	for index := range goruntime.NumCPU() {
		fmt.Fprintf(&text, "processor\t: %d\nFeatures\t: %s\nCPU implementer\t: 0x41\n", index, strings.TrimSpace("fp asimd evtstrm crc32 cpuid "+core.features))
		fmt.Fprintf(&text, "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 3\n\n", core.part)
	}
	return os.WriteFile(t.getWorkPath("proc/cpuinfo"), text.Bytes(), 0o644)
}

func runCommand(command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %.1000s", command.Args[0], err, &stderr)
	}
	return output, nil
}
