package atomicfile

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// temporaries holds the names that must not outlive the program.
var temporaries = struct {
	sync.Mutex
	names map[string]bool
}{names: map[string]bool{}}

// createTemporary calls create with a hidden name beside the target.
func (f *File) createTemporary(create func(name string) error) error {
	name := filepath.Join(filepath.Dir(f.target), ".partial-"+strconv.FormatUint(rand.Uint64(), 36))
	temporaries.Lock()
	defer temporaries.Unlock()
	if err := create(name); err != nil {
		return err
	}
	f.temporary, temporaries.names[name] = name, true
	return nil
}

func (f *File) removeTemporary() {
	if f.temporary == "" {
		return
	}
	temporaries.Lock()
	defer temporaries.Unlock()
	_ = os.Remove(f.temporary)
	delete(temporaries.names, f.temporary)
}

// AbortAndExit discards every uncommitted File and ends the program. Any goroutine may call it.
func AbortAndExit(status int) {
	temporaries.Lock()
	for name := range temporaries.names {
		_ = os.Remove(name)
	}
	os.Exit(status)
}
