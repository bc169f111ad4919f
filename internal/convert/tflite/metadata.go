package tflite

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"

	"github.com/sparsedge/sparsedge/internal/convert/ir"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// The indexes of fields, and the values of enumerations, in the TFLite Support library's metadata_schema.fbs.
const (
	modelSubgraphMetadata                         = 3
	subgraphInputMetadata, subgraphOutputMetadata = 2, 3
	tensorProcessUnits, tensorAssociatedFiles     = 4, 6
	unitOptionsType, unitOptions                  = 0, 1
	normalizationMean, normalizationStd           = 0, 1
	fileName, fileType                            = 0, 2

	normalizationOptions, tensorAxisLabels = 1, 2
)

// findMetadata returns the SubGraphMetadata of the first subgraph, which may be absent.
func (im *importer) findMetadata() table {
	for i := range im.model.countTables(modelMetadata) {
		entry := im.model.getElement(modelMetadata, i)
		if entry.getString(metadataName) != "TFLITE_METADATA" {
			continue
		}
		if root := getRoot(im.getBuffer(entry.getInt(metadataBuffer, 0))); root.countTables(modelSubgraphMetadata) > 0 {
			return root.getElement(modelSubgraphMetadata, 0)
		}
	}
	return table{}
}

func readNormalization(metadata table) (mean, std []float64) {
	if metadata.countTables(subgraphInputMetadata) == 0 {
		return nil, nil
	}
	input := metadata.getElement(subgraphInputMetadata, 0)
	for i := range input.countTables(tensorProcessUnits) {
		if unit := input.getElement(tensorProcessUnits, i); unit.getByte(unitOptionsType) == normalizationOptions {
			const maxChannelCount = 3
			options := unit.getTable(unitOptions)
			return options.getNumbers(normalizationMean, float32Type, maxChannelCount), options.getNumbers(normalizationStd, float32Type, maxChannelCount)
		}
	}
	return nil, nil
}

// readLabels returns the labels of an output of channelCount channels, from the zip archive that follows the model.
// An embedder that was cut from a classifier may keep its list, so one of another length is ignored.
func (im *importer) readLabels(metadata table, position, channelCount int) []string {
	if position >= metadata.countTables(subgraphOutputMetadata) {
		return nil
	}
	output := metadata.getElement(subgraphOutputMetadata, position)
	for i := range output.countTables(tensorAssociatedFiles) {
		file := output.getElement(tensorAssociatedFiles, i)
		if file.getByte(fileType) != tensorAxisLabels {
			continue
		}
		text, err := im.readAssociatedFile(file.getString(fileName))
		if err != nil {
			ir.Failf("the labels in %q: %w: %w", file.getString(fileName), err, errCorrupt)
		}
		var labels []string
		for line := range strings.Lines(text) {
			labels = append(labels, strings.TrimSpace(line))
		}
		if len(labels) != channelCount {
			return nil
		}
		return labels
	}
	return nil
}

func (im *importer) readAssociatedFile(name string) (string, error) {
	archive, err := zip.NewReader(bytes.NewReader(im.data), int64(len(im.data)))
	if err != nil {
		return "", err
	}
	file, err := archive.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	const maxBytes = modelfmt.MaxChannels * 128
	data, err := io.ReadAll(io.LimitReader(file, maxBytes))
	return string(data), err
}
