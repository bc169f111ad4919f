package main

import (
	"bytes"
	"fmt"
)

// emitGraphMicrokernels emits the microkernels of the graph operators, and writes the statements that fill their table.
func emitGraphMicrokernels(m graphISA, table *bytes.Buffer) {
	variants := m.convVariants()
	if !m.isGEMMOnly() {
		variants = append(variants, listEpilogueVariants()...)
	}
	for _, variant := range variants {
		fmt.Fprintf(table, "r.graph.%s = convKernels{tapCount: %d, prefetches: %t, byWidth: []convPair{\n", variant.field, variant.tapCount, variant.prefetches)
		for width := channelAlignment; width <= variant.maxWidth; width += channelAlignment {
			rowCount := variant.rowCount
			if variant.halfTileWidth > 0 && width > variant.halfTileWidth {
				rowCount /= 2
			}
			fmt.Fprintf(table, "{%s, %s, %d},\n", emitConv(m, variant, rowCount, width), emitConv(m, variant, 1, width), rowCount)
		}
		table.WriteString("}}\n")
	}
	if m.isGEMMOnly() {
		return
	}
	for _, kind := range []string{clip, squareRoot, exponential, logarithm} {
		fmt.Fprintf(table, "r.epilogue[%s][%s][%s] = %s\n", float32Accumulator, kind, float32Output, emitEpilogue(m, float32Accumulator, kind, float32Output))
	}
	for input, floatInput := range []bool{false, true} {
		for output, floatOutput := range []bool{false, true} {
			fmt.Fprintf(table, "r.graph.affine[%d][%d] = %s\n", input, output, emitAffine(m, floatInput, floatOutput))
		}
		fmt.Fprintf(table, "r.graph.sumPool[%d] = %s\n", input, emitPool(m, floatInput, "Sum", []op{addInt, addFloat}[input]))
		fmt.Fprintf(table, "r.graph.maxPool[%d] = %s\n", input, emitPool(m, floatInput, "Max", []op{maxInt, maxFloat}[input]))
	}
	for reduction, name := range emitLaneReductions(m) {
		fmt.Fprintf(table, "r.graph.laneReductions[%d] = %s\n", reduction, name)
	}
	fmt.Fprintf(table, "r.graph.unfold = %s\n", emitUnfold(m))
	fmt.Fprintf(table, "r.graph.broadcast = %s\n", emitBroadcast(m))
	fmt.Fprintf(table, "r.graph.squaredDifferences = %s\n", emitSquaredDifferences(m))
	fmt.Fprintf(table, "r.graph.byteMaxPool = %s\n", emitByteMaxPool(m))
	fmt.Fprintf(table, "r.graph.byteDot = %s\n", emitByteDot(m.(byteDotISA)))
	operations := []string{addFloat: "Add", subFloat: "Subtract", mulFloat: "Multiply", divFloat: "Divide", minFloat: "Minimum", maxFloat: "Maximum"}
	for o, operation := range operations {
		fmt.Fprintf(table, "r.graph.binary[%s] = %s\n", operation, emitBinary(m, operation, func() func(x, y vec) {
			return func(x, y vec) { m.binaryOp(op(o), x, x, y) }
		}))
		fmt.Fprintf(table, "r.graph.scalarBinary[%s] = %s\n", operation, emitScalarBinary(m, operation, op(o)))
	}
	fmt.Fprintf(table, "r.graph.binary[interpolate] = %s\n", emitBinary(m, "interpolate", func() func(x, y vec) { return newInterpolator(m) }))
}
