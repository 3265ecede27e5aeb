"""The ways to round to a whole number, and to fit one into an integer type.

Integer results and the activations `uint8` and `uint8_floor` all round here.
"""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array

# The activations that give bytes, with the way in which each one rounds.
BYTE_ROUNDINGS = {"uint8": "even", "uint8_floor": "floor"}


def divide(numerators: Array, denominator: int, rounding: str) -> Array:
    """Divide whole numbers by a positive one, and round the quotients, without any error.

    The type of `numerators` must have room for the denominator to be added to each.

    >>> for rounding in ("even", "half-up", "half-away", "floor", "trunc"):
    ...     print(rounding, divide(np.array([-5, -3, 3, 5]), 2, rounding))
    even [-2 -2  2  2]
    half-up [-2 -1  2  3]
    half-away [-3 -2  2  3]
    floor [-3 -2  1  2]
    trunc [-2 -1  1  2]
    """
    if denominator == 1:
        return numerators
    if rounding == "floor":
        return numerators // denominator
    # Division rounds down. Every other rule first adds something to the numerators.
    if rounding == "trunc":
        moved = (numerators < 0).astype(numerators.dtype)
        moved *= denominator - 1
        moved += numerators
    elif rounding == "half-up" or denominator % 2:  # An odd denominator never gives a half.
        moved = numerators + denominator // 2
    elif rounding == "half-away":
        moved = numerators + denominator // 2
        moved -= numerators < 0
    else:  # A half goes up only if the number below it is odd.
        moved = numerators // denominator
        moved &= 1
        moved += numerators
        moved += denominator // 2 - 1
    moved //= denominator
    return moved


def round_floats(values: Array, rounding: str) -> Array:
    """Round floats to whole numbers, which stay floats.

    >>> round_floats(np.array([-2.5, -0.4, 0.5, 2.5]), "half-away") + 0
    array([-3.,  0.,  1.,  3.])
    """
    if rounding == "floor":
        return np.asarray(np.floor(values))
    if rounding == "trunc":
        return np.asarray(np.trunc(values))
    nearest = np.rint(values)
    if rounding == "even":
        return np.asarray(nearest)
    # Adding 0.5 to every value would itself round, so only the halves are moved.
    is_half = np.abs(values - nearest) == 0.5
    step = 0.5 if rounding == "half-up" else np.copysign(0.5, values)
    return np.where(is_half, values + step, nearest)


def round_to_bytes(values: Array, activation_name: str) -> None:
    """Apply `uint8` or `uint8_floor` to floats, in place."""
    round_floats(values, BYTE_ROUNDINGS[activation_name]).clip(0, 255, out=values)


def move_onto_halves(values: Array, tolerance: Array | float) -> None:
    """Move the floats that lie this near to a whole number or a half onto it, in place."""
    nearest_halves = np.rint(2 * values) / 2
    np.copyto(values, nearest_halves, where=np.abs(values - nearest_halves) <= tolerance)


class Fitted(NamedTuple):
    """Values in an integer type, and how many of them did not fit it."""

    values: Array
    overflowed: int


def fit(whole_numbers: Array, dtype: str, overflow: str) -> Fitted:
    """Put whole numbers of any type into an integer type. `overflow` is saturate or wrap.

    >>> fit(np.array([-1, 7, 300]), "uint8", "saturate")
    Fitted(values=array([  0,   7, 255], dtype=uint8), overflowed=2)
    >>> fit(np.array([-1, 7, 300]), "uint8", "wrap")
    Fitted(values=array([255,   7,  44], dtype=uint8), overflowed=2)
    """
    limits = np.iinfo(dtype)
    low, high = int(whole_numbers.min()), int(whole_numbers.max())
    if limits.min <= low and high <= limits.max:
        return Fitted(whole_numbers.astype(dtype, copy=False), 0)
    if whole_numbers.dtype.kind == "f":  # A float cannot hold the limits of a wide type.
        whole_numbers = _as_integers(whole_numbers, max(-low, high))
    saturated = whole_numbers.clip(limits.min, limits.max)
    overflowed = int(np.count_nonzero(saturated != whole_numbers))
    if overflow == "saturate":
        return Fitted(saturated.astype(dtype), overflowed)
    if whole_numbers.dtype == object:
        whole_numbers = (whole_numbers % 2**64).astype(np.uint64)
    return Fitted(whole_numbers.astype(dtype), overflowed)  # This keeps the lowest bits.


def integer_type(largest: int) -> type:
    """Choose the fastest type for whole numbers up to this size. `object` is Python's own int."""
    if largest < 2**31:
        return np.int32
    return np.int64 if largest < 2**63 else object


def signed_bits(low: int, high: int) -> int:
    """Count the bits that two's complement needs for all numbers from `low` to `high`.

    >>> signed_bits(-128, 127), signed_bits(0, 128)
    (8, 9)
    """
    return max(max(high, 0).bit_length(), max(-low - 1, 0).bit_length()) + 1


def _as_integers(whole_floats: Array, largest: int) -> Array:
    if integer_type(largest) is object:
        return np.asarray(np.frompyfunc(int, 1, 1)(whole_floats))
    return whole_floats.astype(integer_type(largest))
