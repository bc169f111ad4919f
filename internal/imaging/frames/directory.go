package frames

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// entry is a file to open, or the end of a directory argument.
type entry struct {
	path string
	kind entryKind
	err  error
}

type entryKind uint8

const (
	argumentEntry entryKind = iota
	directoryEntry
	directoryEnd
)

func listEntries(paths []string) []entry {
	walker := directoryWalker{claimed: map[string]bool{}}
	isDirectory := make([]bool, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		isDirectory[i] = path != standardInput && err == nil && info.IsDir()
		if isDirectory[i] {
			walker.claimTree(resolvePath(path))
		}
	}
	for i, path := range paths {
		if isDirectory[i] {
			walker.walk(path, false)
			walker.entries = append(walker.entries, entry{path: path, kind: directoryEnd})
		} else {
			walker.entries = append(walker.entries, entry{path: path})
		}
	}
	return walker.entries
}

// directoryWalker lists files. It follows a link to a directory only if no other path leads to that directory.
type directoryWalker struct {
	entries []entry
	// claimed holds the resolved paths of the directories that have been or will be listed.
	claimed map[string]bool
}

func resolvePath(path string) string {
	// Links in the working directory's path and in path are both resolved, before any ".." is removed.
	if !filepath.IsAbs(path) {
		workingDirectory, _ := os.Getwd()
		path = workingDirectory + string(filepath.Separator) + path
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return cmp.Or(resolved, path)
}

func isHidden(child os.DirEntry) bool { return strings.HasPrefix(child.Name(), ".") }

// claimTree claims a resolved directory and its real subdirectories, so that they are listed under their own names.
func (w *directoryWalker) claimTree(directory string) {
	w.claimed[directory] = true
	children, _ := os.ReadDir(directory) // walk reports the error.
	for _, child := range children {
		if child.IsDir() && !isHidden(child) {
			w.claimTree(filepath.Join(directory, child.Name()))
		}
	}
}

// walk lists directory in the byte order of names. isLinked is set if its path passes through a link.
func (w *directoryWalker) walk(directory string, isLinked bool) {
	if isLinked {
		resolved := resolvePath(directory)
		if w.claimed[resolved] {
			return
		}
		w.claimed[resolved] = true
	}
	children, err := os.ReadDir(directory)
	if err != nil {
		w.entries = append(w.entries, entry{path: directory, kind: directoryEntry, err: err})
		return
	}
	for _, child := range slices.DeleteFunc(children, isHidden) {
		path := filepath.Join(directory, child.Name())
		if path == standardInput {
			path = "." + string(filepath.Separator) + path
		}
		info, err := os.Stat(path)
		switch {
		case err != nil || info.Mode().IsRegular():
			w.entries = append(w.entries, entry{path: path, kind: directoryEntry, err: err})
		case info.IsDir():
			w.walk(path, isLinked || !child.IsDir())
		}
	}
}

// hasImageExtension distinguishes an unreadable image, which is an error, from an unrelated file, which is skipped.
func hasImageExtension(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".pbm", ".pgm", ".ppm", ".pnm", ".bmp", ".tif", ".tiff", ".webp", ".gif",
		".y4m", ".mjpg", ".mjpeg", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".pam", ".apng", ".dng", ".exr":
		return true
	}
	return false
}
