package modelfmt

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTextForms(t *testing.T) {
	type forms struct {
		Types       []DataType
		Activations []Activation
		Kinds       []PoolKind
		Sizes       []Size
	}
	values := forms{
		[]DataType{Int8, Float32}, []Activation{Identity, Logistic, Tanh, ReLU, Shrink, Softmax},
		[]PoolKind{NoPool, MaxPool, MeanPool}, []Size{{Height: 480, Width: 640}, {}},
	}
	const text = `{"Types": ["int8", "float32"], "Activations": ["identity", "logistic", "tanh", "relu", "shrink", "softmax"],
		"Kinds": ["none", "max", "mean"], "Sizes": ["640x480", "0x0"]}`
	written, err := json.Marshal(values)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
	var read forms
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	assert.Equal(t, values, read)
}

func TestBadText(t *testing.T) {
	assert.EqualError(t, new(DataType).UnmarshalText([]byte("int4")), `unknown weight type "int4"; use one of int8, float32`)
	_, err := Activation(9).MarshalText()
	assert.ErrorContains(t, err, "unknown activation 9")
	for _, text := range []string{"", "640", "640x", "x480", "640x0", "-1x5", "1x2x3", "65537x1", "99999999999999999999x1"} {
		assert.ErrorContains(t, new(Size).UnmarshalText([]byte(text)), "WIDTHxHEIGHT", text)
	}
	for _, text := range []string{"", "avg", "none:2", "max:", "max:0", "mean:-2", "max:2x2", "max:4097"} {
		_, err := ParsePool(text)
		assert.ErrorContains(t, err, ":N", text)
	}
}

func TestPoolText(t *testing.T) {
	for text, expected := range map[string]Pool{
		"none":   {},
		"max":    {Kind: MaxPool, AdaptiveSize: Square(1)},
		"mean:8": {Kind: MeanPool, KernelSize: Square(8), Stride: Square(8), CeilMode: true},
	} {
		actual, err := ParsePool(text)
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
		assert.Equal(t, text, expected.String())
	}
	assert.Equal(t, "max over 2x3 blocks at stride 1x4", Pool{Kind: MaxPool, KernelSize: Size{3, 2}, Stride: Size{4, 1}, CeilMode: true}.String())
	assert.Equal(t, "mean over a grid of 2 rows and 3 columns", Pool{Kind: MeanPool, AdaptiveSize: Size{2, 3}}.String())
	assert.Equal(t, "max over whole 2x2 blocks at stride 2x2", Pool{Kind: MaxPool, KernelSize: Square(2), Stride: Square(2)}.String())
}

func FuzzParsePool(f *testing.F) {
	f.Add("mean:8")
	f.Fuzz(func(t *testing.T, text string) {
		if pool, err := ParsePool(text); err == nil {
			require.NoError(t, pool.validate())
			again, err := ParsePool(pool.String())
			require.NoError(t, err)
			require.Equal(t, pool, again)
		}
	})
}
