"""Working memory that each thread uses again and again.

New memory is slow to touch for the first time. For a small kernel, that costs more than the sums.
"""

import threading
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE_BYTES = 64
# An array under this size is filled in less time than it takes to align it.
_ALIGNED_FROM_BYTES = 1 << 16
# NumPy asks for huge pages from 4 MB, and memory that is never touched costs nothing.
_SMALLEST_BUFFER_BYTES = 8 << 20
# A buffer over this size is given back, so that one large image does not tie up memory for good.
_LARGEST_KEPT_BYTES = 32 << 20

_buffers = threading.local()


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Make an array as `np.empty` does, but let a large one start on a cache line.

    Stores that cross from one cache line into the next cost a sixth of a convolution's time.
    """
    size = prod(shape) * np.dtype(dtype).itemsize
    if size < _ALIGNED_FROM_BYTES:
        return np.empty(shape, dtype)
    buffer = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    address = buffer.__array_interface__["data"][0]
    return np.ndarray(shape, dtype, buffer, offset=-address % CACHE_LINE_BYTES)


def scratch(purpose: str, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Lend an uninitialised array. It is valid until this thread asks for the same purpose."""
    size = prod(shape) * np.dtype(dtype).itemsize
    buffer = getattr(_buffers, purpose, None)
    if buffer is None or buffer.size < size:
        buffer = aligned((max(size, _SMALLEST_BUFFER_BYTES),), np.uint8)
        if size <= _LARGEST_KEPT_BYTES:
            setattr(_buffers, purpose, buffer)
    return np.ndarray(shape, dtype, buffer)


def strided_view(
    array: NDArray[Any], shape: tuple[int, ...], steps: tuple[int, ...]
) -> NDArray[Any]:
    """View a contiguous array in another shape, without copying it.

    Each axis moves on by its step, counted in values. Windows may overlap, and NumPy checks that
    they stay inside the array.

    >>> strided_view(np.arange(4), shape=(3, 2), steps=(1, 1)).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    strides = [step * array.itemsize for step in steps]
    return np.ndarray(shape, array.dtype, array, 0, strides)
