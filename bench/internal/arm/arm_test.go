package arm

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseLogKeepsTheMainThreadBetweenTheMarkers(t *testing.T) {
	const log = `IN: main
0x00010000:  d2800020  movz x0, #1
0x00010004:  14000001  b #4

Trace 0: 0x7f00 [00000000/0000000000010000/00000001/00000000] main
7 getppid() = 1
IN: loop
0x00010008:  d503201f  nop

Trace 0: 0x7f80 [00000000/0000000000010008/00000001/00000000] loop
Trace 1: 0x7f80 [00000000/0000000000010008/00000001/00000000] loop
Trace 0: 0x7f00 [00000000/0000000000010000/00000001/00000000] main
7 getppid() = 1
Trace 0: 0x7f80 [00000000/0000000000010008/00000001/00000000] loop
`
	instructions, err := parseLog(strings.NewReader(log))
	require.NoError(t, err)
	require.Equal(t, []uint32{0xd503201f, 0xd2800020, 0x14000001}, instructions)
	_, err = parseLog(strings.NewReader(log + "7 getppid() = 1\n"))
	require.ErrorContains(t, err, "3 times")
}

func TestSegmentsAddUpToTheWholeSchedule(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	generate := func(count int) (words []uint32) {
		const smlal, sadalp, fmla, ldr = 0x0e218000, 0x4e606800, 0x4e21cc00, 0x3dc00000
		for range count {
			words = append(words, []uint32{smlal, sadalp, fmla, ldr}[random.IntN(4)]|random.Uint32N(32)|random.Uint32N(16)<<5)
		}
		return words
	}
	instructions := slices.Repeat(append(slices.Repeat(generate(50), 9), generate(130)...), 20)
	for _, core := range Cores {
		expected, err := schedule(core, [][]uint32{instructions})
		require.NoError(t, err)
		actual, err := countCycles(core, instructions)
		require.NoError(t, err)
		require.InEpsilon(t, expected[0], actual, 0.01, core.Name)
	}
}
