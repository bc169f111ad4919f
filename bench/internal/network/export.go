package network

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparsedge/sparsedge/bench/internal/cache"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// Exporter runs the working tree's edge-export, and caches the models by the hash of its executable.
type Exporter struct {
	// ReuseStale accepts the newest model that any edge-export has written.
	ReuseStale bool
	// BuildCommand returns the path of the executable.
	BuildCommand func() (string, error)
}

// Export returns the path of the network's default export. An int8 export is calibrated on CalibrationImages.
func (e *Exporter) Export(n Network, weightType modelfmt.DataType) (string, error) {
	arguments, err := n.getExportArguments(weightType)
	if err != nil {
		return "", err
	}
	directory := filepath.Join("exports", strings.NewReplacer(" ", "_", ",", "").Replace(n.Name)+"-"+weightType.String()+"-"+cache.ComputeKey(arguments))
	if e.ReuseStale {
		path, err := findNewestModel(directory)
		if path != "" || err != nil {
			return path, err
		}
	}
	command, err := e.BuildCommand()
	if err != nil {
		return "", err
	}
	hash, err := cache.HashFile(command)
	if err != nil {
		return "", err
	}
	return cache.EnsureFile(filepath.Join(directory, hash+".senc"), func(temporaryPath string) error {
		start := time.Now()
		output, err := exec.Command(command, slices.Concat(arguments, []string{"-o", temporaryPath})...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("edge-export %s: %w: %s", strings.Join(arguments, " "), err, output)
		}
		log.Printf("exported in %.1f s", time.Since(start).Seconds())
		return nil
	})
}

func (n Network) getExportArguments(weightType modelfmt.DataType) ([]string, error) {
	n.BatchSize = 1
	source, err := n.getSourcePath()
	if err != nil {
		return nil, err
	}
	arguments := []string{source}
	if n.normalization != nil {
		mean, std := n.FormatNormalization()
		arguments = append(arguments, "--divide", "255", "--mean", mean, "--std", std)
	} else if n.int8InputFlags != "" {
		arguments = append(arguments, strings.Fields(n.int8InputFlags)...)
	}
	switch {
	case n.IsPrequantized:
		return arguments, nil
	case weightType == modelfmt.Float32:
		return append(arguments, "--dtype", "float32"), nil
	}
	calibration, err := GetDataPath(CalibrationImages)
	return append(arguments, "--calibrate", calibration), err
}

// FormatNormalization returns the comma-separated channel means and standard deviations of pixel/255.
func (n Network) FormatNormalization() (mean, std string) {
	formatChannels := func(values [3]float32) string { return fmt.Sprintf("%g,%g,%g", values[0], values[1], values[2]) }
	return formatChannels(n.normalization.mean), formatChannels(n.normalization.std)
}

// findNewestModel returns the newest model in a cache directory, or "" if it has none.
func findNewestModel(directory string) (newestPath string, err error) {
	pattern, err := cache.GetPath(directory, "*.senc")
	if err != nil {
		return "", err
	}
	paths, err := filepath.Glob(pattern)
	var newestTime time.Time
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		if info.ModTime().After(newestTime) {
			newestPath, newestTime = path, info.ModTime()
		}
	}
	return newestPath, err
}
