//go:build !unix

package guard

import (
	"slices"
	"testing"
)

// Copy returns a plain copy of values: guard pages are made on Unix alone.
func Copy[T any](_ testing.TB, values []T, _ bool) []T { return slices.Clone(values) }
