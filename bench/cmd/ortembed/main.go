// Command ortembed is the start-up peer for deep networks: a minimal Go program that embeds one JPEG with ONNX Runtime.
//
//	ortembed MODEL.onnx OUTPUT_LEN R,G,B R,G,B PHOTO.jpg > CODES
//
// The triples are the mean and the standard deviation of pixel/255.
package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"log"
	"os"
	"strconv"

	"golang.org/x/image/draw"

	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
)

const side = 224

func main() {
	if len(os.Args) != 6 {
		log.Fatal("usage: ortembed MODEL.onnx OUTPUT_LEN MEAN STD PHOTO.jpg")
	}
	if err := embedPhoto(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]); err != nil {
		log.Fatal(err)
	}
}

func embedPhoto(modelPath, outputLenText, meanText, stdText, photoPath string) error {
	var mean, std [3]float32
	model, modelErr := os.ReadFile(modelPath)
	outputLen, outputLenErr := strconv.Atoi(outputLenText)
	_, meanErr := fmt.Sscanf(meanText, "%g,%g,%g", &mean[0], &mean[1], &mean[2])
	_, stdErr := fmt.Sscanf(stdText, "%g,%g,%g", &std[0], &std[1], &std[2])
	file, fileErr := os.Open(photoPath)
	if err := errors.Join(modelErr, outputLenErr, meanErr, stdErr, fileErr); err != nil {
		return err
	}
	photo, err := jpeg.Decode(file)
	if err != nil {
		return err
	}
	resized, input := image.NewRGBA(image.Rect(0, 0, side, side)), make([]float32, 3*side*side)
	draw.ApproxBiLinear.Scale(resized, resized.Rect, photo, photo.Bounds(), draw.Src, nil)
	for channel := range 3 {
		for position := range side * side {
			input[channel*side*side+position] = (float32(resized.Pix[4*position+channel])/255 - mean[channel]) / std[channel]
		}
	}
	s, err := session.New(model, input, []int{1, 3, side, side}, []int{1, outputLen})
	if err != nil {
		return err
	}
	if err := s.Run(); err != nil {
		return err
	}
	return binary.Write(os.Stdout, binary.LittleEndian, s.Codes)
}
