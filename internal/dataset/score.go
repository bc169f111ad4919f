package dataset

import (
	"fmt"
	"math"
)

// Score accumulates a classifier's predictions. The zero value holds none.
type Score struct {
	ErrorCount, ImageCount      int
	trueCounts, predictedCounts [maxClassCount]int
}

// Add counts one prediction. Both arguments are class indices from EncodeLabels.
func (s *Score) Add(trueClass, predictedClass int) {
	s.ImageCount++
	s.trueCounts[trueClass]++
	s.predictedCounts[predictedClass]++
	if predictedClass != trueClass {
		s.ErrorCount++
	}
}

// Accuracy returns the fraction of the predictions that are correct.
func (s *Score) Accuracy() float64 { return 1 - float64(s.ErrorCount)/float64(s.ImageCount) }

// ChanceAccuracy returns the expected accuracy of the same predictions in a random order.
// A classifier that always predicts the largest class has exactly this accuracy.
func (s *Score) ChanceAccuracy() float64 {
	var sum float64
	for class, count := range s.trueCounts {
		sum += float64(count) * float64(s.predictedCounts[class])
	}
	return sum / float64(s.ImageCount) / float64(s.ImageCount)
}

// IsChance reports whether the accuracy is within 2.5 standard errors of ChanceAccuracy, or lower. A few images
// cannot reach that significance, so an accuracy at least half way from chance to 1 (Cohen's kappa of 0.5) also passes.
func (s *Score) IsChance() bool {
	if s.ImageCount == 0 || s.ErrorCount == 0 {
		return false
	}
	chance := s.ChanceAccuracy()
	standardError := math.Sqrt(chance * (1 - chance) / float64(s.ImageCount))
	return s.Accuracy() <= chance+2.5*standardError && s.Accuracy() < (1+chance)/2
}

// CheckAboveChance returns an error if the score, which is that of held-out images, IsChance.
func (s *Score) CheckAboveChance() error {
	if s.IsChance() {
		return fmt.Errorf("%v is no better than chance, which is %.2f%%: check that each label belongs to its image, or give more images",
			s, 100*s.ChanceAccuracy())
	}
	return nil
}

func (s *Score) String() string {
	if s.ImageCount == 0 {
		return "no held-out accuracy, because there are too few images to hold any out"
	}
	return fmt.Sprintf("held-out accuracy %.2f%% (%d wrong of %d)", 100*s.Accuracy(), s.ErrorCount, s.ImageCount)
}
