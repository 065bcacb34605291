"""NumPy arrays as messages. A label that tells type and shape goes along, free of charge."""

import json
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromachine.isa.table import ELEMENT_TYPES


def pack(data: ArrayLike | bytes) -> tuple[bytes, int, bytes]:
    """A snapshot of the data, its element type as machine code knows it, and its label."""
    array = np.frombuffer(data, np.int8) if isinstance(data, bytes) else np.asarray(data)
    element_type, label = _label(array.dtype, array.shape)
    return array.tobytes(), element_type, label


def unpack(payload: bytearray, element_type: int, label: bytes) -> Any:
    """The array that was sent. One from machine code has no label, and is flat."""
    if not label:
        return np.frombuffer(payload, ELEMENT_TYPES[element_type])
    shape, dtype = _read_label(label)
    array = np.ndarray(shape, dtype, payload)
    return array if shape else array[()]


@lru_cache(maxsize=4096)
def _label(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[int, bytes]:
    if dtype.kind not in "biufc":
        raise TypeError(f"a message holds numbers or bytes, not values of type {dtype}")
    known = dtype.name in ELEMENT_TYPES and dtype.isnative
    number = ELEMENT_TYPES.index(dtype.name) if known else len(ELEMENT_TYPES)
    return number, json.dumps([shape, dtype.str]).encode()


@lru_cache(maxsize=4096)
def _read_label(label: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    shape, dtype = json.loads(label)
    return tuple(shape), np.dtype(dtype)
