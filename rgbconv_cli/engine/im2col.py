"""Convolution as matrix products over cache-sized tiles of the im2col matrix.

A tile lies in memory as [row, channel, x]. An output row's taps are then consecutive rows of
memory, so its column matrix is a view, and the offsets in y cost no copying.
"""

from abc import ABC, abstractmethod
from functools import cache
from math import ceil, gcd
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Floats, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch, windows
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Sweep

TILE_VALUES = 1_800_000
# OpenBLAS multiplies without repacking while rows × columns × depth stays under about this.
_SMALL_PRODUCT = 900_000
# More output maps than this in one product defeat the processor's prefetching.
_STREAMS = (16, 8)
# With fewer columns than this, a product for each row would be too thin.
_WIDE_FROM = 96
_WIDE_FROM_FOR_ONE_PLANE = 16
_THIN_PRODUCT = 256  # Columns.
_LARGE_BANK = 32  # Filters.


@cache
def has_small_products() -> bool:
    """Only with AVX-512 has OpenBLAS a way around repacking. Elsewhere, larger products win."""
    config: Any = np.show_config(mode="dicts")
    found = config["SIMD Extensions"].get("found", ())
    return any(name in found for name in ("X86_V4", "AVX512_SKX"))


def _whole_lines(floats: int) -> int:
    """Rounded up to fill its last cache line."""
    return 16 * ceil(floats / 16)


def multiply(matrix: Floats, columns: Floats, out: Floats) -> None:
    """groups × M × K, times groups × rows × K × width, into groups × M × rows × width."""
    groups, count, taps = matrix.shape
    width = out.shape[3]
    at_once, blocks = count, 1
    if has_small_products():
        at_once = next((some for some in _STREAMS if count % some == 0 and taps < 256), count)
        block = _SMALL_PRODUCT // (at_once * taps)
        blocks = 1 if count == 1 or block < 48 else ceil(width / block)
    block = _whole_lines(ceil(width / blocks))
    # Row by row, so that each row's columns are in cache for all the filters.
    matrix = matrix.reshape(groups, 1, -1, at_once, taps)
    out = out.reshape((groups, -1, at_once, *out.shape[2:]), copy=False).transpose(0, 3, 1, 2, 4)
    for start in range(0, width, block):
        some = slice(start, start + block)
        np.matmul(matrix, columns[:, :, None, :, some], out=out[..., some])


class Im2col(ABC):
    """`weights` are groups × filters in a group × channels in a group × height × width."""

    # The transposition of the weights that puts a filter's taps in the order of the columns.
    tap_order: tuple[int, ...]

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.sweep, self.border = x, sweep, border
        self.groups, self.filters, self.depth = weights.shape[:3]
        rows = sweep.rows
        # Output rows this far apart share their input rows, as if there were no dilation.
        self.row_step = rows.dilation // gcd(rows.stride, rows.dilation)
        self.row_stride = rows.stride * self.row_step // rows.dilation
        self.tile_height, self.tile_width = self.tile_size()
        self.least_rows = min(self.tile_height, 4 * rows.kernel) * min(self.row_step, 16)
        self.most_filters = self.groups * self.filters
        ordered = np.ascontiguousarray(weights.transpose(self.tap_order))
        self.matrix = ordered.reshape(self.groups, self.filters, -1)

    @abstractmethod
    def convolve(self, matrix: Floats, tile: Floats, out: Floats) -> None:
        """Compute the outputs of one padded tile."""

    def values_per_pixel(self) -> int:
        """How much working memory each pixel of a tile takes."""
        return self.x.shape[0] * (self.sweep.columns.kernel + self.sweep.columns.stride)

    def tile_size(self) -> Pair:
        """In outputs."""
        rows, columns = self.sweep
        # A large bank gains from a tile nearer the cache, the others from fewer calls.
        values = TILE_VALUES * 2 // 5 if self.filters >= _LARGE_BANK else TILE_VALUES
        pixels = values // self.values_per_pixel()
        fewest_rows = min(4 * rows.kernel, rows.outputs + rows.kernel)
        width = max(pixels // fewest_rows, _WIDE_FROM, columns.span)
        input_rows = pixels // min(width, columns.outputs)
        return max((input_rows - rows.kernel) // self.row_stride + 1, 1), width

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        """`out` is groups × filters × rows × width."""
        matrix = self.matrix[groups, filters]
        channels = slice(groups.start * self.depth, groups.stop * self.depth)
        down, across = self.sweep
        blocks = split(range(out.shape[3]), self.tile_width)
        for phase in range(min(self.row_step, len(rows))):
            for strip in split(range(phase, len(rows), self.row_step), self.tile_height):
                some = slice(strip.start, strip.stop, strip.step)
                from_rows = down.reach(rows[some])[:: down.dilation]
                for columns in blocks:
                    from_columns = across.reach(columns)
                    pitch = _whole_lines(len(from_columns) + across.stride)
                    tile = scratch("tile", (len(from_rows), len(out) * self.depth, pitch))
                    planes = tile[..., : len(from_columns)].swapaxes(0, 1)
                    read_padded(self.x, channels, from_rows, from_columns, self.border, planes)
                    self.convolve(matrix, tile, out[:, :, some, columns.start : columns.stop])


class RowColumns(Im2col):
    """For wide maps: the tile is copied once for each offset in x, as [row, channel, kx, x]."""

    tap_order = (0, 1, 3, 2, 4)

    def convolve(self, matrix: Floats, tile: Floats, out: Floats) -> None:
        groups, _, height, width = out.shape
        rows, channels, pitch = tile.shape
        across, depth = self.sweep.columns, self.depth
        line = _whole_lines(width)
        lowered = scratch("lowered", (groups, rows, depth, across.kernel, line))
        shape = (*lowered.shape[:4], width)
        steps = (depth * pitch, channels * pitch, pitch, across.dilation, across.stride)
        if across.dilation == 1 and 1 < across.stride <= across.kernel // 2:
            # A strided copy is slow, so each phase of the stride is gathered only once.
            for phase in range(across.stride):
                taps = lowered[..., phase :: across.stride, :width]
                run = width + taps.shape[3] - 1
                gathered = scratch("phase", (rows, channels, run))
                gathered[...] = tile[..., phase :: across.stride][..., :run]
                taps[...] = windows(gathered, taps.shape, (depth * run, channels * run, run, 1, 1))
        else:
            lowered[..., :width] = windows(tile, shape, steps)
        row = depth * across.kernel * line
        steps_of_columns = (rows * row, self.row_stride * row, line, 1)
        multiply(
            matrix,
            windows(lowered, (groups, height, matrix.shape[2], width), steps_of_columns),
            out,
        )


class ShiftedSums(Im2col):
    """For few filters: multiply by each column of the kernel, and add the results shifted.

    That moves fewer numbers than copying the tile, and gives BLAS a matrix instead of a vector.
    """

    tap_order = (0, 1, 4, 3, 2)

    def values_per_pixel(self) -> int:
        across = self.sweep.columns
        partial_sums = self.groups * self.filters * across.kernel if across.kernel > 1 else 0
        return (self.x.shape[0] + partial_sums) * across.stride

    def convolve(self, matrix: Floats, tile: Floats, out: Floats) -> None:
        groups, filters, height, width = out.shape
        _, channels, pitch = tile.shape
        across = self.sweep.columns
        matrix = matrix.reshape(groups, filters * across.kernel, -1)
        starts = (width - 1) * across.stride + 1
        reach = starts + across.span - 1
        steps = (pitch, self.row_stride * channels * pitch, groups * pitch, 1)
        columns = windows(tile, (groups, height, matrix.shape[2], reach), steps)
        if across.kernel == 1:
            multiply(matrix, columns, out)
            return
        partial = scratch("lowered", (groups, height, filters * across.kernel, pitch))
        multiply(matrix, columns, partial.swapaxes(1, 2)[..., :reach])
        one = across.kernel * pitch
        steps_of_terms = (height * filters * one, one, filters * one, pitch + across.dilation, 1)
        terms = windows(partial, (groups, filters, height, across.kernel, starts), steps_of_terms)
        sums = out if across.stride == 1 else scratch("product", (*out.shape[:3], starts))
        np.matmul(np.ones((1, across.kernel), np.float32), terms, out=sums[:, :, :, None])
        if sums is not out:
            out[...] = sums[..., :: across.stride]


class FullColumns(Im2col):
    """For narrow maps: the textbook column matrix, and one product over the whole tile."""

    tap_order = (0, 1, 2, 3, 4)

    def values_per_pixel(self) -> int:
        return super().values_per_pixel() * max(self.sweep.rows.kernel, self.row_stride)

    def tile_size(self) -> Pair:
        pixels = TILE_VALUES // self.values_per_pixel()
        # A deep layer's tile may outgrow the cache, rather than make a thin product.
        pixels = max(pixels, min(_THIN_PRODUCT, 8 * TILE_VALUES // self.values_per_pixel()), 1)
        width = min(pixels, self.sweep.columns.outputs)
        return pixels // width, width

    def convolve(self, matrix: Floats, tile: Floats, out: Floats) -> None:
        groups, filters, height, width = out.shape
        _, channels, pitch = tile.shape
        down, across = self.sweep
        row = channels * pitch
        shape = (channels, down.kernel, across.kernel, height, width)
        lowered = scratch("lowered", shape)
        lowered[...] = windows(
            tile, shape, (pitch, row, across.dilation, self.row_stride * row, across.stride)
        )
        product = out if out.flags.c_contiguous else scratch("product", out.shape)
        columns = lowered.reshape(groups, -1, height * width)
        np.matmul(matrix, columns, out=product.reshape(groups, filters, -1))
        if product is not out:
            out[...] = product


def choose_im2col(weights: Floats, across: Axis) -> type[Im2col]:
    groups, filters, depth = weights.shape[:3]
    if across.outputs < (_WIDE_FROM if depth * filters > 1 else _WIDE_FROM_FOR_ONE_PLANE):
        return FullColumns
    has_few_filters = across.kernel == 1 or filters <= (3 if across.kernel > 3 else 1)
    # Shifted sums are made at every position, so a stride throws most of them away.
    wastes_little = across.stride == 1 or 2 * across.stride < across.kernel
    if has_few_filters and wastes_little and 1 in (groups, depth):
        return ShiftedSums
    return RowColumns
