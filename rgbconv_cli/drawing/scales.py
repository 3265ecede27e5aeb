"""Which values become black and white, and turning floats into pixels accordingly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import Bounds, ValueRange
from rgbconv_cli.options.output import Range


class Scale(NamedTuple):
    low: float
    high: float
    flat: float | None = None  # Drawn in place of every value of a constant map.

    @property
    def bounds(self) -> Bounds:
        return self.low, self.high


class Drawing(NamedTuple):
    """What was found out about a result on its way to a file."""

    extents: Sequence[ValueRange] = ()  # Of each map.
    scales: Sequence[Scale] = ()  # Of each map, unless it was written as computed.


def merge_ranges(extents: Sequence[ValueRange]) -> ValueRange:
    """Several maps as one, such as the channels of a picture."""
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    # Constant maps make a constant whole only if they agree.
    noise, dead = max(extent.noise for extent in extents), all(extent.dead for extent in extents)
    constant = all(extent.constant for extent in extents) and (dead or high - low <= noise)
    return ValueRange(low, high, constant, noise, all(extent.finite for extent in extents), dead)


def merge_ranges_by_map(
    some: Sequence[ValueRange], others: Sequence[ValueRange]
) -> list[ValueRange]:
    """Map by map. A grey photo may give fewer maps than a colour one."""
    fewer, more = sorted((some, others), key=len)
    return [*map(merge_ranges, zip(fewer, more, strict=False)), *more[len(fewer) :]]


def choose_scales(extents: Sequence[ValueRange], wanted: Range, diverging: bool) -> list[Scale]:
    if isinstance(wanted, tuple):  # Drawn as they are, however faint.
        return [Scale(*wanted)] * len(extents)
    if wanted == "shared":
        shared = _own_scale(merge_ranges(extents), "auto", diverging)
        return [shared._replace(flat=_flat(extent)) for extent in extents]
    return [_own_scale(extent, wanted, diverging) for extent in extents]


def _flat(extent: ValueRange) -> float | None:
    return extent.level if extent.constant else None


def _own_scale(extent: ValueRange, wanted: str, diverging: bool) -> Scale:
    low, high = extent.low, extent.high
    if extent.dead and wanted != "auto":  # A stated range is obeyed.
        extent = extent._replace(constant=low == high)
    if extent.constant or high - low < 1e-35:
        level = extent.level
        if level == 0:
            low, high = -1 if diverging or wanted == "symmetric" else 0, 1
        elif wanted == "symmetric":
            low, high = -abs(level), abs(level)
        else:
            low, high = level - abs(level), level + abs(level)
    elif wanted == "symmetric" or (wanted == "auto" and diverging and low < 0 < high):
        low, high = -max(-low, high), max(-low, high)
    return Scale(low, high, _flat(extent))


def quantize(values: Floats, scale: Scale, depth: str = "8") -> Array:
    """One map's rows as pixels: rounded, with values beyond the scale at its ends."""
    if depth == "float":
        return values
    import cv2

    low, high, flat = scale
    white, dtype, code = (
        (255, np.uint8, cv2.CV_8U) if depth == "8" else (65535, np.uint16, cv2.CV_16U)
    )
    gain = white / (high - low)
    if flat is not None:
        return np.full(values.shape, round(min(max((flat - low) * gain, 0), white)), dtype)
    # OpenCV's one pass works in float32, and gets wrong what does not fit an int32.
    largest = max(float(values.max()), -float(values.min()))  # NaN, if there is any.
    if max(-low, high) * gain < 1e6 and 1e-30 < gain < 1e30 and largest * gain < 1e9:
        pixels = cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=code)
        return pixels.reshape(values.shape)
    levels = np.nan_to_num((values.astype(np.float64) - low) * gain)
    return np.asarray(np.rint(levels.clip(0, white)), dtype)
