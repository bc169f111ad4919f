package modelfmt

// A visitor reads, writes, measures or copies fields, so that their order in the file is defined once.
type visitor interface {
	uint8(*uint8)
	bool(*bool)
	uint32(*uint32)
	int32(*int)
	float32(*float32)
	string(*string)
	uint8s(*[]uint8)
	int8s(*[]int8)
	float32s(*[]float32)
	// enum visits a value of which this release knows those up to maxValue.
	enum(value *uint8, maxValue uint8, name string)
	// count visits the length of a list, and returns the length that the list must have.
	count(length, limit int, name string) int
	// record visits the fields that visitFields visits, after their total byte length.
	record(visitFields func())
}

func visitModel(v visitor, m *Model) {
	v.string(&m.Name)
	visitSizes(v, &m.InputSize)
	visitPreprocessing(v, &m.Preprocessing)
	resizeModes.visit(v, &m.Preprocessing.ResizeMode)
	visitList(v, &m.Nodes, MaxNodes, "nodes", visitNode)
	visitList(v, &m.Outputs, MaxOutputs, "outputs", visitor.int32)
	visitList(v, &m.Labels, MaxChannels, "labels", visitor.string)
	visitList(v, &m.Metadata, MaxProperties, "metadata entries", func(v visitor, p *Property) {
		v.string(&p.Key)
		v.string(&p.Value)
	})
	visitKnownAnswer(v, &m.Known)
	v.int32(&m.Known.CodeGap)
	v.uint32(&m.Known.Noise.Seed)
	v.uint8(&m.Known.Noise.Min)
	v.uint8(&m.Known.Noise.Max)
}

// visitPreprocessing and visitKnownAnswer visit the fields that every format version has.
func visitPreprocessing(v visitor, p *Preprocessing) {
	visitInts(v, &p.Crop.Min.Y, &p.Crop.Min.X, &p.Crop.Max.Y, &p.Crop.Max.X)
	visitSizes(v, &p.Resize)
	v.bool(&p.Invert)
	v.float32(&p.Normalize.Mean)
	v.float32(&p.Normalize.Std)
	v.float32(&p.Normalize.Floor)
}

func visitKnownAnswer(v visitor, k *KnownAnswer) {
	visitSizes(v, &k.Size)
	v.uint8s(&k.Pixels)
	v.float32s(&k.Codes)
}

func visitNode(v visitor, n *Node) {
	v.record(func() {
		var opcode Opcode
		if n.Operator != nil {
			opcode = n.Operator.Opcode()
		}
		opcodes.visit(v, &opcode)
		if n.Operator == nil && opcodes.contains(opcode) {
			n.Operator = newOperator(opcode)
		}
		visitList(v, &n.Inputs, MaxNodeInputs, "inputs", visitor.int32)
		v.string(&n.Name)
		v.int32(&n.Channels)
		v.uint8((*uint8)(&n.Type))
		v.float32s(&n.Scales)
		v.uint8s(&n.ZeroPoints)
		if n.Operator != nil {
			n.Operator.visit(v)
		}
	})
}

func (p *Padding) visit(v visitor) { visitInts(v, &p.Top, &p.Left, &p.Bottom, &p.Right) }

func visitInts(v visitor, values ...*int) {
	for _, value := range values {
		v.int32(value)
	}
}

func visitSizes(v visitor, sizes ...*Size) {
	for _, s := range sizes {
		visitInts(v, &s.Height, &s.Width)
	}
}

func visitList[T any](v visitor, list *[]T, limit int, name string, visit func(visitor, *T)) {
	if n := v.count(len(*list), limit, name); n != len(*list) {
		*list = make([]T, n)
	}
	for i := range *list {
		visit(v, &(*list)[i])
	}
}
