package task

// reexportedChecksums maps the checksum that an earlier release's index recorded for a built-in model to that of
// today's export. Both exports have the same trained weights, so their codes differ only by rounding.
var reexportedChecksums = map[uint32]uint32{
	0xae578634: 0xdaa7ad20, // natural
	0xf4a0cfbf: 0x48f4efc0, // topographic
	0x19ad9470: 0x2efb1e70, // digits
	0x09d12856: 0x5cd5d435, // strokes
	0x474c2c86: 0x5cd5d435, // strokes
	0xedaa29e4: 0x9ba74c9e, // recogniser
}

// migrateChecksum returns the checksum of the model that now reads an index with the recorded checksum.
func migrateChecksum(recorded uint32) uint32 {
	if current, isReexported := reexportedChecksums[recorded]; isReexported {
		return current
	}
	return recorded
}
