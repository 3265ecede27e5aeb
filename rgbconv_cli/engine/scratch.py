"""Working memory that each thread reuses, since page faults cost more than the sums do."""

import threading
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LARGEST_KEPT = 32 << 20
_CACHE_LINE = 64
_buffers = threading.local()


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Like `np.empty`, but on a cache line: stores that straddle two cost a sixth of the time."""
    buffer = np.empty(prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.__array_interface__["data"][0] % _CACHE_LINE)


def scratch(purpose: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An uninitialised array, valid until this thread next asks for the same purpose."""
    size = prod(shape) * np.dtype(dtype).itemsize
    buffer = getattr(_buffers, purpose, None)
    if buffer is None or buffer.size < size:
        # NumPy asks for huge pages from 4 MB, and untouched memory costs nothing.
        buffer = aligned((max(size, 8 << 20),), np.uint8)
        if size <= _LARGEST_KEPT:
            setattr(_buffers, purpose, buffer)
    return np.ndarray(shape, dtype, buffer)


def windows(
    array: NDArray[Any], shape: tuple[int, ...], steps: tuple[int, ...]
) -> NDArray[np.float32]:
    """Overlapping windows on a contiguous float32 array; NumPy checks that they stay inside."""
    return np.ndarray(shape, np.float32, array, 0, [4 * step for step in steps])
