package search

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/asm"
	"github.com/sparsedge/sparsedge/internal/testutil/reference"
)

// generateCodes returns normal values with a mean that differs between calls, so that zero points differ too.
func generateCodes(random *rand.Rand, length int) []float32 {
	codes, mean := make([]float32, length), 2*random.NormFloat64()
	for i := range codes {
		codes[i] = float32(mean + random.NormFloat64())
	}
	return codes
}

func newEmbedding(t testing.TB, codes ...float32) *Descriptor {
	d, err := NewEmbedding(codes)
	require.NoError(t, err)
	return d
}

// newTestGrid returns one row of cells, with two codes in each.
func newTestGrid(t testing.TB, codes ...float32) *Descriptor {
	d, err := NewGrid(codes, 1, len(codes)/2, 1)
	require.NoError(t, err)
	return d
}

// newSet names each reference by its index.
func newSet(t testing.TB, descriptors ...*Descriptor) *Set {
	set := &Set{Kernel: asm.Kernels()[0]}
	for i, d := range descriptors {
		require.NoError(t, set.Add(strconv.Itoa(i), d))
	}
	return set
}

func findNearest(t testing.TB, set *Set, query *Descriptor, count int) []Result {
	results, err := set.FindNearest(query, count)
	require.NoError(t, err)
	return results
}

func TestEmbeddingScoresAreCosinesOnEveryKernel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []struct{ length, count int }{{1, 3}, {7, 1}, {30, blockLen + 1}, {1001, 2 * blockLen}, {6000, 3*blockLen + 2}} {
		var vectors [][]float64
		var descriptors []*Descriptor
		for range size.count {
			codes := generateCodes(random, size.length)
			vectors, descriptors = append(vectors, reference.ToFloat64(codes)), append(descriptors, newEmbedding(t, codes...))
		}
		set := newSet(t, descriptors...)
		all := findNearest(t, set, descriptors[0], math.MaxInt)
		require.Len(t, all, size.count)
		assert.Equal(t, Result{Reference: "0", Score: 1, CellScore: 1}, all[0])
		for rank, result := range all {
			index, _ := strconv.Atoi(result.Reference)
			expected := floats.Dot(vectors[0], vectors[index]) / floats.Norm(vectors[0], 2) / floats.Norm(vectors[index], 2)
			require.InDelta(t, expected, result.Score, 0.004)
			require.LessOrEqual(t, result.Score, all[max(rank-1, 0)].Score)
		}
		for _, set.Kernel = range asm.Kernels() {
			for _, set.ThreadCount = range []int{1, 3} {
				require.Equal(t, all[:min(5, len(all))], findNearest(t, set, descriptors[0], 5), set.Kernel.Name())
			}
		}
	}
}

func TestTheLongestEmbeddingDoesNotOverflow(t *testing.T) {
	d := newEmbedding(t, slices.Repeat([]float32{1}, MaxEmbeddingLen)...)
	set := newSet(t, d, d, d)
	assert.Equal(t, []Result{{Reference: "0", Score: 1, CellScore: 1}, {Reference: "1", Score: 1, CellScore: 1}}, findNearest(t, set, d, 2))
}

func TestZeroCodesMatchOnlyZeroCodes(t *testing.T) {
	set := newSet(t, newTestGrid(t, 0, 0, 3, 4), newTestGrid(t, 1, 0, 0, 0))
	assert.Equal(t, []Result{{Reference: "0", Score: 0.9, Column: 1, CellScore: 0.8}}, findNearest(t, set, newTestGrid(t, 0, 0, 0, 7), 1))
	assert.Equal(t, []Result{{Reference: "1", Score: 0.5, Column: 1}}, findNearest(t, set, newTestGrid(t, 5, 0, 1, 0), 1))
	set = newSet(t, newEmbedding(t, 1, -2), newEmbedding(t, 0, 0))
	assert.Equal(t, []Result{{Reference: "1", Score: 1, CellScore: 1}, {Reference: "0"}}, findNearest(t, set, newEmbedding(t, 0, 0), 2))
}

func TestInvalidDescriptorsAreRejected(t *testing.T) {
	set := newSet(t, newTestGrid(t, 1, 2))
	require.ErrorContains(t, set.Add("b", newTestGrid(t, 1, 2, 3, 4)), "the references give 1x1x2")
	require.ErrorContains(t, new(Set).Add("", &Descriptor{layout: Layout{Rows: 1 << 10, Columns: 1 << 10, Units: 200}}), "coarser --grid")
	_, err := NewEmbedding([]float32{1, float32(math.NaN())})
	require.ErrorIs(t, err, errNotFinite)
	_, err = NewEmbedding(make([]float32, MaxEmbeddingLen+1))
	require.ErrorContains(t, err, "expected 1 to")
}

func TestDuplicatesAreConnectedComponents(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	descriptors := make([]*Descriptor, 2*blockLen+5)
	// The references 3, 70 and 130 lie 20 degrees apart in one plane, so the outer two are connected only through 70.
	angles := map[int]float64{3: 0, 70: 20, 130: 40, 5: 180, 6: 180}
	for i := range descriptors {
		codes := make([]float32, 256)
		if angle, ok := angles[i]; ok {
			codes[0], codes[1] = float32(math.Cos(angle*math.Pi/180)), float32(math.Sin(angle*math.Pi/180))
		} else {
			for unit := range codes {
				codes[unit] = float32(random.NormFloat64())
			}
		}
		descriptors[i] = newEmbedding(t, codes...)
	}
	var lastProgress [2]int64
	groups := newSet(t, descriptors...).FindDuplicates(0.9, func(doneCount, pairCount int64) { lastProgress = [2]int64{doneCount, pairCount} })
	require.Len(t, groups, 2)
	require.Len(t, groups[0], 3)
	for i, expected := range []string{"3", "70", "130"} {
		assert.Equal(t, expected, groups[0][i].Reference)
		assert.InDelta(t, math.Cos(math.Pi/9), groups[0][i].Score, 0.003)
	}
	assert.Equal(t, []Duplicate{{"5", 1}, {"6", 1}}, groups[1])
	assert.Equal(t, [2]int64{133 * 132 / 2, 133 * 132 / 2}, lastProgress)
}

var testProvenance = Provenance{ModelName: "m", ModelChecksum: 0x04030201, Settings: "s"}

func writeSet(t testing.TB, set *Set) []byte {
	var file bytes.Buffer
	require.NoError(t, set.Write(&file, testProvenance))
	return file.Bytes()
}

func readSet(file []byte) (*Set, Provenance, error) {
	return Read(bytes.NewReader(file), int64(len(file)))
}

func appendChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.ChecksumIEEE(body))
}

func TestFileFollowsItsSpecification(t *testing.T) {
	const expected = "\x89SIDX\r\n\x1a" + "\x01\x00\x00\x00" + "\x01\x02\x03\x04" + "\x01\x00\x00\x00" +
		"\x01\x00\x00\x00\x01\x00\x00\x00\x03\x00\x00\x00" + "\x01\x00\x00\x00" + "\x01\x00m\x01\x00s" + "\x01\x000" + "\x37" + "\x00\x38\xff"
	assert.Equal(t, appendChecksum([]byte(expected)), writeSet(t, newSet(t, newEmbedding(t, -55, 1, 200))))
}

func TestFilesRoundTripAndDetectEveryChangedByte(t *testing.T) {
	for _, descriptors := range [][]*Descriptor{
		{newEmbedding(t, 1, -2, 3), newEmbedding(t, 4, 5, 6)}, {newTestGrid(t, 1, 2, 3, 4), newTestGrid(t, 0, 0, 1, 0)},
	} {
		original := newSet(t, descriptors...)
		file := writeSet(t, original)
		loaded, provenance, err := readSet(file)
		require.NoError(t, err)
		assert.Equal(t, testProvenance, provenance)
		merged := newSet(t, descriptors[0])
		require.NoError(t, merged.Merge(loaded))
		assert.Equal(t, findNearest(t, original, descriptors[1], 1), findNearest(t, merged, descriptors[1], 1))
		assert.Equal(t, 3, merged.Len())
		for i := range file {
			_, _, err = readSet(file[:i])
			require.ErrorIs(t, err, ErrCorrupt, "length %d", i)
			changed := slices.Clone(file)
			changed[i] ^= 0x40
			_, _, err = readSet(changed)
			require.ErrorIs(t, err, [...]error{ErrNotIndex, ErrNotIndex, ErrNewer, ErrCorrupt}[min(i/4, 3)], "byte %d", i)
		}
		_, _, err = readSet(append(file, 0))
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func FuzzRead(f *testing.F) {
	for _, set := range []*Set{newSet(f), newSet(f, newEmbedding(f, 1, -2, 3), newEmbedding(f, 0, 0, 0)), newSet(f, newTestGrid(f, 1, 2, 3, 4))} {
		file := writeSet(f, set)
		f.Add(file[:len(file)-checksumBytes])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		set, _, err := readSet(appendChecksum(body))
		if err == nil && set.Len() > 0 {
			set.Kernel = asm.Kernels()[0]
			require.Len(t, findNearest(t, set, &set.references[0], 1), 1)
		}
	})
}

func BenchmarkFindNearestOf100000(b *testing.B) {
	for _, length := range []int{1024, 1280} {
		random, set := rand.New(rand.NewPCG(1, 2)), newSet(b)
		for range 100_000 {
			require.NoError(b, set.Add("", newEmbedding(b, generateCodes(random, length)...)))
		}
		query := newEmbedding(b, generateCodes(random, length)...)
		for _, set.ThreadCount = range []int{1, 2} {
			b.Run("length="+strconv.Itoa(length)+"/threads="+strconv.Itoa(set.ThreadCount), func(b *testing.B) {
				for b.Loop() {
					findNearest(b, set, query, 5)
				}
			})
		}
	}
}
