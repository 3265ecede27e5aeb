"""PyTorch's antialiased resize of bytes.

It has Pillow's filters, but it stores their weights in 16 bits, and so it rounds differently.
"""

from math import ceil

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair

_RADIUS = {"bilinear": 1, "bicubic": 2}  # Of each filter, in pixels of the coarser image.
_WEIGHT_LIMIT = 2**15  # A weight is a signed 16-bit number.
_MOST_FRACTION_BITS = 22


def resize_bytes(pixels: Array, size: Pair, filter_name: str) -> Array:
    """Resize height × width × channels: first along the rows, and then along the columns."""
    height, width = size
    narrowed = _resize_first_axis(pixels.swapaxes(0, 1), width, filter_name).swapaxes(0, 1)
    return _resize_first_axis(narrowed, height, filter_name)


def _resize_first_axis(pixels: Array, new_length: int, filter_name: str) -> Array:
    pixels = np.ascontiguousarray(pixels)
    if len(pixels) == new_length:
        return pixels
    taps, weights = _taps_and_weights(len(pixels), new_length, filter_name)
    bits = _fraction_bits(weights.max())
    whole_weights = np.trunc(weights * 2**bits + np.copysign(0.5, weights)).astype(np.int32)
    sums = np.full((new_length, *pixels.shape[1:]), 2 ** (bits - 1), np.int32)
    for positions, factors in zip(taps.T, whole_weights.T, strict=True):
        sums += pixels.take(positions, axis=0, mode="clip") * factors[:, None, None]
    return np.asarray((sums >> bits).clip(0, 255).astype(np.uint8))


def _taps_and_weights(length: int, new_length: int, filter_name: str) -> tuple[Array, Array]:
    """Return the positions that each output reads, and their weights, as outputs × taps."""
    step = length / new_length
    stretch = max(step, 1)  # Widening the filter is what prevents aliasing.
    radius = _RADIUS[filter_name] * stretch
    centres = step * (np.arange(new_length)[:, None] + 0.5)
    first = (centres - radius + 0.5).astype(int).clip(min=0)
    end = (centres + radius + 0.5).astype(int).clip(max=length)
    taps = first + np.arange(2 * ceil(radius) + 1)
    distances = np.abs((taps - centres + 0.5) * (1 / stretch))
    weights = _cubic(distances) if filter_name == "bicubic" else (1 - distances).clip(min=0)
    weights[taps >= end] = 0
    return taps, weights / weights.sum(axis=1, keepdims=True)


def _cubic(distances: Array) -> Array:
    """Evaluate Keys's cubic filter with a = -0.5."""
    near = (1.5 * distances - 2.5) * distances**2 + 1
    far = ((-0.5 * distances + 2.5) * distances - 4) * distances + 2
    return np.asarray(np.select([distances < 1, distances < 2], [near, far]))


def _fraction_bits(largest_weight: float) -> int:
    """Find the most bits after the point with which the largest weight still fits."""
    bits = 0
    while bits < _MOST_FRACTION_BITS and 0.5 + largest_weight * 2 ** (bits + 1) < _WEIGHT_LIMIT:
        bits += 1
    return bits
