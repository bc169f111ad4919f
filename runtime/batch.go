package runtime

import (
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/parallel"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// batchJob encodes contiguous inputs. Each task runs the whole graph on a chunk of them, on one thread.
type batchJob struct {
	encoder *Encoder
	// spec is the encoder's, without the padding and pooling that do not apply to the patches of one layer
	// or of a patch encoder.
	spec      *modelfmt.Model
	inputSize modelfmt.Size
	// inputLength counts the values of one input, and cellCount the cells of its codes.
	inputLength, cellCount int
	// executors has one single-threaded executor for each worker that has run a task.
	executors []*executor
	chunkSize int
	// directWorkspace is set if a chunk is one GEMM with no normalization.
	directWorkspace *layerWorkspace

	input tensorView
	// Each task of the current run takes inputsPerTask inputs, which is at most chunkSize.
	inputCount, inputsPerTask int
}

// chunkBytes bounds the largest tensor of a chunk, so that the chunk stays in the L2 cache. Each chunk reads
// every weight, so the bound rises to the weights' size over weightsPerChunkByte where that is larger.
const (
	chunkBytes          = 256 << 10
	weightsPerChunkByte = 8
)

func (b *batchJob) prepare(e *Encoder) {
	b.encoder, b.spec, b.inputSize = e, e.spec, e.spec.MinInputSize()
	if layers := e.spec.Chain(); len(layers) == 1 && e.spec.InputSize == (modelfmt.Size{}) {
		layer := &layers[0]
		layer.Padding, layer.PadValues, layer.Pool = modelfmt.Padding{}, nil, modelfmt.Pool{}
		b.spec = &modelfmt.Model{Preprocessing: e.spec.Preprocessing, Graph: modelfmt.NewChain(*layer)}
		b.inputSize = layer.KernelSize
	}
	if e.sliding != nil && e.sliding.pool != nil && e.spec.InputSize == (modelfmt.Size{}) {
		b.spec, b.inputSize = e.sliding.spec, e.sliding.KernelSize
	}
	outputSize := b.spec.OutputSize(b.inputSize)
	b.inputLength, b.cellCount = b.inputSize.Height*b.inputSize.Width*e.spec.InputChannels(), outputSize.Height*outputSize.Width
}

// planChunks creates the first executor, and chooses a chunk size that makes a task long enough.
func (b *batchJob) planChunks() error {
	b.chunkSize = 1
	x := b.newExecutor()
	if err := x.reshape(b.getPlan()); err != nil {
		return err
	}
	b.executors = append(b.executors, x)
	if b.spec.Preprocessing.Normalize != (modelfmt.Normalization{}) {
		return nil // Each input has its own gain and offset.
	}
	maxTensorBytes, weightBytes, blockSize := 1, 0, minPartSize
	for index, node := range b.spec.Nodes[1:] {
		maxTensorBytes = max(maxTensorBytes, 4*x.sizes[index+1].Height*x.sizes[index+1].Width*node.Channels)
		if filter := node.Filter(); filter != nil {
			weightBytes += len(filter.Int8Weights) + 4*len(filter.Float32Weights)
		}
	}
	if first, ok := x.steps[0].operator.(*convPoolOperator); ok {
		blockSize = first.blockSize
		if len(x.steps) == 1 && first.isOnePatch {
			b.directWorkspace = x.scheduler.workers[0].getWorkspace(0)
		}
	}
	blockCount := max(targetTaskCost/(int64(blockSize)*max(x.cost, 1)), 1)
	b.chunkSize = max(min(int(blockCount)*blockSize, max(chunkBytes, weightBytes/weightsPerChunkByte)/maxTensorBytes), 1)
	return x.reshape(b.getPlan())
}

func (b *batchJob) newExecutor() *executor {
	return b.encoder.model.compile(b.spec, b.encoder.kernel, parallel.NewPool(1))
}

func (b *batchJob) getPlan() plan {
	return plan{inputSize: b.inputSize, maxImageCount: b.chunkSize, isBatch: true}
}

func (b *batchJob) run(input tensorView, inputCount int, output *outputBuffer) error {
	if b.directWorkspace != nil && inputCount <= b.chunkSize {
		b.directWorkspace.computeBatch(input.data, input.isFloat32, inputCount, output)
		return nil
	}
	e := b.encoder
	b.input, b.inputCount = input, inputCount
	b.input.rowStride = b.inputLength / b.inputSize.Height
	if input.isFloat32 {
		b.input.rowStride *= 4
	}
	if inputCount == 1 && b.spec == e.spec { // The threads share each operator instead.
		if err := e.executor.reshape(plan{inputSize: b.inputSize, maxImageCount: 1, isBatch: true}); err != nil {
			return err
		}
		b.runChunk(e.executor, 0, 1, *output)
		return nil
	}
	if b.executors == nil {
		if err := b.planChunks(); err != nil {
			b.executors = nil
			return err
		}
	}
	s := e.executor.scheduler
	cost := int64(inputCount) * b.executors[0].cost
	threadCount := max(s.countThreads(cost), 1)
	b.inputsPerTask = max(min(b.chunkSize, (inputCount+threadCount-1)/threadCount), 1)
	taskCount := (inputCount + b.inputsPerTask - 1) / b.inputsPerTask
	for len(b.executors) < min(threadCount, taskCount) {
		x := b.newExecutor()
		if err := x.reshape(b.getPlan()); err != nil {
			return err
		}
		b.executors = append(b.executors, x)
	}
	s.output = *output
	s.runJob(b, taskCount, cost)
	return nil
}

func (b *batchJob) runTask(w *worker, taskIndex int, output *outputBuffer) {
	firstInput := taskIndex * b.inputsPerTask
	b.runChunk(b.executors[w.index], firstInput, min(b.inputsPerTask, b.inputCount-firstInput), *output)
}

func (b *batchJob) runChunk(x *executor, firstInput, inputCount int, output outputBuffer) {
	input, size := b.input, b.inputSize
	input.data = input.data[firstInput*size.Height*input.rowStride:]
	plane := pixels.Plane{Pix: input.data, Stride: input.rowStride, Width: size.Width, Height: size.Height, Channels: b.spec.InputChannels()}
	x.outputs[0] = output.sliceFrom(firstInput * b.cellCount * b.spec.Output().Channels)
	x.run(input, x.scheduler.workers[0].normalizer.ComputeAffine(b.encoder.kernel, &b.spec.Preprocessing, plane), inputCount)
}
