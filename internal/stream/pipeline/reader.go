package pipeline

import (
	"image"

	"github.com/sparsedge/sparsedge/internal/imaging/frames"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/internal/stream/output"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// The limits of a batch: its image count and its bytes of pixels.
const (
	maxBatchImages = 256
	maxBatchBytes  = 256 << 10
)

// job is one image in frame, or imageCount consecutive images of an array, packed in pixels.
type job struct {
	model      *model
	origin     output.Origin
	imageCount int
	// total is the source's estimate of the whole run.
	total int
	frame frames.Frame

	pixels []uint8
	plane  pixels.Plane
	shape  runtime.Shape
}

func (j *job) decode() error {
	_, err := j.frame.Decode()
	return err
}

func (j *job) size() image.Point { return j.plane.Bounds().Size() }

// image returns one of a decoded job's images, which is valid until the next call.
func (j *job) image(i int) image.Image {
	if j.imageCount == 1 {
		img, _ := j.frame.Decode()
		return img
	}
	length := len(j.pixels) / j.imageCount
	j.plane.Pix = j.pixels[i*length:][:length]
	return &j.plane
}

func (p *Pipeline) releaseJob(j *job) {
	select {
	case p.freeJobs <- j:
	default:
	}
}

func (p *Pipeline) acquireJob() *job {
	select {
	case j := <-p.freeJobs:
		return j
	default:
		return &job{}
	}
}

// reader makes jobs of a source's frames.
type reader struct {
	*Pipeline
	jobs      chan *job
	converter pixels.Converter
	// batch is the job that is being filled, and batchCapacity is its maximum image count.
	batch         *job
	batchCapacity int
}

func (p *Pipeline) read(source *frames.Source, jobs chan *job) {
	defer close(jobs)
	defer source.Close()
	r := reader{Pipeline: p, jobs: jobs}
	r.converter = pixels.NewConverter(p.model.Load().Channels(), modelfmt.Preprocessing{})
	r.converter.Background = p.Options.Background
	for j := p.acquireJob(); !p.isQuitting() && source.Next(&j.frame); {
		f := &j.frame
		j.model, j.origin, j.imageCount, j.total = p.model.Load(), output.Origin{File: f.Path, Frame: int64(f.Index)}, 1, f.Total
		if f.Stream {
			j.origin.Time = f.Time
		}
		if r.batch != nil && r.addToBatch(j) {
			continue
		}
		r.sendBatch()
		if !r.startBatch(j) {
			r.send(j)
		}
		j = p.acquireJob()
	}
	r.sendBatch()
}

// startBatch makes j a batch if it is a later image of an array, and small.
func (r *reader) startBatch(j *job) bool {
	if j.frame.Stream || j.frame.Index == 0 || r.Rotate != 0 || len(r.Regions) > 0 || j.model.framesDigits {
		return false
	}
	plane, ok := r.convert(j)
	if !ok {
		return false
	}
	plane.Stride = plane.Width * plane.Channels
	r.batchCapacity = min(maxBatchImages, maxBatchBytes/(plane.Stride*plane.Height))
	if j.model.task == nil {
		shape, err := j.model.probe.Shape(plane.Bounds().Size())
		if err != nil {
			return false
		}
		j.shape, r.batchCapacity = shape, min(r.batchCapacity, r.maxChunkCodes()/shape.Len())
	}
	if r.batchCapacity < 2 {
		return false
	}
	r.batch, j.plane, j.pixels, j.imageCount = j, plane, j.pixels[:0], 0
	return r.addToBatch(j)
}

func (r *reader) addToBatch(j *job) bool {
	b := r.batch
	if b.imageCount == r.batchCapacity || j.origin.Frame != b.origin.Frame+int64(b.imageCount) {
		return false
	}
	plane, ok := r.convert(j)
	if !ok || plane.Width != b.plane.Width || plane.Height != b.plane.Height {
		return false
	}
	for y := range plane.Height {
		b.pixels = append(b.pixels, plane.Row(y)...)
	}
	b.imageCount++
	return true
}

// convert discards any error: the frame's worker gets the same error, and reports it in input order.
func (r *reader) convert(j *job) (pixels.Plane, bool) {
	img, err := j.frame.Decode()
	// A batch holds 8-bit pixels, and the encoder must see 16-bit samples to normalize them.
	if _, is16Bit := pixels.ViewSamples16(img); err != nil || is16Bit {
		return pixels.Plane{}, false
	}
	// A task may treat transparent pixels in its own way.
	if typed, ok := img.(interface{ Opaque() bool }); ok && j.model.task != nil && !typed.Opaque() {
		return pixels.Plane{}, false
	}
	plane, err := r.converter.Plane(img)
	return plane, err == nil
}

func (r *reader) sendBatch() {
	if r.batch != nil {
		r.send(r.batch)
		r.batch = nil
	}
}

func (r *reader) send(j *job) {
	// A stream's first frame replaces nothing: the job that waits is another input's.
	if r.DropStale && j.frame.Stream && j.frame.Index > 0 {
		select {
		case stale := <-r.jobs:
			r.dropped.Add(1)
			r.releaseJob(stale)
		default:
		}
	}
	select {
	case r.jobs <- j:
	case <-r.quit:
	}
}
