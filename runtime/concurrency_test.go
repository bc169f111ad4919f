package runtime_test

import (
	"image"
	goruntime "runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime"
)

// newParallelModel and newParallelFrame cost enough for several threads on the widest kernel.
func newParallelModel() *modelfmt.Model {
	return newOneLayerModel(newModelGenerator(1).randomLayer(modelfmt.Int8, 64, modelfmt.Square(6), 1))
}

func newParallelFrame() *image.Gray {
	return &image.Gray{Pix: newModelGenerator(2).randomPixels(150 * 160), Stride: 150, Rect: image.Rect(0, 0, 150, 160)}
}

func TestOutputIsIndependentOfThreadCount(t *testing.T) {
	img := newParallelFrame()
	for _, options := range []runtime.Options{{}, {Pool: runtime.MaxPool, PoolSize: 8}, {Pool: runtime.MeanPool}} {
		options.Threads = 1
		expected := encodeImage(t, newEncoder(t, newParallelModel(), options), img)
		options.Threads = 3
		e := newEncoder(t, newParallelModel(), options)
		requireSameBytes(t, expected, encodeImage(t, e, img))
		var sparse runtime.Sparse
		require.NoError(t, e.EncodeImageSparse(&sparse, img, 0.9))
		requireSameSparse(t, toSparse(expected, 64, 0.9), sparse)
	}
	patches := newModelGenerator(3).randomPixels(36 * 14000)
	expected, actual := make([]float32, 64*14000), make([]float32, 64*14000)
	require.NoError(t, newEncoder(t, newParallelModel(), runtime.Options{Threads: 1}).EncodePatches(expected, patches))
	require.NoError(t, newEncoder(t, newParallelModel(), runtime.Options{Threads: 4}).EncodePatches(actual, patches))
	requireSameBytes(t, expected, actual)
}

// synctest fails if a goroutine outlives Close.
func TestGoroutinesStartForLargeJobsOnlyAndStopOnClose(t *testing.T) {
	hasWorker := func() bool {
		stacks := make([]byte, 1<<20)
		synctest.Wait()
		for stack := range strings.SplitSeq(string(stacks[:goruntime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, "synctest bubble") && strings.Contains(stack, "runWorker") {
				return true
			}
		}
		return false
	}
	synctest.Test(t, func(t *testing.T) {
		e := newEncoder(t, newParallelModel(), runtime.Options{Threads: 2, Pool: runtime.MaxPool})
		require.NoError(t, e.EncodePatches(make([]float32, 64*8), make([]uint8, 36*8)))
		require.False(t, hasWorker())
		encodeImage(t, e, newParallelFrame())
		require.True(t, hasWorker())
		e.Close()
		require.False(t, hasWorker())
	})
}

func TestOneModelServesManyGoroutines(t *testing.T) {
	model, err := runtime.New(newParallelModel())
	require.NoError(t, err)
	patch := newModelGenerator(1).randomPixels(36)
	expected, err := model.RunGeneric(modelfmt.Square(6), patch)
	require.NoError(t, err)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			e, err := model.NewEncoder(runtime.Options{})
			codes := make([]float32, 64)
			if assert.NoError(t, err) && assert.NoError(t, e.EncodePatches(codes, patch)) {
				assert.Equal(t, expected, codes)
				e.Close()
			}
		})
	}
	group.Wait()
}

func TestNothingIsAllocatedOnceWarm(t *testing.T) {
	area := image.Rect(0, 0, 40, 33)
	images := []image.Image{image.NewGray(area), image.NewRGBA(area), image.NewNRGBA(area), image.NewYCbCr(area, image.YCbCrSubsampleRatio420)}
	for seed := range getTrialCount(10) {
		g := newModelGenerator(seed)
		spec := g.randomModel(modelfmt.Int8, 1+seed%2)
		spec.GetOutputLayer().Activation, spec.GetOutputLayer().Threshold = modelfmt.Logistic, 0
		size := g.randomInputSize(spec)
		e := newEncoder(t, spec, runtime.Options{Resize: image.Pt(size.Width, size.Height), Normalize: true})
		codes := encodeImage(t, e, images[0])
		patches := g.randomPixels(3 * e.PatchSize().X * e.PatchSize().Y * spec.Chain()[0].InputChannels)
		quantized, patchCodes, sparse := make([]uint8, len(codes)), make([]float32, 3*e.PatchCodes()), new(runtime.Sparse)
		require.Zero(t, testing.AllocsPerRun(2, func() {
			for _, img := range images {
				if e.EncodeImage(codes, img) != nil || e.EncodeImageUint8(quantized, img) != nil ||
					e.EncodeImageSparse(sparse, img, 0.1) != nil || e.EncodePatches(patchCodes, patches) != nil {
					t.Fatal("an encoding failed")
				}
			}
		}), "seed %d", seed)
	}
	e, img := newEncoder(t, newParallelModel(), runtime.Options{Threads: 2, Pool: runtime.MaxPool}), newParallelFrame()
	codes := encodeImage(t, e, img)
	require.Zero(t, testing.AllocsPerRun(getTrialCount(25), func() { _ = e.EncodeImage(codes, img) }), "two threads")
}

func TestReloadsDoNotLeakMemory(t *testing.T) {
	spec := addKnownAnswer(t, newParallelModel())
	data, err := modelfmt.Marshal(spec)
	require.NoError(t, err)
	measureHeap := func(reloadCount int) uint64 {
		for range reloadCount {
			model, err := runtime.Load(data)
			require.NoError(t, err)
			e, err := model.NewEncoder(runtime.Options{})
			require.NoError(t, err)
			require.NoError(t, e.EncodePatches(make([]float32, 64), spec.Known.Pixels))
			e.Close()
		}
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	baseline := measureHeap(10)
	require.Less(t, measureHeap(getTrialCount(1000)), baseline+256<<10)
}
