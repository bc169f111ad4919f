package energy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sparsedge/sparsedge/internal/convert/checkpoint"
	"github.com/sparsedge/sparsedge/internal/convert/fold"
	"github.com/sparsedge/sparsedge/internal/convert/passes"
	"github.com/sparsedge/sparsedge/internal/train/matrix"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// The arrays and metadata keys of the trained layer, besides its weights and biases. A first layer's mean and std are
// the network's. A later layer has them folded into its weights, and stores them for the decoder.
const (
	decoderArray = "decoder"
	meanArray    = "input_mean"
	stdArray     = "input_std"
	betaKey      = "beta"
	mapKey       = "map"
)

// Layer is a Model as the last layer of a network.
type Layer struct {
	Model   *Model
	Network *fold.Network
	// Input turns the layer's pixels or codes into X.
	Input   passes.Standardization
	MapSide int
	// NoDecoder is set for a checkpoint that holds an encoder alone. The model's decoder is then zero.
	NoDecoder bool
}

// Last returns the network's description of the layer.
func (l *Layer) Last() *fold.Layer { return &l.Network.Layers[len(l.Network.Layers)-1] }

func (l *Layer) hasLowerLayers() bool { return len(l.Network.Layers) > 1 }

func (l *Layer) key(name string) string {
	return checkpoint.LayerKey(len(l.Network.Layers)-1, len(l.Network.Layers), name)
}

// Checkpoint freezes the model into the network and returns that.
func (l *Layer) Checkpoint() (*checkpoint.File, error) {
	weights, biases := l.Model.Freeze()
	last := l.Last()
	last.Weights, last.Biases, last.Activation = matrix.Values[float64](weights), biases, modelfmt.Logistic
	if l.hasLowerLayers() {
		foldStandardization(last, l.Input.Mean, l.Input.Std[0])
	} else {
		l.Network.Standardization = l.Input
	}
	for i, bias := range last.Biases {
		last.Biases[i] = float64(float32(bias))
	}
	file, err := checkpoint.FromNetwork(l.Network)
	if err != nil {
		return nil, err
	}
	weight, err := file.Array(l.key("weight"))
	if err != nil {
		return nil, err
	}
	file.SetArray(l.key(decoderArray), checkpoint.Array{Shape: weight.Shape, Values: matrix.Values[float64](l.Model.Decoder)})
	if l.hasLowerLayers() {
		file.SetArray(l.key(meanArray), checkpoint.Array{Shape: []int{last.Channels}, Values: l.Input.Mean})
		file.SetArray(l.key(stdArray), checkpoint.Array{Shape: []int{1}, Values: l.Input.Std})
	}
	file.Metadata[l.key(betaKey)] = fmt.Sprint(l.Model.Sparsifier.Beta)
	if l.MapSide > 0 {
		file.Metadata[l.key(mapKey)] = strconv.Itoa(l.MapSide)
	}
	return file, nil
}

// foldStandardization makes a layer that read (input - mean) / std read the input. There is a mean for each channel.
func foldStandardization(layer *fold.Layer, mean []float64, std float64) {
	for unit := range layer.Units {
		filter := layer.Filter(unit)
		for i := range filter {
			filter[i] = float64(float32(filter[i] / std))
			layer.Biases[unit] -= filter[i] * mean[i%len(mean)]
		}
	}
}

// Load reads a checkpoint's last layer.
func Load(file *checkpoint.File, settings checkpoint.Settings) (*Layer, error) {
	net, err := file.Build(settings, nil)
	if err != nil {
		return nil, err
	}
	if _, err := net.Model(); err != nil {
		return nil, err
	}
	l := &Layer{Network: net, Input: net.Standardization}
	encoder := *l.Last()
	if encoder.Activation != modelfmt.Logistic {
		return nil, fmt.Errorf("its last layer's activation is %v, and the energy model's is logistic", encoder.Activation)
	}
	encoder.Weights, encoder.Biases = slices.Clone(encoder.Weights), make([]float64, encoder.Units)
	copy(encoder.Biases, l.Last().Biases)
	if l.hasLowerLayers() {
		if err := l.unfoldInput(file, &encoder); err != nil {
			return nil, err
		}
	}
	decoder, err := l.readDecoder(file, settings)
	if err != nil {
		return nil, err
	}
	beta, err := strconv.ParseFloat(cmp.Or(file.Metadata[l.key(betaKey)], "1"), 32)
	if err != nil || !(beta > 0) {
		return nil, errors.New("its beta is not a number above zero")
	}
	if side, err := strconv.ParseUint(file.Metadata[l.key(mapKey)], 10, 15); err == nil && int(side*side) == encoder.Units {
		l.MapSide = int(side)
	}
	l.Model = NewFrozenModel(matrix.From(encoder.Units, encoder.Inputs(), encoder.Weights), decoder, encoder.Biases, float32(beta))
	return l, nil
}

// unfoldInput makes a stacked layer read X again.
func (l *Layer) unfoldInput(file *checkpoint.File, encoder *fold.Layer) error {
	l.Input = passes.Standardization{Mean: []float64{0}, Std: []float64{1}}
	if !file.Has(l.key(stdArray)) {
		return nil
	}
	mean, errMean := file.Array(l.key(meanArray))
	std, errStd := file.Array(l.key(stdArray))
	if errors.Join(errMean, errStd) != nil || len(mean.Values) != encoder.Channels || len(std.Values) != 1 || !(std.Values[0] > 0) {
		return fmt.Errorf("%s and %s must hold a number for each channel and one number above zero", l.key(meanArray), l.key(stdArray))
	}
	l.Input = passes.Standardization{Mean: mean.Values, Std: std.Values}
	inverseMean := make([]float64, len(mean.Values))
	for i, v := range mean.Values {
		inverseMean[i] = -v / std.Values[0]
	}
	foldStandardization(encoder, inverseMean, 1/std.Values[0])
	return nil
}

// readDecoder reads the decoder in the same layout as the weights.
func (l *Layer) readDecoder(file *checkpoint.File, settings checkpoint.Settings) (matrix.Matrix, error) {
	last := l.Last()
	l.NoDecoder = !file.Has(l.key(decoderArray))
	if l.NoDecoder {
		return matrix.New(last.Units, last.Inputs()), nil
	}
	settings.Layers = slices.Clone(settings.Layers)
	top := len(settings.Layers) - 1
	settings.Layers[top].Weight = l.key(decoderArray)
	settings.Layers[top].Bias = cmp.Or(settings.Layers[top].Bias, l.key("bias"))
	net, err := file.Build(settings, nil)
	if err != nil {
		return matrix.Matrix{}, err
	}
	if len(net.Layers[top].Weights) != len(last.Weights) {
		return matrix.Matrix{}, errors.New("its decoder and its weights have different shapes")
	}
	return matrix.From(last.Units, last.Inputs(), net.Layers[top].Weights), nil
}
