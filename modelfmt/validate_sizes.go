package modelfmt

import "fmt"

// validateStrides bounds the product of the strides along every path, so that coordinates fit a 32-bit int.
func (g *Graph) validateStrides() error {
	products := make([][2]int64, len(g.Nodes))
	for index, node := range g.Nodes {
		product := [2]int64{1, 1}
		for _, input := range node.Inputs {
			product = [2]int64{max(product[0], products[input][0]), max(product[1], products[input][1])}
		}
		var rows, columns Axis
		switch operator := node.Operator.(type) {
		case *ConvPool:
			rows, columns = operator.Axes()
		case *Convolution:
			rows, columns = operator.Axes()
		case *Resize:
			product = [2]int64{1, 1}
		}
		for i, axis := range []Axis{rows, columns} {
			products[index][i] = product[i] * int64(max(axis.Stride, 1)) * int64(max(axis.PoolStride, 1))
			if products[index][i] > MaxSide {
				return fmt.Errorf("%s steps over more than %d pixels; use smaller strides or pools", g.Describe(index), MaxSide)
			}
		}
	}
	return nil
}

// validateSizes checks that the graph runs, in bounded memory, at the sizes that the model names.
func (m *Model) validateSizes() error {
	minSize := m.MinInputSize()
	if m.InputSize == (Size{}) && !minSize.isWithin(MaxSide) {
		return fmt.Errorf("one cell of its codes spans more than %d pixels; use smaller strides, kernels or pools", MaxSide)
	}
	_, err := m.validateInputSize("the input", minSize)
	switch p := m.ResolvePreprocessing(); {
	case err != nil:
	case p.Resize != Size{}:
		_, err = m.validateInputSize("the resized frame", p.Resize)
	case !p.Crop.Empty():
		_, err = m.validateInputSize("the cropped frame", Size{p.Crop.Dy(), p.Crop.Dx()})
	}
	return err
}

// validateInputSize returns the tensors' sizes for an input of the given size, which name describes.
func (m *Model) validateInputSize(name string, input Size) ([]Size, error) {
	if !input.isWithin(MaxSide) {
		return nil, fmt.Errorf("%s is %s; use sides from 1 to %d", name, input, MaxSide)
	}
	if m.InputSize != (Size{}) && input != m.InputSize {
		return nil, fmt.Errorf("%s is %s but the model takes only %s; use that size", name, input, m.InputSize)
	}
	sizes, err := m.InferSizes(nil, input)
	if err != nil {
		return nil, fmt.Errorf("%s is %s, at which %w; use another size", name, input, err)
	}
	for index, node := range m.Nodes {
		valueCount := sizes[index].countValues(node.Channels)
		if filter := node.Filter(); filter != nil {
			size, pad := sizes[node.Inputs[0]], filter.Padding
			padded := Size{size.Height + pad.Top + pad.Bottom, size.Width + pad.Left + pad.Right}
			valueCount = max(valueCount, padded.countValues(m.Nodes[node.Inputs[0]].Channels))
		}
		if operator, ok := node.Operator.(*ConvPool); ok {
			rows, columns := operator.Axes()
			size := sizes[node.Inputs[0]]
			valueCount = max(valueCount, Size{rows.ConvOutputLen(size.Height), columns.ConvOutputLen(size.Width)}.countValues(node.Channels))
		}
		if valueCount > MaxTensorValues {
			return nil, fmt.Errorf("%s is %s, at which %s holds %d values, over the limit of %d; use a smaller size or fewer channels",
				name, input, m.Describe(index), valueCount, MaxTensorValues)
		}
	}
	return sizes, nil
}
