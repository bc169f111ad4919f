"""Write arrays.npz, in which NumPy stores the same 2x3x4 array in several ways."""

from pathlib import Path

import numpy as np

values = np.arange(24).reshape(2, 3, 4) / 4 - 2
np.savez_compressed(
    Path(__file__).with_name("arrays.npz"),
    half=values.astype("<f2"),
    single=values.astype("<f4"),
    big_endian=values.astype(">f8"),
    fortran=np.asfortranarray(values),
    unreadable=np.array([1j]),
    std=255,
    mean=0.5,
    activation="shrink:0.25",
)
