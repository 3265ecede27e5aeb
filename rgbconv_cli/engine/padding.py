"""Reading a block that reaches past the image's edge. No padded copy of the image is ever made."""

from functools import partial

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, as_slice
from rgbconv_cli.engine.tensor import Selection, Tensor, is_interleaved
from rgbconv_cli.planning.geometry import Border


def fold(positions: Array, length: int, border: Border) -> Array:
    """The positions inside the image that a border shows at `positions`.

    >>> fold(np.arange(-2, 6), 4, "reflect").tolist()
    [2, 1, 0, 1, 2, 3, 2, 1]
    """
    if border == "circular":
        return positions % length
    if border in ("zeros", "replicate") or length == 1:
        return positions.clip(0, length - 1)
    repeats_edge = border == "symmetric"
    period = 2 * (length - 1 + repeats_edge)
    phase = positions % period
    return np.where(phase < length, phase, period - repeats_edge - phase)


def inside(positions: range, length: int) -> slice:
    """Which of `positions` lie in the image."""
    first = len(range(positions.start, min(0, positions.stop), positions.step))
    last = len(range(positions.start, min(length, positions.stop), positions.step))
    return slice(first, last)


def _stretches(
    positions: range, length: int, border: Border
) -> list[tuple[slice, Selection | None]]:
    """Where each run of `positions` goes and where it comes from; None is a constant border."""
    within = inside(positions, length)
    stretches: list[tuple[slice, Selection | None]] = []
    if positions[within]:
        stretches.append((within, as_slice(positions[within])))
    for beyond in (slice(0, within.start), slice(within.stop, None)):
        if run := positions[beyond]:
            source: Selection | None = None
            if border == "replicate":  # One row or column, to be broadcast.
                source = slice(0, 1) if run[0] < 0 else slice(length - 1, length)
            elif border != "zeros":
                source = fold(np.arange(run.start, run.stop, run.step), length, border)
            stretches.append((beyond, source))
    return stretches


def read_padded(
    x: Tensor, channels: slice, rows: range, columns: range, border: Border, out: Array
) -> None:
    """Fill `out` with the unscaled values of `x` at `rows` and `columns`."""
    across = _stretches(columns, x.shape[2], border)
    block = partial(x.block, as_planes=not is_interleaved(out))
    for to_rows, from_rows in _stretches(rows, x.shape[1], border):
        if from_rows is None:
            out[:, to_rows] = 0
            continue
        for to_columns, from_columns in across:
            out[:, to_rows, to_columns] = (
                0 if from_columns is None else block(from_rows, from_columns)[channels]
            )


def gather(x: Tensor, rows: Array, columns: Array, border: Border) -> Floats:
    """The values of `x` at scattered rows and columns, padding included."""
    folded_rows, folded_columns = fold(rows, x.shape[1], border), fold(columns, x.shape[2], border)
    values: Floats = x.block(folded_rows, folded_columns).astype(np.float32)
    values /= np.float32(1 / x.scale)
    if border == "zeros":
        values[:, folded_rows != rows] = 0
        values[:, :, folded_columns != columns] = 0
    return values
