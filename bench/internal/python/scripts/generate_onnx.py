"""Generates ONNX graphs of well-known architectures, with seeded random weights and folded batch normalization."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view


@dataclass
class Tensor:
    """An ONNX value, with its NCHW contents for a small random input. They set the scale of the next weights."""

    name: str
    sample: np.ndarray

    @property
    def channel_count(self) -> int:
        return self.sample.shape[1]


def extract_windows(x: np.ndarray, kernel_size: int, stride: int) -> np.ndarray:
    pad = kernel_size // 2
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    return sliding_window_view(padded, (kernel_size, kernel_size), (2, 3))[:, :, ::stride, ::stride]  # type: ignore[call-overload]


def get_window_attributes(kernel_size: int, stride: int) -> dict[str, Any]:
    return {"kernel_shape": [kernel_size] * 2, "strides": [stride] * 2, "pads": [kernel_size // 2] * 4}


class Builder:
    def __init__(self, width_multiplier: float, channel_multiple: int) -> None:
        self.width_multiplier, self.channel_multiple = width_multiplier, channel_multiple
        self.random = np.random.default_rng(1)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def scale_channels(self, channel_count: int) -> int:
        return max(round(channel_count * self.width_multiplier / self.channel_multiple), 1) * self.channel_multiple

    def add_constant(self, values: np.ndarray | float) -> str:
        name = f"constant{len(self.initializers)}"
        self.initializers.append(onnx.numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def add_node(self, operator: str, inputs: list[str], sample: np.ndarray, **attributes: Any) -> Tensor:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return Tensor(name, sample)

    def add_conv(self, x: Tensor, channel_count: int | None, kernel_size: int = 1, stride: int = 1) -> Tensor:
        """Adds a convolution whose output has unit variance. It is depthwise if channel_count is None."""
        windows = extract_windows(x.sample, kernel_size, stride)
        if channel_count is None:
            weights = self.random.normal(size=(x.channel_count, 1, kernel_size, kernel_size))
            sample = np.einsum("ncyxij,cij->ncyx", windows, weights[:, 0])
        else:
            weights = self.random.normal(size=(channel_count, x.channel_count, kernel_size, kernel_size))
            sample = np.einsum("ncyxij,ocij->noyx", windows, weights, optimize=True)
        scale, biases = 1 / sample.std(), self.random.normal(scale=0.1, size=len(weights))
        inputs = [x.name, self.add_constant(weights * scale), self.add_constant(biases)]
        attributes = get_window_attributes(kernel_size, stride) | {"group": x.channel_count // weights.shape[1]}
        return self.add_node("Conv", inputs, sample * scale + biases[:, None, None], **attributes)

    def add_activation(self, operator: str, x: Tensor) -> Tensor:
        gate = np.clip(x.sample / 6 + 0.5, 0, 1)
        match operator:
            case "Clip":
                bounds = [self.add_constant(0), self.add_constant(6)]
                return self.add_node(operator, [x.name, *bounds], np.clip(x.sample, 0, 6))
            case "HardSigmoid":
                return self.add_node(operator, [x.name], gate, alpha=1 / 6, beta=0.5)
            case "HardSwish":
                return self.add_node(operator, [x.name], x.sample * gate)
        return self.add_node(operator, [x.name], np.maximum(x.sample, 0))

    def add_sum(self, x: Tensor, y: Tensor) -> Tensor:
        return self.add_node("Add", [x.name, y.name], x.sample + y.sample)

    def add_mean(self, x: Tensor) -> Tensor:
        return self.add_node("GlobalAveragePool", [x.name], x.sample.mean((2, 3), keepdims=True))

    def add_inverted_residual(
        self, x: Tensor, expanded_count: int, output_count: int, kernel_size: int, stride: int, activation: str, has_gate: bool
    ) -> Tensor:
        y = x
        if expanded_count != x.channel_count:
            y = self.add_activation(activation, self.add_conv(y, expanded_count))
        y = self.add_activation(activation, self.add_conv(y, None, kernel_size, stride))
        if has_gate:
            squeezed = self.add_activation("Relu", self.add_conv(self.add_mean(y), max(expanded_count // 4, 4)))
            gate = self.add_activation("HardSigmoid", self.add_conv(squeezed, expanded_count))
            y = self.add_node("Mul", [y.name, gate.name], y.sample * gate.sample)
        y = self.add_conv(y, output_count)
        return self.add_sum(x, y) if stride == 1 and output_count == x.channel_count else y


def build_mobilenet_v2(builder: Builder, x: Tensor) -> Tensor:
    x = builder.add_activation("Clip", builder.add_conv(x, builder.scale_channels(32), 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, channel_count, block_count, first_stride in stages:
        for stride in [first_stride] + [1] * (block_count - 1):
            output_count = builder.scale_channels(channel_count)
            x = builder.add_inverted_residual(x, expansion * x.channel_count, output_count, 3, stride, "Clip", False)
    return builder.add_activation("Clip", builder.add_conv(x, builder.scale_channels(1280)))


def build_mobilenet_v3(builder: Builder, x: Tensor) -> Tensor:
    """Follows the large variant, because the networks suite has the small one."""
    x = builder.add_activation("HardSwish", builder.add_conv(x, builder.scale_channels(16), 3, 2))
    # Expanded channels, output channels, kernel size, stride, and whether the block has squeeze-and-excite.
    blocks = [
        (16, 16, 3, 1, False), (64, 24, 3, 2, False), (72, 24, 3, 1, False),
        (72, 40, 5, 2, True), (120, 40, 5, 1, True), (120, 40, 5, 1, True),
        (240, 80, 3, 2, False), (200, 80, 3, 1, False), (184, 80, 3, 1, False), (184, 80, 3, 1, False),
        (480, 112, 3, 1, True), (672, 112, 3, 1, True),
        (672, 160, 5, 2, True), (960, 160, 5, 1, True), (960, 160, 5, 1, True),
    ]  # fmt: skip
    for expanded_count, output_count, kernel_size, stride, has_gate in blocks:
        activation = "Relu" if output_count < 80 else "HardSwish"
        expanded_count, output_count = builder.scale_channels(expanded_count), builder.scale_channels(output_count)
        x = builder.add_inverted_residual(x, expanded_count, output_count, kernel_size, stride, activation, has_gate)
    return builder.add_activation("HardSwish", builder.add_conv(x, builder.scale_channels(960)))


def build_resnet18(builder: Builder, x: Tensor) -> Tensor:
    x = builder.add_activation("Relu", builder.add_conv(x, builder.scale_channels(64), 7, 2))
    x = builder.add_node("MaxPool", [x.name], extract_windows(x.sample, 3, 2).max((4, 5)), **get_window_attributes(3, 2))
    for channel_count, stride in [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]:
        output_count = builder.scale_channels(channel_count)
        shortcut = x if stride == 1 else builder.add_conv(x, output_count, 1, stride)
        y = builder.add_activation("Relu", builder.add_conv(x, output_count, 3, stride))
        x = builder.add_activation("Relu", builder.add_sum(builder.add_conv(y, output_count, 3), shortcut))
    return x


ARCHITECTURES = {"MobileNet v2": build_mobilenet_v2, "MobileNet v3-large": build_mobilenet_v3, "ResNet-18": build_resnet18}


def generate_graph(
    architecture: str, width_multiplier: float, channel_multiple: int, input_shape: list[int], output_len: int, output_path: str
) -> None:
    """Writes a classifier without softmax. The weights do not depend on input_shape, which is NCHW."""
    builder = Builder(width_multiplier, channel_multiple)
    image = Tensor("image", builder.random.normal(size=(2, input_shape[1], 96, 96)))
    logits = builder.add_conv(builder.add_mean(ARCHITECTURES[architecture](builder, image)), output_len)
    output = builder.add_node("Flatten", [logits.name], logits.sample)
    graph = onnx.helper.make_graph(
        builder.nodes,
        architecture,
        [onnx.helper.make_tensor_value_info(image.name, onnx.TensorProto.FLOAT, input_shape)],
        [onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, [input_shape[0], output_len])],
        builder.initializers,
    )
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 14)]), output_path)
