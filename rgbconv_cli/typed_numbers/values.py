"""The result of reading typed numbers, and the arithmetic on its factor."""

import sys
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgbconv_cli.errors import UsageError
from rgbconv_cli.words import counted, format_shape

Doubles = NDArray[np.float64]

# An exact fraction can grow without end, as 1e999999999 does. These bounds keep it quick to
# compute, and still allow each float64.
_FACTOR_BITS = 1200
_FACTOR_CHARACTERS = 100
_EXPONENT_DIGITS = 3


class TypedNumbers(NamedTuple):
    """The numbers of a text. What the text means is `values` times `factor`."""

    # A single number has no axes, and a single row has one. NaN and infinity may occur.
    values: Doubles
    factor: Fraction = Fraction(1)
    # False if only the layout suggests the shape, as for a plain list of nine numbers.
    has_stated_shape: bool = True

    def multiplied(self) -> Doubles:
        """Return the values with the factor multiplied in."""
        with np.errstate(all="ignore"):
            return np.asarray(self.values * float(self.factor))

    def times(self, factor: Fraction) -> "TypedNumbers":
        """Return the same values with a further factor."""
        return self._replace(factor=bounded(self.factor * factor))


def exact_number(spelling: str) -> Fraction:
    """Read a decimal number without rounding it.

    >>> exact_number("1.0e-03")
    Fraction(1, 1000)
    """
    exponent = spelling.lower().partition("e")[2].lstrip("+-0")
    if len(spelling) > _FACTOR_CHARACTERS or len(exponent) > _EXPONENT_DIGITS:
        raise UsageError("a number is too long, too large or too small")
    try:
        return bounded(Fraction(spelling))
    except ValueError:
        raise UsageError(f"{spelling} is not a finite number") from None


def bounded(number: Fraction) -> Fraction:
    """Return the number, or refuse it if it has too many digits or is too large for a float."""
    if number.denominator.bit_length() > _FACTOR_BITS or abs(number) > sys.float_info.max:
        raise UsageError("a number is too long, too large or too small")
    return number


def reciprocal(divisor: Fraction) -> Fraction:
    """Return 1 / divisor, or refuse a divisor of 0."""
    if divisor == 0:
        raise UsageError("cannot divide by 0")
    return 1 / divisor


def stack(parts: list[TypedNumbers]) -> TypedNumbers:
    """Join rows into a matrix, or matrices into a volume. A factor that all share stays apart."""
    first_shape = parts[0].values.shape
    kind = {0: "entry", 1: "row"}.get(len(first_shape), "block")
    for index, part in enumerate(parts, start=1):
        if part.values.shape != first_shape:
            raise UsageError(
                f"{kind} {index} has {_describe_shape(part.values.shape)}, "
                f"but {kind} 1 has {_describe_shape(first_shape)}",
                "Make them equally long. Write decimals as 0.5, not as 0,5.",
            )
    factor = parts[0].factor
    if all(part.factor == factor for part in parts):
        return TypedNumbers(np.array([part.values for part in parts]), factor)
    return TypedNumbers(np.array([part.multiplied() for part in parts]))


def reshape(numbers: TypedNumbers, shape: tuple[int, ...]) -> TypedNumbers:
    """Give the numbers a shape that the text states. One of its sizes may be -1, as in NumPy."""
    try:
        return TypedNumbers(numbers.values.reshape(shape), numbers.factor)
    except (ValueError, OverflowError):
        count = counted(numbers.values.size, "number")
        raise UsageError(f"{format_shape(shape)} is not the size of {count}") from None


def _describe_shape(shape: tuple[int, ...]) -> str:
    if not shape:
        return "no brackets"
    return counted(shape[0], "number") if len(shape) == 1 else f"{format_shape(shape)} numbers"
