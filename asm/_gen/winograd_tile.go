package main

import (
	"fmt"
	"slices"
)

// holdsTile reports whether the output transform fits the registers, for one vector of units along both axes.
// That saves storing and reloading its intermediate result.
func (v winogradVariant) holdsTile() bool {
	return v.emitter().vectorCount > (v.inputSide+1)*(v.inputSide-2)
}

// emitTileScatter emits a scatter that also does the work of transformOutput.
func (v winogradVariant) emitTileScatter(unitCount int) string {
	name := v.begin(camelCase(v.typeName, "winograd", "tile", "scatter", fmt.Sprint(unitCount)), "winogradTransformArgs")
	s, side, vectorBytes := v.emitter(), v.inputSide-2, 4*v.laneCount()
	data, offsets, inverseOf9 := loadField(v, "data"), loadField(v, "outputOffsets"), broadcastField(v, "inverseOf9", 0)
	tileCount, remainingUnits, accumulators := s.allocateRegister(), s.allocateRegister(), s.allocateRegister()
	outputOffsets := make([]reg, side*side)
	for i := range outputOffsets {
		outputOffsets[i] = s.allocateRegister()
	}
	v.set(tileCount, tileRows)

	s.label("tile")
	for i, offset := range outputOffsets {
		v.loadInt32(offset, at(offsets, 4*(i/side*tileRows*side+i%side)))
	}
	v.load(accumulators, "accumulators")
	v.set(remainingUnits, unitCount)
	s.label("vector")
	columns, free := v.transformColumns(data, tileRows*4*unitCount, s.allocateVectors(s.freeVectorCount()))
	rows := registerGroups{laneArithmetic: v.outputArithmetic, groups: append(columns, free[:side])}
	var outputs []vec
	for _, index := range v.outputTransform(rows) {
		outputs = append(outputs, rows.groups[index]...)
	}
	if !v.isFloat {
		v.emitUnscale(outputs, inverseOf9)
	}
	for i := range outputs {
		v.storeVectors(address{base: accumulators, index: outputOffsets[i%side*side+i/side], scale: 1}, outputs[i:i+1])
	}
	v.add(data, vectorBytes)
	v.add(accumulators, vectorBytes)
	v.decrementAndLoop(remainingUnits, v.laneCount(), "vector")
	v.add(offsets, 4*side)
	v.decrementAndLoop(tileCount, 1, "tile")
	v.end()
	return name
}

// transformColumns transforms one vector of each column of a tile, interleaving as many columns as the registers allow.
// It returns the outputs as [column][row], and the registers that remain free.
func (v winogradVariant) transformColumns(data reg, positionBytes int, registers []vec) (columns [][]vec, free []vec) {
	for free = registers; len(columns) < v.inputSide; {
		first := len(columns)
		count := min(v.inputSide-first, len(free)/(v.inputSide+1))
		r := registerGroups{laneArithmetic: v.outputArithmetic, groups: slices.Collect(slices.Chunk(free[:count*(v.inputSide+1)], count))}
		for row, group := range r.groups[:v.inputSide] {
			for i := range group {
				v.loadVectors(group[i:i+1], at(data, (row*v.inputSide+first+i)*positionBytes))
			}
		}
		columns = append(columns, make([][]vec, count)...)
		for _, index := range v.outputTransform(r) {
			for i, x := range r.groups[index] {
				columns[first+i] = append(columns[first+i], x)
			}
		}
		held := slices.Concat(columns...)
		free = slices.DeleteFunc(slices.Clone(free), func(x vec) bool { return slices.Contains(held, x) })
	}
	return columns, free
}
