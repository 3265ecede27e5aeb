"""Which values become black and white, and turning floats into pixels accordingly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.ranges import Extent
from rgbconv_cli.settings.output import Range


class Scale(NamedTuple):
    low: float
    high: float
    extent: Extent  # Of the values to be drawn.


def merge(extents: Sequence[Extent]) -> Extent:
    """Several maps as one, such as the channels of a picture."""
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    # Constant maps make a constant whole only if they agree.
    noise = max(extent.noise for extent in extents)
    constant = all(extent.constant for extent in extents) and high - low <= noise
    return Extent(low, high, constant, noise, all(extent.finite for extent in extents))


def choose_scales(extents: Sequence[Extent], wanted: Range, diverging: bool) -> list[Scale]:
    if wanted == "shared":
        shared = _own_scale(merge(extents), "auto", diverging)
        return [shared._replace(extent=extent) for extent in extents]
    return [_own_scale(extent, wanted, diverging) for extent in extents]


def _own_scale(extent: Extent, wanted: Range, diverging: bool) -> Scale:
    if isinstance(wanted, tuple):
        return Scale(*wanted, extent._replace(constant=False))  # Drawn as it is, however faint.
    low, high = extent.low, extent.high
    if extent.constant or high - low < 1e-35:
        level = extent.level
        extent = extent._replace(constant=extent.finite)
        if level == 0:
            return Scale(-1 if diverging or wanted == "symmetric" else 0, 1, extent)
        if wanted != "symmetric":
            return Scale(level - abs(level), level + abs(level), extent)
    if wanted == "symmetric" or (wanted == "auto" and diverging and low < 0 < high):
        return Scale(-max(-low, high), max(-low, high), extent)
    return Scale(low, high, extent)


def quantize(values: Floats, scale: Scale, depth: str = "8") -> Array:
    """One map's rows as pixels: rounded, with values beyond the scale at its ends."""
    if depth == "float":
        return values
    import cv2

    low, high, extent = scale
    white, dtype, code = (
        (255, np.uint8, cv2.CV_8U) if depth == "8" else (65535, np.uint16, cv2.CV_16U)
    )
    gain = white / (high - low)
    if extent.constant:
        return np.full(values.shape, round(min(max((extent.level - low) * gain, 0), white)), dtype)
    # OpenCV's one pass works in float32, and wraps around past the range of an int32.
    reach = max(-low, high, -extent.low, extent.high)
    if extent.finite and reach * gain < 1e6 and 1e-30 < gain < 1e30:
        pixels = cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=code)
        return pixels.reshape(values.shape)
    levels = np.nan_to_num((values.astype(np.float64) - low) * gain)
    return np.asarray(np.rint(levels.clip(0, white)), dtype)
