package checkpoint

import "strings"

// JoinNames reverses the splitting of a flag at commas that belong to an array's name: it replaces each
// longest run of fields that names an array, when joined by commas, with that name.
func (f *File) JoinNames(fields []string) []string {
	var names []string
	for len(fields) > 0 {
		fieldCount := len(fields)
		for fieldCount > 1 && !f.Has(strings.Join(fields[:fieldCount], ",")) {
			fieldCount--
		}
		names = append(names, strings.Join(fields[:fieldCount], ","))
		fields = fields[fieldCount:]
	}
	return names
}
