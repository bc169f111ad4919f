// Package autoencoder trains one layer of the energy model: its presets, and the checks of its input and result.
package autoencoder

import (
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"strconv"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/imaging/plot"
	"github.com/sparsedge/sparsedge/internal/train/energy"
	"github.com/sparsedge/sparsedge/internal/train/evaluate"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/internal/train/patches"
)

// A finished model is rejected above any of these fractions.
const (
	maxDeadFraction        = 0.05
	maxActiveFraction      = 0.5
	maxUnexplainedFraction = 0.7
)

// Pixels are noise below minAutocorrelation, which is meaningful for patches of at least minAutocorrelationSide.
const (
	minAutocorrelation     = 0.1
	minAutocorrelationSide = 4
)

// validationPatchCount is large enough for the rarest unit of a good model to be active.
const validationPatchCount = 50_000

// Learner is the energy model as a loop.Learner.
type Learner struct {
	*energy.Trainer
	// Summary describes the codes of the training patches. Check sets it.
	Summary string

	layer    *energy.Layer
	set      *patches.Set
	executor matrix.Executor
	settings map[string]string
}

// NewLearner standardizes set, which holds input patches of net's last layer, and initializes that layer.
func NewLearner(preset Preset, net *fold.Network, set *patches.Set, seed uint64, executor matrix.Executor) (*Learner, error) {
	hyperparameters := preset.Hyperparameters
	layer := &energy.Layer{Network: net, MapSide: hyperparameters.MapSide}
	layer.Input = set.Standardize(preset.PatchMean, hyperparameters.PatchEnergy())
	if err := validateSample(set, layer); err != nil {
		return nil, err
	}
	trainer := energy.NewTrainer(hyperparameters, set, seed, executor)
	layer.Model = trainer.Model
	return &Learner{Trainer: trainer, layer: layer, set: set, executor: executor, settings: map[string]string{
		"seed": strconv.FormatUint(seed, 10), "recipe": hyperparameters.FormatSetting(), "sample": set.Digest(), "input": layer.FormatInputSetting(),
	}}, nil
}

// GetSettings returns the values that a resumed run must repeat.
func (l *Learner) GetSettings() map[string]string { return maps.Clone(l.settings) }

// Checkpoint implements loop.Learner.
func (l *Learner) Checkpoint() (*checkpoint.File, error) { return l.layer.Checkpoint() }

// Check implements loop.Learner.
func (l *Learner) Check() error {
	stats, unitCount := evaluate.MeasureEncoder(l.executor, l.Model, l.set, validationPatchCount), l.Model.Encoder.Rows
	l.Summary = fmt.Sprintf("%.1f%% unexplained, %.1f of %d units active, %d dead", 100*stats.Unexplained, stats.Active, unitCount, stats.Dead)
	if err := validateCodeStats(stats, unitCount); err != nil {
		return fmt.Errorf("%s: %w", l.Summary, err)
	}
	return nil
}

// DrawFilters returns an image of the encoder's filters.
func (l *Learner) DrawFilters() *image.RGBA {
	last := l.layer.Last()
	return plot.Filters(matrix.Values[float32](l.Model.Encoder), last.Patch, last.Channels, l.layer.MapSide)
}

// validateSample rejects a sample that is too small or is noise.
func validateSample(set *patches.Set, layer *energy.Layer) error {
	last := layer.Last()
	if set.Len() < last.Units {
		return fmt.Errorf("the images hold %d patches that are not blank, too few for %d units: give more images, or a smaller --patch or --units",
			set.Len(), last.Units)
	}
	isMeasurable := len(layer.Network.Layers) == 1 && min(last.Patch.Height, last.Patch.Width) >= minAutocorrelationSide
	if isMeasurable && math.Abs(set.ComputeAutocorrelation(last.Patch.Height)) < minAutocorrelation {
		return errors.New("the images are mostly noise, because adjacent pixels are uncorrelated: shrink them with --resize, or give a larger --patch")
	}
	return nil
}

func validateCodeStats(stats evaluate.CodeStats, unitCount int) error {
	switch {
	case math.IsNaN(stats.Unexplained) || stats.Unexplained > 2:
		return energy.ErrDiverged
	case float64(stats.Dead) > maxDeadFraction*float64(unitCount):
		return errors.New("the units collapsed: lower --units or give more varied images, and restore the defaults of --steps, --rate, --l1 and --l2")
	case stats.Active > maxActiveFraction*float64(unitCount):
		return errors.New("the codes are not sparse: lower --sparsity")
	case stats.Unexplained > maxUnexplainedFraction:
		return errors.New("the codes explain too little: raise --units, --sparsity or --steps, or lower --patch or --rate")
	}
	return nil
}
