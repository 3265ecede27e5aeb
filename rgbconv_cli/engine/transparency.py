"""Convolving and pooling a transparent picture so that hidden colour does not show.

A fully transparent pixel still stores a colour, often black. A plain blur would smear that into
the visible pixels beside it. So each pixel counts only as much as it is opaque.

Opacity stays in the picture's own units, so that half of 255 is exactly 127.5.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.convolution import Convolution, Motion, convolution_maps
from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Sweep
from rgbconv_cli.planning.layers import Pool

# A window that holds less than this share of full opacity holds only rounding error.
INVISIBLE = 1e-5


def convolve_visible(
    x: Tensor,
    weights: Floats,
    bias: Floats | None,
    sweep: Motion,
    border: Border,
    *,
    is_precise: bool = False,
) -> Maps:
    """Filter each channel of a transparent picture by itself.

    A kernel with no negative weight blurs the opacity too. Under any other kernel, each output
    takes the opacity of the pixel in the middle of its window.
    """
    assert x.opacity
    if not isinstance(sweep, Sweep):
        from rgbconv_cli.engine.transposed_transparency import spread_visible

        return spread_visible(x, weights, bias, sweep)
    middle = weights[..., (sweep.rows.kernel - 1) // 2, (sweep.columns.kernel - 1) // 2]
    reads_neighbours = np.count_nonzero(weights) > np.count_nonzero(middle)
    maps: Maps
    if reads_neighbours:
        maps = WeightedByOpacity(x, weights, bias, sweep, border, is_precise)
    else:
        maps = Convolution(x, weights, bias, sweep, border)
    if reads_neighbours and weights.min() >= 0:
        blur = weights.sum(0, keepdims=True) / weights.sum()
        maps.opacity = _convolve_opacity(x.opacity, blur, sweep, border)
    else:
        identity = np.ones((1, 1, 1, 1), np.float32)
        middle_sweep = Sweep(*map(_middle_tap_only, sweep))
        maps.opacity = _convolve_opacity(x.opacity, identity, middle_sweep, border)
    return maps


def pool_visible(x: Maps, layer: Pool, sweep: Sweep) -> Maps:
    """Pool the visible pixels of a transparent picture, and pool its opacity too."""
    assert x.opacity
    opacity = Pooled(x.opacity, replace(layer, count_include_pad=False), sweep)
    if layer.kind == "max":
        pooled = Pooled(Blended(x, x.opacity, _lowest_where_hidden), layer, sweep)
        return Blended(pooled, opacity, _zero_where_hidden)
    pooled = Pooled(Blended(x, x.opacity, _multiply), layer, sweep)
    return Blended(pooled, opacity, _divide)


def least_opacity(terms: list[Maps]) -> Maps | None:
    """Find the opacity of a sum, which can be seen only where all of its terms can."""
    least = terms[0].opacity
    for term in terms[1:]:
        if least and term.opacity:
            least = Blended(least, term.opacity, _minimum)
    return least


class Blended(Derived):
    """A result whose values `blend` has changed according to an opacity. It has that opacity."""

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


def _lowest_where_hidden(values: Floats, opacity: Floats) -> None:
    np.copyto(values, -np.inf, where=opacity <= 0)


def _zero_where_hidden(values: Floats, opacity: Floats) -> None:
    np.copyto(values, 0, where=opacity <= 0)


def _minimum(values: Floats, opacity: Floats) -> None:
    np.minimum(values, opacity, out=values)


def _middle_tap_only(axis: Axis) -> Axis:
    """Shrink a window to its middle tap. The padding shrinks with it, and may become negative."""
    pixels_before = (axis.kernel - 1) // 2 * axis.dilation
    pixels_after = axis.span - 1 - pixels_before
    return axis._replace(
        kernel=1, before=axis.before - pixels_before, after=axis.after - pixels_after
    )


def _convolve_opacity(
    opacity: Tensor, weights: Floats, sweep: Motion, border: Border, is_precise: bool = False
) -> Maps:
    """Convolve an opacity. Zero padding is black, and as opaque as the pixel beside it."""
    if border == "zeros":
        border = "replicate"
    return convolution_maps(opacity, weights, None, sweep, border, is_precise=is_precise)


class _WindowSums(NamedTuple):
    """Two weighted sums over each window."""

    colour: Maps  # The sum of weight × opacity × colour.
    opacity: Maps  # The sum of weight × opacity.


class WeightedByOpacity(Derived):
    """A convolution in which a pixel differs from its window's mean only as far as it is visible.

    With weights w, colours c and opacities a, this is Σ w·(m + (c - m)·a/ā). Here ā is the window's
    mean opacity and m its mean visible colour, both weighted by |w|.

    Where the opacity is even, that is the plain Σ w·c. For a blur, it is the usual premultiplied
    blur. Unlike that, it also works for kernels whose weights add up to zero.
    """

    def __init__(
        self,
        x: Tensor,
        weights: Floats,
        bias: Floats | None,
        sweep: Motion,
        border: Border,
        is_precise: bool,
    ) -> None:
        opacity = x.opacity
        assert opacity

        def premultiply(block: Array) -> Array:
            return np.asarray(np.multiply(x.convert(block), block[-1], dtype=np.float32))

        premultiplied = Tensor(x.stored, (premultiply,), x.scale)
        # If all channels have the same kernel, the opacity needs to be convolved only once.
        self.has_one_kernel = bool((weights == weights[0]).all())

        def window_sums(kernels: Floats) -> _WindowSums:
            opacity_kernels = kernels[:1] if self.has_one_kernel else kernels
            return _WindowSums(
                convolution_maps(
                    premultiplied, kernels, None, sweep, border, is_precise=is_precise
                ),
                _convolve_opacity(opacity, opacity_kernels, sweep, border, is_precise),
            )

        self.absolute_sums = window_sums(np.abs(weights))
        self.signed_sums = window_sums(weights) if weights.min() < 0 else None
        self.kernel_sums = weights.sum((2, 3))[:, None]
        self.absolute_kernel_sums = np.abs(weights).sum((2, 3))[:, None]
        self.bias = bias
        self.opaque = opacity.peak or 1
        super().__init__(self.absolute_sums.colour)

    def weight_sums(self, piece: Piece) -> tuple[Floats, Floats]:
        """Sum the weights that meet in each output of a piece, and also their absolute values."""
        channels = as_slice(piece.maps)
        return self.kernel_sums[channels], self.absolute_kernel_sums[channels]

    def fill(self, piece: Piece, out: Floats) -> None:
        channels = as_slice(piece.maps)
        weight_sum, absolute_weight_sum = self.weight_sums(piece)
        opacity_piece = Piece(range(1), piece.rows) if self.has_one_kernel else piece

        visible = self.absolute_sums.opacity.read(opacity_piece)
        mean_colour = self.absolute_sums.colour.read(piece) / visible
        np.multiply(mean_colour, weight_sum, out=out)
        # Without negative weights, the differences from the mean add up to zero.
        if self.signed_sums:
            colour = self.signed_sums.colour.read(piece)
            opacity = self.signed_sums.opacity.read(opacity_piece)
            out += (colour - mean_colour * opacity) * (absolute_weight_sum / visible)
        np.copyto(out, 0, where=visible <= INVISIBLE * self.opaque * absolute_weight_sum)
        if self.bias is not None:
            out += self.bias[channels, None, None]

    def noise(self) -> Array:
        return self.source.noise() / self.opaque

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece) / self.opaque


class WithGaps(Derived):
    """A result that is transparent where it is NaN, as it is around a no-data cell."""

    def __init__(self, source: Maps, opaque: float, in_any_map: bool) -> None:
        """`opaque` is full opacity. Without `in_any_map`, only the first map is searched."""
        super().__init__(source)
        self.opacity = _WhereDefined(source, opaque, source.shape[0] if in_any_map else 1)

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)


class _WhereDefined(Derived):
    """A result's opacity, set to 0 wherever one of its first `map_count` maps is NaN."""

    def __init__(self, source: Maps, opaque: float, map_count: int) -> None:
        super().__init__(source)
        self.shape = (1, *source.shape[1:])
        self.opacity = None
        self.opaque = opaque
        self.searched_maps = range(map_count)

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.source.opacity.read(piece) if self.source.opacity else self.opaque
        values = self.source.read(Piece(self.searched_maps, piece.rows))
        out[0, np.isnan(values).any(0)] = 0

    def noise(self) -> Array:
        return np.zeros(1)

    def strengths(self) -> Array:
        return np.ones(1)

    def rounding(self, piece: Piece) -> Array:
        return Maps.rounding(self, piece)
