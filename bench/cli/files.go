package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"

	"github.com/sparsedge/sparsedge/runtime"
)

func (b *bench) writeJPEG(name string, width, height int) ([]byte, error) {
	img, err := b.resizePhoto(width, height, 3)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	err = jpeg.Encode(&data, img, &jpeg.Options{Quality: 90})
	return data.Bytes(), errors.Join(err, os.WriteFile(b.getPath(name), data.Bytes(), 0o600))
}

func (b *bench) measureJPEGDirectory() error {
	data, err := b.writeJPEG("one.jpg", 640, 480)
	if err != nil {
		return err
	}
	decoding, err := timeCalls(b.fileCount, func() error {
		_, err := jpeg.Decode(bytes.NewReader(data))
		return err
	})
	if err != nil {
		return err
	}
	for _, multiplier := range []int{1, 10} {
		directory := b.getPath(fmt.Sprint("jpegs", multiplier))
		err := os.Mkdir(directory, 0o700)
		for i := 0; i < multiplier*b.fileCount && err == nil; i++ {
			err = os.Link(b.getPath("one.jpg"), filepath.Join(directory, fmt.Sprint(i, ".jpg")))
		}
		if err != nil {
			return err
		}
		c, err := b.measureEncode(directory, "--pool mean -o /dev/null")
		if err != nil {
			return err
		}
		printRow(fmt.Sprintf("%d JPEGs of 640x480, `--pool mean`", multiplier*b.fileCount),
			"%.2f s, %.1f MiB, %.2f cores busy; `image/jpeg` alone takes %.0f%% of that CPU time",
			c.wall.Seconds(), c.peakMebibytes, c.cpuTime.Seconds()/c.wall.Seconds(), 100*float64(multiplier)*decoding.Seconds()/c.cpuTime.Seconds())
	}
	return nil
}

func (b *bench) measureDigits() error {
	const count, batch, side = 10_240, 256, 28
	column, err := b.resizePhoto(side, side*batch, 1)
	if err != nil {
		return err
	}
	header, _ := binary.Append(nil, binary.BigEndian, []uint32{0x803, count, side, side})
	if err := os.WriteFile(b.getPath("digits"), append(header, slices.Repeat(column.Pix, count/batch)...), 0o600); err != nil {
		return err
	}
	encoder, err := newEncoder("digits", runtime.Options{})
	if err != nil {
		return err
	}
	defer encoder.Close()
	codes := make([]float32, batch*encoder.PatchCodes())
	api, err := timeCalls(count/batch, func() error { return encoder.EncodePatches(codes, column.Pix) })
	if err != nil {
		return err
	}
	c, err := b.measureEncode(b.getPath("digits"), "--model digits --format raw -o /dev/null")
	if err == nil {
		printRow(fmt.Sprintf("%d images of 28x28 in an IDX file, `--model digits`", count),
			"%.1f ms from start to exit, %.1f MiB; the Go API takes %.1f ms", 1e3*c.wall.Seconds(), c.peakMebibytes, 1e3*api.Seconds())
	}
	return err
}

func (b *bench) measureLargePhoto() error {
	if _, err := b.writeJPEG("large.jpg", 4056, 3040); err != nil {
		return err
	}
	for _, flags := range []string{"--stride 1 --pool mean", "--stride 1 --pool max:8", "--stride 1"} {
		c, err := b.measureEncode(b.getPath("large.jpg"), flags+" --format raw -o /dev/null")
		if err != nil {
			return err
		}
		printRow(fmt.Sprintf("a 4056x3040 JPEG, `%s`", flags), "%.2f s, %.1f MiB", c.wall.Seconds(), c.peakMebibytes)
	}
	return nil
}
