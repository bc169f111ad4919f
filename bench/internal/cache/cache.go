// Package cache keeps the peers' installations and generated files in the user's cache directory.
package cache

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// GetPath returns the path of a cache entry, and creates its parent directory.
func GetPath(elements ...string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "sparsedge-bench", filepath.Join(elements...))
	return path, os.MkdirAll(filepath.Dir(path), 0o750)
}

// ComputeKey returns a short hash of the printed values.
func ComputeKey(values ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%v", values)))
}

// HashFile returns a short hash of a file's contents.
func HashFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%.8x", sha256.Sum256(data)), err
}

// EnsureFile returns the path of the entry called name. If it is missing, create writes it to a temporary path with
// the same extension, so that an interrupted run leaves no partial entry.
func EnsureFile(name string, create func(temporaryPath string) error) (string, error) {
	path, err := GetPath(name)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Print("creating ", path)
	directory, err := os.MkdirTemp(filepath.Dir(path), "partial")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(directory)
	temporaryPath := filepath.Join(directory, filepath.Base(path))
	if err := create(temporaryPath); err != nil {
		return "", err
	}
	return path, os.Rename(temporaryPath, path)
}

// EnsureEnvironment returns the directory of a conda-forge environment with the given packages, which micromamba
// installs on first use.
func EnsureEnvironment(name string, packages ...string) (string, error) {
	directory := filepath.Join("environments", name+"-"+ComputeKey(packages))
	marker, err := EnsureFile(directory+".installed", func(temporaryPath string) error {
		prefix, err := GetPath(directory)
		if err != nil {
			return err
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		arguments := slices.Concat([]string{"create", "-q", "-y", "-p", prefix, "-c", "conda-forge"}, packages)
		output, err := exec.Command("micromamba", arguments...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("cannot install %v with micromamba: %w\n%s", packages, err, output)
		}
		return os.WriteFile(temporaryPath, nil, 0o600)
	})
	return strings.TrimSuffix(marker, ".installed"), err
}
