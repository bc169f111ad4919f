package recogniser

// minStepCount raises the default epoch count of a small data set.
const minStepCount = 1000

// Hyperparameters configure training.
type Hyperparameters struct {
	EpochCount int
	// FrozenEpochs is the number of initial epochs that do not update the first layer.
	FrozenEpochs int
	Distort      bool
	// LearningRate is the approximate norm of a filter's update. Each step multiplies a filter by 1 - rate * WeightDecay.
	LearningRate, WeightDecay float32
	// Dropout is the probability that an input of a dense layer is set to zero.
	Dropout float32
}

// DefaultHyperparameters returns the defaults for exampleCount training images.
func DefaultHyperparameters(exampleCount int, distort bool) Hyperparameters {
	h := Hyperparameters{EpochCount: 20, LearningRate: 0.08, WeightDecay: 0.01, Dropout: 0.4}
	if distort {
		h = Hyperparameters{EpochCount: 100, Distort: true, LearningRate: 0.05, WeightDecay: 0.004, Dropout: 0.2}
	}
	h.EpochCount = max(h.EpochCount, minStepCount/countEpochSteps(exampleCount))
	return h
}
