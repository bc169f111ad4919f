package frames

import "encoding/binary"

const (
	exifPrefix     = "Exif\x00\x00"
	orientationTag = 0x0112
	imageCountTag  = 0xb001 // in the index of a multi-picture (MPF) JPEG
)

// readTIFFField returns an integer field of the first IFD of a TIFF, EXIF or MPF block, or 0.
func readTIFFField(block []byte, tag uint16) int {
	if len(block) < tiffHeaderBytes {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if block[0] == 'I' {
		order = binary.LittleEndian
	}
	offset := int64(order.Uint32(block[4:]))
	if offset+2 > int64(len(block)) {
		return 0
	}
	entries := block[offset+2:]
	for i := range min(int(order.Uint16(block[offset:])), len(entries)/ifdEntryBytes) {
		switch entry := entries[i*ifdEntryBytes:]; {
		case order.Uint16(entry) != tag:
		case order.Uint16(entry[2:]) == shortType:
			return int(order.Uint16(entry[8:]))
		default:
			return int(min(order.Uint32(entry[8:]), 1<<16))
		}
	}
	return 0
}
