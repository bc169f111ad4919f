package builtin

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/runtime"
)

// Resolve loads the built-in model named nameOrPath, or else the .senc file at that path, as the
// commands' --model flag does. A file with the name of a built-in model needs the prefix "./".
func Resolve(nameOrPath string) (*runtime.Model, error) {
	if slices.Contains(Names(), nameOrPath) {
		return Open(nameOrPath)
	}
	model, err := runtime.Open(nameOrPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("model %s: %w; the built-in models are %s", nameOrPath, fs.ErrNotExist, strings.Join(Names(), ", "))
	}
	return model, err
}
