"""Large filters that are the product of a column and a row."""

from math import ceil

import numpy as np

from rgbconv_cli.engine.im2col import multiply
from rgbconv_cli.engine.maps import Floats, as_slice, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch, windows
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border, Sweep

_BLOCK = 16


def factors(kernel: Floats) -> tuple[Floats, Floats] | None:
    """The row and the column whose product is `kernel` to within rounding, if there are any."""
    top, left = np.unravel_index(np.abs(kernel).argmax(), kernel.shape)
    row, column = kernel[top], kernel[:, left] / (kernel[top, left] or np.float32(1))
    error = np.abs(np.outer(column, row) - kernel).sum()
    return (row, column) if error <= 2e-7 * np.abs(kernel).sum() else None


def _banded(taps: Floats) -> Floats:
    """The matrix that takes one block of outputs from the inputs under it."""
    matrix = np.zeros((_BLOCK, _BLOCK + len(taps) - 1), np.float32)
    for row in range(_BLOCK):
        matrix[row, row : row + len(taps)] = taps
    return matrix


class Separable:
    """Filters of one channel each, as a pass down the columns and one along the rows.

    From some 20 taps a side, products with banded matrices do that faster than `sepFilter2D`.
    """

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.sweep, self.border = x, sweep, border
        self.passes = [
            [
                (_banded(pair[1]), _banded(pair[0]).T.copy())
                for pair in map(factors, group[:, 0])
                if pair
            ]
            for group in weights
        ]
        self.least_rows = _BLOCK * max(4, sweep.rows.kernel // 8)
        self.most_filters = weights.shape[0] * weights.shape[1]

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        down, across = self.sweep
        for strip in split(range(len(rows)), self.least_rows):
            for columns in split(range(out.shape[3]), max(4096, 4 * across.kernel)):
                from_rows, from_columns = down.reach(rows[as_slice(strip)]), across.reach(columns)
                # Zeros fill the last block each way.
                height = _BLOCK * ceil(len(strip) / _BLOCK) + down.kernel - 1
                width = _BLOCK * ceil(len(columns) / _BLOCK) + across.kernel - 1
                planes = scratch("tile", (len(out), height, width))
                planes[:, len(from_rows) :] = planes[..., len(from_columns) :] = 0
                used = planes[:, : len(from_rows), : len(from_columns)]
                read_padded(self.x, groups, from_rows, from_columns, self.border, used)
                for plane, passes, maps in zip(planes, self.passes[groups], out, strict=True):
                    for (downwards, along), one in zip(passes[filters], maps, strict=True):
                        _filter(plane, downwards, along, one[as_slice(strip), as_slice(columns)])


def _filter(plane: Floats, downwards: Floats, along: Floats, out: Floats) -> None:
    (height, width), pitch = out.shape, plane.shape[1]
    bands = ceil(height / _BLOCK)
    half_done = scratch("lowered", (bands, _BLOCK, pitch))
    inputs = windows(plane, (bands, downwards.shape[1], pitch), (_BLOCK * pitch, pitch, 1))
    multiply(downwards[None], inputs[None], half_done.swapaxes(0, 1)[None])
    blocks, rest = divmod(width, _BLOCK)
    inputs = windows(half_done, (ceil(width / _BLOCK), height, len(along)), (_BLOCK, pitch, 1))
    in_blocks = out[:, : width - rest].reshape((height, blocks, _BLOCK), copy=False)
    np.matmul(inputs[:blocks], along, out=in_blocks.swapaxes(0, 1))
    if rest:
        np.matmul(inputs[blocks], along[:, :rest], out=out[:, width - rest :])
