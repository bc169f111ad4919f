package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sparsedge/sparsedge/bench/internal/job"
	"github.com/sparsedge/sparsedge/bench/internal/network"
	"github.com/sparsedge/sparsedge/bench/internal/ort"
	"github.com/sparsedge/sparsedge/internal/imaging/pixels"
	"github.com/sparsedge/sparsedge/modelfmt"
	"github.com/sparsedge/sparsedge/runtime/input"
)

// A startupCase holds command lines that each write codeCount codes. edge and peer are timed, and the codes of peer
// must match those of reference to minSNR decibels.
type startupCase struct {
	edge, peer, reference []string
	codeCount             int
	minSNR                float64
}

func (b *bench) runStartupSuite() error {
	table := newMarkdownTable("From start to exit, for one image", "case", "", "edge encode", "Go on ONNX Runtime", "ONNX Runtime / edge")
	defer table.print()
	err := b.forEachCase([]workload{batchCase(digits, 1)}, func(_ string, j job.Job) error {
		c, err := b.prepareDigitStartup(j)
		if err != nil {
			return err
		}
		return b.addStartupRows(table, "digits, a 28x28 PNG", c)
	})
	return errors.Join(err, b.forEachNetwork([]network.Network{network.Embedder, network.MobileNetV2}, func(n network.Network) error {
		c, err := b.prepareNetworkStartup(n)
		if err != nil {
			return err
		}
		return b.addStartupRows(table, n.Name+", a 640x480 JPEG", c)
	}))
}

func (b *bench) addStartupRows(table *markdownTable, name string, c startupCase) error {
	edgeRunner, peerRunner := newProcessRunner(c.edge, c.codeCount), newProcessRunner(c.peer, c.codeCount)
	t, err := b.measureInterleaved(edgeRunner, peerRunner)
	if err != nil {
		return err
	}
	edgeMemory, edgeErr := measurePeakMemory(b.temporaryDirectory, c.edge)
	peerMemory, peerErr := measurePeakMemory(b.temporaryDirectory, c.peer)
	reference := newProcessRunner(c.reference, c.codeCount)
	if err := errors.Join(edgeErr, peerErr, reference.Run(1), verifyCodes(peerRunner, reference.Codes(), c.minSNR)); err != nil {
		return err
	}
	table.addRow(name, "time", t[0], t[1], ratio(t[1]/t[0]))
	table.addRow(name, "peak memory", fmt.Sprintf("%.1f MiB", edgeMemory), fmt.Sprintf("%.1f MiB", peerMemory), ratio(peerMemory/edgeMemory))
	return nil
}

func (b *bench) getTemporaryPath(name string) string {
	return filepath.Join(b.temporaryDirectory, name)
}

// prepareDigitStartup builds both programs and their inputs.
func (b *bench) prepareDigitStartup(j job.Job) (startupCase, error) {
	peer, graphPath, imagePath := b.getTemporaryPath("ortdigit"), b.getTemporaryPath("digits.onnx"), b.getTemporaryPath("digit.png")
	graph, graphErr := ort.Build(j, ort.Variant{Plan: job.Plan{Type: modelfmt.Int8}, FloatOutput: true})
	edge, edgeErr := b.buildCommand("edge")
	var digit bytes.Buffer
	err := errors.Join(graphErr, edgeErr,
		png.Encode(&digit, j.Image()),
		os.WriteFile(imagePath, digit.Bytes(), 0o600),
		os.WriteFile(graphPath, graph.File, 0o600),
		runCommand(nil, "go", "build", "-o", peer, "./cmd/ortdigit"),
	)
	encode := []string{edge, "encode", imagePath, "--model", "digits", "-o", "-"}
	return startupCase{
		edge: encode, reference: encode,
		peer:      []string{peer, graphPath, strconv.Itoa(j.CodeCount()), imagePath},
		codeCount: j.CodeCount(), minSNR: minInt8SNR,
	}, err
}

// prepareNetworkStartup builds both programs and their inputs. The peer reads the float32 graph.
func (b *bench) prepareNetworkStartup(n network.Network) (startupCase, error) {
	// The minimum allows for the peer's resizing without anti-aliasing.
	const minSNR = 10
	peer, imagePath := b.getTemporaryPath("ortembed"), b.getTemporaryPath("photo.jpg")
	graph, graphErr := n.PrepareFloatONNX()
	int8Path, int8Err := b.exporter.Export(n, modelfmt.Int8)
	floatPath, floatErr := b.exporter.Export(n, modelfmt.Float32)
	edge, edgeErr := b.buildCommand("edge")
	err := errors.Join(graphErr, int8Err, floatErr, edgeErr, writeVGAJPEG(imagePath), runCommand(nil, "go", "build", "-o", peer, "./cmd/ortembed"))
	mean, std := n.FormatNormalization()
	return startupCase{
		edge:      []string{edge, "encode", imagePath, "--model", int8Path, "-o", "-"},
		reference: []string{edge, "encode", imagePath, "--model", floatPath, "-o", "-"},
		peer:      []string{peer, graph.Path, strconv.Itoa(n.OutputLen), mean, std, imagePath},
		codeCount: n.OutputLen, minSNR: minSNR,
	}, err
}

func writeVGAJPEG(path string) error {
	photo, err := input.ReadImage(photoPath)
	if err != nil {
		return err
	}
	converter := pixels.Converter{Channels: 3, Resize: image.Pt(vga.Width, vga.Height)}
	plane, err := converter.Plane(photo)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	return errors.Join(jpeg.Encode(&file, &plane, &jpeg.Options{Quality: 90}), os.WriteFile(path, file.Bytes(), 0o600))
}

// newProcessRunner runs a program whose standard output ends with codeCount float32 codes.
func newProcessRunner(command []string, codeCount int) job.Runner {
	var output []byte
	return job.Runner{
		Run:   job.Repeat(func() error { return runCommand(&output, command...) }),
		Codes: func() []float32 { return decodeLastCodes(output, codeCount) },
	}
}

// decodeLastCodes returns the codeCount float32 codes at the end of output, or nil if it is too short.
func decodeLastCodes(output []byte, codeCount int) []float32 {
	codes := make([]float32, codeCount)
	if _, err := binary.Decode(output[max(len(output)-4*codeCount, 0):], binary.LittleEndian, codes); err != nil {
		return nil
	}
	return codes
}

// measurePeakMemory returns a program's maximum resident set size in MiB. It uses GNU time, because Linux
// includes the parent's memory at fork, here the whole benchmark, in the child's maximum.
func measurePeakMemory(directory string, command []string) (float64, error) {
	path := filepath.Join(directory, "kibibytes")
	if err := runCommand(nil, append([]string{"time", "-f", "%M", "-o", path}, command...)...); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	return kibibytes / 1024, err
}
