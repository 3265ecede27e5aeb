"""im2col for large inputs: one tile at a time, so that its column matrix stays in the cache.

Read `im2col_convolution` in convolution.py first. `FullColumns` is that same idea on a tile.
`RowColumns` and `ShiftedSums` give the same sums, but copy each pixel fewer times.

They compute in the type of their output: float32, or a wider type for exact integers.

A tile lies in memory as [row, channel, x]. The taps of one output row are then consecutive lines
of memory, so moving down the kernel needs no copy. A line's `pitch` is its length in memory.
"""

from abc import abstractmethod
from functools import cache
from math import ceil
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Floats, as_slice, split
from rgbconv_cli.engine.method import MOST_PHASES_IN_A_PIECE, Method, Region, phase_parts
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import CACHE_LINE_BYTES, scratch, strided_view
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border, Pair, Sweep

# The working memory of one tile, in float32 values.
TILE_VALUES = 1_800_000
# A bank of this many filters gains from a smaller tile, of this share. Others gain more from
# having fewer tiles.
_LARGE_BANK = 32
_TILE_SHARE_FOR_LARGE_BANK = 0.4
# Neighbouring tiles both read the rows where they meet. A tile that is this many kernels high
# keeps that share small.
_TILE_HEIGHT_IN_KERNELS = 4
# On a narrower map than this, one product for each row would be too small to be fast.
_WIDE_MAP = 96
_WIDE_MAP_FOR_ONE_PLANE = 16
# A product with fewer columns than this is slow. To avoid one, a tile may grow by this factor.
_THIN_PRODUCT_COLUMNS = 256
_MOST_TILE_GROWTH = 8
# Shifted sums are fastest for one filter, or for up to this many if the kernel is wider than 3.
_FEW_FILTERS = 3

# OpenBLAS multiplies without first repacking the matrices while rows × columns × depth stays under
# about this. Cutting a product to that size pays if each part keeps at least this many columns.
_SMALL_PRODUCT = 900_000
_LEAST_COLUMNS_IN_PART = 48
# The processor cannot fetch ahead for more maps than these at once. With many taps, that no
# longer matters.
_FILTERS_AT_ONCE = (16, 8)
_MANY_TAPS = 256

_FLOATS_IN_CACHE_LINE: int = CACHE_LINE_BYTES // np.dtype(np.float32).itemsize


def choose_im2col(weights: Floats, sweep: Sweep, border: Border) -> "TiledIm2col":
    """Prepare the form of im2col that is fastest for these weights and this width."""
    groups, filters, depth = weights.shape[:3]
    across = sweep.columns
    if across.outputs < (_WIDE_MAP if depth * filters > 1 else _WIDE_MAP_FOR_ONE_PLANE):
        return FullColumns(weights, sweep, border)
    has_few_filters = across.kernel == 1 or filters <= (_FEW_FILTERS if across.kernel > 3 else 1)
    # Shifted sums are made at every position, so a large stride would throw most of them away.
    wastes_little = across.stride == 1 or 2 * across.stride < across.kernel
    if has_few_filters and wastes_little and (groups == 1 or depth == 1):
        return ShiftedSums(weights, sweep, border)
    return RowColumns(weights, sweep, border)


class TiledIm2col(Method):
    """Read the input one padded tile at a time. A subclass turns each tile into its outputs."""

    # The order of the weights' axes that puts a filter's taps in the order of the column matrix.
    weight_axes: tuple[int, ...]

    def __init__(self, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.sweep = sweep
        self.border = border
        self.groups, self.filters, self.depth = weights.shape[:3]
        self.channels: int = self.groups * self.depth
        # A tile's rows are of one phase, so they hold none of the rows that a dilation skips.
        self.row_stride = sweep.rows.stride_in_phase
        self.tile_height, self.tile_width = self.tile_size()
        rows_in_phase = min(self.tile_height, _TILE_HEIGHT_IN_KERNELS * sweep.rows.kernel)
        self.least_rows = rows_in_phase * min(sweep.rows.phases, MOST_PHASES_IN_A_PIECE)
        self.most_filters = self.groups * self.filters
        ordered_weights = np.ascontiguousarray(weights.transpose(self.weight_axes))
        self.filter_rows = ordered_weights.reshape(self.groups, self.filters, -1)

    @abstractmethod
    def convolve_tile(self, filter_rows: Floats, tile: Floats, out: Floats) -> None:
        """Compute the outputs of one padded tile. Each filter is one row of `filter_rows`."""

    def values_per_pixel(self) -> int:
        """Count the values of working memory that each pixel of a tile takes."""
        across = self.sweep.columns
        return self.channels * (across.kernel + across.stride)

    def tile_size(self) -> Pair:
        """Choose the height and the width of a tile, in outputs."""
        down, across = self.sweep
        share = _TILE_SHARE_FOR_LARGE_BANK if self.filters >= _LARGE_BANK else 1
        pixels = round(TILE_VALUES * share) // self.values_per_pixel()
        fewest_rows = min(_TILE_HEIGHT_IN_KERNELS * down.kernel, down.outputs + down.kernel)
        width = max(pixels // fewest_rows, _WIDE_MAP, across.span)
        input_rows = pixels // min(width, across.outputs)
        height = max((input_rows - down.kernel) // self.row_stride + 1, 1)
        return height, width

    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        down, across = self.sweep
        filter_rows = self.filter_rows[region.groups, region.filters]
        channels = region.channels(self.depth)
        column_parts = split(range(len(region.columns)), self.tile_width)
        for rows, input_rows in phase_parts(down, region.rows, self.tile_height):
            for columns in map(as_slice, column_parts):
                input_columns = across.reach(region.columns[columns])
                pitch = _whole_cache_lines(len(input_columns) + across.stride)
                tile_shape = (len(input_rows), len(out) * self.depth, pitch)
                tile = scratch("tile", tile_shape, out.dtype)
                planes = tile[..., : len(input_columns)].swapaxes(0, 1)
                read_padded(x, channels, input_rows, input_columns, self.border, planes)
                self.convolve_tile(filter_rows, tile, out[:, :, rows, columns])


class FullColumns(TiledIm2col):
    """For narrow maps: the textbook's column matrix, and one product for the whole tile."""

    weight_axes = (0, 1, 2, 3, 4)  # A filter's taps are [channel, tap row, tap column].

    def values_per_pixel(self) -> int:
        return super().values_per_pixel() * max(self.sweep.rows.kernel, self.row_stride)

    def tile_size(self) -> Pair:
        pixels = TILE_VALUES // self.values_per_pixel()
        # In a deep layer, it is better to outgrow the cache than to make a thin product.
        most_pixels = _MOST_TILE_GROWTH * TILE_VALUES // self.values_per_pixel()
        pixels = max(pixels, min(_THIN_PRODUCT_COLUMNS, most_pixels), 1)
        width = min(pixels, self.sweep.columns.outputs)
        return pixels // width, width

    def convolve_tile(self, filter_rows: Floats, tile: Floats, out: Floats) -> None:
        groups, filters, height, width = out.shape
        _, channels, pitch = tile.shape
        down, across = self.sweep
        row_step = channels * pitch
        windows = strided_view(
            tile,
            shape=(channels, down.kernel, across.kernel, height, width),
            steps=(pitch, row_step, across.dilation, self.row_stride * row_step, across.stride),
        )
        columns = scratch("columns", windows.shape, out.dtype)
        columns[...] = windows
        product = out if out.flags.c_contiguous else scratch("product", out.shape, out.dtype)
        np.matmul(
            filter_rows,
            columns.reshape(groups, -1, height * width),
            out=product.reshape(groups, filters, -1),
        )
        if product is not out:
            out[...] = product


class RowColumns(TiledIm2col):
    """For wide maps: im2col along the rows only.

    The tile is copied once for each column of the kernel, each time shifted by one tap, into
    [row, channel, tap column, x]. The column matrix of an output row is then just a run of
    consecutive lines in that copy. A 3×3 kernel copies each pixel 3 times instead of 9.
    """

    weight_axes = (0, 1, 3, 2, 4)  # A filter's taps are [tap row, channel, tap column].

    def convolve_tile(self, filter_rows: Floats, tile: Floats, out: Floats) -> None:
        groups, _, height, width = out.shape
        rows = len(tile)
        kernel_width = self.sweep.columns.kernel
        pitch = _whole_cache_lines(width)
        shifted = scratch("columns", (groups, rows, self.depth, kernel_width, pitch), out.dtype)
        self._copy_shifted(tile, shifted[..., :width])
        row_step = self.depth * kernel_width * pitch
        columns = strided_view(
            shifted,
            shape=(groups, height, filter_rows.shape[2], width),
            steps=(rows * row_step, self.row_stride * row_step, pitch, 1),
        )
        multiply_by_rows(filter_rows, columns, out)

    def _copy_shifted(self, tile: Floats, shifted: Floats) -> None:
        """Fill [group, row, channel, tap column, x] with what each tap column sees of the tile."""
        rows, channels, pitch = tile.shape
        across = self.sweep.columns
        if across.dilation > 1 or not 1 < across.stride <= across.kernel // 2:
            steps = (self.depth * pitch, channels * pitch, pitch, across.dilation, across.stride)
            shifted[...] = strided_view(tile, shifted.shape, steps)
            return
        # Copying with a stride is slow. Taps that lie one stride apart see the same pixels, so
        # those are gathered once, and then copied without a stride.
        width = shifted.shape[4]
        for first_tap in range(across.stride):
            taps = shifted[..., first_tap :: across.stride, :]
            length = width + taps.shape[3] - 1
            gathered = scratch("gathered", (rows, channels, length), tile.dtype)
            gathered[...] = tile[..., first_tap :: across.stride][..., :length]
            steps = (self.depth * length, channels * length, length, 1, 1)
            taps[...] = strided_view(gathered, taps.shape, steps)


class ShiftedSums(TiledIm2col):
    """For few filters: treat each column of the kernel as a filter, and add the results shifted.

    The tile is never copied. And one filter gives BLAS a matrix to multiply by, where the other
    forms would give it only a vector.
    """

    weight_axes = (0, 1, 4, 3, 2)  # A filter's taps are [tap column, tap row, channel].

    def values_per_pixel(self) -> int:
        across = self.sweep.columns
        partial_sums = self.groups * self.filters * across.kernel if across.kernel > 1 else 0
        return (self.channels + partial_sums) * across.stride

    def convolve_tile(self, filter_rows: Floats, tile: Floats, out: Floats) -> None:
        groups, filters, height, width = out.shape
        _, channels, pitch = tile.shape
        across = self.sweep.columns
        kernel_columns = filter_rows.reshape(groups, filters * across.kernel, -1)
        positions = (width - 1) * across.stride + 1  # Those that the stride skips are included.
        input_width = positions + across.span - 1
        columns = strided_view(
            tile,
            shape=(groups, height, kernel_columns.shape[2], input_width),
            steps=(pitch, self.row_stride * channels * pitch, groups * pitch, 1),
        )
        if across.kernel == 1:
            multiply_by_rows(kernel_columns, columns, out)
            return

        partial_shape = (groups, height, filters * across.kernel, pitch)
        partial_sums = scratch("columns", partial_shape, out.dtype)
        multiply_by_rows(kernel_columns, columns, partial_sums.swapaxes(1, 2)[..., :input_width])

        # Each tap column's line starts one tap further to the right than the line before it.
        filter_step = across.kernel * pitch
        row_step = filters * filter_step
        terms = strided_view(
            partial_sums,
            shape=(groups, filters, height, across.kernel, positions),
            steps=(height * row_step, filter_step, row_step, pitch + across.dilation, 1),
        )
        sums = out
        if across.stride > 1:
            sums = scratch("product", (*out.shape[:3], positions), out.dtype)
        # A product with ones adds the terms, and is faster than `sum`.
        np.matmul(np.ones((1, across.kernel), out.dtype), terms, out=sums[:, :, :, None])
        if sums is not out:
            out[...] = sums[..., :: across.stride]


def multiply_by_rows(filter_rows: Floats, columns: Floats, out: Floats) -> None:
    """Do one matrix product for each output row, whose columns stay in cache for all the filters.

    `filter_rows` is groups × filters × taps, `columns` is groups × rows × taps × width, and `out`
    is groups × filters × rows × width.
    """
    groups, filters, taps = filter_rows.shape
    width = out.shape[3]
    filters_at_once, columns_at_once = _product_size(filters, taps, width)
    # Both become [group, row, batch of filters, ...], and `matmul` loops over those three axes.
    batches = filter_rows.reshape(groups, 1, -1, filters_at_once, taps)
    out_in_batches = out.reshape((groups, -1, filters_at_once, *out.shape[2:]), copy=False)
    out_by_rows = out_in_batches.transpose(0, 3, 1, 2, 4)
    for start in range(0, width, columns_at_once):
        part = slice(start, start + columns_at_once)
        np.matmul(batches, columns[:, :, None, :, part], out=out_by_rows[..., part])


def _product_size(filters: int, taps: int, width: int) -> Pair:
    """Choose how many filters and how many columns go into one matrix product."""
    filters_at_once = filters
    parts = 1
    if _has_fast_small_products():
        if taps < _MANY_TAPS:
            filters_at_once = next((n for n in _FILTERS_AT_ONCE if filters % n == 0), filters)
        most_columns = _SMALL_PRODUCT // (filters_at_once * taps)
        if filters > 1 and most_columns >= _LEAST_COLUMNS_IN_PART:
            parts = ceil(width / most_columns)
    return filters_at_once, _whole_cache_lines(ceil(width / parts))


@cache
def _has_fast_small_products() -> bool:
    """True with AVX-512. Without it OpenBLAS always repacks, and larger products are faster."""
    config: Any = np.show_config(mode="dicts")
    found = config["SIMD Extensions"].get("found", ())
    return any(name in found for name in ("X86_V4", "AVX512_SKX"))


def _whole_cache_lines(floats: int) -> int:
    """Round a number of floats up, so that they fill their last cache line."""
    return _FLOATS_IN_CACHE_LINE * ceil(floats / _FLOATS_IN_CACHE_LINE)
