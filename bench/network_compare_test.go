package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/bench/internal/network"
	"github.com/sparsedge/sparsedge/modelfmt"
)

func TestFindFastestSelectsTheBaseline(t *testing.T) {
	c := networkComparison{durations: map[runtimeKey]seconds{
		{sparsedgeName, modelfmt.Int8}: 1, {sparsedgeName, modelfmt.Float32}: 2,
		{"ORT", modelfmt.Int8}: 3, {"ORT", modelfmt.Float32}: 8,
		{"TF Lite", modelfmt.Int8}: 9, {"TF Lite", modelfmt.Float32}: 5,
		{"OpenVINO", modelfmt.Int8}: 0,
	}}
	describeFastest := func(weightType modelfmt.DataType, peers ...network.Peer) string {
		key, r := c.findFastest(weightType, peers...)
		return key.String() + ", " + r.String()
	}
	assert.Equal(t, "ORT int8, 3.00x", describeFastest(modelfmt.Int8, networkPeers...))
	assert.Equal(t, "TF Lite float32, 5.00x", describeFastest(modelfmt.Int8, network.TFLite))
	assert.Equal(t, "TF Lite float32, 2.50x", describeFastest(modelfmt.Float32, networkPeers...))
	assert.Equal(t, "-, -", describeFastest(modelfmt.Int8, network.OpenVINO))
}
