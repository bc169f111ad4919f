// Package modelfile writes finished models to .senc files.
package modelfile

import (
	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/quant"
)

// Write adds a known answer to model, writes it atomically to path, and returns the file's size in bytes.
func Write(path string, model *modelfmt.Model) (int, error) {
	if err := quant.AddKnownAnswer(model); err != nil {
		return 0, err
	}
	data, err := modelfmt.Marshal(model)
	if err != nil {
		return 0, err
	}
	return len(data), atomicfile.WriteFile(path, data)
}
