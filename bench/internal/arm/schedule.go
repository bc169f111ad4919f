package arm

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/asm"
)

// llvm-mca schedules some 20,000 instructions a second, and a trace is mostly repetition. So a trace is split into
// segments, and each distinct one is scheduled once. A segment's cycles are those that it adds to its context:
// the instructions before it, which fill the reorder buffer several times over.
const (
	minSegmentLen = 1500
	contextLen    = 400
)

const llvmFeatures = "-mattr=+dotprod,+lse"

// countCycles returns the modelled cycles of instructions on core.
func countCycles(core Core, instructions []uint32) (int, error) {
	var sequences [][]uint32
	var weights []int
	indexes := map[string]int{}
	addSequence := func(sequence []uint32, weight int) {
		key := string(asm.Reinterpret[uint8](sequence))
		if _, isKnown := indexes[key]; !isKnown {
			indexes[key], sequences, weights = len(sequences), append(sequences, sequence), append(weights, 0)
		}
		weights[indexes[key]] += weight
	}
	first := 0
	for _, end := range findSegmentEnds(instructions) {
		contextStart := max(first-contextLen, 0)
		addSequence(instructions[contextStart:end], 1)
		if first > 0 {
			addSequence(instructions[contextStart:first], -1)
		}
		first = end
	}
	cycles, err := schedule(core, sequences)
	total := 0
	for i, count := range cycles {
		total += weights[i] * count
	}
	return total, err
}

// findSegmentEnds ends each segment at the rarest instruction in reach, which belongs to an outer loop.
// The iterations of that loop then give equal segments.
func findSegmentEnds(instructions []uint32) (ends []int) {
	frequencies := map[uint32]int{}
	for _, word := range instructions {
		frequencies[word]++
	}
	for first := 0; first+2*minSegmentLen < len(instructions); {
		candidates := instructions[first+minSegmentLen:][:minSegmentLen]
		rarest := slices.MinFunc(candidates, func(a, b uint32) int { return frequencies[a] - frequencies[b] })
		first += minSegmentLen + slices.Index(candidates, rarest)
		ends = append(ends, first)
	}
	return append(ends, len(instructions))
}

// schedule returns the cycles of each sequence, from an empty pipeline.
func schedule(core Core, sequences [][]uint32) (cycles []int, err error) {
	assembly, err := disassemble(slices.Concat(sequences...))
	if err != nil {
		return nil, err
	}
	var listing bytes.Buffer
	for _, sequence := range sequences {
		listing.WriteString("# LLVM-MCA-BEGIN\n")
		for _, word := range sequence {
			listing.WriteString(assembly[word])
		}
		listing.WriteString("# LLVM-MCA-END\n")
	}
	mca := exec.Command("llvm-mca-19", "-mtriple=aarch64", "-mcpu="+core.llvmCPU, llvmFeatures, "-iterations=1",
		"-skip-unsupported-instructions=lack-sched", "-all-views=false", "-summary-view")
	mca.Stdin = &listing
	report, err := runCommand(mca)
	if err != nil {
		return nil, err
	}
	for _, match := range regexp.MustCompile(`Total Cycles:\s+(\d+)`).FindAllSubmatch(report, -1) {
		count, err := strconv.Atoi(string(match[1]))
		if err != nil {
			return nil, err
		}
		cycles = append(cycles, count)
	}
	if len(cycles) != len(sequences) {
		return nil, fmt.Errorf("llvm-mca-19 reported %d cycle counts; expected %d", len(cycles), len(sequences))
	}
	return cycles, nil
}

// disassemble returns a line of assembly for each distinct instruction.
func disassemble(instructions []uint32) (map[uint32]string, error) {
	words := slices.Compact(slices.Sorted(slices.Values(instructions)))
	var encoded bytes.Buffer
	for _, value := range asm.Reinterpret[uint8](words) {
		fmt.Fprintf(&encoded, "%#x\n", value)
	}
	disassembler := exec.Command("llvm-mc-19", "-triple=aarch64", llvmFeatures, "--disassemble")
	disassembler.Stdin = &encoded
	text, err := runCommand(disassembler)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(string(text)))[1:] // The first is a section directive.
	if len(lines) != len(words) {
		return nil, fmt.Errorf("llvm-mc-19 disassembled %d instructions; expected %d", len(lines), len(words))
	}
	assembly := map[uint32]string{}
	for i, line := range lines {
		// llvm-mca charges 100 cycles for a call, so calls and returns count as plain branches.
		if slices.Contains([]string{"bl", "blr", "ret", "svc"}, strings.Fields(line)[0]) {
			line = "b #4\n"
		}
		assembly[words[i]] = line
	}
	return assembly, nil
}
