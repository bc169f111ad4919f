//go:build !amd64

package processor

import (
	"errors"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Peaks is empty, because only x86 has such loops.
var Peaks map[string]map[modelfmt.DataType]Peak

// RestrictToAVX2 fails on any processor but x86.
func RestrictToAVX2() error { return errors.New("this processor has no AVX2; omit -isa") }
