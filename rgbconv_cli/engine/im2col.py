"""Convolution as matrix products over cache-sized tiles of the im2col matrix."""

from functools import cached_property
from math import gcd

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model.geometry import Border, Sweep

TILE_VALUES = 750_000
# OpenBLAS multiplies without repacking while rows × columns × depth stays under this.
_SMALL_PRODUCT = 1_000_000
# With fewer columns than this, a product for each row would be too thin.
_WIDE_FROM = 96


def _view(array: Array, shape: tuple[int, ...], steps: tuple[int, ...]) -> Floats:
    """Overlapping windows on a contiguous float32 array; NumPy checks that they stay inside."""
    return np.ndarray(shape, np.float32, array, 0, tuple(4 * step for step in steps))


class Im2col:
    """`weights` are groups × filters in a group × channels in a group × height × width."""

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.weights, self.sweep, self.border = x, weights, sweep, border
        rows, columns = sweep
        self.wide = columns.outputs >= _WIDE_FROM
        # Output rows this far apart share their input rows, as if there were no dilation.
        self.row_step = rows.dilation // gcd(rows.stride, rows.dilation)
        self.row_stride = rows.stride * self.row_step // rows.dilation

        per_pixel = x.shape[0] * max(columns.kernel, columns.stride)
        if self.wide:
            fewest_rows = 4 * rows.kernel
            self.tile_width = max(TILE_VALUES // (per_pixel * fewest_rows), _WIDE_FROM)
            width = min(self.tile_width, columns.outputs)
            input_rows = TILE_VALUES // (per_pixel * width)
            self.tile_height = max((input_rows - rows.kernel) // self.row_stride + 1, 1)
        else:
            per_pixel *= max(rows.kernel, self.row_stride)
            pixels = max(TILE_VALUES // per_pixel, min(256, 8 * TILE_VALUES // per_pixel), 1)
            self.tile_width = min(pixels, columns.outputs)
            self.tile_height = pixels // self.tile_width
        self.least_rows = min(self.tile_height, 4 * rows.kernel) * min(self.row_step, 16)

    @cached_property
    def _matrix(self) -> Floats:
        """One row per filter, its taps in the order in which the tile is lowered."""
        weights = self.weights.transpose(0, 1, 3, 2, 4) if self.wide else self.weights
        return np.ascontiguousarray(weights).reshape(*weights.shape[:2], -1)

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        """`out` is groups × filters × rows × width."""
        matrix = self._matrix[groups, filters]
        depth = self.weights.shape[2]
        channels = slice(groups.start * depth, groups.stop * depth)
        multiply = self._by_rows if self.wide else self._at_once
        for phase in range(min(self.row_step, len(rows))):
            for strip in split(range(phase, len(rows), self.row_step), self.tile_height):
                for columns in split(range(out.shape[3]), self.tile_width):
                    down = slice(strip.start, strip.stop, strip.step)
                    planes = self._planes(channels, rows[down], columns)
                    multiply(matrix, planes, out[:, :, down, columns.start : columns.stop])

    def _planes(self, channels: slice, rows: range, columns: range) -> Floats:
        """The padded input under a tile, without the rows that dilation skips."""
        from_rows = self.sweep.rows.reach(rows)[:: self.sweep.rows.dilation]
        from_columns = self.sweep.columns.reach(columns)
        shape = (channels.stop - channels.start, len(from_rows), len(from_columns))
        planes = scratch("planes", shape)
        read_padded(self.x, channels, from_rows, from_columns, self.border, planes)
        return planes

    def _by_rows(self, matrix: Floats, planes: Floats, out: Floats) -> None:
        """Lower along x only.

        Laid out as [row, channel, kx, x], the column matrix of an output row is a view of
        consecutive input rows, so nothing is copied for the offsets in y.
        """
        groups, filters, height, width = out.shape
        _, input_rows, pitch = planes.shape
        depth, across, taps = self.weights.shape[2], self.sweep.columns, matrix.shape[2]
        plane = input_rows * pitch
        shape = (groups, input_rows, depth, across.kernel, width)
        lowered = scratch("lowered", shape)
        lowered[...] = _view(
            planes, shape, (depth * plane, pitch, plane, across.dilation, across.stride)
        )
        row = depth * across.kernel * width
        columns = _view(
            lowered,
            (groups, height, taps, width),
            (input_rows * row, self.row_stride * row, width, 1),
        )
        block = _SMALL_PRODUCT // (filters * taps) // 16 * 16
        block = block if filters > 1 and block >= 48 else width
        for start in range(0, width, block):
            some = slice(start, start + block)
            np.matmul(matrix[:, None], columns[..., some], out=out[..., some].transpose(0, 2, 1, 3))

    def _at_once(self, matrix: Floats, planes: Floats, out: Floats) -> None:
        """Lower along both axes, for one product over the whole tile."""
        groups, filters, height, width = out.shape
        channels, input_rows, pitch = planes.shape
        across = self.sweep.columns
        shape = (channels, self.sweep.rows.kernel, across.kernel, height, width)
        lowered = scratch("lowered", shape)
        lowered[...] = _view(
            planes,
            shape,
            (input_rows * pitch, pitch, across.dilation, self.row_stride * pitch, across.stride),
        )
        product = scratch("product", (groups, filters, height * width))
        np.matmul(matrix, lowered.reshape(groups, -1, height * width), out=product)
        out[...] = product.reshape(out.shape)
