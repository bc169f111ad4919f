// Package atomicfile replaces a file in one step, so that a failed or killed run leaves the old one.
package atomicfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Stdout is the path that means standard output.
const Stdout = "-"

// syncAge is the age from which Commit calls fsync. Below it, the call would dominate the run time.
const syncAge = time.Second

// File collects new contents for a path. They replace it on Commit. Standard output, devices
// and pipes cannot be replaced, so they get each write at once.
type File struct {
	file *os.File
	// path is as the user gave it, and target is the file that its symbolic links lead to.
	path, target string
	// temporary is the file's name until Commit, if it has one.
	temporary string
	// keptPath is where Keep has made the file visible: the target, or a partial file beside it.
	keptPath string
	// written counts the bytes appended, and kept those that Keep has made permanent.
	written, kept  int64
	replaces, done bool
	created        time.Time
}

// Create starts new contents for path. A file that is replaced keeps its permissions, and a symbolic
// link keeps pointing at it. The caller must Commit or Abort; it is safe to defer Abort and do both.
func Create(path string) (*File, error) {
	f := &File{path: path, created: time.Now()}
	if err := f.open(); err != nil {
		f.Abort()
		return nil, f.wrapError("create", err)
	}
	return f, nil
}

// WriteFile replaces the contents of path with data. A power failure leaves the old contents or the new.
func WriteFile(path string, data []byte) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.commit(true)
}

func (f *File) open() error {
	if f.path == Stdout {
		f.file = os.Stdout
		return nil
	}
	old, err := os.Stat(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	target, isDescriptor, err := followLinks(f.path)
	if err != nil {
		return err
	}
	if old != nil {
		// Opening also rejects a directory and a read-only file, which renaming would not.
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil || isDescriptor || !old.Mode().IsRegular() {
			return err
		}
		_ = f.file.Close()
	}
	f.target, f.replaces = target, old != nil
	if f.file, err = openUnnamed(filepath.Dir(target)); err != nil {
		err = f.createTemporary(func(name string) (err error) {
			f.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			return err
		})
	}
	if err == nil && old != nil {
		// File systems without permissions, such as FAT, reject this.
		_ = f.file.Chmod(old.Mode().Perm())
	}
	return err
}

// followLinks returns the file that path leads to, which need not exist, and whether the way there
// passes through an open descriptor, as from /dev/stdout.
func followLinks(path string) (target string, isDescriptor bool, err error) {
	for {
		directory, name := filepath.Split(path)
		if directory, err = filepath.EvalSymlinks(directory + "."); err != nil {
			return "", false, err
		}
		if inProc, _ := filepath.Match("/proc/*/fd", directory); inProc || directory == "/dev/fd" {
			return path, true, nil
		}
		path = filepath.Join(directory, name)
		link, notLink := os.Readlink(path)
		if notLink != nil {
			return path, false, nil //nolint:nilerr // The chain ends at anything that is not a link.
		}
		path = link
		if !filepath.IsAbs(link) {
			path = directory + string(filepath.Separator) + link
		}
	}
}

// IsAtomic reports whether writes stay hidden until Commit. Only then does WriteAt work.
func (f *File) IsAtomic() bool { return f.target != "" }

// Write appends to the new contents.
func (f *File) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.written += int64(n)
	return n, f.wrapError("write", err)
}

// WriteAt overwrites part of the new contents.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(data, offset)
	return n, f.wrapError("write", err)
}

// Keep makes what has been written so far visible, and permanent even after Abort or a crash. A new
// file appears under its own name. A file that replaces another grows at PartialPath until Commit.
func (f *File) Keep() error { return f.keep(f.replaces) }

// KeepAsPartial is Keep, except that a new file also grows at PartialPath.
func (f *File) KeepAsPartial() error { return f.keep(true) }

func (f *File) keep(asPartial bool) error {
	if !f.IsAtomic() || f.written == 0 {
		return nil
	}
	if f.keptPath != "" {
		f.kept = f.written
		return nil
	}
	path := f.target
	if asPartial {
		path = NewPartialPath(f.target, filepath.Ext(f.target))
	}
	err := f.renameTo(path)
	if err != nil {
		return err
	}
	f.keptPath, f.kept = path, f.written
	f.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = f.file.Seek(f.written, io.SeekStart)
	}
	return f.wrapError("write", err)
}

// PartialPath returns the partial file that holds what Keep has kept, or "" if there is none.
func (f *File) PartialPath() string {
	if f.keptPath == f.target {
		return ""
	}
	return f.keptPath
}

// NewPartialPath returns an unused name for a partial file beside path, such as
// codes.partial-20260102-150405.npy for codes.npz and the extension ".npy".
func NewPartialPath(path, extension string) string {
	stem := strings.TrimSuffix(path, filepath.Ext(path)) + time.Now().Format(".partial-20060102-150405")
	name := stem + extension
	for number := 2; ; number++ {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
		name = stem + "-" + strconv.Itoa(number) + extension
	}
}

// Replaces reports whether Commit will replace an existing file.
func (f *File) Replaces() bool { return f.replaces }

// Commit replaces the file with the new contents. Those of a long run are flushed to the disk first, so that
// a power failure cannot take both them and the old ones.
func (f *File) Commit() error { return f.commit(time.Since(f.created) >= syncAge) }

func (f *File) commit(durable bool) error {
	defer f.Abort()
	if f.done {
		return f.wrapError("write", fs.ErrClosed)
	}
	if durable && f.IsAtomic() {
		// EINVAL and ENOTSUP come from file systems that have no way to flush.
		if err := f.file.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
			return f.wrapError("write", err)
		}
		defer syncDirectory(filepath.Dir(f.target))
	}
	f.kept = f.written
	if !f.IsAtomic() || f.keptPath == f.target {
		return nil
	}
	if err := f.renameTo(f.target); err != nil {
		return err
	}
	f.keptPath = f.target
	return nil
}

// syncDirectory makes a rename durable. Not every system supports it, and the file is complete either way.
func syncDirectory(path string) {
	if directory, err := os.Open(path); err == nil {
		_ = directory.Sync()
		_ = directory.Close()
	}
}

// renameTo closes the file first, which Windows requires.
func (f *File) renameTo(path string) error {
	if f.temporary == "" {
		if err := f.createTemporary(func(name string) error { return link(f.file, name) }); err != nil {
			return f.wrapError("write", err)
		}
	}
	if err := f.file.Close(); err != nil {
		return f.wrapError("write", err)
	}
	return f.wrapError("replace", os.Rename(cmp.Or(f.keptPath, f.temporary), path))
}

// Abort discards the new contents, except what Keep has kept. It does nothing after Commit.
func (f *File) Abort() {
	if f.done {
		return
	}
	f.done = true
	if f.file != nil && f.file != os.Stdout {
		_ = f.file.Close()
	}
	if f.keptPath != "" && f.kept < f.written {
		_ = os.Truncate(f.keptPath, f.kept)
	}
	f.removeTemporary()
}

// SyscallConn gives access to the underlying descriptor.
func (f *File) SyscallConn() (syscall.RawConn, error) { return f.file.SyscallConn() }

// wrapError reports an error under the user's path, not the temporary one.
func (f *File) wrapError(action string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		err = cause
	}
	path := f.path
	if path == Stdout {
		path = "standard output"
	}
	return &fs.PathError{Op: "cannot " + action, Path: path, Err: err}
}
