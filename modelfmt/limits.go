package modelfmt

// The limits of a valid model. Together they keep every count and byte size within a 32-bit int.
const (
	// MaxFileBytes bounds a whole .senc file.
	MaxFileBytes = 1 << 30
	// MaxNodes bounds the nodes of a graph.
	MaxNodes = 4096
	// MaxLayers bounds the layers of a version 1 file and of a checkpoint.
	MaxLayers = 64
	// MaxNodeInputs bounds the inputs of a concatenation.
	MaxNodeInputs = 256
	// MaxOutputs bounds the outputs of a graph.
	MaxOutputs = 256
	// MaxProperties bounds the entries of the metadata.
	MaxProperties = 256
	// MaxChannels bounds the channels of a tensor.
	MaxChannels = 1 << 16
	// MaxFilterLen bounds the weights of an output channel: 255 * 127 * MaxFilterLen is still exact in an int32.
	MaxFilterLen = 1 << 16
	// MaxSide bounds each side of an image, crop or kernel, and the product of all strides along it.
	MaxSide = 1 << 16
	// MaxPadding bounds the padding on one edge, and a dilation.
	MaxPadding = 255
	// MaxPoolSide bounds each side of a pool's kernel, stride or adaptive size, and a resize factor.
	MaxPoolSide = 1 << 12
	// MaxTensorValues bounds every tensor, padded input and unpooled convolution at the image sizes that the
	// model itself names: its smallest input, its crop or resize, and its known input.
	MaxTensorValues = 1 << 27
	// MaxMagnitude bounds the magnitude of every weight, scale, bias and other setting held as a float.
	MaxMagnitude = 1e15
	// MinDivisor is the smallest tensor scale, epsilon or normalization floor.
	MinDivisor = 1e-15
	// MaxTextBytes bounds each name, label and metadata text.
	MaxTextBytes = 1024
)
