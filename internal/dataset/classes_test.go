package dataset

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEncodeLabelsMergesSpellingsAndSortsIntegersByValue(t *testing.T) {
	for _, c := range []struct {
		labels, expectedNames []string
		expectedClasses       []int
	}{
		{[]string{"cat", "10", "9", "cat ", "09"}, []string{"09", "10", "cat"}, []int{2, 1, 0, 2, 0}},
		{[]string{"7.000e+00", "1E+01", "7", "-1.0"}, []string{"-1", "7", "10"}, []int{1, 2, 1, 0}},
		{[]string{"1.0", "1.10", "1.1", "1e3"}, []string{"1.0", "1.1", "1.10", "1e3"}, []int{0, 2, 1, 3}},
		{[]string{"cafe\u0301", "a", "caf\u00e9", "A"}, []string{"A", "a", "caf\u00e9"}, []int{2, 1, 2, 0}},
	} {
		names, classes, err := EncodeLabels(c.labels)
		require.NoError(t, err)
		assert.Equal(t, c.expectedNames, names)
		assert.Equal(t, c.expectedClasses, classes)
	}
	for message, labels := range map[string][]string{
		"its own directory": {"cat", "cat"}, `"Grass" and "grass" differ only in case`: {"grass", "brick", "Grass"}, "not printable UTF-8": {"a", "caf\xe9"},
		"missing value": {"1", "2", "NaN"},
	} {
		_, _, err := EncodeLabels(labels)
		assert.ErrorContains(t, err, message)
	}
}

func TestFindClass(t *testing.T) {
	names := []string{"7", "grass", "caf\u00e9", "A", "Co", "CO"}
	for label, expected := range map[string]int{"7.000e+00": 0, "07": 0, "Grass": 1, "CAFE\u0301": 2, "a": -1, "CO": 5, "co": -1, "7.5": -1} {
		assert.Equal(t, expected, FindClass(names, label), label)
	}
}

func TestStratifiedSplitBalancesClassesAndTrainsOnASingleton(t *testing.T) {
	classes := []int{0, 1, 0, 1, 0, 1, 0, 1, 2}
	training, heldOut := StratifiedSplit(classes, 0, 2)
	assert.Equal(t, []int{0, 4, 1, 5}, heldOut)
	assert.Equal(t, []int{2, 6, 3, 7, 8}, training)
	assert.Equal(t, []int{0, 4, 1, 5}, Subsample(GroupByClass(classes), 4))
	assert.NoError(t, CheckClassCoverage(classes, training))
	assert.ErrorContains(t, CheckClassCoverage(classes, heldOut), "all 3 classes")
}

func TestContiguousSplitHoldsOutAdjacentImages(t *testing.T) {
	training, heldOut := ContiguousSplit([]int{0, 0, 0, 0, 1, 1, 1, 1, 2}, 0, 2)
	assert.Equal(t, []int{0, 1, 4, 5}, heldOut)
	assert.Equal(t, []int{2, 3, 6, 7, 8}, training)
}

func TestCheckDirectoryNesting(t *testing.T) {
	assert.NoError(t, CheckDirectoryNesting([]string{"a/cat/1.png", "a/dog/1.png", "b/c/cat/1.png", "a/dog/dog/1.png"}))
	assert.NoError(t, CheckDirectoryNesting([]string{"1.png", "../dog/1.png"}))
	assert.ErrorContains(t, CheckDirectoryNesting([]string{"a/cat/1.png", "a/cover.png"}), "a/cover.png")
	assert.ErrorContains(t, CheckDirectoryNesting([]string{"/a/cat/1.png", "/a/cat/more/old/1.png"}), "different depths")
}

func TestScoreDetectsChance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	countChance := func(imageCount int, predict func(index int) (trueClass, predictedClass int)) (count int) {
		for range 200 {
			var score Score
			for index := range imageCount {
				score.Add(predict(index))
			}
			if score.CheckAboveChance() != nil {
				count++
			}
		}
		return count
	}
	assert.Greater(t, countChance(200, func(i int) (int, int) { return i % 10, random.IntN(10) }), 194, "random predictions")
	assert.Equal(t, 200, countChance(200, func(i int) (int, int) { return i / 190, 0 }), "always the largest class")
	assert.Zero(t, countChance(200, func(i int) (int, int) { return i % 10, i % 10 * min(i/150, 1) }), "32% of 10 classes")
	assert.Zero(t, countChance(6, func(i int) (int, int) { return i % 2, max(i, 1) % 2 }), "5 of 6")
}
