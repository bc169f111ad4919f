package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sparsedge/sparsedge/bench/internal/job"
)

func TestVerifyCodesRejectsWrongCodes(t *testing.T) {
	check := func(codes ...float32) error {
		r := job.Runner{Run: func(int) error { return nil }, Codes: func() []float32 { return codes }}
		return verifyCodes(r, []float32{0.1, 0.9}, minInt8SNR)
	}
	assert.NoError(t, check(0.11, 0.89))
	assert.ErrorContains(t, check(0.9, 0.1), "expected at least 20")
	assert.ErrorContains(t, check(0.1), "has 1 codes; expected 2")
}
