"""Large filters that are the product of a column and a row."""

from math import ceil

import numpy as np

from rgbconv_cli.engine.im2col import multiply
from rgbconv_cli.engine.maps import Floats, part, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch, windows
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model.geometry import Border, Sweep

_BLOCK = 32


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
    """Filters of one channel each, as a pass along the rows and one down the columns.

    Products with banded matrices do both in half the time of OpenCV's `sepFilter2D`.
    """

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.sweep, self.border = x, sweep, border
        self.passes = [
            [
                (_banded(pair[0]).T.copy(), _banded(pair[1]))
                for pair in map(factors, group[:, 0])
                if pair
            ]
            for group in weights
        ]
        self.least_rows = _BLOCK * max(6, sweep.rows.kernel // 8)
        self.most_filters = weights.shape[0] * weights.shape[1]

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        down, across = self.sweep
        for strip in split(range(len(rows)), self.least_rows):
            for columns in split(range(out.shape[3]), _BLOCK * max(32, across.kernel // 8)):
                from_rows, from_columns = down.reach(rows[part(strip)]), across.reach(columns)
                blocks = ceil(len(columns) / _BLOCK)
                planes = scratch(
                    "tile", (len(out), len(from_rows), blocks * _BLOCK + across.kernel - 1)
                )
                planes[..., len(from_columns) :] = 0
                used = planes[..., : len(from_columns)]
                read_padded(self.x, groups, from_rows, from_columns, self.border, used)
                for plane, passes, maps in zip(planes, self.passes[groups], out, strict=True):
                    for (along, downwards), one in zip(passes[filters], maps, strict=True):
                        self._filter(
                            plane, blocks, along, downwards, one[part(strip), part(columns)]
                        )

    @staticmethod
    def _filter(plane: Floats, blocks: int, along: Floats, downwards: Floats, out: Floats) -> None:
        height, width = out.shape
        pitch, reach = blocks * _BLOCK, downwards.shape[1]
        half_done = scratch("lowered", (len(plane), blocks, _BLOCK))
        inputs = windows(plane, (blocks, len(plane), len(along)), (_BLOCK, plane.shape[1], 1))
        np.matmul(inputs, along, out=half_done.swapaxes(0, 1))
        whole, rest = divmod(height, _BLOCK)
        if whole:
            inputs = windows(half_done, (whole, reach, width), (_BLOCK * pitch, pitch, 1))
            in_blocks = out[: height - rest].reshape((1, whole, _BLOCK, width), copy=False)
            multiply(downwards[None], inputs[None], in_blocks.swapaxes(1, 2))
        if rest:
            inputs = half_done.reshape(-1, pitch)[height - rest :, :width]
            np.matmul(downwards[:rest, : len(inputs)], inputs, out=out[height - rest :])
