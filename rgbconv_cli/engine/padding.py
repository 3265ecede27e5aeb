"""Padding: the values that a window finds beyond the edge of the image.

Only a small image is padded as a whole. A large one is padded tile by tile, as it is read.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, as_slice
from rgbconv_cli.engine.tensor import Selection, Tensor, is_interleaved
from rgbconv_cli.planning.geometry import Axis, Border, Sweep


def fold(positions: Array, length: int, border: Border) -> Array:
    """Find the positions inside the image that a border shows at `positions`.

    >>> fold(np.arange(-2, 6), 4, "reflect").tolist()
    [2, 1, 0, 1, 2, 3, 2, 1]
    """
    if border == "circular":
        return positions % length
    if border in ("zeros", "replicate") or length == 1:
        return positions.clip(0, length - 1)
    # The image and its mirror image take turns. Only a symmetric border shows the edge twice.
    repeated = 1 if border == "symmetric" else 0
    period = 2 * (length - 1 + repeated)
    place_in_period = positions % period
    return np.where(place_in_period < length, place_in_period, period - repeated - place_in_period)


def inside(positions: range, length: int) -> slice:
    """Find the part of `positions` that lies in the image.

    >>> range(-3, 9, 2)[inside(range(-3, 9, 2), 5)]
    range(1, 5, 2)
    """
    before_start = range(positions.start, min(0, positions.stop), positions.step)
    before_end = range(positions.start, min(length, positions.stop), positions.step)
    return slice(len(before_start), len(before_end))


def pad(image: Array, sweep: Sweep, border: Border) -> Floats:
    """Pad a whole image of channels × height × width, and make it float32.

    This gives what `np.pad` gives, which by itself takes longer than a small convolution.
    """
    down, across = sweep
    if not (down.before or down.after or across.before or across.after):
        return np.ascontiguousarray(image, np.float32)
    if border == "zeros":
        padded = np.zeros((len(image), down.padded_length, across.padded_length), np.float32)
        rows = slice(down.before, down.before + down.length)
        columns = slice(across.before, across.before + across.length)
        padded[:, rows, columns] = image
        return padded
    taller = image.take(_shown_positions(down, border), axis=1)
    return np.ascontiguousarray(taller.take(_shown_positions(across, border), axis=2), np.float32)


@lru_cache(maxsize=32)
def _shown_positions(axis: Axis, border: Border) -> Array:
    """For each position of a padded axis, find the position in the image that it shows."""
    return fold(np.arange(-axis.before, axis.length + axis.after), axis.length, border)


def read_padded(
    x: Tensor, channels: slice, rows: range, columns: range, border: Border, out: Array
) -> None:
    """Fill `out` with the unscaled values of `x` at `rows` and `columns`, padding included."""
    as_planes = not is_interleaved(out)
    column_runs = _runs(columns, x.shape[2], border)
    for to_rows, from_rows in _runs(rows, x.shape[1], border):
        for to_columns, from_columns in column_runs:
            if from_rows is None or from_columns is None:
                out[:, to_rows, to_columns] = 0
            else:
                block = x.block(from_rows, from_columns, as_planes=as_planes)
                out[:, to_rows, to_columns] = block[channels]


class _Stretch(NamedTuple):
    """Rows or columns of a tile that lie all before the image, all in it, or all after it."""

    destination: slice
    source: Selection | None  # None stands for zeros.


def _runs(positions: range, length: int, border: Border) -> list[_Stretch]:
    """Split positions into those in the image and those in the padding on each side."""
    in_image = inside(positions, length)
    runs = []
    if positions[in_image]:
        runs.append(_Stretch(in_image, as_slice(positions[in_image])))
    for in_padding in (slice(0, in_image.start), slice(in_image.stop, None)):
        if positions[in_padding]:
            runs.append(
                _Stretch(in_padding, _padding_source(positions[in_padding], length, border))
            )
    return runs


def _padding_source(positions: range, length: int, border: Border) -> Selection | None:
    if border == "zeros":
        return None
    if border == "replicate":  # NumPy repeats this one row or column as it copies.
        return slice(0, 1) if positions[0] < 0 else slice(length - 1, length)
    return fold(np.arange(positions.start, positions.stop, positions.step), length, border)


def gather(x: Tensor, rows: Array, columns: Array, border: Border) -> Floats:
    """Read the values of `x` at scattered rows and columns, padding included."""
    folded_rows = fold(rows, x.shape[1], border)
    folded_columns = fold(columns, x.shape[2], border)
    values: Floats = x.block(folded_rows, folded_columns).astype(np.float32)
    values /= np.float32(1 / x.scale)
    if border == "zeros":
        values[:, folded_rows != rows] = 0
        values[:, :, folded_columns != columns] = 0
    return values
