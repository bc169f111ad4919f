package checkpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"image"
	"strconv"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Settings say how a checkpoint's arrays make a network. The text is spelt as edge-export's flags are,
// and is empty where nothing was stated.
type Settings struct {
	Mean, Std, Divide string
	Input             modelfmt.Size
	Preprocessing     modelfmt.Preprocessing
	Labels            []string
	Layers            []LayerSettings
}

// Override replaces the preprocessing with whatever is not empty. A new mean and std void the old divisor.
func (s *Settings) Override(mean, std, divide string) {
	if mean != "" && std != "" {
		s.Divide = ""
	}
	s.Mean, s.Std, s.Divide = cmp.Or(mean, s.Mean), cmp.Or(std, s.Std), cmp.Or(divide, s.Divide)
}

// LayerSettings name a layer's arrays and say what the arrays cannot.
type LayerSettings struct {
	Weight, Bias                string
	Layout, Patch, Activation   string
	Stride, Padding, Pool, Grid string
	// channelsLast is set for a head, which was trained on codes in the order that edge writes them.
	channelsLast bool
}

// SettingError is a setting that is missing or misspelt, as opposed to an error in the file.
type SettingError struct{ error }

// SettingErrorf returns a SettingError, formatted as by fmt.Errorf.
func SettingErrorf(format string, args ...any) error {
	return SettingError{fmt.Errorf(format, args...)}
}

// LayerKey returns the name of an array or metadata key of a layer, counted from 0, in a checkpoint of
// the given layer count.
func LayerKey(layer, layers int, name string) string {
	if layers == 1 {
		return name
	}
	return fmt.Sprintf("layer%d.%s", layer+1, name)
}

func (s *LayerSettings) byKey() map[string]*string {
	return map[string]*string{
		"layout": &s.Layout, "patch": &s.Patch, "activation": &s.Activation,
		"stride": &s.Stride, "padding": &s.Padding, "pool": &s.Pool, "grid": &s.Grid,
	}
}

// Settings returns what the checkpoint states about itself.
func (f *File) Settings() (Settings, error) {
	s := Settings{Mean: f.Metadata["mean"], Std: f.Metadata["std"], Divide: f.Metadata["divide"]}
	if s.Mean == "" && f.Has("mean") {
		s.Mean = "mean"
	}
	if s.Std == "" && f.Has("std") {
		s.Std = "std"
	}
	layers, err := strconv.Atoi(cmp.Or(f.Metadata["layers"], "1"))
	if err != nil || layers < 1 || layers > len(f.arrays) || !f.Has(LayerKey(0, layers, "weight")) {
		layers = 1 // The key means something else to whoever wrote this file.
	}
	s.Layers = make([]LayerSettings, layers)
	for i := range s.Layers {
		s.Layers[i].Weight = LayerKey(i, layers, "weight")
		for key, field := range s.Layers[i].byKey() {
			*field = f.Metadata[LayerKey(i, layers, key)]
		}
	}
	for _, field := range []struct {
		key   string
		parse func([]byte) error
	}{
		{"input", s.Input.UnmarshalText},
		{"crop", func(text []byte) (err error) {
			s.Preprocessing.Crop, err = modelfmt.ParseCrop(string(text))
			return err
		}},
		{"resize", s.Preprocessing.Resize.UnmarshalText},
		{"resize-mode", s.Preprocessing.ResizeMode.UnmarshalText},
		{"invert", func(text []byte) (err error) {
			s.Preprocessing.Invert, err = strconv.ParseBool(string(text))
			return err
		}},
		{"normalize", func(text []byte) (err error) {
			s.Preprocessing.Normalize, err = parseNormalization(string(text))
			return err
		}},
		{"labels", func(text []byte) error { return json.Unmarshal(text, &s.Labels) }},
	} {
		if text := f.Metadata[field.key]; text != "" {
			if err := field.parse([]byte(text)); err != nil {
				return s, fmt.Errorf("the checkpoint's metadata %q: %w", field.key, err)
			}
		}
	}
	return s, nil
}

func parseNormalization(text string) (modelfmt.Normalization, error) {
	if text == "frame" {
		return modelfmt.DefaultNormalization(), nil
	}
	v, ok := parseNumbers(text)
	if !ok || len(v) != 3 {
		return modelfmt.Normalization{}, fmt.Errorf("%q is not frame, or MEAN,STD,FLOOR", text)
	}
	return modelfmt.Normalization{Mean: float32(v[0]), Std: float32(v[1]), Floor: float32(v[2])}, nil
}

// setSettings is the inverse of Settings.
func (f *File) setSettings(s Settings) error {
	set := func(key, text string, stated bool) {
		if stated {
			f.Metadata[key] = text
		}
	}
	labels, err := json.Marshal(s.Labels)
	crop, normal := s.Preprocessing.Crop, s.Preprocessing.Normalize
	f.Metadata["mean"], f.Metadata["std"], f.Metadata["divide"] = s.Mean, s.Std, s.Divide
	set("layers", strconv.Itoa(len(s.Layers)), len(s.Layers) > 1)
	set("labels", string(labels), len(s.Labels) > 0)
	set("input", s.Input.String(), s.Input != modelfmt.Size{})
	set("crop", fmt.Sprintf("%dx%d+%d+%d", crop.Dx(), crop.Dy(), crop.Min.X, crop.Min.Y), crop != image.Rectangle{})
	set("resize", s.Preprocessing.Resize.String(), s.Preprocessing.Resize != modelfmt.Size{})
	set("resize-mode", s.Preprocessing.ResizeMode.String(), s.Preprocessing.ResizeMode != modelfmt.ResizeNone)
	set("invert", "true", s.Preprocessing.Invert)
	set("normalize", fmt.Sprintf("%v,%v,%v", normal.Mean, normal.Std, normal.Floor), normal != modelfmt.Normalization{})
	for i := range s.Layers {
		for key, field := range s.Layers[i].byKey() {
			set(LayerKey(i, len(s.Layers), key), *field, *field != "")
		}
	}
	return err
}
