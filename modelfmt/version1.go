package modelfmt

// readVersion1 reads the fields of a version 1 file, whose list of layers becomes a chain of ConvPool nodes.
func readVersion1(v *reader, m *Model) {
	v.string(&m.Name)
	visitSizes(v, &m.InputSize)
	visitPreprocessing(v, &m.Preprocessing)
	var layers []Conv
	visitList(v, &layers, MaxLayers, "layers", func(v visitor, l *Conv) {
		l.visitSettings(v)
		v.float32(&l.OutputScale)
		v.uint8(&l.OutputZero)
		l.visitWeights(v)
	})
	m.Graph = NewChain(layers...)
	visitList(v, &m.Labels, MaxChannels, "labels", visitor.string)
	visitKnownAnswer(v, &m.Known)
}
