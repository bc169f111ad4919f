package frames

import (
	"image"
	"runtime"
)

// ForEach visits every image in paths, in order, and stops at the first that cannot be read.
// The image is valid only during the call: copy the pixels to keep them.
func ForEach(paths []string, visit func(name string, img image.Image) error) error {
	return Options{}.ForEach(paths, visit)
}

// ForEach is the function ForEach with these options.
func (o Options) ForEach(paths []string, visit func(name string, img image.Image) error) error {
	source, err := Open(paths, o)
	if err != nil {
		return err
	}
	return source.ForEach(runtime.GOMAXPROCS(0), func(f *Frame) error {
		img, err := f.Decode()
		if err != nil {
			return err
		}
		return visit(f.Name(), img)
	})
}

// ReadFirstImage returns the first image in path, which the caller owns.
func (o Options) ReadFirstImage(path string) (image.Image, error) {
	source, err := Open([]string{path}, o)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var first Frame
	source.Next(&first) // A path without images yields a frame with an error.
	return first.Decode()
}

// ForEach reads and decodes up to readAheadCount frames in parallel while visit sees them in order, on the
// calling goroutine. It stops at visit's first error, without waiting for a stalled pipe, and closes s.
func (s *Source) ForEach(readAheadCount int, visit func(*Frame) error) error {
	type slot struct {
		Frame
		decoded chan struct{}
	}
	slots := max(readAheadCount, 1) + 1
	free, inOrder, toDecode := make(chan *slot, slots), make(chan *slot, slots), make(chan *slot, slots)
	stop := make(chan struct{})
	defer close(stop)
	for range slots {
		free <- &slot{decoded: make(chan struct{}, 1)}
	}
	for range slots - 1 {
		go func() {
			for next := range toDecode {
				_, _ = next.Decode() // the frame keeps the result
				next.decoded <- struct{}{}
			}
		}()
	}
	go func() {
		defer close(inOrder)
		defer close(toDecode)
		defer s.Close()
		for {
			select {
			case <-stop:
				return
			case next := <-free:
				if !s.Next(&next.Frame) {
					return
				}
				toDecode <- next
				inOrder <- next
			}
		}
	}()
	for next := range inOrder {
		<-next.decoded
		if err := visit(&next.Frame); err != nil {
			return err
		}
		free <- next
	}
	return nil
}
