"""Least squares on arrays of maps × positions, of which a mask `used` picks the values."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.convolution.sampling import LinearTerms
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.engine.maps import Array

FEWEST_VALUES = 24  # Fewer values of a map than this would fit anything.
# A direction of the features that is this weak, beside the strongest, is only rounding.
_WEAKEST_DIRECTION = 1e-5
# These keep the equations solvable when two features are equal, or when all are zero.
_RELATIVE_RIDGE = 1e-13
_ABSOLUTE_RIDGE = 1e-30
# The bounds at which ReLU, ReLU6, clipping to 0..1 and the narrow integer types cut values off.
_USUAL_CLIPPING_BOUNDS = (0, 1, 6, 255, -128, 127, -32768, 32767)
_LARGEST_UNSATURATED_SUM = 3  # Further out, a sigmoid or tanh is too flat to be undone.


class RecoveredSums(NamedTuple):
    """The sums before an activation. Where it has destroyed one, that is 0 and not known."""

    sums: Array
    is_known: Array


def undo_ending(values: Array, ending: Ending, *, may_be_clipped: bool) -> RecoveredSums:
    """Work back from observed values to their sums. What `abs` or wrapping drops stays lost."""
    name, arguments = ending.activation or ("none", ())
    if name == "leaky_relu" and (slope := arguments[0]):
        values = np.where(values < 0, values / slope, values)
    elif name in ("sigmoid", "tanh"):
        values = np.arctanh(values) if name == "tanh" else np.log(values / (1 - values))
        values = np.where(abs(values) < _LARGEST_UNSATURATED_SUM, values, np.nan)
    is_known = np.isfinite(values)
    if may_be_clipped:
        is_known &= ~np.isin(values, (*_USUAL_CLIPPING_BOUNDS, *arguments))
    if ending.rounding == "floor":  # It has taken half a step off, on average.
        values = values + 0.5
    return RecoveredSums(np.where(is_known, values, 0), is_known)


def centred(values: Array, used: Array) -> Array:
    """Subtract each map's mean. Values that are not used become 0."""
    kept = np.where(used, values, 0)
    means = kept.sum(axis=-1, keepdims=True) / used.sum(axis=-1)[:, None].clip(min=1)
    return np.asarray((kept - means) * used)


def deviation(values: Array, used: Array) -> float:
    """Return the standard deviation of the used values about their own maps' means."""
    return float(np.sqrt(np.square(centred(values, used)).sum() / max(used.sum(), 1)))


def solve(features: Array, target: Array) -> Array:
    """Find the factors of the columns of `features` that give `target` most nearly.

    Whatever the features cannot tell apart is left at 0.
    """
    factors, *_ = np.linalg.lstsq(features.T @ features, features.T @ target, _WEAKEST_DIRECTION**2)
    return np.asarray(factors)


def has_one_solution(features: Array) -> bool:
    """Tell whether `solve` can tell all of the factors apart."""
    rank = np.linalg.matrix_rank(features.T @ features, rtol=_WEAKEST_DIRECTION**2)
    return bool(rank == features.shape[1])


def fit_lines(x: Array, y: Array, used: Array) -> tuple[Array, Array]:
    """For each map, find the scale and shift that bring `x` nearest to `y`. Both are maps × 1."""
    centred_x = centred(x, used)
    count = used.sum(axis=-1, keepdims=True)
    variance = np.square(centred_x).sum(axis=-1, keepdims=True)
    covariance = (centred_x * np.where(used, y, 0)).sum(axis=-1, keepdims=True)
    scale = np.where(variance > 0, covariance / variance, 1)
    shift = np.where(used, y - scale * x, 0).sum(axis=-1, keepdims=True) / count.clip(min=1)
    return np.where(count > 0, scale, 0), shift


def unexplained_share(terms: LinearTerms, recovered: RecoveredSums) -> float | None:
    """Return the error that no channel order, gain, offset, scale or bias can remove.

    It is a share of the sums' deviation, or None if there are too few values to say.
    """
    used = recovered.is_known & terms.is_inside & terms.is_photo & terms.is_finite
    used &= (used.sum(axis=1) >= FEWEST_VALUES)[:, None]
    if not used.any():
        return None
    features = terms.of_pixels.reshape(-1, *recovered.sums.shape)
    target = centred(recovered.sums, used)
    to_explain = np.square(target).sum()
    if np.ptp(terms.of_ones[..., used.any(axis=0)], axis=-1).max() > 0:
        # Scrambled channels make a pattern of their means, which says nothing about the image.
        features = np.concatenate([features, terms.of_ones])
        to_explain = _squared_residual(terms.of_ones, target, used)
    # Each number that is fitted removes some error by chance alone, so that is allowed for.
    fitted_numbers = (len(features) + 1) * used.any(axis=1).sum()
    free_share = 1 - fitted_numbers / used.sum()
    return float(np.sqrt(_squared_residual(features, target, used) / to_explain / free_share))


def _squared_residual(features: Array, target: Array, used: Array) -> np.float64:
    """Fit each map on its own, and return the sum of the squares that are left."""
    by_map = centred(features, used).swapaxes(0, 1)  # Maps × features × positions.
    products = by_map @ by_map.swapaxes(1, 2)
    ridge = _RELATIVE_RIDGE * products.trace(axis1=1, axis2=2)[:, None, None] + _ABSOLUTE_RIDGE
    factors = np.linalg.solve(products + ridge * np.eye(len(features)), by_map @ target[..., None])
    return np.float64(np.square(target - (factors * by_map).sum(axis=1)).sum())
