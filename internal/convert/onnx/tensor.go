package onnx

import (
	"errors"
	"io"
	"os"
	"strconv"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
)

// storedTensor is a TensorProto. Its values are in one of raw, integers and external.
type storedTensor struct {
	kind     dataType
	shape    []int
	raw      []byte
	integers []float64
	external map[string]string
}

func parseTensor(message field) (storedTensor, error) {
	var (
		d          decoder
		t          storedTensor
		dims       []float64
		isExternal bool
	)
	external := map[string]string{}
	for number, payload := range d.fields(message) {
		switch number {
		case 1:
			dims = d.appendIntegers(dims, payload)
		case 2:
			t.kind = dataType(payload.toInt64())
		case 3:
			return t, errors.New("a tensor stored in segments is not supported")
		case 4, 9, 10: // Packed floats and doubles are laid out like raw data.
			t.raw = append(t.raw, payload...)
		case 5, 7:
			t.integers = d.appendIntegers(t.integers, payload)
		case 13:
			external[string(d.find(payload, 1))] = string(d.find(payload, 2))
		case 14:
			isExternal = payload.toInt64() == 1
		}
	}
	if isExternal {
		t.external = external
	}
	t.shape = ir.ToInts(dims)
	if d.isCorrupt || !ir.AreAtLeast(0, t.shape) {
		return t, errCorrupt
	}
	return t, nil
}

// decodeTensor returns the constant that a TensorProto holds.
func (im *importer) decodeTensor(b *ir.Builder, message field) *ir.Tensor {
	stored, err := parseTensor(message)
	ir.Check(err)
	encoding, ok := encodings[stored.kind]
	if !ok {
		ir.Failf("%v is not supported; export the model as float32", stored.kind)
	}
	count := b.Reserve(stored.shape...)
	if stored.external != nil {
		if stored.raw, err = readExternal(im.directory, stored.external, count*encoding.width); err != nil {
			ir.Failf("external data %q, which must be a file beside the model: %w", stored.external["location"], err)
		}
	}
	values := stored.kind.decode(stored.raw)
	for _, bits := range stored.integers {
		values = append(values, encoding.value(uint64(int64(bits))))
	}
	if len(values) != count {
		ir.Failf("%d values do not fill the shape %v: %w", len(values), stored.shape, errCorrupt)
	}
	t := ir.NewConstant(stored.shape, values)
	t.IsInteger, im.constantTypes[t] = !stored.kind.isFloat(), stored.kind
	return t
}

func readExternal(directory string, entry map[string]string, length int) ([]byte, error) {
	var offset int64
	var err error
	if text, ok := entry["offset"]; ok {
		offset, err = strconv.ParseInt(text, 10, 64)
	}
	if stated, ok := entry["length"]; err != nil || offset < 0 || ok && stated != strconv.Itoa(length) {
		return nil, errors.New("its offset or length does not fit the tensor")
	}
	// A root keeps "..", absolute paths and links from copying other files into the weights.
	file, err := os.OpenInRoot(directory, entry["location"])
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.NewSectionReader(file, offset, int64(length)))
	if err == nil && len(raw) < length {
		err = errors.New("it is truncated; copy it again")
	}
	return raw, err
}
