package arm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/asm"
)

// A trace is the instructions that a program executes between its two calls of getppid, and the codes that it writes.
type trace struct {
	instructions []uint32
	codes        []float32
}

func (t *Toolchain) recordTrace(core Core, program ...string) (trace, error) {
	if err := t.writeCPUInfo(core); err != nil {
		return trace{}, err
	}
	logPath := t.getWorkPath("qemu.log")
	options := []string{"-cpu", core.qemuCPU, "-L", t.workDirectory, "-d", "in_asm,exec,nochain,strace", "-D", logPath}
	qemu := exec.Command("qemu-aarch64", append(options, program...)...)
	qemu.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1", "GOGC=off")
	output, err := runCommand(qemu)
	if err != nil {
		return trace{}, err
	}
	log, err := os.Open(logPath)
	if err != nil {
		return trace{}, err
	}
	instructions, err := parseLog(log)
	return trace{instructions: instructions, codes: asm.Reinterpret[float32](output)}, errors.Join(err, log.Close(), os.Remove(logPath))
}

// parseLog reads qemu's log, which lists a block's instructions when it is translated, and its address whenever it runs.
func parseLog(log io.Reader) (instructions []uint32, err error) {
	blocks, blockAddress, markerCount := map[uint64][]uint32{}, uint64(0), 0
	scanner := bufio.NewScanner(log)
	scanner.Buffer(make([]byte, 1<<20), 1<<20)
	for scanner.Scan() {
		switch line := scanner.Bytes(); {
		case bytes.Contains(line, []byte("getppid(")):
			markerCount++
		case bytes.HasPrefix(line, []byte("IN:")):
			blockAddress = 0
		case bytes.HasPrefix(line, []byte("0x")):
			var address uint64
			var word uint32
			if _, err := fmt.Sscanf(string(line), "0x%x: %x", &address, &word); err != nil {
				continue // the result of another thread's system call
			}
			if blockAddress == 0 {
				blockAddress, blocks[address] = address, nil
			}
			blocks[blockAddress] = append(blocks[blockAddress], word)
		case markerCount == 1:
			_, fields, isMainThread := strings.Cut(string(line), "Trace 0:")
			if !isMainThread {
				continue
			}
			_, fields, _ = strings.Cut(fields, "/")
			fields, _, _ = strings.Cut(fields, "/")
			address, _ := strconv.ParseUint(fields, 16, 64)
			if blocks[address] == nil {
				return nil, fmt.Errorf("qemu's log has no instructions for %q", line)
			}
			instructions = append(instructions, blocks[address]...)
		}
	}
	if markerCount != 2 {
		return nil, errors.Join(scanner.Err(), fmt.Errorf("the program called getppid %d times; expected 2", markerCount))
	}
	return instructions, scanner.Err()
}
