//go:build !linux

package output

// waitForReader does nothing: only Linux lets a writer see that its pipe is empty.
func (*File) waitForReader() {}
