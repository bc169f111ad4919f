package output

import (
	"bufio"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
)

// File is a buffered output that can hand each frame to its reader at once.
type File struct {
	*bufio.Writer
	file       *atomicfile.File
	options    FileOptions
	frameCount int64
	aborted    bool
}

// FileOptions say how a file takes a stream.
type FileOptions struct {
	// WaitForReader ends a frame only when a pipe's reader has taken it.
	WaitForReader bool
	// Logf, if set, tells the user what they might not expect.
	Logf func(format string, args ...any)
	// LogErrorf, if set, prints where the frames of a failed stream are.
	LogErrorf func(format string, args ...any)
}

// Create starts a file as atomicfile.Create does.
func Create(path string, options FileOptions) (*File, error) {
	file, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	return &File{Writer: bufio.NewWriterSize(file, 64<<10), file: file, options: options}, nil
}

// EndFrame flushes what has been written and makes it permanent, as atomicfile.File.Keep does.
func (f *File) EndFrame() error {
	if err := f.Flush(); err != nil {
		return err
	}
	if f.options.WaitForReader {
		f.waitForReader()
	}
	if err := f.file.Keep(); err != nil {
		return err
	}
	f.frameCount++
	f.announcePartial(f.file.PartialPath())
	return nil
}

// announcePartial names a stream's partial file at the second frame, since a single piped image is a stream too.
func (f *File) announcePartial(path string) {
	if f.frameCount == 2 && path != "" {
		f.logf("frames collect in %s until the stream ends", path)
	}
}

// reportPartial names the partial file of a stream that has failed.
func (f *File) reportPartial(path string) {
	if path != "" && f.options.LogErrorf != nil {
		f.options.LogErrorf("the finished frames are in %s", path)
	}
}

func (f *File) logf(format string, args ...any) {
	if f.options.Logf != nil {
		f.options.Logf(format, args...)
	}
}

// Commit completes the file.
func (f *File) Commit() error {
	if err := f.Flush(); err != nil {
		return err
	}
	return f.file.Commit()
}

// Abort discards what neither EndFrame nor Commit has made permanent.
func (f *File) Abort() {
	if !f.aborted {
		f.aborted = true
		f.file.Abort()
		f.reportPartial(f.file.PartialPath())
	}
}
