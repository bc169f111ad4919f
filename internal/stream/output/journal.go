package output

import (
	"os"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
)

// journal keeps a stream's frames readable while its .npz output, which is valid only when complete,
// does not exist yet. It is a .npy file beside that output, or a records file for sparse codes.
type journal struct{ *Table }

func newJournal(outputPath string, codes Codes) (*journal, error) {
	format := NPY
	if codes == Sparse {
		format = Records
	}
	table, err := NewTable(atomicfile.NewPartialPath(outputPath, "."+string(format)), format, codes, FileOptions{})
	if err != nil {
		return nil, err
	}
	if err := table.AddIndex("", NewInputs(false)); err != nil {
		table.Abort()
		return nil, err
	}
	return &journal{table}, nil
}

func (j *journal) exists() bool {
	_, err := os.Stat(j.path)
	return err == nil
}

func (j *journal) remove() {
	_ = os.Remove(j.path)
	if j.index != nil {
		_ = os.Remove(j.index.path)
	}
}
