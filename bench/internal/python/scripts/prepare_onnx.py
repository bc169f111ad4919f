"""Prepares ONNX graphs for the peers."""

import os

import numpy as np
import onnx
from onnxruntime import quantization


def rename_ports(path: str, input_name: str, output_name: str, output_path: str) -> None:
    """Renames the graph's one input and one output."""
    model = onnx.load(path)
    graph = model.graph
    names = {graph.input[0].name: input_name, graph.output[0].name: output_name}
    graph.input[0].name, graph.output[0].name = input_name, output_name
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    onnx.save(model, output_path)


class CalibrationReader(quantization.CalibrationDataReader):
    """Reads batches of float32 NHWC inputs from a headerless file, and returns them as NCHW."""

    def __init__(self, path: str, graph_input: onnx.ValueInfoProto) -> None:
        batch_size, channel_count, height, width = (d.dim_value for d in graph_input.type.tensor_type.shape.dim)
        batches = np.fromfile(path, np.float32).reshape(-1, batch_size, height, width, channel_count)
        self.feeds = [{graph_input.name: batch.transpose(0, 3, 1, 2)} for batch in batches]
        self.set_range(0, len(self.feeds))

    def __len__(self) -> int:
        return len(self.feeds)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.remaining = iter(self.feeds[start_index:end_index])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.remaining, None)


def quantize_graph(path: str, calibration_path: str, method: str, reduce_range: bool, output_path: str) -> None:
    """Writes a QDQ graph with uint8 activations and signed per-channel weights, of 7 bits with reduce_range."""
    # The quantizer writes temporary files beside its input and in the working directory.
    os.chdir(os.path.dirname(output_path))
    model = onnx.load(path)
    quantization.quantize_static(
        model,
        output_path,
        CalibrationReader(calibration_path, model.graph.input[0]),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        reduce_range=reduce_range,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        calibrate_method=quantization.CalibrationMethod[method],
        # The histogram methods otherwise hold every activation of every image in memory.
        extra_options={} if method == "MinMax" else {"CalibStridedMinMax": 10},
    )
