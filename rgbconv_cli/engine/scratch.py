"""Working memory that each thread reuses, since page faults on fresh memory cost more than sums."""

import threading
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LARGEST_KEPT = 32 << 20
_CACHE_LINE = 64
_buffers = threading.local()


def scratch(purpose: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An uninitialised array, valid until this thread next asks for the same purpose."""
    size = prod(shape) * np.dtype(dtype).itemsize
    buffer = getattr(_buffers, purpose, None)
    if buffer is None or buffer.size < size:
        buffer = np.empty(size + _CACHE_LINE, np.uint8)
        buffer = buffer[-buffer.ctypes.data % _CACHE_LINE :]
        if size <= _LARGEST_KEPT:
            setattr(_buffers, purpose, buffer)
    return np.ndarray(shape, dtype, buffer)
