"""Runs .tflite files on TF Lite, with one thread and its default XNNPACK delegate."""

import base64
import itertools
import time

import numpy as np
import tensorflow as tf

interpreters: dict[int, tf.lite.Interpreter] = {}
handles = itertools.count()


def get_version() -> str:
    return tf.__version__


def open_model(path: str) -> int:
    interpreter = tf.lite.Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    handle = next(handles)
    interpreters[handle] = interpreter
    return handle


def set_input(handle: int, data: str) -> None:
    details = interpreters[handle].get_input_details()[0]
    values = np.frombuffer(base64.b64decode(data), details["dtype"])
    interpreters[handle].set_tensor(details["index"], values.reshape(details["shape"]))


def measure_runs(handle: int, repeat_count: int) -> float:
    invoke = interpreters[handle].invoke
    start = time.perf_counter()
    for _ in range(repeat_count):
        invoke()
    return time.perf_counter() - start


def get_output(handle: int) -> list[float]:
    interpreter = interpreters[handle]
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).ravel().tolist()


def close_handle(handle: int) -> None:
    del interpreters[handle]
