package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// MaxFileSize is the size of the largest checkpoint that Read takes.
const MaxFileSize = 1 << 30

// Metadata that edge-train writes.
const (
	// VersionKey holds the Version of the layout. A checkpoint without it has the first.
	VersionKey = "sparsedge.version"
	Version    = "1"
	// UnfinishedKey holds the number of steps that an unfinished run has taken.
	UnfinishedKey = "unfinished"
	// FailureKey holds the error message of a failed run.
	FailureKey = "train.failure"
)

// ErrFormat means that a file is none of the kinds that this package reads.
var ErrFormat = errors.New("not a .safetensors, .npz or .npy file")

// File is a checkpoint's arrays and metadata.
type File struct {
	Metadata map[string]string
	arrays   map[string]entry
}

// entry puts off decoding, so that an array nobody asks for costs nothing and may be of any type.
type entry struct {
	shape []int
	load  func() (Array, error)
}

// New returns an empty checkpoint.
func New() *File { return &File{Metadata: map[string]string{}, arrays: map[string]entry{}} }

// Read opens a checkpoint, whose format it knows by content. The array of an .npy file is named `weight`.
func Read(path string) (*File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxFileSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB: save the encoder's arrays alone", path, MaxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if version := cmp.Or(file.Metadata[VersionKey], Version); version != Version {
		return nil, fmt.Errorf("%s is a checkpoint of version %q, and this program reads version %s: use a newer release", path, version, Version)
	}
	return file, nil
}

func parse(data []byte) (*File, error) {
	switch {
	case len(data) > 8 && data[8] == '{' && data[7] == 0:
		return parseSafetensors(data)
	case bytes.HasPrefix(data, []byte(npyMagic)):
		return parseNpy(data)
	case bytes.HasPrefix(data, []byte("PK")):
		return parseNpz(data)
	case bytes.HasPrefix(data, []byte(matlabSignature)):
		return nil, newMatlabError(data)
	case bytes.HasPrefix(data, []byte{0x80}):
		return nil, errPickle
	}
	return nil, ErrFormat
}

var errPickle = errors.New("this is a Python pickle, which only Python can read: " +
	"save the arrays with safetensors.torch.save_file(model.state_dict(), ...) or numpy.savez")

// Names returns the arrays' names in order.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.arrays)) }

// Has reports whether there is an array of that name.
func (f *File) Has(name string) bool {
	_, ok := f.arrays[name]
	return ok
}

// Array returns the named array.
func (f *File) Array(name string) (Array, error) {
	found, ok := f.arrays[name]
	if !ok {
		return Array{}, fmt.Errorf("there is no array %q; the checkpoint holds %s", name, f.formatContents())
	}
	array, err := found.load()
	if err != nil {
		return Array{}, fmt.Errorf("array %q: %w", name, err)
	}
	return array, nil
}

// SetArray adds or replaces an array. It keeps the array's memory.
func (f *File) SetArray(name string, array Array) {
	f.arrays[name] = entry{array.Shape, func() (Array, error) { return array, nil }}
}

func (f *File) formatContents() string {
	const maxListedCount = 40
	var list []string
	for _, name := range f.Names() {
		list = append(list, fmt.Sprintf("%q %s", name, formatShape(f.arrays[name].shape)))
	}
	switch {
	case len(list) == 0:
		return "no arrays"
	case len(list) > maxListedCount:
		list = append(list[:maxListedCount], fmt.Sprintf("and %d more", len(list)-maxListedCount))
	}
	return strings.Join(list, ", ")
}

// AddNpy adds the array of an .npy file, named by its path.
func (f *File) AddNpy(path string) error {
	other, err := Read(path)
	if err != nil {
		return err
	}
	array, err := other.Array("weight")
	f.SetArray(path, array)
	return err
}
