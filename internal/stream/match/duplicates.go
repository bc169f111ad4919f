package match

import (
	"fmt"

	"github.com/sparsedge/sparsedge/internal/fileio/escape"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime/task"
)

// FormatDuplicates returns a line for each member of groups: CSV, JSON, or for any other format tab-separated text.
// Groups are numbered from 1.
func FormatDuplicates(groups [][]task.Duplicate, format output.Format) (lines []byte) {
	if format == output.CSV {
		lines = append(lines, "file,group,score\n"...)
	}
	for index, group := range groups {
		for _, member := range group {
			score := output.AppendCode(nil, member.Score)
			switch format {
			case output.CSV:
				lines = fmt.Appendf(lines, "%s,%d,%s\n", output.CSVField(member.Reference), index+1, score)
			case output.JSONL:
				lines = fmt.Appendf(lines, `{"file":%s,"group":%d,"score":%s}`+"\n", output.JSONString(member.Reference), index+1, score)
			default:
				lines = fmt.Appendf(lines, "%s\t%d\t%.4f\n", escape.Name(member.Reference), index+1, member.Score)
			}
		}
	}
	return lines
}
