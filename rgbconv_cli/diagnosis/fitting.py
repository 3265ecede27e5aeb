"""Solving for what is continuous: a convolution is linear in the gain and offset of each colour."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis import scalings
from rgbconv_cli.diagnosis.patches import Terms
from rgbconv_cli.diagnosis.scalings import Scaling
from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.planning.layers import Activation

_TELLING = 1e-5  # A weaker direction, beside the strongest, is only rounding.
ENOUGH = 24  # Fewer values of a map than this would fit anything.
# Stands for numbers that are worked out later, from the whole result.
PER_MAP = Suspect(flags={}, cost=3.2)
# The same for all maps. Where a mean and std of the port's own would do as well, this says less.
ALL_MAPS = Suspect(flags={}, cost=2.3)


class Known(NamedTuple):
    """All that may be tried by name."""

    how: Preparation
    orders: Sequence[Suspect]  # For the terms' RGB and BGR.
    scalings: Sequence[Suspect]
    transforms: Array  # For each scaling: the channels' gains, then their offsets.
    biases: Sequence[Suspect]
    is_colour: bool
    has_weights: bool


class Fitted(NamedTuple):
    order: Suspect
    scaling: Suspect
    result: Suspect  # The bias left out, or PER_MAP.
    error: float
    doubt: str = ""
    is_solved: bool = False


def undone(values: Array, ending: Activation | None, *, may_clip: bool) -> tuple[Array, Array]:
    """The sums behind the values, and which of them an activation has left to be told."""
    name, arguments = ending or ("", ())
    if name == "leaky_relu" and arguments[0]:
        values = np.where(values < 0, values / arguments[0], values)
    elif name in ("sigmoid", "tanh"):
        values = np.arctanh(values) if name == "tanh" else np.log(values / (1 - values))
        values = np.where(abs(values) < 3, values, np.nan)  # Further out, rounding is all there is.
    is_told = np.isfinite(values)
    if may_clip:
        is_told &= ~np.isin(values, (0, 1, 6, 255, *arguments))
    if name == "uint8_floor":  # It has taken half a step off, on average.
        values = values + 0.5
    return np.where(is_told, values, 0), is_told


def centred(values: Array, used: Array) -> Array:
    """Less each map's mean, and 0 where they are not used."""
    kept = np.where(used, values, 0)
    return np.asarray((kept - kept.sum(-1, keepdims=True) / used.sum(-1)[:, None].clip(1)) * used)


def spread_of(values: Array, used: Array) -> float:
    return float(np.sqrt(np.square(centred(values, used)).sum() / max(used.sum(), 1)))


def loosest_error(terms: Terms, target: Array, is_told: Array) -> float | None:
    """What no colour transform, scale or bias explains; None if there are too few values to say."""
    used = is_told & terms.is_inside & terms.is_photo & np.isfinite(terms.pixels).all((0, 1))
    used &= (used.sum(1) >= ENOUGH)[:, None]
    if not used.any():
        return None
    features, y = terms.pixels.reshape(-1, *target.shape), centred(target, used)
    to_explain = np.square(y).sum()
    if np.ptp(terms.ones[..., used.any(0)], axis=-1).max() > 0:
        # Scrambled channels make a pattern of their means, which says nothing about the image.
        features = np.concatenate([features, terms.ones])
        to_explain = _left_by(terms.ones, y, used)
    freedom = 1 - (len(features) + 1) * used.any(1).sum() / used.sum()
    return float(np.sqrt(_left_by(features, y, used) / to_explain / freedom))


def _left_by(features: Array, y: Array, used: Array) -> np.float64:
    """The sum of squares after a least-squares fit of each map on its own."""
    x = centred(features, used).swapaxes(0, 1)
    products = x @ x.swapaxes(1, 2)
    ridge = 1e-13 * products.trace(axis1=1, axis2=2)[:, None, None] + 1e-30
    factors = np.linalg.solve(products + ridge * np.eye(len(features)), x @ y[..., None])
    return np.float64(np.square(y - (factors * x).sum(1)).sum())


def solve(features: Array, target: Array) -> Array:
    """Least squares. What the features cannot tell apart is left at 0."""
    return np.asarray(np.linalg.lstsq(features.T @ features, features.T @ target, _TELLING**2)[0])


def line_through(x: Array, y: Array, used: Array) -> tuple[Array, Array]:
    """For each map, the scale and shift that bring `x` nearest to `y`. Each keeps a last axis."""
    dx, count = centred(x, used), used.sum(-1, keepdims=True)
    variance = np.square(dx).sum(-1, keepdims=True)
    scale = np.where(variance > 0, (dx * np.where(used, y, 0)).sum(-1, keepdims=True) / variance, 1)
    shift = np.where(used, y - scale * x, 0).sum(-1, keepdims=True) / count.clip(1)
    return np.where(count > 0, scale, 0), shift


class Fitting:
    """The values of one geometry. Errors are shares of the observed values' deviation."""

    def __init__(
        self,
        terms: Terms,
        values: Array,
        bias: Array,
        ending: Activation | None,
        known: Known,
        *,
        with_edges: bool,
    ) -> None:
        self.values, self.bias, self.ending, self.known = values, bias[:, None], ending, known
        self.used = np.isfinite(values) & terms.is_photo & (terms.is_inside | with_edges)
        self.used &= np.isfinite(terms.pixels).all((0, 1))
        self.spread = spread_of(values, self.used) or np.abs(values[self.used]).max(initial=1e-30)
        # For each order, what the gains and the offsets multiply.
        self.features = [np.concatenate([pixels, terms.ones]) for pixels in terms.pixels]
        self.sums = np.array([np.tensordot(known.transforms, one, 1) for one in self.features])
        self.biases = [0 * self.bias if one.flags else self.bias for one in known.biases]
        self.errors = np.array([self._error(self.sums + one) for one in self.biases])
        self.target, is_told = undone(values, ending, may_clip=known.has_weights)
        self.is_told = is_told & self.used

    def by_name(self, floor: float) -> Iterator[Fitted]:
        """Those that come near the best. Errors below `floor` are only rounding."""
        known, errors = self.known, self.errors
        for bias, order, scaling in np.argwhere(errors <= max(4 * errors.min(), floor)):
            error = float(errors[bias, order, scaling])
            yield Fitted(known.orders[order], known.scalings[scaling], known.biases[bias], error)

    def solved(self, floor: float) -> Iterator[Fitted]:
        """Any mean and std; a scale and a shift for each map; or both."""
        if self.ending and self.ending.name == "abs":
            bias, order, scaling = _where_least(self.errors)
            self.target = self.target * np.sign(self.sums[order, scaling] + self.biases[bias])
        if self.is_told.sum() < ENOUGH:
            return
        if self.known.is_colour:
            for order, bias in product(range(len(self.features)), range(len(self.biases))):
                yield from self._any_scaling(order, bias, floor, is_shared=True)
                if self.features[order].shape[0] > 2:
                    yield from self._any_scaling(order, bias, floor, is_shared=False)
        if self.known.has_weights and self.is_told.sum(1).max() >= ENOUGH:
            yield from self._per_map(floor)

    def _error(self, sums: Array) -> Array:
        gaps = np.where(self.used, activate(sums.astype(np.float32), self.ending) - self.values, 0)
        error = np.sqrt(np.square(gaps).sum((-2, -1)) / self.used.sum()) / self.spread
        return np.asarray(np.nan_to_num(error, nan=inf, posinf=inf))

    def _any_scaling(
        self, order: int, bias: int, floor: float, *, is_shared: bool
    ) -> Iterator[Fitted]:
        features, start = self.features[order], self.known.transforms[0].reshape(2, -1)
        if is_shared:
            features = features.reshape(2, -1, *self.values.shape).sum(1)
            start = start.mean(1, keepdims=True)

        def error(scaling: Scaling) -> float:
            transform = np.broadcast_to(_transform(scaling), start.shape).ravel()
            return float(self._error(np.tensordot(transform, features, 1) + self.biases[bias]))

        # Starting from the given transform, so that what the data cannot tell stays as given.
        left = self.target - self.biases[bias] - np.tensordot(start.ravel(), features, 1)
        told = features[:, self.is_told].T
        step = solve(told, left[self.is_told])
        gain, offset = start + step.reshape(start.shape)
        if not _is_plausible(gain):
            return
        exact = Scaling("unit", tuple(-offset / gain), tuple(1 / gain))
        best = error(exact)
        allowed = max(1.1 * best, floor / 30)
        scaling = _shortest(exact, lambda scaling: error(scaling) <= allowed)
        words = scalings.described(scaling)
        suspect = scalings.as_suspect(scaling, self.known.how, words, 2.5 if is_shared else 2.8)
        doubt = ""
        if not is_shared and np.linalg.matrix_rank(told.T @ told, rtol=_TELLING**2) < len(features):
            doubt = "These weights do not tell all of the mean and std: others would fit as well."
        yield Fitted(self.known.orders[order], suspect, self.known.biases[bias], best, doubt, True)

    def _per_map(self, floor: float) -> Iterator[Fitted]:
        def fitted(sums: Array) -> Array:
            scale, shift = line_through(sums, self.target, self.is_told)
            # Two values fit any line, so a map that is nearly all cut off has no say.
            has_say = self.is_told.sum(1, keepdims=True) > 2
            return np.asarray(np.where(has_say, scale * sums + shift, self.values))

        known, errors = self.known, self._error(fitted(self.sums))
        for order, index in np.argwhere(errors <= max(2 * errors.min(), floor)):
            error = float(errors[order, index])
            scale, shift = line_through(self.sums[order, index], self.target, self.is_told)
            unlike = np.ptp(scale) * self.sums[order, index].std(1).max()
            unlike += np.ptp(shift - scale * self.bias)
            result = ALL_MAPS if unlike <= max(error, floor) * self.spread else PER_MAP
            yield Fitted(known.orders[order], known.scalings[index], result, error, "", True)
        if errors.min() <= floor or len(self.features) == 1 or len(self.values) < 4:
            return
        order, index = _where_least(errors)
        features, transform = self.features[order], known.transforms[index].copy()
        for _ in range(4):  # Gauss-Newton, on what the maps' own scales and shifts cannot mimic.
            sums = np.tensordot(transform, features, 1)
            scale, shift = line_through(sums, features, self.is_told)
            map_scales, _ = line_through(sums, self.target, self.is_told)
            slopes = (features - scale * sums - shift) * map_scales
            left = (self.target - fitted(sums))[self.is_told]
            transform += solve(slopes[:, self.is_told].T, left)
        gain, offset = transform.reshape(2, -1)
        if _is_plausible(gain):
            scaling = Scaling("unit", tuple(-offset / gain), tuple(1 / gain))
            words = "it normalises the channels with a mean and std of its own"
            suspect = scalings.as_suspect(scaling, known.how, words, 2.8)
            error = float(self._error(fitted(np.tensordot(transform, features, 1))))
            doubt = "The maps' scales hide the size of the mean and std; the flags show one choice."
            yield Fitted(known.orders[order], suspect, PER_MAP, error, doubt, True)


def plain(biases: Sequence[Suspect]) -> Known:
    """For a layer that reads no image: its input is what it is."""
    return Known(Preparation(), [AS_GIVEN], [AS_GIVEN], np.array([[1.0, 0]]), biases, False, True)


def _is_plausible(gain: Array) -> bool:
    """No std is negative, or all but silences a channel."""
    return bool(gain.min() > max(gain.max() / 20, 1e-12))


def _where_least(errors: Array) -> list[int]:
    return [int(one) for one in np.unravel_index(errors.argmin(), errors.shape)]


def _transform(scaling: Scaling) -> Array:
    white = 255 if scaling.values == "byte" else 1
    mean, std = np.broadcast_arrays(scaling.mean, scaling.std)
    return np.array([white / std, -mean / std])


def _shortest(exact: Scaling, is_good: Callable[[Scaling], bool]) -> Scaling:
    """With as few digits as will do, since that is how somebody typed it."""
    mean, std = np.array(exact.mean), np.array(exact.std)
    # Typed for 0..1 or for 0..255, each perhaps used on the other.
    forms = [("unit", 1, 1), ("byte", 255, 1), ("unit", 1 / 255, 255)]
    forms = [form for form in forms if 0.02 < std.mean() * form[1] < 600] or forms[:1]
    for digits in range(1, 9):
        for values, before, after in forms:
            decimals = digits - 1 - int(np.floor(np.log10(std.max() * before)))
            rounded = [
                tuple(((one * before).round(decimals) * after).tolist()) for one in (mean, std)
            ]
            if min(rounded[1]) > 0 and is_good(scaling := Scaling(values, *rounded)):
                return scaling
    return exact
