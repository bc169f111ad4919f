package dataset

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/internal/testutil/fixture"
)

func pairLabels(data string, paths ...string) ([]string, error) {
	truth, err := parseGroundTruth("labels", []byte(data))
	if err != nil {
		return nil, err
	}
	labels := make([]string, len(paths))
	for index, path := range paths {
		labels[index], err = truth.GetLabel(int64(index), path)
		if err != nil {
			return nil, err
		}
	}
	return labels, truth.CheckCount(int64(len(paths)))
}

func formatNPY(element, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", element, shape)
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data
}

func compress(t testing.TB, data string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := writer.Write([]byte(data))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return buffer.String()
}

const idxLabels = "\x00\x00\x08\x01\x00\x00\x00\x02\x07\xc8"

// listEquivalentFiles returns files that label set/a.png as 7 and set/é.png as 200.
func listEquivalentFiles(t testing.TB) []string {
	return []string{
		idxLabels, compress(t, idxLabels), formatNPY(">u2", "2, 1", "\x00\x07\x00\xc8"),
		formatNPY("<i8", "2,", "\x07\x00\x00\x00\x00\x00\x00\x00\xc8\x00\x00\x00\x00\x00\x00\x00"),
		formatNPY("<f4", "2,", "\x00\x00\xe0\x40\x00\x00\x48\x43"),
		"7\n200", "\ufeff7\r\n200\r\n\r\n", "7 \r200\r", "\xff\xfe7\x00\n\x002\x000\x000\x00", `"7"` + "\n" + `"200"`,
		"Label\n7\n200", "Ziffer\n7\n200", "# y\n7.000000000000000000e+00\n2.000000000000000000e+02\n", ",label\n0,7\n1,200",
		"é.png,200\na.png,7", "file,label\ne\u0301.png,200\nunused.png,1\n\n./a.png, 7\n", "200\té.png\n7\ta.png",
		"Datei;Ziffer\nset\\é.png;200\nset\\a.png;7\nother\\a.png;3", "id,label\né,200\na,7",
		"My labels,,\n,,\nclass,width,File name\n200,1,é.png\n7,1,a.png",
	}
}

func TestEquivalentLabelFiles(t *testing.T) {
	for _, data := range listEquivalentFiles(t) {
		labels, err := pairLabels(data, "set/a.png", "set/é.png")
		require.NoError(t, err, "%q", data)
		assert.Equal(t, []string{"7", "200"}, simplifyIntegers(labels), "%q", data)
	}
}

func TestListMayHaveCommasInSomeLabels(t *testing.T) {
	labels, err := pairLabels("tench, Tinca tinca\ncock", "a", "b")
	require.NoError(t, err)
	assert.Equal(t, []string{"tench, Tinca tinca", "cock"}, labels)
}

func TestInvalidLabelFiles(t *testing.T) {
	for data, message := range map[string]string{
		formatNPY("|i1", "1,", "\xff"):             "is -1",
		formatNPY("<f4", "1,", "\x00\x00\x00\x3f"): "is 0.5",
		formatNPY("|u1", "1, 2", "\x00\x01"):       "list of integers",
		idxLabels[:9]:                              "truncated",
		idxLabels + "\x01":                         "extra data",
		compress(t, "7\n200\n"):                    "not an IDX",
		"a\n\nb":                                   "line 2",
		"caf\xe9\nb":                               "not UTF-8",
		"a":                                        "end before image 2",
		"species\na\nb":                            `"species", is a header`,
		"0,7\n1,8":                                 "start it with the line file,label",
		"x/1.png,7\nz.png,8":                       `no row for the file "y/1.png"`,
		"1.png,7":                                  "matches both",
		"1.png,7\n1.png,8":                         "lines 1 and 2",
		"file,label\n1.png,":                       "line 2 of labels has no label",
		"file,label\n1.png,a,b":                    "has 3 columns",
	} {
		_, err := pairLabels(data, "x/1.png", "y/1.png")
		assert.ErrorContains(t, err, message, "%q", data)
	}
}

func TestListIsRejectedExactlyWhenByteAndNumericOrderDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		numbers := random.Perm(130)[:1+random.IntN(4)]
		slices.Sort(numbers)
		var paths []string
		width := random.IntN(4)
		for _, number := range numbers {
			paths = append(paths, fmt.Sprintf("set1/img%0*d.png", width, number))
		}
		data := strings.Repeat("a\n", len(paths))
		_, err := pairLabels(data, paths...)
		require.NoError(t, err, "given in numeric order")
		_, err = pairLabels(data, slices.Sorted(slices.Values(paths))...)
		require.Equal(t, slices.IsSorted(paths), err == nil, "%v: %v", paths, err)
	}
	_, err := pairLabels("a\nb", "Zebra.png", "ant.png")
	assert.ErrorContains(t, err, "alphabetical order")
	_, err = pairLabels("a\nb", "Ant.png", "zebra.png")
	assert.NoError(t, err)
}

func TestReadLinesKeepsClassNames(t *testing.T) {
	for text, expected := range map[string][]string{
		"\ufeffclass\r\né\r\nb, c\r\n": {"é", "b, c"}, "blank\n0\n1": {"blank", "0", "1"}, "0.0\n1.000e+00": {"0", "1"},
	} {
		actual, err := ReadLines("text", strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
}

func TestMNISTLabels(t *testing.T) {
	truth, err := ReadGroundTruth(fixture.SharedPath(t, "mnist/t10k-labels-idx1-ubyte.gz"))
	require.NoError(t, err)
	assert.Equal(t, []string{"7", "2", "1", "0", "4"}, truth.(*labelList).labels[:5])
	assert.NoError(t, truth.CheckCount(10_000))
}

func FuzzGroundTruth(f *testing.F) {
	for _, data := range listEquivalentFiles(f) {
		f.Add(data, "set/é.png")
	}
	f.Fuzz(func(t *testing.T, data, path string) {
		if labels, err := pairLabels(data, "set/a.png", path); err == nil {
			require.NotContains(t, labels, "")
		}
	})
}
