"""Writes small TensorFlow Lite files with random weights, and the reference outputs of those and of public models.

Usage: python make_networks.py MODELS_DIRECTORY, with tensorflow 2.19, onnxruntime and pillow.
Each NAME.npy holds at most 1,024 evenly spaced values of the first output, in NHWC order, for one photograph.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

DIRECTORY = Path(__file__).parent
MAX_VALUE_COUNT = 1024
TORCHVISION = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
# The mean and std of each public model, by a prefix of its name. A uint8 input takes raw pixels.
STANDARDIZATIONS: dict[str, Any] = {
    "mobilenet_v1": (127.5, 127.5),
    "mcunet": (127.5, 127.5),
    "mlperf_resnet8": (0, 1),
    "yunet": (0, 1),
    "mobilenet_v2": TORCHVISION,
    "squeezenet": TORCHVISION,
}


def sample_pixels(height: int, width: int) -> NDArray[Any]:
    """Returns a batch of one image, resized by taking the pixel at each rounded-down position."""
    photo = np.asarray(Image.open(DIRECTORY / "../photos/chelsea.png").convert("RGB"))
    rows, columns = np.arange(height) * photo.shape[0] // height, np.arange(width) * photo.shape[1] // width
    return photo[None, rows][:, :, columns]


def run_onnx(path: Path, mean: Any, std: Any) -> NDArray[Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    source = session.get_inputs()[0]
    values = (sample_pixels(*source.shape[2:]).astype(float) - mean) / std
    output = session.run(None, {source.name: values.astype(np.float32).transpose(0, 3, 1, 2)})[0]
    return output.transpose(0, 2, 3, 1) if output.ndim == 4 else output


def run_tflite(path: Path, mean: Any, std: Any) -> NDArray[Any]:
    interpreter = tf.lite.Interpreter(str(path))
    interpreter.allocate_tensors()
    source, target = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    values = sample_pixels(*source["shape"][1:3]).astype(float)
    if source["dtype"] != np.uint8:
        values = (values - mean) / std
    if source["dtype"] == np.int8:
        values = np.clip(np.round(values / source["quantization"][0]) + source["quantization"][1], -128, 127)
    interpreter.set_tensor(source["index"], values.astype(source["dtype"]))
    interpreter.invoke()
    scale, zero_point = target["quantization"]
    return (interpreter.get_tensor(target["index"]).astype(float) - zero_point) * (scale or 1)


def save_reference(path: Path, subdirectory: str, mean: Any, std: Any) -> None:
    values = (run_onnx if path.suffix == ".onnx" else run_tflite)(path, mean, std).ravel()
    stride = -(-len(values) // MAX_VALUE_COUNT)
    np.save(DIRECTORY / subdirectory / f"{path.name}.npy", values[::stride].astype(np.float32))


def build_networks() -> Iterator[tuple[str, Any]]:
    layers = tf.keras.layers
    image = tf.keras.Input((18, 22, 3), batch_size=1)

    def convolve(x: Any, channel_count: int, kernel_size: int, **options: Any) -> Any:
        return layers.Conv2D(channel_count, kernel_size, padding="same", bias_initializer="random_normal", **options)(x)

    x = convolve(image, 8, 3, strides=2, activation="hard_silu")
    y = layers.DepthwiseConv2D(5, padding="same", depth_multiplier=2, activation="relu6")(x)
    y = y * convolve(layers.GlobalAveragePooling2D(keepdims=True)(y), 16, 1, activation="sigmoid")
    x = layers.AveragePooling2D(3, 2, "same")(x + convolve(y, 8, 1))
    yield "residual", tf.keras.Model(image, layers.Dense(10)(layers.Flatten()(x)))

    x = layers.LeakyReLU(0.2)(convolve(layers.ZeroPadding2D(((1, 0), (2, 0)))(image), 6, 3, dilation_rate=2))
    x = layers.MaxPooling2D(3, 2, "same")(x)
    nearest, bilinear = layers.Resizing(20, 24, "nearest")(x[..., :2]), layers.Resizing(20, 24)(x[..., 2:])
    x = convolve(layers.Concatenate()([bilinear, nearest]), 4, 1, activation="tanh")
    yield "branches", tf.keras.Model(image, layers.UnitNormalization()(x))


def convert_network(network: Any, precision: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.representative_dataset = lambda: [[sample_pixels(18, 22).astype(np.float32) / 255]]
    return bytes(converter.convert())


def main() -> None:
    tf.keras.utils.set_random_seed(1)
    for name, network in build_networks():
        for precision in ("float32", "float16", "int8"):
            path = DIRECTORY / "generated" / f"{name}_{precision}.tflite"
            path.write_bytes(convert_network(network, precision))
            save_reference(path, "generated", 0, 255)
    for path in Path(sys.argv[1]).iterdir():
        # TensorFlow Lite rejects person_detect.
        if path.suffix in (".onnx", ".tflite") and "person_detect" not in path.name:
            matches = (value for prefix, value in STANDARDIZATIONS.items() if path.name.startswith(prefix))
            save_reference(path, "public", *next(matches, (0, 255)))


if __name__ == "__main__":
    main()
