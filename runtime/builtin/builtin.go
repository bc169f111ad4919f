// Package builtin embeds the pretrained models. Importing it adds them all to a program.
package builtin

import (
	"embed"
	"fmt"
	"strings"

	"github.com/sparsedge/sparsedge/runtime"
)

//go:generate sh generate.sh

//go:embed *.senc
var files embed.FS

const extension = ".senc"

// Names lists the built-in models in alphabetical order.
func Names() []string {
	entries, _ := files.ReadDir(".") // Reading an embedded root cannot fail.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), extension)
	}
	return names
}

// Open loads a built-in model by name.
func Open(name string) (*runtime.Model, error) {
	data, err := files.ReadFile(name + extension)
	if err != nil {
		return nil, fmt.Errorf("there is no built-in model %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return runtime.Load(data)
}
