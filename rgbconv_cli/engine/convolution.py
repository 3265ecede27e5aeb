"""A convolution's result, available a few filters and rows at a time."""

from collections.abc import Iterator
from math import isfinite, prod

import numpy as np

from rgbconv_cli.engine.im2col import Im2col, choose_im2col
from rgbconv_cli.engine.large_filters import Fourier, Separable, factors, spectrum_values
from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Maps, Piece, part
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model.geometry import Axis, Border, Sweep

# A filter this much weaker than the strongest of its bank has died in training.
DEAD_SHARE = 1e-8
LARGE_FROM = 14 * 14  # Taps.
_MOST_SPECTRA = 40_000_000


class Convolution(Maps):
    """Cross-correlation of `x` with filters × channels in a group × height × width."""

    def __init__(
        self, x: Tensor, weights: Floats, bias: Floats | None, sweep: Sweep, border: Border
    ) -> None:
        self.x, self.weights, self.bias = x, weights, bias
        self.shape = (len(weights), *sweep.output_size)
        groups = x.shape[0] // weights.shape[1]
        self.per_group = len(weights) // groups
        scaled = weights if x.scale == 1 else (weights * np.float64(x.scale)).astype(np.float32)
        grouped = scaled.reshape(groups, self.per_group, *weights.shape[1:])
        sweep = Sweep(*map(_without_idle_steps, sweep))
        self.method = choose_method(x, grouped, sweep)(x, grouped, sweep, border)
        self.least_rows = self.method.least_rows
        self.least_maps = len(weights)
        self.mult_adds_per_value = prod(weights.shape[1:])

    def fill(self, piece: Piece, out: Floats) -> None:
        done = 0
        for groups, filters in self._rectangles(piece.maps):
            shape = (len(groups), len(filters), *out.shape[1:])
            count = len(groups) * len(filters)
            some = out[done : done + count].reshape(shape, copy=False)
            self.method.fill(part(groups), part(filters), piece.rows, some)
            done += count
        if self.bias is not None:
            out += self.bias[part(piece.maps), None, None]

    def noise(self) -> Array:
        strength = np.abs(self.weights).sum((1, 2, 3), dtype=np.float64)
        terms = strength * self.x.peak + (0 if self.bias is None else np.abs(self.bias))
        return np.where(strength < DEAD_SHARE * strength.max(), np.inf, ROUNDING * terms)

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


def _without_idle_steps(axis: Axis) -> Axis:
    """A stride or dilation that is never taken may be of any size, and must not cost memory."""
    return axis._replace(
        stride=axis.stride if axis.outputs > 1 else 1,
        dilation=axis.dilation if axis.kernel > 1 else 1,
    )


def choose_method(x: Tensor, weights: Floats, sweep: Sweep) -> type[Im2col | Fourier | Separable]:
    """Im2col, except where another way measures faster."""
    filters, depth, taps = weights.shape[1], weights.shape[2], prod(weights.shape[3:])
    down, across = sweep
    # A stride spares im2col work, but not the others.
    spared = down.stride * (across.stride if filters > 3 else 1)
    is_plain = all(axis.dilation == 1 and axis.outputs >= 32 for axis in sweep)
    if taps < LARGE_FROM * spared or not is_plain or not _is_tame(x):
        return choose_im2col(weights, across)
    planes = weights.reshape(-1, down.kernel, across.kernel)
    if depth == down.stride == across.stride == 1 and all(map(factors, planes)):
        return Separable
    return (
        Fourier
        if spectrum_values(weights, sweep) <= _MOST_SPECTRA
        else choose_im2col(weights, across)
    )


def _is_tame(x: Tensor) -> bool:
    """The other ways would spread a NaN, or a huge value's rounding, over a whole tile."""
    if x.stored.dtype.kind != "f" and x.stored.itemsize <= 2:
        return True
    low, high = x.stored_range
    typical = np.abs(x.stored[:, ::7, ::7].astype(np.float64)).mean()
    return bool(isfinite(high - low) and max(-low, high) <= 256 * typical)
