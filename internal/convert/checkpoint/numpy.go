package checkpoint

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/internal/fileio/npy"
)

const npyMagic = npy.Signature

func parseNpy(data []byte) (*File, error) {
	array, err := readNpy(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	file := New()
	file.SetArray("weight", array)
	return file, nil
}

func parseNpz(data []byte) (*File, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("the .npz file is truncated or corrupt (%w): copy or save it again", err)
	}
	file := New()
	for _, member := range archive.File {
		if strings.HasSuffix(member.Name, "/data.pkl") {
			return nil, errPickle
		}
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			file.addMember(name, member)
		}
	}
	return file, nil
}

// addMember keeps a member's errors until its array is asked for.
func (f *File) addMember(name string, member *zip.File) {
	header, err := withMember(member, readNpyHeader)
	f.arrays[name] = entry{header.shape, func() (Array, error) { return withMember(member, readNpy) }}
	if err == nil && len(header.shape) == 0 {
		if text, err := withMember(member, readNpyScalar); err == nil {
			f.Metadata[name] = text
		}
	}
}

func withMember[T any](member *zip.File, read func(io.Reader) (T, error)) (result T, err error) {
	r, err := member.Open()
	if err != nil {
		return result, err
	}
	defer r.Close()
	return read(r)
}

type npyHeader struct {
	descr   string
	fortran bool
	shape   []int
}

func readNpyHeader(r io.Reader) (npyHeader, error) {
	stated, err := npy.ReadHeader(r)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return npyHeader{}, npy.ErrHeader
	case err != nil:
		return npyHeader{}, err
	case stated.Element == npy.Structured:
		return npyHeader{}, errors.New("the array holds records and not plain numbers: save each field as an array")
	}
	header := npyHeader{descr: stated.Element, fortran: stated.Fortran}
	for _, side := range stated.Shape {
		if side > math.MaxInt32 {
			return npyHeader{}, npy.ErrHeader
		}
		header.shape = append(header.shape, int(side))
	}
	return header, nil
}

var numpyTypes = map[string]string{
	"f2": "F16", "f4": "F32", "f8": "F64", "i1": "I8", "i2": "I16", "i4": "I32", "i8": "I64",
	"u1": "U8", "u2": "U16", "u4": "U32", "u8": "U64", "b1": "BOOL",
}

func readNpy(r io.Reader) (Array, error) {
	header, err := readNpyHeader(r)
	if err != nil {
		return Array{}, err
	}
	return header.readArray(r)
}

func (h npyHeader) readArray(r io.Reader) (Array, error) {
	number, ok := numberTypes[numpyTypes[h.descr[1:]]]
	if !ok {
		return Array{}, fmt.Errorf("its type %q is not a real number's: save it as float32 (or, if it is bfloat16, in .safetensors)", h.descr)
	}
	count, err := countValues(h.shape)
	if err != nil {
		return Array{}, err
	}
	// Asking for a byte more reaches the end, where a zip member's checksum is verified.
	data, err := io.ReadAll(io.LimitReader(r, int64(count*number.size)+1))
	if err != nil {
		return Array{}, fmt.Errorf("the data is corrupt (%w): copy or save the file again", err)
	}
	if len(data) != count*number.size {
		return Array{}, fmt.Errorf("the data is truncated, or longer than its shape %s: copy or save the file again", formatShape(h.shape))
	}
	array := Array{slices.Clone(h.shape), number.decode(data, h.descr[0] == '>')}
	if !h.fortran {
		return array, nil
	}
	slices.Reverse(array.Shape)
	axes := make([]int, len(h.shape))
	for i := range axes {
		axes[i] = len(axes) - 1 - i
	}
	return array.transpose(axes), nil
}

// readNpyScalar returns a single number or string as text.
func readNpyScalar(r io.Reader) (string, error) {
	header, err := readNpyHeader(r)
	if err != nil {
		return "", err
	}
	const maxTextBytes = 1 << 20
	switch header.descr[1] {
	case 'S':
		data, err := io.ReadAll(io.LimitReader(r, maxTextBytes))
		return strings.TrimRight(string(data), "\x00"), err
	case 'U':
		data, err := io.ReadAll(io.LimitReader(r, maxTextBytes))
		var text strings.Builder
		for _, point := range numberTypes["I32"].decode(data, header.descr[0] == '>') {
			text.WriteRune(rune(point))
		}
		return strings.TrimRight(text.String(), "\x00"), err
	}
	array, err := header.readArray(r)
	if err != nil {
		return "", err
	}
	return formatNumbers(array.Values), nil
}
