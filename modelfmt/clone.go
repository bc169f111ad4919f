package modelfmt

// Clone returns a copy that shares no memory with the model, whose graph must be valid.
func (m *Model) Clone() *Model {
	w := writer{data: make([]byte, 0, computeFileSize(m))}
	visitModel(&w, m)
	clone := new(Model)
	visitModel(&reader{remaining: w.data}, clone)
	return clone
}
