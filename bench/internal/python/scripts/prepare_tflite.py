"""Prepares .tflite files for the peers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils


def repair_bias_dimensions(path: str, output_path: str) -> None:
    """Sets quantized_dimension to 0 in tensors of rank 1. TF Lite Micro ignores other values; TF Lite rejects them."""
    model = flatbuffer_utils.read_model(path)
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    flatbuffer_utils.write_model(model, output_path)


def apply_padding(x: tf.Tensor, attributes: dict[str, Any]) -> tuple[tf.Tensor, str]:
    """Returns the input and padding mode of a window operator. It adds a PAD only where SAME does not fit."""
    pads = attributes.get("pads", [0] * 4)
    pairs = [(pads[0], pads[2]), (pads[1], pads[3])]
    if not any(pads):
        return x, "VALID"
    axes = zip(x.shape[1:3], attributes["kernel_shape"], attributes.get("strides", [1, 1]))
    totals = [max((size - 1) // stride * stride + kernel_size - size, 0) for size, kernel_size, stride in axes]
    # Padding after the last window is never read, so it may exceed SAME's.
    is_same = all(before == total // 2 and after >= total - before for (before, after), total in zip(pairs, totals))
    return (x, "SAME") if is_same else (tf.pad(x, [(0, 0), *pairs, (0, 0)]), "VALID")


def translate_node(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> tf.Tensor:
    """Returns the NHWC equivalent of one ONNX node."""
    x, strides = inputs[0], [1, *attributes.get("strides", [1, 1]), 1]
    match operator:
        case "Conv":
            x, padding = apply_padding(x, attributes)
            if attributes.get("group", 1) == 1:
                x = tf.nn.conv2d(x, inputs[1].transpose(2, 3, 1, 0), strides, padding)
            else:
                x = tf.nn.depthwise_conv2d(x, inputs[1].transpose(2, 3, 0, 1), strides, padding)
            return tf.nn.bias_add(x, inputs[2]) if len(inputs) > 2 else x
        case "MaxPool":
            x, padding = apply_padding(x, attributes)
            return tf.nn.max_pool2d(x, attributes["kernel_shape"], strides, padding)
        case "Pad":
            return tf.pad(x, inputs[1].reshape(2, 4).T[[0, 2, 3, 1]])
        case "Relu":
            return tf.nn.relu(x)
        case "Clip" if (inputs[1], inputs[2]) == (0, 6):
            return tf.nn.relu6(x)
        case "HardSwish":
            return x * tf.nn.relu6(x + 3) * (1 / 6)
        case "HardSigmoid":
            return tf.nn.relu6(x + 3) * (1 / 6)
        case "Add":
            return x + inputs[1]
        case "Sub":
            return x - inputs[1]
        case "Mul":
            return x * inputs[1]
        case "Concat":
            return tf.concat(inputs, 3)
        case "GlobalAveragePool":
            return tf.reduce_mean(x, (1, 2), keepdims=True)
        case "Flatten":
            return tf.reshape(x, (x.shape[0], -1))
    raise ValueError(f"cannot translate the ONNX operator {operator}")


def convert_onnx(path: str, calibration_path: str, output_path: str) -> None:
    """Converts one of the benchmark's ONNX graphs: to int8, or to float32 if calibration_path is empty."""
    graph = onnx.load(path).graph
    batch_size, channel_count, height, width = (d.dim_value for d in graph.input[0].type.tensor_type.shape.dim)
    shape = (batch_size, height, width, channel_count)

    def run_graph(x: tf.Tensor) -> tf.Tensor:
        values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        values[graph.input[0].name] = x
        for node in graph.node:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            if node.op_type == "Constant":
                values[node.output[0]] = onnx.numpy_helper.to_array(attributes["value"])
            else:
                inputs = [values[name] for name in node.input if name]
                values[node.output[0]] = translate_node(node.op_type, inputs, attributes)
        return values[graph.output[0].name]

    function = tf.function(run_graph, autograph=False).get_concrete_function(tf.TensorSpec(shape, tf.float32))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if calibration_path:
        batches = np.fromfile(calibration_path, np.float32).reshape(-1, *shape)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([batch] for batch in batches)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    Path(output_path).write_bytes(converter.convert())
