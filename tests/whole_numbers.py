"""Convolution in Python's own integers and fractions, one value at a time."""

from fractions import Fraction
from math import floor, trunc

import numpy as np

NUMPY_MODES = {
    "replicate": "edge",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}
HALF = Fraction(1, 2)
ROUNDINGS = {
    "even": round,
    "half-up": lambda value: floor(value + HALF),
    "half-away": lambda value: floor(abs(value) + HALF) * (1 if value > 0 else -1),
    "floor": floor,
    "trunc": trunc,
}
ACTIVATIONS = {
    "none": lambda value: value,
    "relu": lambda value: max(value, 0),
    "abs": abs,
    "leaky_relu": lambda value: value if value > 0 else value / 100,
    "leaky_relu:-3/8": lambda value: value if value > 0 else value * -3 / 8,
    "clip:-100.5:1000": lambda value: min(max(value, Fraction(-201, 2)), 1000),
    "uint8": lambda value: min(max(round(value), 0), 255),
    "uint8_floor": lambda value: min(max(floor(value), 0), 255),
}


def each(function, *arrays):
    return np.frompyfunc(function, len(arrays), 1)(*arrays)


def python_sums(
    x,
    weights,
    stride=(1, 1),
    padding=(0, 0, 0, 0),
    dilation=(1, 1),
    groups=1,
    border="zeros",
    pad_value=0,
):
    top, left, bottom, right = padding
    x, weights = each(int, np.asarray(x)), each(int, np.asarray(weights))
    if border == "zeros":
        channels, height, width = x.shape
        padded = np.full((channels, top + height + bottom, left + width + right), pad_value, object)
        padded[:, top : top + height, left : left + width] = x
    else:
        padded = np.pad(x, [(0, 0), (top, bottom), (left, right)], NUMPY_MODES[border])
    filters, depth, *size = weights.shape
    height, width = (
        len(range(0, padded.shape[1 + axis] - dilation[axis] * (size[axis] - 1), stride[axis]))
        for axis in (0, 1)
    )
    sums = np.zeros((filters, height, width), object)
    for index, channel, row, column in np.ndindex(weights.shape):
        plane = padded[index // (filters // groups) * depth + channel]
        shifted = plane[row * dilation[0] :: stride[0], column * dilation[1] :: stride[1]]
        sums[index] += weights[index, channel, row, column] * shifted[:height, :width]
    return sums


def python_pool(values, kind, size, stride):
    maps, height, width = values.shape
    rows, columns = range(0, height - size + 1, stride), range(0, width - size + 1, stride)
    pooled = np.zeros((maps, len(rows), len(columns)), object)
    for index, row, column in np.ndindex(pooled.shape):
        window = list(values[index, rows[row] :, columns[column] :][:size, :size].flat)
        pooled[index, row, column] = (
            max(window) if kind == "max" else Fraction(sum(window), size**2)
        )
    return pooled


def in_type(whole_numbers, dtype, overflow):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if overflow == "wrap":
        return each(lambda number: (number - low) % (high - low + 1) + low, whole_numbers)
    return each(lambda number: min(max(number, low), high), whole_numbers)
