"""How a dump's numbers were rounded, as far as the numbers themselves show it."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import counted

# With more digits than these, printing rounds no more than float32 does.
_MOST_DECIMALS = 6
_MOST_MANTISSA_DECIMALS = 5
_FLOAT32_ERROR = 1e-7  # A printed number moves by this share when it is stored as float32.
_BITS_THAT_BFLOAT16_DROPS = 0xFFFF


class Precision(NamedTuple):
    """A kind of rounding, with the largest error that it makes."""

    name: str = ""
    absolute: float = 0
    relative: float = 0

    def largest_errors(self, values: Array) -> Array:
        """Return the most that this rounding can have moved each value."""
        sizes = np.nan_to_num(np.abs(values), posinf=0)
        return np.asarray(self.absolute + self.relative * sizes)


def are_whole(values: Array) -> bool:
    return bool((values == values.round()).all())


def detect_precision(values: Array) -> Precision:
    """Find the coarsest rounding that could have given these finite values.

    >>> detect_precision(np.array([0.123, -4.567, 12.001])).name
    '3 decimals'
    """
    if are_whole(values):
        return Precision("integers")  # They must be equal, once a rounding is found.
    if not (values.astype(np.float32).view(np.uint32) & _BITS_THAT_BFLOAT16_DROPS).any():
        return Precision("bfloat16", relative=2**-8)
    if (values.astype(np.float16) == values).all():
        return Precision("float16", absolute=2**-25, relative=2**-11)
    return _printed_precision(values[values != 0])


def _printed_precision(values: Array) -> Precision:
    """Tell a fixed number of decimals (%.3f) from a fixed number of digits (%.4g)."""
    exponents = np.floor(np.log10(np.abs(values)))
    decimals = _count_decimals(values, _MOST_DECIMALS)
    mantissa_decimals = _count_decimals(values / 10**exponents, _MOST_MANTISSA_DECIMALS)
    # If both ways of printing are possible, the one with the larger steps says more.
    if mantissa_decimals is not None and (
        decimals is None or exponents.mean() - mantissa_decimals > -decimals
    ):
        name = counted(mantissa_decimals + 1, "significant digit")
        return Precision(name, relative=0.5 * 10.0**-mantissa_decimals)
    if decimals:
        return Precision(counted(decimals, "decimal"), absolute=0.5 * 10.0**-decimals)
    return Precision()


def _count_decimals(values: Array, most: int) -> int | None:
    for decimals in range(most + 1):
        if np.allclose(values.round(decimals), values, rtol=_FLOAT32_ERROR, atol=0):
            return decimals
    return None
