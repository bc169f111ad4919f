package dataset

import (
	"fmt"
	"slices"
)

// listMembers returns the image indices of each class.
func listMembers(classes []int) [][]int {
	byClass := make([][]int, slices.Max(classes)+1)
	for imageIndex, class := range classes {
		byClass[class] = append(byClass[class], imageIndex)
	}
	return byClass
}

// GroupByClass returns all image indices, ordered by class.
func GroupByClass(classes []int) []int { return slices.Concat(listMembers(classes)...) }

// StratifiedSplit assigns the image indices, ordered by class, to foldCount folds in rotation, and holds out
// the fold foldIndex. The only image of a class is never held out.
func StratifiedSplit(classes []int, foldIndex, foldCount int) (training, heldOut []int) {
	byClass := listMembers(classes)
	for position, imageIndex := range slices.Concat(byClass...) {
		if position%foldCount == foldIndex && len(byClass[classes[imageIndex]]) > 1 {
			heldOut = append(heldOut, imageIndex)
		} else {
			training = append(training, imageIndex)
		}
	}
	return training, heldOut
}

// ContiguousSplit divides the images of each class into foldCount consecutive runs, and holds out the run foldIndex.
// Adjacent video frames then stay on one side of the split. The only image of a class is never held out.
func ContiguousSplit(classes []int, foldIndex, foldCount int) (training, heldOut []int) {
	for _, members := range listMembers(classes) {
		for position, imageIndex := range members {
			if position*foldCount/len(members) == foldIndex && len(members) > 1 {
				heldOut = append(heldOut, imageIndex)
			} else {
				training = append(training, imageIndex)
			}
		}
	}
	return training, heldOut
}

// SpaceEvenly returns at most maxCount evenly spaced indices in [0, length).
func SpaceEvenly(length, maxCount int) []int {
	indices := make([]int, min(maxCount, length))
	for i := range indices {
		indices[i] = int(int64(i) * int64(length) / int64(len(indices)))
	}
	return indices
}

// Gather returns values[index] for each of indices.
func Gather(values, indices []int) []int {
	gathered := make([]int, len(indices))
	for i, index := range indices {
		gathered[i] = values[index]
	}
	return gathered
}

// Subsample returns at most maxCount evenly spaced elements of imageIndices.
func Subsample(imageIndices []int, maxCount int) []int {
	return Gather(imageIndices, SpaceEvenly(len(imageIndices), maxCount))
}

// CheckClassCoverage returns an error unless examples, which are image indices, include every class.
func CheckClassCoverage(classes, examples []int) error {
	covered := make([]bool, slices.Max(classes)+1)
	for _, example := range examples {
		covered[classes[example]] = true
	}
	if slices.Contains(covered, false) {
		return fmt.Errorf("%d examples do not cover all %d classes: raise --examples", len(examples), len(covered))
	}
	return nil
}
