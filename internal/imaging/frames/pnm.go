package frames

import (
	"errors"
	"fmt"
	"image"
	"io"
	"strings"
)

const pnmSpace = " \t\n\v\f\r"

var errPNM = errors.New("the PGM or PPM data is corrupt: save it again")

// isPNM detects PGM and PPM, in text (P2, P3) and binary (P5, P6) form.
func isPNM(head string) bool {
	return len(head) >= 3 && head[0] == 'P' && strings.Contains("2356", head[1:2]) && strings.Contains(pnmSpace+"#", head[2:3])
}

func openPNM(in *input) error {
	in.markStreamIfPipe()
	in.readNext = func(f *Frame) error {
		if err := skipPNMSpace(in); err != nil {
			return err
		}
		magic, err := in.Peek(3)
		if err != nil {
			return toUnexpectedEOF(err)
		}
		if !isPNM(string(magic)) {
			return fmt.Errorf("more data follows than the header states: %w", errPNM)
		}
		kind := magic[1]
		_, _ = in.Discard(2) // they were just peeked
		return readPNM(in, f, kind)
	}
	return nil
}

func readPNM(in *input, f *Frame, kind byte) error {
	var header [3]int
	var err error
	for i := range header {
		header[i], err = readPNMNumber(in)
		if err != nil {
			return err
		}
	}
	channelCount, sampleBytes, maxValue := 1, 1, header[2]
	if kind == '3' || kind == '6' {
		channelCount = 3
	}
	if maxValue > 255 {
		sampleBytes = 2
	}
	imageLayout, err := newLayout(makeInterleavedFormat(channelCount, sampleBytes), image.Pt(header[0], header[1]), 0)
	if err != nil {
		return err
	}
	if maxValue < 1 || maxValue > 65535 {
		return fmt.Errorf("its maxval of %d is outside 1..65535: %w", maxValue, errPNM)
	}
	// Camera software writes 65535 whatever the sensor's depth, so that value states nothing.
	if maxValue < 65535 {
		imageLayout.maxValue = maxValue
	}
	if kind >= '5' && (maxValue == 255 || maxValue == 65535) {
		return imageLayout.read(in, f)
	}
	f.decoder = imageLayout
	for range imageLayout.byteCount / sampleBytes {
		sample, err := readPNMSample(in, kind, maxValue)
		if err != nil {
			return toUnexpectedEOF(err)
		}
		if sample > maxValue {
			return fmt.Errorf("a sample of %d is above the maxval of %d: %w", sample, maxValue, errPNM)
		}
		if sampleBytes == 2 {
			f.data = append(f.data, uint8(sample>>8), uint8(sample))
		} else {
			f.data = append(f.data, uint8((sample*255+maxValue/2)/maxValue))
		}
	}
	return nil
}

func readPNMSample(in *input, kind byte, maxValue int) (int, error) {
	if kind < '5' {
		return readPNMNumber(in)
	}
	first, err := in.ReadByte()
	if maxValue < 256 || err != nil {
		return int(first), err
	}
	second, err := in.ReadByte()
	return int(first)<<8 | int(second), err
}

// readPNMNumber reads a decimal number and the one space or comment after it.
func readPNMNumber(in *input) (int, error) {
	if err := skipPNMSpace(in); err != nil {
		return 0, toUnexpectedEOF(err)
	}
	for number := 0; number < maxImageCount/10; {
		b, err := readPNMByte(in)
		switch {
		case errors.Is(err, io.EOF) || err == nil && strings.IndexByte(pnmSpace, b) >= 0:
			return number, nil
		case err != nil:
			return 0, err
		case b < '0' || b > '9':
			return 0, errPNM
		}
		number = number*10 + int(b-'0')
	}
	return 0, fmt.Errorf("a number is over the limits: %w", errPNM)
}

func skipPNMSpace(in *input) error {
	for {
		b, err := readPNMByte(in)
		if err != nil {
			return err
		}
		if strings.IndexByte(pnmSpace, b) < 0 {
			return in.UnreadByte()
		}
	}
}

// readPNMByte reads one byte. It skips a comment, and returns the line terminator that ends it.
func readPNMByte(in *input) (byte, error) {
	b, err := in.ReadByte()
	if b == '#' {
		for err == nil && b != '\n' && b != '\r' {
			b, err = in.ReadByte()
		}
	}
	return b, err
}
