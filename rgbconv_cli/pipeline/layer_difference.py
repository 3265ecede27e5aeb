"""How far two results of the same layer are apart. `compare` and `diagnose` both report this."""

from math import isfinite, log10, sqrt
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array


class Difference(NamedTuple):
    """Measures of a difference. Each is None where it has no finite value."""

    max_abs_diff: float | None
    cosine: float | None  # Of the angle between the two results, as long vectors.
    sqnr_db: float | None  # The signal over the noise, in decibels. Equal results have no noise.
    error: float | None  # The length of the difference over the length of the reference.


def measure_difference(reference: Array, other: Array) -> Difference:
    """Compare two arrays of one shape. A NaN or an infinity that both have is left out.

    >>> measure_difference(np.array([3.0, 4.0]), np.array([3.0, 4.5])).sqnr_db
    20.0
    """
    first = reference.astype(np.float64).ravel()
    second = other.astype(np.float64).ravel()
    is_finite = np.isfinite(first) & np.isfinite(second)
    if not is_finite.all():
        if not np.array_equal(first[~is_finite], second[~is_finite], equal_nan=True):
            return Difference(None, None, None, None)
        first, second = first[is_finite], second[is_finite]
    gaps = first - second
    if not gaps.any():
        return Difference(max_abs_diff=0.0, cosine=1.0, sqnr_db=None, error=0.0)
    signal, other_signal, noise = (sqrt(values @ values) for values in (first, second, gaps))
    lengths = signal * other_signal
    has_ratio = signal > 0 and noise > 0 and isfinite(signal / noise)
    return Difference(
        max_abs_diff=float(np.abs(gaps).max()),
        cosine=float(np.clip(first @ second / lengths, -1, 1)) if lengths else None,
        sqnr_db=20 * log10(signal / noise) if has_ratio else None,
        error=noise / signal if has_ratio else None,
    )
