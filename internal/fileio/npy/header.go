// Package npy reads the header of a NumPy .npy file. The npyio library would link gonum into edge.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Signature begins every .npy file.
const Signature = "\x93NUMPY"

// Structured is the Element of an array of records.
const Structured = "structured"

const maxHeaderBytes = 1 << 16

// ErrHeader is the cause of an error in a header's text or length.
var ErrHeader = errors.New("the .npy header is corrupt: save the array again with numpy.save")

// Header describes an array.
type Header struct {
	Element string // a NumPy dtype, such as <f4
	Shape   []uint64
	Fortran bool
}

// ReadHeader reads up to the first byte of data. A header that is truncated gives io.ErrUnexpectedEOF.
func ReadHeader(r io.Reader) (Header, error) {
	var start [len(Signature) + 2]byte
	if err := readFull(r, start[:]); err != nil {
		return Header{}, err
	}
	if string(start[:len(Signature)]) != Signature {
		return Header{}, ErrHeader
	}
	lengthBytes := 4
	if version := start[len(Signature)]; version == 1 {
		lengthBytes = 2
	} else if version != 2 && version != 3 {
		return Header{}, fmt.Errorf(".npy version %d is unknown: save the array as version 1, 2 or 3", version)
	}
	var field [4]byte
	if err := readFull(r, field[:lengthBytes]); err != nil {
		return Header{}, err
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxHeaderBytes {
		return Header{}, fmt.Errorf("a length of %d is over the limit of %d: %w", length, maxHeaderBytes, ErrHeader)
	}
	text := make([]byte, length)
	if err := readFull(r, text); err != nil {
		return Header{}, err
	}
	return parseDictionary(string(text))
}

func readFull(r io.Reader, data []byte) error {
	_, err := io.ReadFull(r, data)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// parseDictionary reads a Python dictionary such as {'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }.
func parseDictionary(text string) (Header, error) {
	text = strings.ReplaceAll(strings.Join(strings.Fields(text), ""), `"`, "'")
	between := func(before, after string) (string, bool) {
		_, rest, _ := strings.Cut(text, before)
		value, _, found := strings.Cut(rest, after)
		return value, found
	}
	if strings.Contains(text, "'descr':[") {
		return Header{Element: Structured}, nil
	}
	element, _ := between("'descr':'", "'")
	shape, hasShape := between("'shape':(", ")")
	header := Header{Element: element, Fortran: strings.Contains(text, "'fortran_order':True")}
	if len(element) < 2 || !hasShape || !header.Fortran && !strings.Contains(text, "'fortran_order':False") {
		return Header{}, ErrHeader
	}
	for field := range strings.FieldsFuncSeq(shape, func(r rune) bool { return r == ',' }) {
		length, err := strconv.ParseUint(strings.TrimSuffix(field, "L"), 10, 64) // Python 2 wrote 28L
		if err != nil {
			return Header{}, ErrHeader
		}
		header.Shape = append(header.Shape, length)
	}
	return header, nil
}
