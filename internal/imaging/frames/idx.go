package frames

import "encoding/binary"

// getIDXDataType returns the NumPy dtype of an IDX type code, or "" for an unknown code.
func getIDXDataType(code byte) string {
	switch code {
	case 0x08:
		return "|u1"
	case 0x09:
		return "|i1"
	case 0x0b:
		return ">i2"
	case 0x0c:
		return ">i4"
	case 0x0d:
		return ">f4"
	case 0x0e:
		return ">f8"
	}
	return ""
}

// isIDX looks for two zeros, a type code and the number of axes.
func isIDX(head string) bool {
	return len(head) >= 4 && head[:2] == "\x00\x00" && getIDXDataType(head[2]) != "" && head[3] >= 1 && head[3] <= 4
}

func readIDXHeader(in *input) (arrayHeader, error) {
	magic, err := in.appendExactly(nil, 4)
	if err != nil {
		return arrayHeader{}, err
	}
	header := arrayHeader{dataType: getIDXDataType(magic[2]), shape: make([]int, magic[3])}
	lengths, err := in.appendExactly(nil, 4*len(header.shape))
	for i := 0; i < len(header.shape) && err == nil; i++ {
		header.shape[i], err = validateAxisLength(uint64(binary.BigEndian.Uint32(lengths[4*i:])))
	}
	// Three axes are always [images, h, w] in IDX, even when w is 3.
	if len(header.shape) == 3 {
		header.shape = append(header.shape, 1)
	}
	return header, err
}
