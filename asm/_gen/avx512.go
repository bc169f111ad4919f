package main

import "fmt"

// avx512 needs the F, DQ, VL and VNNI extensions.
type avx512 struct{ avx }

func newAVX512() isa {
	return avx512{avx{amd64: amd64{&emitter{prefix: "avx512", vectorCount: 32}}, registerPrefix: "Z", vectorLanes: 16, xor: "VPXORD"}}
}

func (m avx512) gemmVariants() []gemmVariant {
	fma := m.newFusedLoop("VFMADD231PS")
	vnni := func(patchCount, vectors int) innerLoop {
		a := m.newFusedLoop("VPDPBUSD")(patchCount, vectors)
		a.minAccumulators = 8 // throughput of 2 per cycle times latency of 4 cycles
		return a
	}
	return []gemmVariant{
		{name: "int8", dense: vnni, sparse: vnni, gemmVectors: 5, gemvVectors: 13, sparseVectors: 7},
		{name: "float32", dense: fma, sparse: fma, gemmVectors: 5, gemvVectors: 5, sparseVectors: 8},
	}
}

func (m avx512) clampExponent(_, high vec) []vectorOp {
	const minMagnitudeWithSourceSign = 2
	return []vectorOp{func(r *vectorRegisters) {
		m.s.emit("VRANGEPS", immediate(minMagnitudeWithSourceSign), m.name(high), m.name(r.x), m.name(r.x))
	}}
}

func (m avx512) storeUint8(to address, values []vec, _ vec) {
	for i, memory := range consecutiveVectors(to, len(values), m.vectorLanes) {
		m.emit("VCVTPS2DQ", values[i], values[i])
		m.emit("VPMOVUSDB", memory, values[i])
	}
}

func (m avx512) newCompressor(comparison string, pointer reg) func(vec, address, vec) {
	// The table's last row counts from 0 to 7, and the upper half of the vector adds 8 to it.
	table, count := loadField(m, "table"), m.s.allocateRegister()
	laneIndices, eight := m.s.allocateVector(), m.s.allocateVector()
	m.s.emit("VPBROADCASTQ", m.memory(at(table, 255*8)), xmm(laneIndices))
	m.s.emit("VPMOVZXBD", xmm(laneIndices), m.name(laneIndices))
	m.set(count, 8)
	m.broadcastRegister(eight, count)
	m.set(count, 0xff00)
	m.s.emit("KMOVW", count, "K1")
	m.s.emit("VPADDD", m.name(eight), m.name(laneIndices), "K1", m.name(laneIndices))

	return func(x vec, bounds address, firstIndex vec) {
		const notEqual, notLessOrEqual = 4, 6
		mnemonic, predicate := "VPCMPD", notLessOrEqual
		switch comparison {
		case float32Greater:
			mnemonic, predicate = "VCMPPS", greaterThan
		case bitsNotEqual:
			predicate = notEqual
		}
		m.s.emit(mnemonic, immediate(predicate), m.memory(bounds), m.name(x), "K1")
		m.binaryOp(addInt, x, firstIndex, laneIndices)
		// Compressing straight to memory is microcoded on AMD.
		m.s.emit("VPCOMPRESSD.Z", m.name(x), "K1", m.name(x))
		m.s.emit("KMOVW", "K1", count)
		m.s.emit("POPCNTL", count, count)
		if comparison != bitsNotEqual {
			// Few codes reach the threshold, and a full-vector store would nearly always straddle two cache lines.
			m.s.emit("VMOVUPS", fmt.Sprint("Y", x.number), m.memory(at(pointer, 0)))
			m.s.emit("CMPL", count, immediate(8))
			m.branch(lessOrEqual, "stored")
		}
		m.storeVectors(at(pointer, 0), []vec{x})
		m.s.label("stored")
		m.addScaled(pointer, pointer, count, 4)
	}
}
