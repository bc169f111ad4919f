package dataset

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// GroundTruth pairs images with their true labels. Use one value for one pass over the images, in input order.
type GroundTruth interface {
	// GetLabel returns the label of an image. imageIndex counts all input images from 0, and path names its file.
	GetLabel(imageIndex int64, path string) (string, error)
	// CheckCount returns an error unless the labels suit imageCount images. Call it after the last image.
	CheckCount(imageCount int64) error
}

// DirectoryLabels labels each image with the name of the directory that holds it.
type DirectoryLabels struct{}

// GetLabel implements GroundTruth.
func (DirectoryLabels) GetLabel(_ int64, path string) (string, error) {
	absolutePath, err := filepath.Abs(path)
	return filepath.Base(filepath.Dir(absolutePath)), err
}

// CheckCount implements GroundTruth.
func (DirectoryLabels) CheckCount(int64) error { return nil }

// CheckDirectoryNesting returns an error if one of paths lies in a subdirectory of the directory that holds
// another. DirectoryLabels would make a separate class of each.
func CheckDirectoryNesting(paths []string) error {
	pathByDirectory := map[string]string{}
	for _, path := range paths {
		pathByDirectory[filepath.Dir(path)] = path
	}
	for _, directory := range slices.Sorted(maps.Keys(pathByDirectory)) {
		for child := directory; filepath.Dir(child) != child && filepath.Base(child) != ".."; child = filepath.Dir(child) {
			outerPath, exists := pathByDirectory[filepath.Dir(child)]
			if exists && filepath.Base(filepath.Dir(child)) != filepath.Base(directory) {
				return fmt.Errorf("%q and %q are at different depths, so their directories cannot both name a class: move one, or give --labels",
					outerPath, pathByDirectory[directory])
			}
		}
	}
	return nil
}

// ReadGroundTruth reads a label file. An IDX or .npy array, with or without gzip, and text with one label on each
// line are paired with the images by position. A CSV table of file names and labels is paired by name.
func ReadGroundTruth(path string) (GroundTruth, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readBounded(path, file)
	if err != nil {
		return nil, err
	}
	return parseGroundTruth(path, data)
}

func parseGroundTruth(name string, data []byte) (GroundTruth, error) {
	if isArray(data) {
		labels, err := parseArray(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return &labelList{name: name, labels: labels}, nil
	}
	text, err := decodeText(name, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if delimiter := findDelimiter(text); delimiter != 0 {
		return parseTable(name, text, delimiter)
	}
	labels, err := splitLines(name, text)
	if err != nil {
		return nil, err
	}
	if hasListHeader(labels) || hasTextAboveIntegers(labels) {
		labels = labels[1:]
	}
	return &labelList{name: name, labels: labels}, nil
}
