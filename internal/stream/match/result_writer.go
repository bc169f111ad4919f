package match

import (
	"fmt"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// ResultWriter takes the results of NewSearchTask and writes each match to File: a line of CSV or JSON, or for any
// other Format of tab-separated text.
type ResultWriter struct {
	*output.File
	Format output.Format

	origins output.Origins
	started bool
}

// WriteBlock takes one image's matches.
func (a *ResultWriter) WriteBlock(b *output.RowBlock) error {
	line := a.AvailableBuffer()
	for _, match := range b.Result.([]task.Match) {
		line = a.appendLine(line, &b.Origin, match)
	}
	if _, err := a.Write(line); err != nil || !b.Streamed() {
		return err
	}
	return a.EndFrame()
}

func (a *ResultWriter) appendLine(line []byte, origin *output.Origin, r task.Match) []byte {
	switch a.Format {
	case output.CSV:
		if !a.started {
			line, a.started = append(a.origins.AppendCSVHeader(line, origin), ",reference,score,row,column,cell_score\n"...), true
		}
		return fmt.Appendf(a.origins.AppendCSV(line, origin), ",%s,%s,%d,%d,%s\n",
			output.CSVField(r.Reference), output.AppendCode(nil, r.Score), r.Row, r.Column, output.AppendCode(nil, r.CellScore))
	case output.JSONL:
		return fmt.Appendf(a.origins.AppendJSON(line, origin), `,"reference":%s,"score":%s,"row":%d,"column":%d,"cell_score":%s}`+"\n",
			output.JSONString(r.Reference), output.AppendCode(nil, r.Score), r.Row, r.Column, output.AppendCode(nil, r.CellScore))
	default:
		return fmt.Appendf(a.origins.AppendText(line, origin), "\t%s\t%.4f\t%d\t%d\t%.4f\n",
			escape.Name(r.Reference), r.Score, r.Row, r.Column, r.CellScore)
	}
}
