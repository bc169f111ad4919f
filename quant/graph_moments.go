package quant

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sparsedge/sparsedge/modelfmt"
)

const (
	// maxPatchesPerImage bounds the patches that one image contributes to a convolution's moments.
	maxPatchesPerImage = 128
	// Patches are buffered for one matrix product until they reach either count.
	batchPatchCount, batchValueCount = 512, 1 << 19
)

// patchMoments accumulates the mean and the covariance of the real values that a convolution reads.
type patchMoments struct {
	filter        *modelfmt.Filter
	rows, columns modelfmt.Axis
	dilation      modelfmt.Size
	channelCount  int
	// padPixel holds the real value of each channel outside the input.
	padPixel []float32
	random   *rand.Rand

	// blocks is indexed by group and then by the blocks of countBlocks.
	blocks     [][]momentBlock
	patchCount int
	// batch holds the buffered patches, each as [row][column][channel] over the channels of all groups.
	batch table
}

// momentBlock holds the moments of consecutive inputs of one group's filters, from the input first on.
type momentBlock struct {
	first int
	// columns locates each input in a row of patchMoments.batch.
	columns []int
	// The sums are of differences from origin, the first patch, so that a large mean costs no precision.
	origin         []float32
	sums, products []float64
}

func newPatchMoments(node *modelfmt.Node, input *modelfmt.Tensor) *patchMoments {
	f := node.Filter()
	m := &patchMoments{filter: f, dilation: modelfmt.Square(1), channelCount: input.Channels, random: newRandom()}
	switch operator := node.Operator.(type) {
	case *modelfmt.Convolution:
		m.rows, m.columns = operator.Axes()
		m.dilation = operator.Dilation
	case *modelfmt.ConvPool:
		m.rows, m.columns = operator.Axes()
	}
	for channel, stored := range f.PadValues {
		scale, zeroPoint := input.At(channel)
		m.padPixel = append(m.padPixel, scale*(stored-float32(zeroPoint)))
	}
	m.batch.columns = f.KernelSize.Height * f.KernelSize.Width * input.Channels
	m.blocks = make([][]momentBlock, input.Channels/f.InputChannels)
	blockCount := countBlocks(f.FilterLen())
	for group := range m.blocks {
		for i := range blockCount {
			block := momentBlock{first: i * f.FilterLen() / blockCount}
			for k := block.first; k < (i+1)*f.FilterLen()/blockCount; k++ {
				block.columns = append(block.columns, k/f.InputChannels*input.Channels+group*f.InputChannels+k%f.InputChannels)
			}
			m.blocks[group] = append(m.blocks[group], block)
		}
	}
	return m
}

// add samples the patches of one input tensor: one from each of at most maxPatchesPerImage equal runs of positions.
func (m *patchMoments) add(input grid) {
	width := m.columns.ConvOutputLen(input.size.Width)
	area := m.rows.ConvOutputLen(input.size.Height) * width
	count := min(area, maxPatchesPerImage)
	for i := range count {
		first, end := int(int64(i)*int64(area)/int64(count)), int(int64(i+1)*int64(area)/int64(count))
		position := first + m.random.IntN(end-first)
		top, _ := m.rows.InputRange(position/width, position/width+1)
		left, _ := m.columns.InputRange(position%width, position%width+1)
		m.batch.values = input.appendPatch(m.batch.values, patchGeometry{m.filter.KernelSize, m.dilation, m.channelCount}, m.padPixel, top, left)
	}
	if m.batch.rows() >= batchPatchCount || len(m.batch.values) >= batchValueCount {
		m.flushBatch()
	}
}

func (m *patchMoments) flushBatch() {
	rowCount := m.batch.rows()
	if rowCount == 0 {
		return
	}
	buffer := make([]float32, rowCount*(m.filter.FilterLen()/len(m.blocks[0])+1))
	for _, blocks := range m.blocks {
		for i := range blocks {
			b := &blocks[i]
			if b.origin == nil {
				b.sums, b.products = make([]float64, len(b.columns)), make([]float64, len(b.columns)*len(b.columns))
				for _, column := range b.columns {
					b.origin = append(b.origin, m.batch.values[column])
				}
			}
			differences := table{buffer[:rowCount*len(b.columns)], len(b.columns)}
			for row := range rowCount {
				patch, difference := m.batch.row(row), differences.row(row)
				for k, column := range b.columns {
					difference[k] = patch[column] - b.origin[k]
					b.sums[k] += float64(difference[k])
				}
			}
			floats.Add(b.products, transposedProduct(differences, differences))
		}
	}
	m.patchCount, m.batch.values = m.patchCount+rowCount, m.batch.values[:0]
}

// computeStoredMoments returns the mean and the covariance of a block's inputs as bytes of the given quantization.
func (m *patchMoments) computeStoredMoments(b *momentBlock, quantization *modelfmt.Quantization) (mean, covariance []float64) {
	n, count := len(b.columns), float64(m.patchCount)
	mean, covariance = make([]float64, n), make([]float64, n*n)
	gains := make([]float64, n)
	for i, column := range b.columns {
		scale, zeroPoint := quantization.At(column % m.channelCount)
		gains[i] = 1 / float64(scale)
		mean[i] = (float64(b.origin[i])+b.sums[i]/count)*gains[i] + float64(zeroPoint)
	}
	for i := range n {
		for j := range n {
			covariance[i*n+j] = (b.products[i*n+j] - b.sums[i]*b.sums[j]/count) / count * gains[i] * gains[j]
		}
	}
	return mean, covariance
}
