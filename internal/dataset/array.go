package dataset

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/internal/fileio/npy"
)

const (
	gzipSignature = "\x1f\x8b"
	idxSignature  = "\x00\x00"
	maxLabelCount = 1 << 23
)

// idxElements maps IDX type codes to NumPy's names.
var idxElements = map[byte]string{0x08: "|u1", 0x09: "|i1", 0x0b: ">i2", 0x0c: ">i4", 0x0d: ">f4", 0x0e: ">f8"}

var errTruncated = errors.New("the array is truncated: copy or save it again")

func isArray(data []byte) bool {
	return bytes.HasPrefix(data, []byte(gzipSignature)) || bytes.HasPrefix(data, []byte(idxSignature)) || bytes.HasPrefix(data, []byte(npy.Signature))
}

// parseArray returns the class numbers in an IDX or .npy list, with or without gzip, as decimal text.
func parseArray(data []byte) ([]string, error) {
	if bytes.HasPrefix(data, []byte(gzipSignature)) {
		decompressor, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		data, err = readBounded("the gzip data", decompressor)
		if err != nil {
			return nil, err
		}
	}
	reader := bytes.NewReader(data)
	readHeader := readIDXHeader
	if bytes.HasPrefix(data, []byte(npy.Signature)) {
		readHeader = npy.ReadHeader
	}
	header, err := readHeader(reader)
	if err != nil {
		return nil, err
	}
	shape, elementType := header.Shape, strings.TrimLeft(header.Element, "|<>=")
	decode := elementDecoders[elementType]
	if isList := len(shape) == 1 || len(shape) == 2 && shape[1] == 1; !isList || decode == nil {
		return nil, fmt.Errorf("the array has type %q and shape %v; expected a list of integers", header.Element, shape)
	}
	if shape[0] > maxLabelCount {
		return nil, fmt.Errorf("the array has %d labels; expected at most %d", shape[0], maxLabelCount)
	}
	labelCount, elementSize := int(shape[0]), int(elementType[1]-'0')
	if reader.Len() < labelCount*elementSize {
		return nil, errTruncated
	}
	if reader.Len() > labelCount*elementSize {
		return nil, fmt.Errorf("the file has extra data after its %d labels", labelCount)
	}
	var order binary.ByteOrder = binary.LittleEndian
	if header.Element[0] == '>' {
		order = binary.BigEndian
	}
	labels, elements := make([]string, labelCount), data[len(data)-reader.Len():]
	for index := range labels {
		value := decode(order, elements[index*elementSize:])
		if value != math.Trunc(value) || value < 0 || value > math.MaxInt32 {
			return nil, fmt.Errorf("the label at index %d is %v; expected an integer from 0 to %d", index, value, math.MaxInt32)
		}
		labels[index] = strconv.Itoa(int(value))
	}
	return labels, nil
}

var elementDecoders = map[string]func(binary.ByteOrder, []byte) float64{
	"b1": decodeElement[uint8], "u1": decodeElement[uint8], "u2": decodeElement[uint16], "u4": decodeElement[uint32], "u8": decodeElement[uint64],
	"i1": decodeElement[int8], "i2": decodeElement[int16], "i4": decodeElement[int32], "i8": decodeElement[int64],
	"f4": decodeElement[float32], "f8": decodeElement[float64],
}

// decodeElement returns the first element of data, or NaN if data is too short.
func decodeElement[T uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64](order binary.ByteOrder, data []byte) float64 {
	var value T
	if _, err := binary.Decode(data, order, &value); err != nil {
		return math.NaN()
	}
	return float64(value)
}

// readIDXHeader reads two zero bytes, a type code, the number of dimensions, and a big-endian uint32 for each.
func readIDXHeader(reader io.Reader) (npy.Header, error) {
	var magic [4]byte
	if _, err := io.ReadFull(reader, magic[:]); err != nil {
		return npy.Header{}, errTruncated
	}
	header := npy.Header{Element: idxElements[magic[2]]}
	if string(magic[:2]) != idxSignature || header.Element == "" {
		return npy.Header{}, errors.New("it is not an IDX or .npy file")
	}
	dimensions := make([]uint32, magic[3])
	if err := binary.Read(reader, binary.BigEndian, dimensions); err != nil {
		return npy.Header{}, errTruncated
	}
	for _, dimension := range dimensions {
		header.Shape = append(header.Shape, uint64(dimension))
	}
	return header, nil
}
