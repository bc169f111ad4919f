package modelfmt

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// A writer appends the fields that it visits.
type writer struct{ data []byte }

func (w *writer) uint8(v *uint8)                   { w.data = append(w.data, *v) }
func (w *writer) enum(v *uint8, _ uint8, _ string) { w.uint8(v) }
func (w *writer) uint32(v *uint32)                 { w.data = binary.LittleEndian.AppendUint32(w.data, *v) }
func (w *writer) int32(v *int)                     { w.uint32(new(uint32(*v))) }
func (w *writer) float32(v *float32)               { w.uint32(new(math.Float32bits(*v))) }
func (w *writer) string(v *string)                 { w.uint8s(new([]uint8(*v))) }

func (w *writer) bool(v *bool) {
	var b uint8
	if *v {
		b = 1
	}
	w.uint8(&b)
}

func (w *writer) count(length, _ int, _ string) int {
	w.int32(&length)
	return length
}

func (w *writer) uint8s(v *[]uint8) {
	w.int32(new(len(*v)))
	w.data = append(w.data, *v...)
}

func (w *writer) int8s(v *[]int8) {
	w.uint8s(new(unsafe.Slice((*uint8)(unsafe.Pointer(unsafe.SliceData(*v))), len(*v))))
}

func (w *writer) float32s(v *[]float32) {
	w.int32(new(len(*v)))
	for i := range *v {
		w.float32(&(*v)[i])
	}
}

func (w *writer) record(visitFields func()) {
	w.int32(new(0))
	start := len(w.data)
	visitFields()
	binary.LittleEndian.PutUint32(w.data[start-4:], uint32(len(w.data)-start))
}

// A sizeCounter counts the bytes that a writer would append.
type sizeCounter int64

func (s *sizeCounter) uint8(*uint8)               { *s++ }
func (s *sizeCounter) enum(*uint8, uint8, string) { *s++ }
func (s *sizeCounter) bool(*bool)                 { *s++ }
func (s *sizeCounter) uint32(*uint32)             { *s += 4 }
func (s *sizeCounter) int32(*int)                 { *s += 4 }
func (s *sizeCounter) float32(*float32)           { *s += 4 }
func (s *sizeCounter) string(v *string)           { s.addArray(len(*v), 1) }
func (s *sizeCounter) uint8s(v *[]uint8)          { s.addArray(len(*v), 1) }
func (s *sizeCounter) int8s(v *[]int8)            { s.addArray(len(*v), 1) }
func (s *sizeCounter) float32s(v *[]float32)      { s.addArray(len(*v), 4) }

func (s *sizeCounter) addArray(length, elementBytes int) {
	*s += 4 + sizeCounter(length)*sizeCounter(elementBytes)
}

func (s *sizeCounter) count(length, _ int, _ string) int {
	*s += 4
	return length
}

func (s *sizeCounter) record(visitFields func()) {
	*s += 4
	visitFields()
}
