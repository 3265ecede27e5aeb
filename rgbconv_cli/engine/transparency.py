"""Convolving and pooling a transparent picture so that hidden colour has no say.

Opacity stays in the picture's own units, so that half of 255 is exactly 127.5.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Sweep
from rgbconv_cli.planning.layers import Pool

_INVISIBLE = 1e-5  # As a share of full opacity.


def convolve_visible(
    x: Tensor, weights: Floats, bias: Floats | None, sweep: Sweep, border: Border
) -> Maps:
    """A filter for each channel. One with no negative weight blurs the opacity too."""
    assert x.opacity
    middle = weights[..., (sweep.rows.kernel - 1) // 2, (sweep.columns.kernel - 1) // 2]
    reads_neighbours = np.count_nonzero(weights) > np.count_nonzero(middle)
    method = _WeightedByOpacity if reads_neighbours else Convolution
    maps = method(x, weights, bias, sweep, border)
    if reads_neighbours and weights.min() >= 0:
        blur = weights.sum(0, keepdims=True) / weights.sum()
        maps.opacity = _of_opacity(x.opacity, blur, sweep, border)
    else:
        one = np.ones((1, 1, 1, 1), np.float32)
        maps.opacity = _of_opacity(x.opacity, one, Sweep(*map(_middle_tap, sweep)), border)
    return maps


def pool_visible(x: Maps, layer: Pool, sweep: Sweep) -> Maps:
    assert x.opacity
    opacity = Pooled(x.opacity, replace(layer, count_include_pad=False), sweep)
    before, after = (_hide, _clear) if layer.kind == "max" else (_multiply, _divide)
    pooled = Pooled(Blended(x, x.opacity, before), layer, sweep)
    return Blended(pooled, opacity, after)


def least_opacity(terms: list[Maps]) -> Maps | None:
    """A sum can be seen where all of its terms can."""
    least = terms[0].opacity
    for term in terms[1:]:
        if least and term.opacity:
            least = Blended(least, term.opacity, _lower)
    return least


class Blended(Derived):
    """A result changed in place according to an opacity, which it then carries."""

    def __init__(
        self, source: Maps, opacity: Maps, blend: Callable[[Floats, Floats], object]
    ) -> None:
        super().__init__(source)
        self.opacity: Maps = opacity
        self.blend = blend

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        self.blend(out, self.opacity.read(Piece(range(1), piece.rows)))


def _multiply(values: Floats, opacity: Floats) -> None:
    values *= opacity


def _divide(values: Floats, opacity: Floats) -> None:
    np.divide(values, opacity, out=values, where=opacity > 0)


def _hide(values: Floats, opacity: Floats) -> None:
    np.copyto(values, -np.inf, where=opacity <= 0)


def _clear(values: Floats, opacity: Floats) -> None:
    np.copyto(values, 0, where=opacity <= 0)


def _lower(values: Floats, opacity: Floats) -> None:
    np.minimum(values, opacity, out=values)


def _middle_tap(axis: Axis) -> Axis:
    return axis._replace(kernel=1, before=-axis.taps(0)[(axis.kernel - 1) // 2])


def _of_opacity(opacity: Tensor, weights: Floats, sweep: Sweep, border: Border) -> Convolution:
    """Zero padding is black, and as opaque as the pixel beside it."""
    return Convolution(opacity, weights, None, sweep, "replicate" if border == "zeros" else border)


class _WeightedByOpacity(Derived):
    """Σ w·(m + (c - m)·a/ā), where ā and m are the window's mean opacity and visible colour.

    The means are weighted by |w|. With even opacity this is the plain Σ w·c, and for a blur it
    is the usual premultiplied one; unlike that, it also holds for kernels that sum to zero.
    """

    def __init__(
        self, x: Tensor, weights: Floats, bias: Floats | None, sweep: Sweep, border: Border
    ) -> None:
        opacity = x.opacity
        assert opacity

        def premultiply(block: Array) -> Array:
            return np.asarray(np.multiply(x.convert(block), block[-1], dtype=np.float32))

        colour = Tensor(x.stored, (premultiply,), x.scale)
        self.is_alike = bool((weights == weights[0]).all())

        def sums(slices: Floats) -> tuple[Maps, Maps]:
            return (
                Convolution(colour, slices, None, sweep, border),
                _of_opacity(opacity, slices[:1] if self.is_alike else slices, sweep, border),
            )

        self.unsigned = sums(np.abs(weights))
        self.signed = sums(weights) if weights.min() < 0 else None
        self.total, self.size = weights.sum((2, 3))[:, None], np.abs(weights).sum((2, 3))[:, None]
        self.bias, self.opaque = bias, opacity.peak or 1
        super().__init__(self.unsigned[0])

    def fill(self, piece: Piece, out: Floats) -> None:
        total, size = self.total[as_slice(piece.maps)], self.size[as_slice(piece.maps)]
        of_opacity = Piece(range(1), piece.rows) if self.is_alike else piece
        seen = self.unsigned[1].read(of_opacity)
        mean = self.unsigned[0].read(piece) / seen
        np.multiply(mean, total, out=out)
        if self.signed:
            colour, opacity = self.signed[0].read(piece), self.signed[1].read(of_opacity)
            out += (colour - mean * opacity) * (size / seen)
        np.copyto(out, 0, where=seen <= _INVISIBLE * self.opaque * size)
        if self.bias is not None:
            out += self.bias[as_slice(piece.maps), None, None]

    def noise(self) -> Array:
        return self.source.noise() / self.opaque

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece) / self.opaque


class WithGaps(Derived):
    """A result that is transparent where it is NaN, as it is around a no-data cell."""

    def __init__(self, source: Maps, opaque: float, in_any_map: bool) -> None:
        """Without `in_any_map`, the first map stands for all."""
        super().__init__(source)
        self.opacity = _WhereDefined(source, opaque, source.shape[0] if in_any_map else 1)

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)


class _WhereDefined(Derived):
    def __init__(self, source: Maps, opaque: float, maps: int) -> None:
        super().__init__(source)
        self.shape, self.opacity = (1, *source.shape[1:]), None
        self.opaque, self.maps = opaque, range(maps)

    def fill(self, piece: Piece, out: Floats) -> None:
        own = self.source.opacity
        out[...] = own.read(piece) if own else self.opaque
        out[0, np.isnan(self.source.read(Piece(self.maps, piece.rows))).any(0)] = 0

    def noise(self) -> Array:
        return np.zeros(1)

    def strengths(self) -> Array:
        return np.ones(1)

    def rounding(self, piece: Piece) -> Array:
        return Maps.rounding(self, piece)
