package frames

import "github.com/sparsedge/sparsedge/internal/fileio/npy"

const npySignature = npy.Signature

func readNPYHeader(in *input) (arrayHeader, error) {
	stated, err := npy.ReadHeader(in)
	header := arrayHeader{dataType: stated.Element, fortranOrder: stated.Fortran, shape: make([]int, len(stated.Shape))}
	for i, length := range stated.Shape {
		header.shape[i], err = validateAxisLength(length)
		if err != nil {
			break
		}
	}
	return header, err
}
