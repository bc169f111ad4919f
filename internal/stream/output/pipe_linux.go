package output

import "golang.org/x/sys/unix"

// waitForReader waits until a pipe's reader has taken everything. A pipe would otherwise queue dozens
// of small results, and a slow reader would see each of them late. Other files return at once.
func (f *File) waitForReader() {
	connection, err := f.file.SyscallConn()
	if err != nil {
		return
	}
	_ = connection.Control(func(fd uintptr) {
		// Linux rounds this up to one page, and a pipe of one page polls as writable only when empty.
		// The call fails while the pipe holds more than that, and succeeds after a later frame.
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1)
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1); err != unix.EINTR {
				return
			}
		}
	})
}
