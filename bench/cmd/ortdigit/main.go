// Command ortdigit is the start-up peer: a minimal Go program that encodes one grayscale PNG with ONNX Runtime.
//
//	ortdigit MODEL.onnx UNITS DIGIT.png > CODES
package main

import (
	"encoding/binary"
	"errors"
	"image"
	"image/png"
	"log"
	"os"
	"strconv"

	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: ortdigit MODEL.onnx UNITS DIGIT.png")
	}
	if err := encode(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func encode(modelPath, unitsText, digitPath string) error {
	model, modelErr := os.ReadFile(modelPath)
	units, unitsErr := strconv.Atoi(unitsText)
	file, fileErr := os.Open(digitPath)
	if err := errors.Join(modelErr, unitsErr, fileErr); err != nil {
		return err
	}
	decoded, err := png.Decode(file)
	digit, isGray := decoded.(*image.Gray)
	if !isGray {
		return errors.Join(errors.New("not a grayscale PNG"), err)
	}
	s, err := session.New(model, digit.Pix, []int{1, len(digit.Pix)}, []int{1, units})
	if err != nil {
		return err
	}
	if err := s.Run(); err != nil {
		return err
	}
	return binary.Write(os.Stdout, binary.LittleEndian, s.Codes)
}
