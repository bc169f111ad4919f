package pipeline

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/transform"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/runtime"
)

// chunksPerWorker is how far a worker may run ahead of the writer.
const chunksPerWorker = 3

// chunk carries codes from a worker to the writer: a block of one image, or several whole images.
type chunk struct {
	blocks  []output.RowBlock
	endsJob bool
	// failure is set if the image after blocks gave no codes.
	failure *failure

	floats []float32
	bytes  []uint8
	sparse []runtime.Sparse
}

// worker encodes one job at a time. Its chunks circulate between it and the writer.
type worker struct {
	*Pipeline
	threads    int
	jobs       chan *job
	full, free chan *chunk

	model   *model
	encoder *runtime.Encoder
	rotator transform.Rotator
	// chunk is being filled.
	chunk   *chunk
	regions []image.Image
}

func (p *Pipeline) newWorker(threads int) *worker {
	w := &worker{
		Pipeline: p, threads: threads, jobs: make(chan *job),
		full: make(chan *chunk, chunksPerWorker), free: make(chan *chunk, chunksPerWorker),
	}
	w.rotator = transform.Rotator{Degrees: p.Rotate, Channels: p.model.Load().Channels(), Background: p.Options.Background}
	for range chunksPerWorker {
		w.free <- &chunk{}
	}
	return w
}

// run executes jobs, and sends w on idle after each.
func (w *worker) run(idle chan<- *worker) {
	defer w.closeEncoder()
	for j := range w.jobs {
		w.acquireChunk()
		w.processJob(j)
		w.releaseJob(j)
		w.chunk.endsJob = true
		w.full <- w.chunk
		idle <- w
	}
}

func (w *worker) acquireChunk() {
	w.chunk = <-w.free
	w.chunk.blocks, w.chunk.failure, w.chunk.endsJob = w.chunk.blocks[:0], nil, false
}

// sendChunk passes the current chunk to the writer, and starts another.
func (w *worker) sendChunk() {
	w.full <- w.chunk
	w.acquireChunk()
}

func (w *worker) sendFailure(f failure) {
	w.chunk.failure = &f
	w.sendChunk()
}

func (w *worker) closeEncoder() {
	if w.encoder != nil {
		w.encoder.Close()
	}
}

// processJob sends all of a job's chunks but the last.
func (w *worker) processJob(j *job) {
	if err := j.decode(); err != nil {
		w.sendFailure(failure{origin: j.origin, err: err, unreadable: true})
		return
	}
	if j.model.task == nil {
		err := w.setModel(j.model)
		if err == nil && j.imageCount > 1 {
			err = w.encodeBatch(j, w.chunk)
		}
		if err != nil {
			w.chunk.blocks = w.chunk.blocks[:0]
			w.sendFailure(failure{origin: j.origin, err: err})
		}
		if err != nil || j.imageCount > 1 {
			return
		}
	}
	for i := 0; i < j.imageCount && !w.isQuitting(); i++ {
		origin := j.origin
		origin.Frame += int64(i)
		w.processImage(j.model, origin, j.image(i))
	}
}

func (w *worker) processImage(m *model, origin output.Origin, img image.Image) {
	w.rotator.FitRange = m.isNormalized || w.Options.Normalize
	if err := w.extractRegions(img); err != nil {
		w.sendFailure(failure{origin: origin, err: err})
		return
	}
	for index, region := range w.regions {
		if len(w.Regions) > 0 {
			origin.Region, origin.RegionIndex = w.Regions[index].Name, index
		}
		if m.task == nil {
			w.encodeImage(origin, region)
			continue
		}
		result, err := m.task.Process(region, index)
		if err != nil {
			w.sendFailure(failure{origin: origin, err: err})
			continue
		}
		w.recordStreamSize(&origin, region)
		w.chunk.blocks = append(w.chunk.blocks, output.RowBlock{Origin: origin, Result: result})
	}
}

// extractRegions sets w.regions to the regions of the rotated image, or to the whole of it if there are none.
func (w *worker) extractRegions(img image.Image) error {
	img, err := w.rotator.Rotate(img)
	if err != nil {
		return err
	}
	w.regions = w.regions[:0]
	if len(w.Regions) == 0 {
		w.regions = append(w.regions, img)
	}
	for _, region := range w.Regions {
		view, err := transform.Crop(img, region.Area)
		if err != nil {
			return err
		}
		w.regions = append(w.regions, view)
	}
	return nil
}

func (w *worker) recordStreamSize(origin *output.Origin, img image.Image) {
	if origin.Streamed() {
		w.streamSize.Store(uint32(img.Bounds().Dx())<<16 | uint32(img.Bounds().Dy()))
	}
}
