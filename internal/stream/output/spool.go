package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// maxSpoolMemory is how much of a spool stays in memory.
const maxSpoolMemory = 256 << 10

// spool holds an array until its length, which goes in front of it, is known.
type spool struct {
	directory string
	file      *os.File
	tail      bytes.Buffer
}

// spoolSet makes one output's spools, in a directory on the output's file system.
type spoolSet struct {
	directory string
	all       []*spool
}

func (s *spoolSet) add() *spool {
	added := &spool{directory: s.directory}
	s.all = append(s.all, added)
	return added
}

func (s *spoolSet) discard() {
	for _, spool := range s.all {
		if spool.file != nil {
			_ = spool.file.Close()
			_ = os.Remove(spool.file.Name())
		}
	}
	s.all = nil
}

func (s *spool) Write(data []byte) (int, error) {
	if s.tail.Len()+len(data) <= maxSpoolMemory {
		return s.tail.Write(data)
	}
	if err := s.spill(data); err != nil {
		return 0, fmt.Errorf("cannot keep the codes in a temporary file: %w", err)
	}
	return len(data), nil
}

func (s *spool) spill(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.directory, ".partial-"); err != nil {
			return err
		}
		// Everywhere but on Windows, an open file works without a name and then cannot be left behind.
		_ = os.Remove(s.file.Name())
	}
	if _, err = s.tail.WriteTo(s.file); err == nil {
		_, err = s.file.Write(data)
	}
	return err
}

// newReader reads back what was written.
func (s *spool) newReader() io.Reader {
	if s.file == nil {
		return &s.tail
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, 1<<62), &s.tail)
}
