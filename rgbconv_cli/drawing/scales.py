"""Which values become black and white, and turning floats into pixels on such a scale."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.options.output import Range

_NARROWEST_RANGE = 1e-35  # Dividing by less would overflow float32.
# Scaling in float32 is right only within these bounds. The offset is counted in grey levels.
_LARGEST_OFFSET = 1e6
_SMALLEST_GAIN, _LARGEST_GAIN = 1e-25, 1e30


class Scale(NamedTuple):
    """The values that are drawn black and white, or at the two ends of a colour map."""

    low: float
    high: float
    flat: float | None = None  # Drawn in place of every value of a constant map.

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def clipping_limits(self) -> tuple[float, float]:
        return self.bounds if self.flat is None else (-inf, inf)


GREY_LEVELS = Scale(0, 255)


def merge_ranges(ranges: Sequence[ValueRange]) -> ValueRange:
    """Find the range of several maps together, such as the channels of a picture."""
    low = min(value_range.low for value_range in ranges)
    high = max(value_range.high for value_range in ranges)
    noise = max(value_range.noise for value_range in ranges)
    dead = all(value_range.dead for value_range in ranges)
    finite = all(value_range.finite for value_range in ranges)
    # Constant maps make a constant whole only if they have the same value.
    constant = all(value_range.constant for value_range in ranges) and (dead or high - low <= noise)
    return ValueRange(low, high, constant, noise, finite, dead)


def merge_ranges_by_map(
    first: Sequence[ValueRange], second: Sequence[ValueRange]
) -> list[ValueRange]:
    """Merge the ranges of two images, map by map. A grey image may give fewer maps."""
    fewer, more = sorted((first, second), key=len)
    return [*map(merge_ranges, zip(fewer, more, strict=False)), *more[len(fewer) :]]


def choose_scales(ranges: Sequence[ValueRange], wanted: Range, diverging: bool) -> list[Scale]:
    """Choose a scale for each map. A `diverging` colour map has a neutral colour in its middle."""
    if isinstance(wanted, tuple):
        return [Scale(*wanted)] * len(ranges)
    if wanted == "shared":
        shared = _scale_of_map(merge_ranges(ranges), "auto", diverging)
        return [shared._replace(flat=_flat_value(value_range)) for value_range in ranges]
    return [_scale_of_map(value_range, wanted, diverging) for value_range in ranges]


def stretched_scale(value_range: ValueRange, diverging: bool) -> Scale:
    """Choose a scale that spans this range, for values that need not be the measured ones."""
    return _scale_of_map(value_range, "auto", diverging)._replace(flat=None)


def _flat_value(value_range: ValueRange) -> float | None:
    return value_range.level if value_range.constant else None


def _scale_of_map(value_range: ValueRange, wanted: str, diverging: bool) -> Scale:
    low, high = value_range.low, value_range.high
    if value_range.dead and wanted != "auto":  # Even a dead map is stretched if the user asks.
        value_range = value_range._replace(constant=low == high)
    if value_range.constant or high - low < _NARROWEST_RANGE:
        low, high = _bounds_around(value_range.level, wanted, diverging)
    elif wanted == "symmetric" or (wanted == "auto" and diverging and low < 0 < high):
        largest = max(-low, high)
        low, high = -largest, largest
    return Scale(low, high, _flat_value(value_range))


def _bounds_around(level: float, wanted: str, diverging: bool) -> tuple[float, float]:
    """Choose the ends of the scale for a map that has only one value."""
    if level == 0:
        return (-1, 1) if diverging or wanted == "symmetric" else (0, 1)
    if wanted == "symmetric":
        return -abs(level), abs(level)
    return level - abs(level), level + abs(level)


def quantize(values: Floats, scale: Scale, depth: str = "8") -> Array:
    """Turn values into rounded pixels. Values beyond the scale are clipped, and NaN is black."""
    if depth == "float":
        return values
    if depth == "8" and scale == GREY_LEVELS and values.dtype in (np.uint8, np.int16):
        return values if values.dtype == np.uint8 else values.clip(0, 255).astype(np.uint8)
    dtype = np.uint8 if depth == "8" else np.uint16
    white = 2 ** int(depth) - 1
    gain = white / (scale.high - scale.low)
    if scale.flat is not None:
        level = min(max((scale.flat - scale.low) * gain, 0), white)
        return np.full(values.shape, round(level), dtype)

    levels = scratch("levels", values.shape, _type_for_scaling(values, scale, gain))
    np.clip(values, *sorted(scale.bounds), out=levels, dtype=levels.dtype)
    if scale.low != 0:
        levels -= scale.low
    if gain != 1:
        # Multiplying by the rounded gain would turn an exact 127.5 into 127.49999.
        levels *= white
        levels /= scale.high - scale.low
    if np.isnan(levels.max()):
        levels[np.isnan(levels)] = 0
    return np.asarray(np.rint(levels, out=levels), dtype)


def _type_for_scaling(values: Floats, scale: Scale, gain: float) -> np.dtype[Any]:
    """Choose float32, which is faster, unless it would lose digits or overflow."""
    is_near_zero = max(-scale.low, scale.high) * gain < _LARGEST_OFFSET
    if is_near_zero and _SMALLEST_GAIN < gain < _LARGEST_GAIN:
        return np.result_type(values, np.float32)
    return np.dtype(np.float64)
