"""Finding how a port turns its sums into whole numbers: the scale, zero point and rounding."""

from collections.abc import Iterator
from itertools import product
from math import inf, log2
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.ending import ROUNDINGS, Ending
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.diagnosis.suspects.suspect import Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.rounding import BYTE_ROUNDINGS, move_onto_halves, round_floats
from rgbconv_cli.planning.layers import Activation

_INTEGER_TYPES = ("uint8", "int8", "int16", "int32", "int64")
_NEAREST = "it rounds to the nearest whole number"
_ROUNDING_FINDINGS = {
    "even": f"{_NEAREST}, and halves to the even one",
    "floor": "it rounds down, as >> does",
    "half-up": "it rounds halves up, as (sum + half) >> bits does",
    "trunc": "it rounds towards zero, as a cast and C's / do",
    "half-away": "it rounds halves away from zero, as C's round does",
}
# Another rounding is named only if it sets so many values right, and divides the squared error by
# this factor. Float arithmetic pushes halves either way, so a rule for them needs more evidence.
_FEWEST_CORRECTED_VALUES = 16
_LEAST_GAIN = {"even": 2, "floor": 2, "trunc": 2, "half-up": 20, "half-away": 20}
_MOST_WRONG_SHARE = 0.02
QUANTISING_SLACK = 2e-4  # Of one step: how far float32 may move a value before it is rounded.
_MOST_SATURATED_SHARE = 0.1  # A calibrated scale cuts off only outliers.
_HARMLESS_STEPS = 4  # White may land a little beyond the type, as 128 does for a scale of 1/128.
_NEARLY_ALL = 0.85  # With more numbers at the ends, the others are too few to go by.
_WHOLE_RATIO_TOLERANCE = 0.01  # With noise, a scale this near to a whole ratio is taken for it.
_MOST_MAPS_OF_A_PLAIN_FILTER = 3  # More are a model's layer, whose scale may be any number.
_LARGEST_WHOLE_RATIO = 2000  # A larger one is whole by chance, unless it is a power of 2.
_USUAL_OFFSETS = (0, 128, -128)  # With another, the scale is near a whole ratio only by chance.
_SCALE_DIGITS = range(3, 10)
_NOISY_SCALE_DIGITS = 4
_LARGEST_QUANTISED_NUMBER = 65535
_WHOLE_RATIO_COST = 1.3
_QUANTISING_COST = 2.2  # Less than any other scale and shift, since the zero point is whole.


def smallest_type(whole_numbers: Array) -> str:
    low, high = np.nanmin(whole_numbers), np.nanmax(whole_numbers)
    fitting = (
        name for name in _INTEGER_TYPES if np.iinfo(name).min <= low and high <= np.iinfo(name).max
    )
    return next(fitting, _INTEGER_TYPES[-1])


def is_unsaturated(numbers: Array) -> Array:
    """Mark the numbers that lie between the extremes, and so cannot have been clipped."""
    return np.asarray((numbers > numbers.min()) & (numbers < numbers.max()))


def is_much_saturated(numbers: Array) -> bool:
    """Tell whether many numbers lie at the ends of a byte, as a badly chosen scale leaves them."""
    if not are_whole(numbers):
        return False
    limits = np.iinfo(smallest_type(numbers))
    share_at_the_ends = np.isin(numbers, (limits.min, limits.max)).mean()
    return bool(_MOST_SATURATED_SHARE < share_at_the_ends < _NEARLY_ALL)


def share_cut_off(ours: Array, theirs: Array) -> float:
    """Return the share of our values that their type cannot hold, or 0 if that does no harm."""
    limits = np.iinfo(smallest_type(theirs))
    steps_beyond = np.abs(ours - ours.clip(limits.min, limits.max))
    loses_much = np.mean(steps_beyond > _HARMLESS_STEPS) > _MOST_SATURATED_SHARE
    return float(np.mean(steps_beyond > 0.5)) if loses_much else 0


class FoundRounding(NamedTuple):
    name: str
    shows_halves: bool  # Whether the values tell what happens to halves.


def find_rounding(
    values: Array, theirs: Array, ending: Ending, tolerance: Array, *, are_fitted: bool
) -> FoundRounding:
    """Find the rounding that turns our values into theirs. In doubt, it is the ending's own.

    Values that `are_fitted` are only near halves, which tells no rule. They may also be half a
    step off, so another rounding must then set nearly all of them right.
    """
    values = values.copy()
    move_onto_halves(values, tolerance)
    if are_fitted:
        values[values % 1 == 0.5] = np.nan
    errors = {
        rounding: np.nansum(np.square(ending.subtract(round_floats(values, rounding), theirs)))
        for rounding in ROUNDINGS
    }
    best = ending.rounding
    for rounding in ROUNDINGS:
        corrects_enough = errors[best] - errors[rounding] >= _FEWEST_CORRECTED_VALUES
        if corrects_enough and _LEAST_GAIN[rounding] * errors[rounding] <= errors[best]:
            best = rounding
    # Two roundings may differ in only a few values. With exact sums, one value is evidence enough.
    is_exact = not tolerance.any()
    if errors[best] and not are_fitted and (is_exact or best != ending.rounding):
        best = next((rounding for rounding in ROUNDINGS if not errors[rounding]), best)
    is_sure = not are_fitted or errors[best] <= _MOST_WRONG_SHARE * values.size
    error_of_other_halves = min(errors["half-up"], errors["half-away"])
    shows_halves = _LEAST_GAIN["even"] * errors["even"] < error_of_other_halves
    return FoundRounding(best if is_sure else ending.rounding, bool(shows_halves))


def rounding_suspect(
    found: FoundRounding, ending: Ending, dtype: str, *, is_stated: bool
) -> Suspect:
    """Make the suspect that rounds so. It is a finding only if the ending rounds otherwise.

    `is_stated` is true if the user has given the flags for integers, which this must overrule.
    A division by 9 gives no halves, and so it does not show how the port would round them.
    """
    rounding, shows_halves = found
    changes: dict[str, Any] = {"dtype": dtype, "round": rounding}
    if not is_stated and ending == Ending(None, "uint8", rounding=ending.rounding):
        changes["activation"] = None  # It would round in its own way first.
        for name, byte_rounding in BYTE_ROUNDINGS.items():
            if byte_rounding == rounding:
                changes = {"activation": Activation(name)}
    if not is_stated and rounding == "even":
        changes.pop("round", None)
    if rounding == ending.rounding:
        return Suspect(changes=changes, cost=0, is_harmless=True)
    is_vague = rounding == "even" and not shows_halves
    return Suspect(
        changes=changes,
        finding=_NEAREST if is_vague else _ROUNDING_FINDINGS[rounding],
        fix=f"Done as intended, {_ROUNDING_FINDINGS[ending.rounding].split(', as ')[0]}.",
        # Nearest is nearest, whichever way the halves go, unless a rounding was asked for.
        is_harmless=rounding.startswith("half") and not ending.dtype,
        stated_by=("activation",) if rounding.startswith("half") else (),
    )


class Quantising(NamedTuple):
    """A whole number stands for the value scale × (number - zero point)."""

    scale: float
    zero_point: int

    def apply(self, values: Array) -> Array:
        return values / self.scale + self.zero_point

    def undo(self, numbers: Array) -> Array:
        return np.asarray((numbers - self.zero_point) * self.scale)

    @property
    def is_whole_ratio(self) -> bool:
        """True if the sums are only divided or multiplied by a whole number, as by a shift."""
        ratio = max(self.scale, 1 / self.scale)
        is_believable = ratio <= _LARGEST_WHOLE_RATIO or log2(round(ratio)).is_integer()
        return is_believable and bool(np.isclose(ratio, round(ratio), rtol=1e-9))

    def could_give(self, numbers: Array, *, is_input: bool) -> bool:
        """A zero point has the type of its numbers. After a shift, anything may be added."""
        nearer_to_zero = self.zero_point - np.sign(self.zero_point)  # It may be one step off.
        bytes_alone, with_zero_point = (
            np.dtype(smallest_type(values)).itemsize
            for values in (numbers, np.append(numbers, nearer_to_zero))
        )
        return bytes_alone == with_zero_point or (self.is_whole_ratio and not is_input)

    def moved(self, ending: Ending) -> Ending:
        """Return the ending for the numbers. A ReLU cuts them off at the zero point, not at 0."""
        match ending.activation:
            case Activation("relu") if self.zero_point:
                bounds = np.array([self.zero_point, _LARGEST_QUANTISED_NUMBER])
            case Activation("clip", arguments) if not self.is_whole_ratio:
                bounds = self.apply(np.array(arguments)).round()
            case _:
                return ending
        return ending._replace(activation=Activation("clip", tuple(map(float, bounds))))

    def suspect(self, changes: dict[str, Any], *, is_input: bool) -> Suspect:
        """Describe it. A kernel's sums over a whole number are no quantising: they differ."""
        if is_input or not self.is_whole_ratio:
            return Suspect(
                changes=changes,
                finding=f"it is quantised, with a scale of {self.scale:.6g} "
                f"and a zero point of {self.zero_point}",
                fix="That is no fault, if whatever reads it has the same scale and zero point.",
                cost=_QUANTISING_COST,
                is_harmless=True,
            )
        return self.as_arithmetic(changes)

    def as_arithmetic(self, changes: dict[str, Any]) -> Suspect:
        """Describe it as a factor and an addition that were not intended."""
        steps = []
        digits = 6 if self.is_whole_ratio else _NOISY_SCALE_DIGITS
        if self.scale < 1 or not self.is_whole_ratio:
            steps.append(f"its result is {1 / self.scale:.{digits}g} times as large")
        elif self.scale > 1:
            bits = log2(self.scale)
            shift = f", as >> {bits:g} does" if bits.is_integer() else ""
            steps.append(f"it divides the sums by {self.scale:g}{shift}")
        if self.zero_point:
            steps.append(f"it adds {self.zero_point}")
        return Suspect(
            changes=changes,
            finding=", and ".join(steps),
            fix="That comes on top of the kernel's own factor and bias, so compare those.",
            cost=_WHOLE_RATIO_COST,
        )


def fit_quantising(values: Array, numbers: Array, maps: int) -> Quantising | None:
    """Find the plainest scale and zero point that turn the values into these whole numbers."""
    if not values.size or not np.ptp(values):
        return None
    centred = values - values.mean()
    gain = centred @ numbers / (centred @ centred)
    if not 0 < gain < inf:
        return None
    intercept = (numbers - gain * values).mean()
    # Rounding down lowers the line by half a step.
    zero_points = dict.fromkeys([round(intercept), round(intercept + 0.5)])
    for zero_point, rounding in product(zero_points, ("even", "floor", "trunc")):
        least, most = _possible_gains(values, numbers, zero_point, rounding)
        if 0 < least <= most < inf:
            scales = _plain_scales(2 / (least + most))
            plainest = next((scale for scale in scales if least <= 1 / scale <= most), 1 / least)
            return Quantising(plainest, zero_point)
    whole_ratio = next(_plain_scales(1 / gain))
    added = round(intercept + 0.25)  # Between the two roundings.
    is_near = abs(whole_ratio * gain - 1) < _WHOLE_RATIO_TOLERANCE
    is_likely = whole_ratio == 1 or (whole_ratio > 1 and maps <= _MOST_MAPS_OF_A_PLAIN_FILTER)
    if is_near and is_likely and added in _USUAL_OFFSETS:
        return Quantising(whole_ratio, added)
    return Quantising(float(f"{1 / gain:.{_NOISY_SCALE_DIGITS}g}"), round(intercept))


def _possible_gains(
    values: Array, numbers: Array, zero_point: int, rounding: str
) -> tuple[float, float]:
    """Each number allows an interval of gains. Return the ends of what they all allow."""
    lowest, highest = numbers - 0.5, numbers + 0.5
    if rounding == "floor":
        lowest, highest = numbers, numbers + 1
    elif rounding == "trunc":
        lowest, highest = numbers - (numbers <= 0), numbers + (numbers >= 0)
    ends = np.array([lowest - QUANTISING_SLACK, highest + QUANTISING_SLACK]) - zero_point
    gains = ends / values  # A value of 0 allows all gains or none.
    return float(np.nanmax(gains.min(axis=0))), float(np.nanmin(gains.max(axis=0)))


def _plain_scales(scale: float) -> Iterator[float]:
    """Yield the nearest whole ratio, and then the scale with more and more digits."""
    yield float(round(scale)) if scale >= 1 else 1 / round(1 / scale)
    for digits in _SCALE_DIGITS:
        yield float(f"{scale:.{digits}g}")
