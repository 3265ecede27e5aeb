"""A convolution's result, available a few filters and rows at a time."""

from collections.abc import Iterator
from itertools import chain
from math import prod

import numpy as np

from rgbconv_cli.engine.channel_filter import ChannelFilter, suits_channel_filter
from rgbconv_cli.engine.fourier import Fourier, spectra_fit
from rgbconv_cli.engine.im2col import Im2col, choose_im2col
from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.separable import Separable, factors
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Sweep

LARGE_FROM = 14 * 14  # Taps.
# From here on, the FFT wins even if no filter's spectra can be kept from one tile to the next.
_HUGE_FROM = 32 * 32
_VAST_FROM = 100 * 100  # Even a thumbnail then has outputs enough to share a transform.
_SHALLOW = 8  # Channels.


class Convolution(Maps):
    """Cross-correlation of `x` with filters × channels in a group × height × width."""

    def __init__(
        self, x: Tensor, weights: Floats, bias: Floats | None, sweep: Sweep, border: Border
    ) -> None:
        self.x, self.weights, self.bias = x, weights, bias
        self.sweep, self.border = sweep, border
        self.shape = (len(weights), *sweep.output_size)
        groups = x.shape[0] // weights.shape[1]
        self.per_group = len(weights) // groups
        scaled = weights if x.scale == 1 else (weights * np.float64(x.scale)).astype(np.float32)
        grouped = scaled.reshape(groups, self.per_group, *weights.shape[1:])
        sweep = Sweep(*map(_without_idle_steps, sweep))
        self.method = choose_method(x, grouped, sweep)(x, grouped, sweep, border)
        self.least_rows = self.method.least_rows
        self.least_maps = self.most_maps = min(len(weights), self.method.most_filters)
        self.mult_adds_per_value = prod(weights.shape[1:])
        self._term_sizes: Convolution | None = None

    def fill(self, piece: Piece, out: Floats) -> None:
        done = 0
        batches = split(piece.maps, self.most_maps)
        for groups, filters in chain.from_iterable(map(self._rectangles, batches)):
            shape = (len(groups), len(filters), *out.shape[1:])
            count = len(groups) * len(filters)
            some = out[done : done + count].reshape(shape, copy=False)
            self.method.fill(as_slice(groups), as_slice(filters), piece.rows, some)
            done += count
        if self.bias is not None:
            out += self.bias[as_slice(piece.maps), None, None]

    def read(self, piece: Piece) -> Floats:
        if not isinstance(self.method, ChannelFilter) or self.bias is not None:
            return super().read(piece)
        return self.method.pixels(as_slice(piece.maps), piece.rows).transpose(2, 0, 1)

    def strengths(self) -> Array:
        return relative_strengths(self.weights)

    def noise(self) -> Array:
        terms: Array = np.abs(self.weights).sum((1, 2, 3), dtype=np.float64) * self.x.peak
        return ROUNDING * (terms if self.bias is None else terms + np.abs(self.bias))

    def rounding(self, piece: Piece) -> Array:
        if self.x.is_8_bit and isinstance(self.method, Fourier):  # Its rounding is not local.
            shape = (len(piece.maps), len(piece.rows), self.shape[2])
            return np.broadcast_to(self.noise()[as_slice(piece.maps), None, None], shape)
        if self._term_sizes is None:
            sizes = Tensor(self.x.stored, (*self.x.conversions, _sizes), self.x.scale)
            bias = None if self.bias is None else np.abs(self.bias)
            self._term_sizes = Convolution(
                sizes, np.abs(self.weights), bias, self.sweep, self.border
            )
        return ROUNDING * np.abs(self._term_sizes.read(piece))

    def _rectangles(self, maps: range) -> Iterator[tuple[range, range]]:
        """`maps` as runs of whole groups, or of some filters of one group."""
        start = maps.start
        while start < maps.stop:
            group, first = divmod(start, self.per_group)
            whole_groups = 0 if first else (maps.stop - start) // self.per_group
            filters = range(first, min(self.per_group, first + maps.stop - start))
            groups = range(group, group + max(whole_groups, 1))
            yield groups, filters
            start += len(groups) * len(filters)


def relative_strengths(weights: Array) -> Array:
    """Each filter's summed sizes, as a share of the largest in the bank."""
    strengths: Array = np.abs(weights).sum((1, 2, 3), dtype=np.float64)
    return strengths / strengths.max() if strengths.any() else strengths + 1


def _sizes(block: Array) -> Array:
    return np.abs(block.astype(np.float32))


def _without_idle_steps(axis: Axis) -> Axis:
    """A stride or dilation that is never taken may be of any size, and must not cost memory."""
    return axis._replace(
        stride=axis.stride if axis.outputs > 1 else 1,
        dilation=axis.dilation if axis.kernel > 1 else 1,
    )


def choose_method(
    x: Tensor, weights: Floats, sweep: Sweep
) -> type[Im2col | Fourier | Separable | ChannelFilter]:
    """Im2col, except where another way measures faster."""
    if suits_channel_filter(x, weights, sweep):
        return ChannelFilter
    filters, depth, taps = weights.shape[1], weights.shape[2], prod(weights.shape[3:])
    down, across = sweep
    # A stride spares im2col work, but not the others.
    spared = down.stride * (across.stride if filters > 3 else 1)
    has_many_outputs = min(sweep.output_size) >= 32 or (
        taps >= _VAST_FROM and prod(sweep.output_size) >= 32
    )
    is_plain = has_many_outputs and down.dilation == across.dilation == 1
    if taps < LARGE_FROM * spared or not is_plain:
        return choose_im2col(weights, across)
    if depth == down.stride == across.stride == 1:
        planes = weights.reshape(-1, down.kernel, across.kernel)
        # The zeros in its banded matrices would spread a NaN, or a sum that has overflowed.
        cannot_overflow = x.peak * float(np.abs(planes).sum((1, 2)).max()) < 1e37
        if all(map(factors, planes)) and x.is_finite and cannot_overflow:
            return Separable
    if depth <= _SHALLOW or taps >= _HUGE_FROM or spectra_fit(x, weights, sweep):
        return Fourier
    return choose_im2col(weights, across)
