"""A conv layer's numbers as the user meant them: weights, and factors that are fractions."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.kernels.building import ZERO_SUM_TOLERANCE
from rgbconv_cli.options.kinds import WrittenNumber
from rgbconv_cli.planning.layers import Conv, Layer, WrittenWeights

# A float is taken for a fraction only if the denominator is no larger than this. With larger
# denominators, every float would be near to some fraction.
_LARGEST_GUESSED_DENOMINATOR = {"float32": 4096, "float64": 1_000_000}
# A float64 with no more bits than this is meant as it is, such as a multiplier over 2**31.
_MOST_BITS_OF_A_MULTIPLIER = 40
# Weights that are not whole often have up to four decimals, or are divided by a power of two.
_USUAL_DENOMINATORS = (10**4, 2**16)
# With larger numerators, any float32 would pass for such a fraction.
_LARGEST_NUMERATOR = 2**20


class Filters(NamedTuple):
    """One filter for each map. A map is its factor × the sum of products + its bias."""

    weights: Array  # Float64: maps × channels in a group × height × width.
    factors: list[Fraction]
    biases: list[Fraction]

    @property
    def are_whole(self) -> bool:
        return is_whole(self.weights)


def filters_of(conv: Conv, maps: int) -> Filters:
    """List a layer's filters as they meet the image, flipped if the layer asks for that."""
    assert conv.weights is not None
    weights, factors = split_off_factors(conv.written or WrittenWeights(conv.weights))
    if conv.flip:
        weights = weights[..., ::-1, ::-1]
    if len(weights) != maps:  # One filter serves every channel.
        weights = weights.repeat(maps, axis=0)
    biases = [as_fraction(bias) for bias in conv.bias or (0,)]
    return Filters(weights, _for_each_map(factors, maps), _for_each_map(biases, maps))


def fractions_in(layers: Iterable[Layer]) -> list[Fraction]:
    """List the scales and biases of conv layers, in which two equal floats may still differ."""
    numbers: list[float] = []
    for layer in layers:
        if isinstance(layer, Conv):
            numbers += layer.bias or ()
            if layer.written:
                numbers += [layer.written.scale, *layer.written.extra_scales]
    return [as_fraction(number) for number in numbers if isinstance(number, WrittenNumber)]


def is_written_with_a_factor(conv: Conv) -> bool:
    """False for plain decimals such as 0.299, whose whole numbers the user has never seen."""
    assert conv.weights is not None
    written = conv.written or WrittenWeights(conv.weights)
    return written.scale != 1 or is_whole(written.bank) or _have_one_size(written.bank)


def split_off_factors(written: WrittenWeights) -> tuple[Array, list[Fraction]]:
    """Return the weights without their factors, and the whole factor of each filter."""
    weights, unit = _in_whole_units(written.bank)
    scale = unit * as_fraction(written.scale)
    factors = [scale] * len(weights)
    if written.is_normalized:
        factors = [_normalizing_factor(taps) or scale for taps in weights]
    extras = _for_each_map(list(map(as_fraction, written.extra_scales)), len(weights))
    return weights, [factor * extra for factor, extra in zip(factors, extras, strict=True)]


def as_fraction(number: float) -> Fraction:
    """Find the fraction that a number stands for.

    >>> [str(as_fraction(number)) for number in (1 / 9, 0.1, 3 / 2**40, 1e-7)]
    ['1/9', '1/10', '3/1099511627776', '1/10000000']
    """
    if isinstance(number, WrittenNumber):
        return _read_fraction(number.written)
    binary = Fraction(float(number))
    float_type = np.float32 if isinstance(number, np.float32) else np.float64
    simple = binary.limit_denominator(_LARGEST_GUESSED_DENOMINATOR[float_type.__name__])
    if float_type(simple) == number:
        return simple
    if binary.numerator.bit_length() <= _MOST_BITS_OF_A_MULTIPLIER:
        return binary
    return Fraction(repr(float(number)))


def is_whole(values: Array) -> bool:
    """Tell whether all values are whole numbers. NaN and infinity are not."""
    if values.dtype.kind != "f":
        return True
    return bool(np.isfinite(values).all() and (values == np.rint(values)).all())


def _in_whole_units(bank: Array) -> tuple[Array, Fraction]:
    """Write weights as whole numbers of one unit, such as 1/9 or 1/1000, if they plainly are."""
    weights = bank.astype(np.float64)
    if is_whole(weights):
        return weights, Fraction(1)
    if _have_one_size(bank):
        return np.sign(weights), as_fraction(np.abs(bank).max())
    for denominator in _USUAL_DENOMINATORS:
        numerators = np.rint(weights * denominator)
        is_small = np.abs(numerators).max() < _LARGEST_NUMERATOR
        if is_small and ((numerators / denominator).astype(bank.dtype) == bank).all():
            divisor = int(np.gcd.reduce(numerators.astype(np.int64), None, initial=denominator))
            return numerators / divisor, Fraction(divisor, denominator)
    return weights, Fraction(1)


def _have_one_size(bank: Array) -> bool:
    """True for weights such as those of box:3 or disk:2, which are all one size or 0."""
    sizes = np.abs(bank)
    return bool(np.isin(sizes, (0, sizes.max())).all())


def _read_fraction(text: str) -> Fraction:
    from rgbconv_cli.typed_numbers.values import exact_number  # Only typed numbers need it.

    numerator, _, denominator = text.replace("−", "-").partition("/")
    return exact_number(numerator.strip()) / exact_number(denominator.strip() or "1")


def _normalizing_factor(taps: Array) -> Fraction | None:
    """Return 1 / the sum of a filter's weights, unless they add up to 0."""
    if abs(taps.sum()) <= ZERO_SUM_TOLERANCE * np.abs(taps).sum():
        return None
    if is_whole(taps):
        return Fraction(1, sum(map(int, taps.ravel().tolist())))
    return 1 / Fraction(taps.sum())


def _for_each_map(numbers: list[Fraction], maps: int) -> list[Fraction]:
    """Repeat a single number for every map."""
    return numbers * maps if len(numbers) == 1 else numbers
