package asm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// requireEveryMicrokernel fails the test at its end unless it has called every microkernel of k's graph table
// whose argument is an Args.
func requireEveryMicrokernel[Args any](t *testing.T, k *Kernel) {
	t.Helper()
	if k.name == genericKernelName { // Its entries share their functions.
		return
	}
	uncalled := map[string]bool{}
	var instrument func(value reflect.Value, path string)
	instrument = func(value reflect.Value, path string) {
		switch value.Kind() {
		case reflect.Struct:
			for i := range value.NumField() {
				instrument(value.Field(i), path+"."+value.Type().Field(i).Name)
			}
		case reflect.Array, reflect.Slice:
			for i := range value.Len() {
				instrument(value.Index(i), fmt.Sprintf("%s[%d]", path, i))
			}
		default:
			if value.Type() == reflect.TypeFor[func(*Args)]() && !value.IsNil() {
				entry := (*func(*Args))(unsafe.Pointer(value.UnsafeAddr()))
				microkernel := *entry
				uncalled[path] = true
				*entry = func(a *Args) {
					delete(uncalled, path)
					microkernel(a)
				}
			}
		}
	}
	instrument(reflect.ValueOf(&k.graph).Elem(), "graph")
	assert.NotEmpty(t, uncalled)
	t.Cleanup(func() { assert.Empty(t, slices.Sorted(maps.Keys(uncalled)), "microkernels that the test did not call") })
}
