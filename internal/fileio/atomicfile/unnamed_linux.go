package atomicfile

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const descriptors = "/proc/self/fd/"

// openUnnamed opens a file that is deleted with the process, even on SIGKILL, unless it is linked.
func openUnnamed(directory string) (*os.File, error) {
	if err := unix.Access(descriptors, unix.F_OK); err != nil {
		return nil, err
	}
	return os.OpenFile(directory, os.O_WRONLY|unix.O_TMPFILE, 0o666)
}

func link(file *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, descriptors+strconv.Itoa(int(file.Fd())), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
}
