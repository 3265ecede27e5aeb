"""Convolution: the textbook im2col, and the choice of a faster method for a large input.

`im2col_convolution` is the whole idea in a few lines, and small inputs go through it. For a large
input its column matrix would not fit in the cache, so `choose_method` picks a method that works
tile by tile. All methods give the same sums, apart from rounding.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.method import Method, Region
from rgbconv_cli.engine.padding import pad
from rgbconv_cli.engine.scratch import strided_view
from rgbconv_cli.engine.tensor import Tensor, is_interleaved
from rgbconv_cli.planning.geometry import LEAST_SIDE_FOR_LARGE_KERNELS, Axis, Border, Shape, Sweep

if TYPE_CHECKING:
    from rgbconv_cli.planning.spread import Spread

# How the window of a convolution moves, or that of a transposed convolution.
Motion: TypeAlias = "Sweep | Spread"

# A convolution is small if its arrays stay in the cache, and a second thread would not help.
_SMALL_VALUES = 400_000
_SMALL_MULT_ADDS = 8_000_000

# From this many taps, the FFT or two separable passes are faster than im2col.
_LARGE_KERNEL_TAPS = 14 * 14
# From this many, the FFT wins even if the filters must be transformed again for each tile.
_HUGE_KERNEL_TAPS = 32 * 32
# From this many, it wins even on a thumbnail.
_VAST_KERNEL_TAPS = 100 * 100
# Each phase of a dilated huge kernel needs this many outputs to pay for its transforms.
_LEAST_OUTPUTS_IN_PHASE = 256
# With no more channels than this, transforming the filters again costs little.
_FEW_CHANNELS = 8
# With no more filters than this, im2col gains nothing from a stride along the rows.
_FEW_FILTERS = 3
# OpenCV's filters may turn to an FFT past this many taps. For a separable kernel, our own two
# passes are faster past this side.
_OPENCV_MOST_TAPS = 49
_OPENCV_LONGEST_SEPARABLE = 19
# OpenCV is given whole rows, so they must not be longer than this.
_OPENCV_WIDEST = 1 << 16
# Maps that are narrower than this, and taller than that, are computed lying on their side.
_NARROW_WIDTH = 32
_TALL_HEIGHT = 1024
# A method is remembered for a bank of up to this many weights. A larger bank takes so long to
# apply that choosing again costs nothing, and remembering it would tie up memory.
_MOST_REMEMBERED_WEIGHTS = 20_000


def im2col_convolution(image: Array, weights: Floats, sweep: Sweep, border: Border) -> Floats:
    """Convolve channels × height × width as the textbooks do, with one matrix product.

    im2col ("image to columns") lays out the window under each output as one column of a matrix.
    With each filter as one row of another matrix, their product holds all the feature maps.
    """
    down, across = sweep
    padded = pad(image, sweep, border)
    channels, height, width = padded.shape
    channel_step = height * width
    # The axes are [channel, tap row, tap column, output row, output column]. The dilation is the
    # step from tap to tap, and the stride is the step from output to output.
    windows = strided_view(
        padded,
        (channels, down.kernel, across.kernel, down.outputs, across.outputs),
        (channel_step, down.dilation * width, across.dilation, down.stride * width, across.stride),
    )
    # Each group of filters reads its own channels. An ordinary convolution has one group.
    groups = channels // weights.shape[1]
    columns = windows.reshape(groups, -1, down.outputs * across.outputs)
    filters = weights.reshape(groups, len(weights) // groups, -1)
    maps: Floats = filters @ columns
    return maps.reshape(-1, down.outputs, across.outputs)


def is_small(channels: int, weight_shape: Shape, sweep: Sweep) -> bool:
    """True if `im2col_convolution` is the fastest way for this convolution."""
    down, across = sweep
    outputs = down.outputs * across.outputs
    padded_values = channels * down.padded_length * across.padded_length
    column_values = channels * down.kernel * across.kernel * outputs
    result_values = weight_shape[0] * outputs
    return (
        padded_values + column_values + result_values <= _SMALL_VALUES
        and prod(weight_shape) * outputs <= _SMALL_MULT_ADDS
        and min(sweep.sides) >= 0  # `pad` cannot crop.
        and max(down.stride, down.dilation) <= _SMALL_VALUES  # A step in bytes must fit 64 bits.
    )


def convolution_maps(
    x: Tensor,
    weights: Floats,
    bias: Floats | None,
    motion: Motion,
    border: Border,
    *,
    is_precise: bool = False,
) -> Maps:
    """Return the maps of a convolution, or of a transposed convolution, which has no border."""
    if isinstance(motion, Sweep):
        return Convolution(x, weights, bias, motion, border, is_precise=is_precise)
    from rgbconv_cli.engine.transposed import TransposedSums

    return TransposedSums(x, weights, bias, motion, is_precise=is_precise)


class WeightedSums(Maps):
    """What a convolution and a transposed one share: the strength and the rounding of the sums."""

    x: Tensor
    weights: Floats
    bias: Floats | None
    # True if a value's rounding error also depends on the pixels outside its window.
    spreads_rounding = False
    _term_sizes: Maps | None = None

    @abstractmethod
    def with_terms(self, x: Tensor, weights: Floats, bias: Floats | None) -> Maps:
        """Return the same kind of sums, with the same geometry, for other numbers."""

    def strengths(self) -> Array:
        return relative_strengths(self.weights)

    def noise(self) -> Array:
        largest_sums: Array = np.abs(self.weights).sum((1, 2, 3), dtype=np.float64) * self.x.peak
        if self.bias is not None:
            largest_sums += np.abs(self.bias)
        return ROUNDING * largest_sums

    def rounding(self, piece: Piece) -> Array:
        if self.spreads_rounding:
            shape = (len(piece.maps), len(piece.rows), self.shape[2])
            return np.broadcast_to(self.noise()[as_slice(piece.maps), None, None], shape)
        # The error of a sum grows with the absolute values of its terms, so convolve those.
        if self._term_sizes is None:
            sizes = Tensor(self.x.stored, (*self.x.conversions, _absolute_values), self.x.scale)
            bias = None if self.bias is None else np.abs(self.bias)
            self._term_sizes = self.with_terms(sizes, np.abs(self.weights), bias)
        return ROUNDING * np.abs(self._term_sizes.read(piece))


class Convolution(WeightedSums):
    """The maps that `weights` (filters × channels in a group × height × width) make of `x`.

    As in every CNN, the kernel is not flipped: strictly, this is a cross-correlation.
    """

    def __init__(
        self,
        x: Tensor,
        weights: Floats,
        bias: Floats | None,
        sweep: Sweep,
        border: Border,
        *,
        is_precise: bool = False,
        may_be_kept: bool = True,
    ) -> None:
        """With `is_precise`, a large kernel is applied in float64 if float32 would lose digits.

        With `may_be_kept`, a small result is computed at once and kept in memory.
        """
        self.x = x
        self.weights = weights
        self.bias = bias
        self.sweep = sweep
        self.border = border
        self.shape = (len(weights), *sweep.output_size)
        self.mult_adds_per_value = prod(weights.shape[1:])
        self.least_maps = self.most_maps = len(weights)
        self._small_result: Floats | None = None

        self.method: Method | None = None  # A small convolution needs none.
        if not (may_be_kept and is_small(x.shape[0], weights.shape, sweep)):
            self.method = self._choose_method(is_precise)
            self.least_rows = self.method.least_rows
            self.least_maps = self.most_maps = min(len(weights), self.method.most_filters)
            self.spreads_rounding = self.method.spreads_rounding

    def _choose_method(self, is_precise: bool) -> Method:
        return _method_for(self.x, self.weights, self.sweep, self.border, is_precise)

    def with_terms(self, x: Tensor, weights: Floats, bias: Floats | None) -> Maps:
        return Convolution(x, weights, bias, self.sweep, self.border)

    def fill(self, piece: Piece, out: Floats) -> None:
        if self.method is None:
            out[...] = self._read_small(piece)
            return
        done = 0
        for groups, filters in self._groups_and_filters(piece.maps):
            count = len(groups) * len(filters)
            shape = (len(groups), len(filters), *out.shape[1:])
            region = Region(as_slice(groups), as_slice(filters), piece.rows, range(self.shape[2]))
            self.method.fill(self.x, region, out[done : done + count].reshape(shape, copy=False))
            done += count
        if self.bias is not None:
            out += self.bias[as_slice(piece.maps), None, None]

    def read(self, piece: Piece) -> Floats:
        if self.method and self.bias is None:
            values = self.method.read(self.x, piece)
            if values is not None:
                return values
        return super().read(piece)

    def _read_small(self, piece: Piece) -> Floats:
        """Compute the whole result when it is first needed, and return a piece of it."""
        if self._small_result is None:
            image = self.x.convert(self.x.stored)
            weights = _scaled(self.weights, self.x.scale)
            result = im2col_convolution(image, weights, self.sweep, self.border)
            if self.bias is not None:
                result += self.bias[:, None, None]
            self._small_result = result
        return self._small_result[as_slice(piece.maps), as_slice(piece.rows)]

    def _groups_and_filters(self, maps: range) -> Iterator[tuple[range, range]]:
        """Split maps into runs of whole groups, and runs of filters inside one group."""
        filters_in_group = self.shape[0] * self.weights.shape[1] // self.x.shape[0]
        for batch in split(maps, self.most_maps):
            start = batch.start
            while start < batch.stop:
                left = batch.stop - start
                group, first_filter = divmod(start, filters_in_group)
                filters = range(first_filter, min(filters_in_group, first_filter + left))
                is_whole_group = len(filters) == filters_in_group
                group_count = left // filters_in_group if is_whole_group else 1
                yield range(group, group + group_count), filters
                start += group_count * len(filters)


def relative_strengths(weights: Array) -> Array:
    """Sum each filter's absolute weights, as a share of the largest such sum in the bank."""
    strengths: Array = np.abs(weights).sum((1, 2, 3), dtype=np.float64)
    if not strengths.any():
        return np.ones(len(weights))
    return strengths / float(strengths.max())


def _absolute_values(block: Array) -> Array:
    return np.abs(block.astype(np.float32))


def _scaled(weights: Floats, scale: float) -> Floats:
    """Multiply the weights by the input's scale, which is cheaper than multiplying the pixels."""
    return weights if scale == 1 else (weights * np.float64(scale)).astype(np.float32)


class Conditions(NamedTuple):
    """All that the choice of a method depends on, apart from the values of the weights."""

    channels: int
    scale: float
    sweep: Sweep
    border: Border
    is_interleaved: bool
    is_8_bit: bool
    is_precise: bool
    # False if the input has a NaN or an infinity, or if a sum could overflow.
    is_finite: bool = True


def _method_for(
    x: Tensor, weights: Floats, sweep: Sweep, border: Border, is_precise: bool
) -> Method:
    """Find the method for this input. Images of one kind and shape get the same one."""
    conditions = Conditions(
        x.shape[0], x.scale, sweep, border, is_interleaved(x.stored), x.is_8_bit, is_precise
    )
    method = _remembered_method(weights, conditions)
    if not method.can_take(x):
        method = _remembered_method(weights, conditions._replace(is_finite=False))
    return method.for_one_image()


def _remembered_method(weights: Floats, conditions: Conditions) -> Method:
    if weights.size > _MOST_REMEMBERED_WEIGHTS:
        return choose_method(weights, conditions)
    return _method_from_bytes(np.asarray(weights, np.float32).tobytes(), weights.shape, conditions)


@lru_cache(maxsize=32)
def _method_from_bytes(weight_bytes: bytes, weight_shape: Shape, conditions: Conditions) -> Method:
    """Choose a method once. The weights come as bytes, because an array cannot be a key."""
    return choose_method(np.frombuffer(weight_bytes, np.float32).reshape(weight_shape), conditions)


def choose_method(weights: Floats, conditions: Conditions) -> Method:
    """Prepare the fastest method. That is tiled im2col, except where another measures faster."""
    # Each method is imported when it is chosen, so that a plain job loads only one of them.
    sweep = Sweep(*map(without_idle_steps, conditions.sweep))
    border = conditions.border
    if sweep.columns.outputs < _NARROW_WIDTH and sweep.rows.outputs >= _TALL_HEIGHT:
        from rgbconv_cli.engine.sideways import Sideways

        turned = conditions._replace(sweep=Sweep(sweep.columns, sweep.rows), is_interleaved=False)
        return Sideways(choose_method(weights.swapaxes(2, 3), turned))

    groups = conditions.channels // weights.shape[1]
    grouped = _scaled(weights, conditions.scale).reshape(groups, -1, *weights.shape[1:])
    depth = weights.shape[1]  # The number of channels in a group.

    if conditions.is_finite and suits_opencv(grouped, sweep, conditions.is_interleaved):
        from rgbconv_cli.engine.channel_filter import ChannelFilter

        return ChannelFilter(grouped, sweep, border)

    if is_large_kernel(grouped, sweep):
        from rgbconv_cli.engine.separable import Separable, is_separable

        taps = prod(weights.shape[2:])
        has_no_stride = all(axis.stride_in_phase == 1 for axis in sweep)
        # The passes add in float32, and their rounding error grows with the kernel.
        needs_float64 = conditions.is_precise and taps >= _VAST_KERNEL_TAPS
        suits_passes = depth == 1 and has_no_stride and conditions.is_finite and not needs_float64
        if suits_passes and is_separable(grouped):
            return Separable(grouped, sweep, border)

        from rgbconv_cli.engine.fourier import Fourier

        in_float64 = conditions.is_precise or not conditions.is_8_bit
        fourier = Fourier(grouped, sweep, border, in_float64=in_float64)
        if depth <= _FEW_CHANNELS or taps >= _HUGE_KERNEL_TAPS or fourier.keeps_all_spectra:
            return fourier

    from rgbconv_cli.engine.tiled_im2col import choose_im2col

    return choose_im2col(grouped, sweep, border)


def without_idle_steps(axis: Axis) -> Axis:
    """Drop a stride or dilation that is never taken. It may be huge, and must not cost memory."""
    return axis._replace(
        stride=axis.stride if axis.outputs > 1 else 1,
        dilation=axis.dilation if axis.kernel > 1 else 1,
    )


def suits_opencv(grouped: Floats, sweep: Sweep, is_interleaved: bool) -> bool:
    """True if one small kernel filters a grey image, or each channel of a colour image alike."""
    groups, filters, depth = grouped.shape[:3]
    kernel = grouped[0, 0, 0]
    is_picture_filter = filters == depth == 1 and (groups == 1 or (groups == 3 and is_interleaved))
    if not is_picture_filter or not (grouped == kernel).all():
        return False
    if sweep.columns.outputs > _OPENCV_WIDEST:
        return False
    if any(axis.stride > 1 or axis.dilation > 1 for axis in sweep):
        return False
    if kernel.size <= _OPENCV_MOST_TAPS:
        return True
    from rgbconv_cli.engine.separable import is_separable

    return max(kernel.shape) <= _OPENCV_LONGEST_SEPARABLE and is_separable(kernel)


def is_large_kernel(grouped: Floats, sweep: Sweep) -> bool:
    """True if the kernel has so many taps that the FFT or two passes are faster than im2col."""
    down, across = sweep
    taps = down.kernel * across.kernel
    # A stride saves im2col work, but the other methods compute the skipped outputs too.
    saving = down.stride_in_phase
    if grouped.shape[1] > _FEW_FILTERS:
        saving *= across.stride_in_phase
    if taps < _LARGE_KERNEL_TAPS * saving:
        return False

    # Only the outputs of one phase can share their work.
    if min(down.outputs_in_phase, across.outputs_in_phase) >= LEAST_SIDE_FOR_LARGE_KERNELS:
        return True
    outputs_in_phase = down.outputs_in_phase * across.outputs_in_phase
    if taps >= _VAST_KERNEL_TAPS:
        return outputs_in_phase >= LEAST_SIDE_FOR_LARGE_KERNELS
    return (
        taps >= _HUGE_KERNEL_TAPS
        and min(sweep.output_size) >= LEAST_SIDE_FOR_LARGE_KERNELS
        and outputs_in_phase >= _LEAST_OUTPUTS_IN_PHASE
    )
