package classify

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// LineFormatter formats each image's predictions as a line of CSV or JSON, or for any other Format as
// tab-separated text.
type LineFormatter struct {
	Format output.Format
	// ColumnCount is the number of predictions that a CSV line has fields for.
	ColumnCount int
	origins     output.Origins
	started     bool
}

// Append appends an image's line.
func (l *LineFormatter) Append(line []byte, origin *output.Origin, predictions []task.Prediction) []byte {
	switch l.Format {
	case output.CSV:
		line = l.appendCSV(line, origin, predictions)
	case output.JSONL:
		line = l.appendJSON(line, origin, predictions)
	default:
		line = l.origins.AppendText(line, origin)
		for _, prediction := range predictions {
			line = fmt.Appendf(line, "\t%s\t%.4f", escape.Name(prediction.Label), prediction.Probability)
		}
	}
	return append(line, '\n')
}

func (l *LineFormatter) appendCSV(line []byte, origin *output.Origin, predictions []task.Prediction) []byte {
	if !l.started {
		l.started = true
		line = append(l.origins.AppendCSVHeader(line, origin), ",label,probability"...)
		for rank := 2; rank <= l.ColumnCount; rank++ {
			line = fmt.Appendf(line, ",label%d,probability%[1]d", rank)
		}
		line = append(line, '\n')
	}
	line = l.origins.AppendCSV(line, origin)
	for _, prediction := range predictions[:min(len(predictions), l.ColumnCount)] {
		label := prediction.Label
		// A label such as -1 is a number, which no spreadsheet runs.
		if _, err := strconv.Atoi(label); err != nil {
			label = output.CSVField(label)
		}
		line = output.AppendCode(fmt.Appendf(line, ",%s,", label), prediction.Probability)
	}
	return append(line, strings.Repeat(",,", max(l.ColumnCount-len(predictions), 0))...)
}

func (l *LineFormatter) appendJSON(line []byte, origin *output.Origin, predictions []task.Prediction) []byte {
	appendPrediction := func(line []byte, before string, prediction task.Prediction) []byte {
		line = fmt.Appendf(line, `%s"label":%s,"probability":`, before, output.JSONString(prediction.Label))
		return output.AppendCode(line, prediction.Probability)
	}
	line = appendPrediction(l.origins.AppendJSON(line, origin), ",", predictions[0])
	before := `,"others":[{`
	for _, prediction := range predictions[1:] {
		line, before = appendPrediction(line, before, prediction), "},{"
	}
	if len(predictions) > 1 {
		line = append(line, "}]"...)
	}
	return append(line, '}')
}
