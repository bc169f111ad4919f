"""Converts raw frames to RGB and resizes them with OpenCV's area filter, on one thread."""

import base64
import itertools
import time
from dataclasses import dataclass

import cv2
import numpy as np

cv2.setNumThreads(0)

CONVERSIONS = {"yuv420": cv2.COLOR_YUV2RGB_I420, "nv12": cv2.COLOR_YUV2RGB_NV12, "yuyv": cv2.COLOR_YUV2RGB_YUYV}


@dataclass
class Frame:
    raw: np.ndarray
    # None for a raw frame that is already RGB.
    conversion: int | None
    rgb: np.ndarray
    resized: np.ndarray


frames: dict[int, Frame] = {}
handles = itertools.count()


def get_version() -> str:
    return cv2.__version__


def encode_frame(rgb: np.ndarray, raw_format: str) -> np.ndarray:
    if raw_format == "rgb":
        return rgb
    if raw_format == "yuyv":
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUYV)
    raw = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    if raw_format == "nv12":
        chroma = raw[len(rgb) :]
        chroma[:] = chroma.reshape(2, -1).T.reshape(chroma.shape)
    return raw


def open_frame(photo_path: str, raw_format: str, width: int, height: int, output_side: int) -> int:
    """Makes a raw frame by stretching a photograph. YUV is BT.601 in limited range, which is all that OpenCV reads."""
    photo = cv2.imread(photo_path, cv2.IMREAD_COLOR_RGB)
    if photo is None:
        raise FileNotFoundError(photo_path)
    rgb = cv2.resize(photo, (width, height))
    handle, resized = next(handles), np.empty((output_side, output_side, 3), np.uint8)
    frames[handle] = Frame(encode_frame(rgb, raw_format), CONVERSIONS.get(raw_format), rgb, resized)
    return handle


def get_raw_bytes(handle: int) -> str:
    return base64.b64encode(frames[handle].raw.tobytes()).decode()


def measure_runs(handle: int, repeat_count: int) -> float:
    frame = frames[handle]
    start = time.perf_counter()
    for _ in range(repeat_count):
        if frame.conversion is not None:
            cv2.cvtColor(frame.raw, frame.conversion, dst=frame.rgb)
        cv2.resize(frame.rgb, frame.resized.shape[:2], dst=frame.resized, interpolation=cv2.INTER_AREA)
    return time.perf_counter() - start


def get_output(handle: int) -> list[int]:
    return frames[handle].resized.ravel().tolist()


def close_handle(handle: int) -> None:
    del frames[handle]
