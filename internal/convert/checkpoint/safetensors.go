package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
)

// The header is read here because the library rejects a whole file for one array of a type it lacks.
type tensorHeader struct {
	Dtype   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

var errSafetensors = errors.New("the safetensors file is truncated or corrupt: copy or save it again")

func parseSafetensors(data []byte) (*File, error) {
	headerSize, rest := binary.LittleEndian.Uint64(data), data[8:]
	var header map[string]json.RawMessage
	if headerSize > uint64(len(rest)) || json.Unmarshal(rest[:headerSize], &header) != nil {
		return nil, errSafetensors
	}
	file, body := New(), rest[headerSize:]
	var covered int64
	for name, text := range header {
		if name == "__metadata__" {
			var metadata map[string]string
			if json.Unmarshal(text, &metadata) != nil {
				return nil, errSafetensors
			}
			maps.Copy(file.Metadata, metadata)
			continue
		}
		var tensor tensorHeader
		err := json.Unmarshal(text, &tensor)
		start, end := tensor.Offsets[0], tensor.Offsets[1]
		if err != nil || start < 0 || start > end || end > int64(len(body)) {
			return nil, errSafetensors
		}
		covered += end - start
		file.arrays[name] = entry{tensor.Shape, func() (Array, error) { return tensor.decode(body[start:end]) }}
	}
	if covered != int64(len(body)) {
		return nil, errSafetensors
	}
	return file, nil
}

func (t *tensorHeader) decode(stored []byte) (Array, error) {
	number, ok := numberTypes[t.Dtype]
	if !ok {
		return Array{}, fmt.Errorf("its type %q is not supported: save it as float16, bfloat16, float32 or float64", t.Dtype)
	}
	count, err := countValues(t.Shape)
	if err != nil {
		return Array{}, err
	}
	if len(stored) != count*number.size {
		return Array{}, errSafetensors
	}
	return Array{t.Shape, number.decode(stored, false)}, nil
}

// Write saves the checkpoint as .safetensors, leaving any earlier file as it was if that fails. Nothing is
// rounded: an array is stored as float32 if that holds all its values, and otherwise as float64.
func (f *File) Write(path string) error {
	tensors := map[string]safetensors.TensorView{}
	for _, name := range f.Names() {
		array, err := f.Array(name)
		if err != nil {
			return err
		}
		if tensors[name], err = tensorOf(array); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	data, err := safetensors.Serialize(tensors, f.Metadata)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(path, data)
}

func tensorOf(array Array) (safetensors.TensorView, error) {
	shape := make([]uint64, len(array.Shape))
	for i, n := range array.Shape {
		shape[i] = uint64(n)
	}
	var data []byte
	if slices.ContainsFunc(array.Values, func(v float64) bool { return float64(float32(v)) != v }) {
		for _, v := range array.Values {
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v))
		}
		return safetensors.NewTensorView(safetensors.F64, shape, data)
	}
	for _, v := range array.Values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(v)))
	}
	return safetensors.NewTensorView(safetensors.F32, shape, data)
}
