"""Convolution whose sums are about to be rounded to whole numbers.

Float32 cannot hold 1/9. So nine white pixels times 1/9 may add up to 254.99998, and rounding down
would give 254. Here the kernel is written as whole numbers over a denominator, as an integer
program would have it. Sums of whole numbers are exact, and they are divided only once, at the end.
"""

from functools import lru_cache

import numpy as np

from rgbconv_cli.engine.convolution import Motion, convolution_maps
from rgbconv_cli.engine.maps import ROUNDING, Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.pad_value import with_pad_value
from rgbconv_cli.engine.rounding import move_onto_halves
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border

# With a larger denominator, the sums of 8-bit pixels would pass 2**24. Float32 does not hold every
# whole number beyond that.
_LARGEST_DENOMINATOR = 1 << 16
# A weight counts as a fraction if it is within this share of it: the last digit of a float32.
_WEIGHT_ERROR = float(np.finfo(np.float32).eps)
# A sum is never moved further than this, in the units of the result. One very large pixel would
# otherwise widen the tolerance for the whole image.
_LARGEST_CORRECTION = 1e-3
# The rounding error of a short sum whose terms add up to no more than 255.
_ERROR_OF_A_BYTE = ROUNDING * 255


def convolve_exactly(
    x: Tensor, weights: Floats, bias: Floats | None, sweep: Motion, border: Border, pad_value: float
) -> Maps:
    """Convolve so that a sum that is truly a whole number, or a half, comes out as exactly that.

    For weights that are no fractions, such as a Gaussian's, this holds to within rounding error.
    """
    scaled_weights = weights * np.float64(x.scale)
    denominator = common_denominator(scaled_weights)
    if denominator:
        numerators = np.rint(scaled_weights * denominator).astype(np.float32)
    else:
        denominator = 1
        numerators = scaled_weights.astype(np.float32)

    unscaled = Tensor(x.stored, x.conversions, has_opacity=x.opacity is not None)
    if unscaled.opacity:
        from rgbconv_cli.engine.transparency import convolve_visible

        sums = convolve_visible(unscaled, numerators, None, sweep, border, is_precise=True)
    else:
        sums = convolution_maps(unscaled, numerators, None, sweep, border, is_precise=True)
    sums = with_pad_value(sums, numerators, sweep, pad_value / x.scale)
    largest_errors = sums.noise() / denominator
    if bias is not None:
        largest_errors += ROUNDING * np.abs(bias)
    return _Quotients(sums, denominator, bias, np.minimum(largest_errors, _LARGEST_CORRECTION))


def without_rounding_error(maps: Maps) -> Maps:
    """Move values that are a hair away from a whole number, or from a half, onto it.

    This is for a layer that adds up fractions, such as an average pool after a blur.
    """
    return _Quotients(maps, 1, None, tolerance=np.full(maps.shape[0], _ERROR_OF_A_BYTE))


def common_denominator(weights: Array) -> int | None:
    """Find the smallest number that turns every weight into a whole number, if there is one.

    >>> common_denominator(np.float32([1 / 9, -2 / 3, 1 / 2]))
    18
    """
    return _common_denominator(np.unique(np.abs(weights)).astype(np.float64).tobytes())


@lru_cache(maxsize=4)
def _common_denominator(weight_bytes: bytes) -> int | None:
    weights = np.frombuffer(weight_bytes)
    candidates = np.arange(1, _LARGEST_DENOMINATOR + 1)
    while len(candidates):
        misfits = weights[~_is_nearly_whole(weights * candidates[0])]
        if not len(misfits):
            return int(candidates[0])
        candidates = candidates[_is_nearly_whole(misfits[0] * candidates)]
    return None


def _is_nearly_whole(numbers: Array) -> Array:
    return np.asarray(np.abs(numbers - np.rint(numbers)) <= _WEIGHT_ERROR * numbers)


class _Quotients(Derived):
    """Sums divided by their denominator, plus a bias, with the rounding error taken out."""

    def __init__(self, sums: Maps, denominator: int, bias: Floats | None, tolerance: Array) -> None:
        """`tolerance` tells how far a value of each map may be moved."""
        super().__init__(sums)
        self.denominator = denominator
        self.bias = np.zeros(sums.shape[0]) if bias is None else bias.astype(np.float64)
        self.tolerance = tolerance * denominator

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        for index, plane in zip(piece.maps, out, strict=True):
            numerators = plane + self.bias[index] * self.denominator  # This is float64.
            move_onto_halves(numerators, self.tolerance[index])
            np.divide(numerators, self.denominator, out=plane, casting="same_kind")

    def noise(self) -> Array:
        return self.source.noise() / self.denominator + ROUNDING * np.abs(self.bias)

    def rounding(self, piece: Piece) -> Array:
        bias = self.bias[as_slice(piece.maps), None, None]
        return self.source.rounding(piece) / self.denominator + ROUNDING * np.abs(bias)
