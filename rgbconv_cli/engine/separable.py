"""Large kernels that are the product of a column and a row, as a Gaussian or a box is.

Filtering with the column and then with the row gives the same sums. A 101×101 kernel then takes
202 multiply-adds for each output, instead of 10,201.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, Floats
from rgbconv_cli.engine.method import MOST_PHASES_IN_A_PIECE, Method, Region, tiles
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch, strided_view
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.engine.tiled_im2col import multiply_by_rows
from rgbconv_cli.planning.geometry import Border, Sweep

# One banded matrix computes this many neighbouring outputs.
_BLOCK = 16
# Neighbouring tiles both read the pixels where they meet, so a tile grows with the kernel. It is
# at least twice as high and four times as wide as the kernel, and at least this large.
_LEAST_TILE_HEIGHT = 64
_LEAST_TILE_WIDTH = 4096
# On a map that is narrower than this, tiles are made taller, so that they do not become tiny.
_NARROW_MAP = 512
# The factors must give the kernel back to within this share, which is float32's rounding.
_FACTOR_ERROR = 2e-7
# A sum under this is safely below the largest float32, which is 3.4e38.
_SAFE_SUM = 1e37


class Factors(NamedTuple):
    """A row and a column whose outer product is a kernel."""

    row: Floats
    column: Floats


def factors(kernel: Floats) -> Factors | None:
    """Find the row and the column whose product is `kernel` to within rounding, if any.

    >>> row, column = factors(np.float32([[1, 2, 1], [3, 6, 3]]))
    >>> row.tolist(), column.tolist()
    ([1.0, 2.0, 1.0], [1.0, 3.0])
    """
    top, left = np.unravel_index(np.abs(kernel).argmax(), kernel.shape)
    row = kernel[top]
    if not row.any():
        return Factors(row, kernel[:, left])
    if abs(row[left]) <= LAST_WHOLE_FLOAT32 and (row == np.rint(row)).all():
        # A kernel of whole numbers gets factors of whole numbers, so that its sums stay exact.
        row = row / np.float32(np.gcd.reduce(row.astype(np.int64)))
    column = kernel[:, left] / row[left]
    error = np.abs(np.outer(column, row) - kernel).sum()
    return Factors(row, column) if error <= _FACTOR_ERROR * np.abs(kernel).sum() else None


def is_separable(weights: Floats) -> bool:
    """True if every 2-D slice of the weights is the product of a column and a row."""
    return all(map(factors, weights.reshape(-1, *weights.shape[-2:])))


class _Passes(NamedTuple):
    """The banded matrices of one kernel."""

    down: Floats  # It multiplies a tile from the left.
    across: Floats  # It multiplies from the right.


class Separable(Method):
    """For filters of one channel each: a pass down the columns, and then one along the rows.

    Each pass is a product with a banded matrix. From about 20 taps a side, that is faster than
    OpenCV's `sepFilter2D`.
    """

    def __init__(self, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.sweep = sweep
        self.border = border
        self.passes = [[_passes(kernel) for kernel in group[:, 0]] for group in weights]
        self.largest_weight_sum = float(np.abs(weights).sum((2, 3, 4)).max())
        down, across = sweep
        height = max(_LEAST_TILE_HEIGHT, _BLOCK * (2 * down.kernel // _BLOCK))
        height *= max(1, _NARROW_MAP // (across.outputs_in_phase + across.kernel))
        self.tile_size = (height, max(_LEAST_TILE_WIDTH, 4 * across.kernel))
        self.least_rows = height * min(down.phases, MOST_PHASES_IN_A_PIECE)
        self.most_filters = weights.shape[0] * weights.shape[1]

    def can_take(self, x: Tensor) -> bool:
        # The zeros in the banded matrices would spread a NaN, or a sum that has overflowed.
        return x.is_finite and x.peak * self.largest_weight_sum < _SAFE_SUM

    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        down, across = self.sweep
        for tile in tiles(self.sweep, region, self.tile_size, out):
            groups, _, rows, columns = tile.out.shape
            # Zeros fill up the last block in each direction.
            height = _BLOCK * ceil(rows / _BLOCK) + down.kernel - 1
            width = _BLOCK * ceil(columns / _BLOCK) + across.kernel - 1
            planes = scratch("tile", (groups, height, width))
            planes[:, len(tile.input_rows) :] = 0
            planes[:, :, len(tile.input_columns) :] = 0
            used = planes[:, : len(tile.input_rows), : len(tile.input_columns)]
            read_padded(x, region.groups, tile.input_rows, tile.input_columns, self.border, used)
            for group, group_passes in enumerate(self.passes[region.groups]):
                for index, passes in enumerate(group_passes[region.filters]):
                    _filter_plane(planes[group], passes, tile.out[group, index])


def _passes(kernel: Floats) -> _Passes:
    kernel_factors = factors(kernel)
    assert kernel_factors
    return _Passes(_banded(kernel_factors.column), _banded(kernel_factors.row).T.copy())


def _banded(taps: Floats) -> Floats:
    """Make the matrix that computes one block of outputs. Each row holds the taps, shifted."""
    matrix = np.zeros((_BLOCK, _BLOCK + len(taps) - 1), np.float32)
    for row in range(_BLOCK):
        matrix[row, row : row + len(taps)] = taps
    return matrix


def _filter_plane(plane: Floats, passes: _Passes, out: Floats) -> None:
    """Run both passes over one channel of a tile."""
    height, width = out.shape
    pitch = plane.shape[1]

    row_blocks = ceil(height / _BLOCK)
    inputs = strided_view(
        plane, shape=(row_blocks, passes.down.shape[1], pitch), steps=(_BLOCK * pitch, pitch, 1)
    )
    after_first_pass = scratch("columns", (row_blocks, _BLOCK, pitch))
    multiply_by_rows(passes.down[None], inputs[None], after_first_pass.swapaxes(0, 1)[None])

    inputs = strided_view(
        after_first_pass,
        shape=(ceil(width / _BLOCK), height, len(passes.across)),
        steps=(_BLOCK, pitch, 1),
    )
    # BLAS can write only to neighbouring values, which the outputs of one phase are not.
    sums = out if out.strides[1] == out.itemsize else scratch("product", out.shape)
    whole_blocks, rest = divmod(width, _BLOCK)
    in_blocks = sums[:, : width - rest].reshape((height, whole_blocks, _BLOCK), copy=False)
    np.matmul(inputs[:whole_blocks], passes.across, out=in_blocks.swapaxes(0, 1))
    if rest:
        np.matmul(inputs[whole_blocks], passes.across[:, :rest], out=sums[:, width - rest :])
    if sums is not out:
        out[...] = sums
