package processor

// #include "processor_amd64.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// Peaks holds the loops for each kernel and weight type.
var Peaks = map[string]map[modelfmt.DataType]Peak{
	"avx2": {
		modelfmt.Int8:    {"VPMADDUBSW", 32 * C.PEAK_INSTRUCTIONS, func(n int) { C.peak_avx2_int8(C.long(n)) }},
		modelfmt.Float32: {"VFMADD231PS", 8 * C.PEAK_INSTRUCTIONS, func(n int) { C.peak_avx2_float32(C.long(n)) }},
	},
	"avx512": {
		modelfmt.Int8:    {"VPDPBUSD", 64 * C.PEAK_INSTRUCTIONS, func(n int) { C.peak_avx512_int8(C.long(n)) }},
		modelfmt.Float32: {"VFMADD231PS", 16 * C.PEAK_INSTRUCTIONS, func(n int) { C.peak_avx512_float32(C.long(n)) }},
	},
}

// RestrictToAVX2 makes this goroutine's CPUID report nothing newer than AVX2. Neither peer has an option for
// that, so they must be initialized after this call, and from this goroutine.
func RestrictToAVX2() error {
	if C.reports_newer_than_avx2() == 0 {
		return nil
	}
	runtime.LockOSThread()
	if failed, err := C.restrict_to_avx2(); failed != 0 {
		return fmt.Errorf("cannot restrict the peers to AVX2: %w; that needs cpuid_fault in /proc/cpuinfo", err)
	}
	if C.reports_newer_than_avx2() != 0 {
		return errors.New("cannot restrict the peers to AVX2: CPUID still reports newer instruction sets; measure on an AVX2 processor")
	}
	return nil
}
