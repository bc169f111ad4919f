package network

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sparsedge/sparsedge/bench/internal/cache"
	"github.com/sparsedge/sparsedge/bench/internal/ort/session"
	"github.com/sparsedge/sparsedge/bench/internal/python"
	"github.com/sparsedge/sparsedge/modelfmt"
)

// File is a network in a peer's format.
type File struct {
	Path       string
	WeightType modelfmt.DataType
	// IsConverted marks a .tflite file that was made from the ONNX graph.
	IsConverted bool
	// canSaturate marks an ONNX graph with full-range weights, whose 16-bit sums can overflow on AVX2.
	canSaturate bool
}

func (f File) isONNX() bool { return filepath.Ext(f.Path) == ".onnx" }

// ONNXQuantization is a setting of ONNX Runtime's quantize_static: see quantize_graph.
type ONNXQuantization struct {
	Method      string
	ReduceRange bool
}

// ONNXQuantizations lists the settings whose accuracy is measured. The first is the fastest, and is timed.
var ONNXQuantizations = []ONNXQuantization{{Method: "MinMax", ReduceRange: true}, {Method: "MinMax"}, {Method: "Percentile"}}

// ListFiles returns the network's files, which it creates on first use. The first is the reference: float32, unless
// the network is prequantized.
func (n Network) ListFiles() ([]File, error) {
	if n.IsPrequantized {
		path, err := n.getSourcePath()
		if err == nil && n.hasInvalidBiases {
			path, err = python.PrepareTFLite.EnsureFile(n.TFLiteFile, "repair_bias_dimensions", python.Arguments{"path": path})
		}
		return []File{{Path: path, WeightType: modelfmt.Int8}}, err
	}
	floatONNX, err := n.PrepareFloatONNX()
	if err != nil {
		return nil, err
	}
	int8ONNX, err := n.QuantizeONNX(ONNXQuantizations[0])
	if err != nil {
		return nil, err
	}
	files := []File{floatONNX, int8ONNX}
	for _, weightType := range []modelfmt.DataType{modelfmt.Float32, modelfmt.Int8} {
		file, err := n.prepareTFLite(floatONNX, weightType)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// getSourcePath returns the published file, preferably TF Lite's, or the generated graph.
func (n Network) getSourcePath() (string, error) {
	if n.TFLiteFile != "" {
		return GetDataPath("models", n.TFLiteFile)
	}
	return n.getONNXPath()
}

func (n Network) getONNXPath() (string, error) {
	if n.Architecture == nil {
		return GetDataPath("models", n.ONNXFile)
	}
	return python.GenerateONNX.EnsureFile("generated.onnx", "generate_graph", python.Arguments{
		"architecture": n.Architecture.Name, "width_multiplier": n.Architecture.WidthMultiplier,
		"channel_multiple": n.Architecture.ChannelMultiple, "input_shape": n.getNCHWShape(), "output_len": n.OutputLen,
	})
}

// PrepareFloatONNX returns the float32 ONNX graph, with the input and output names of package session.
func (n Network) PrepareFloatONNX() (File, error) {
	path, err := n.getONNXPath()
	if err != nil {
		return File{}, err
	}
	path, err = python.PrepareONNX.EnsureFile("float32.onnx", "rename_ports",
		python.Arguments{"path": path, "input_name": session.Input, "output_name": session.Output})
	return File{Path: path, WeightType: modelfmt.Float32}, err
}

// QuantizeONNX returns the graph that ONNX Runtime's static quantizer makes.
func (n Network) QuantizeONNX(setting ONNXQuantization) (File, error) {
	source, err := n.PrepareFloatONNX()
	if err != nil {
		return File{}, err
	}
	calibrationPath, err := n.writeCalibration()
	if err != nil {
		return File{}, err
	}
	path, err := python.PrepareONNX.EnsureFile("int8.onnx", "quantize_graph", python.Arguments{
		"path": source.Path, "calibration_path": calibrationPath, "method": setting.Method, "reduce_range": setting.ReduceRange,
	})
	return File{Path: path, WeightType: modelfmt.Int8, canSaturate: !setting.ReduceRange}, err
}

func (n Network) prepareTFLite(source File, weightType modelfmt.DataType) (file File, err error) {
	file.WeightType = weightType
	calibrationPath := ""
	switch {
	case weightType == modelfmt.Int8:
		calibrationPath, err = n.writeCalibration()
		if err != nil {
			return file, err
		}
	case n.TFLiteFile != "":
		file.Path, err = n.getSourcePath()
		return file, err
	}
	file.IsConverted = true
	file.Path, err = python.PrepareTFLite.EnsureFile(weightType.String()+".tflite", "convert_onnx",
		python.Arguments{"path": source.Path, "calibration_path": calibrationPath})
	return file, err
}

// writeCalibration returns a headerless file of float32 NHWC inputs for the peers' quantizers.
func (n Network) writeCalibration() (string, error) {
	imageCount := 100
	if n.Architecture != nil {
		imageCount = 16 // The accuracy of random weights is not reported.
	}
	key := cache.ComputeKey(n.getNCHWShape(), *n.normalization, imageCount)
	return cache.EnsureFile(filepath.Join("networks", key+"-calibration.float32"), func(temporaryPath string) error {
		batches, err := n.ReadBatches(CalibrationImages, imageCount)
		if err != nil {
			return err
		}
		return os.WriteFile(temporaryPath, n.encodeInput(slices.Concat(batches...), false), 0o600)
	})
}
