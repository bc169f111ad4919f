package checkpoint

import (
	"bytes"
	"errors"
)

// matlabSignature begins the text header of a MAT-file of version 5 or later.
const matlabSignature = "MATLAB "

// newMatlabError returns an error with a command that converts the MAT-file in data.
func newMatlabError(data []byte) error {
	message := "this is a MATLAB .mat file; convert it to .npz with: " +
		`python -c "import sys, numpy, scipy.io; numpy.savez(sys.argv[2], ` +
		`**{k: v for k, v in scipy.io.loadmat(sys.argv[1]).items() if k[0] != '_'})" IN.mat OUT.npz`
	if bytes.HasPrefix(data, []byte(matlabSignature+"7.3")) {
		message += "; SciPy cannot read version 7.3, so first save it again in MATLAB with save('IN.mat', '-v7')"
	}
	return errors.New(message)
}
