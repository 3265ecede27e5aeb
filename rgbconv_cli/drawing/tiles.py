"""The small labelled pictures that sheets and terminal previews are made of."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.words import format_number

_BELOW, _AT_ZERO, _ABOVE = (116, 169, 245), 245, (245, 166, 96)


class Tile(NamedTuple):
    title: str
    pixels: Array  # Height × width × 3, uint8.
    caption: str = ""
    remark: str = ""
    scale: Scale | None = None  # With `colours`, for a colour bar.
    colours: Array | None = None
    thumbnail: Array | None = None
    numbers: Array | None = None  # Written into the cells, if they turn out large enough.
    sign: str = ""  # Between it and the tile before.


def span(extent: ValueRange) -> str:
    if extent.constant:
        return format_number(extent.level)
    return f"{format_number(extent.low)} to {format_number(extent.high)}"


def map_tile(title: str, values: Array, extent: ValueRange, scale: Scale, colours: str) -> Tile:
    table = colormap(colours).colours
    pixels = table[quantize(np.ascontiguousarray(values, np.float32), scale)]
    return Tile(title, pixels, span(extent), extent.remark, scale, table, numbers=values)


def colour_pixels(channels: Sequence[Array] | Array, *scales: Scale) -> Array:
    """One channel or three (red first) as a picture, on one scale or on one each."""
    planes = [
        quantize(np.ascontiguousarray(plane, np.float32), scale)
        for plane, scale in zip(channels, cycle(scales))
    ]
    return np.dstack(planes if len(planes) == 3 else planes[:1] * 3)


def filter_pixels(weights: Array, order: str | None) -> Array:
    """One filter at a glance: in colour if it reads the image (in `order`), else its mean slice."""
    if order and len(weights) == 3 and not (weights == weights[0]).all():
        return colour_pixels(weights[::-1] if order == "bgr" else weights, weight_scale(weights))
    mean = weights.mean(0)
    return colormap("gray").colours[quantize(mean.astype(np.float32), weight_scale(mean))]


def signed_pixels(values: Array, among: Array) -> Array:
    """Blue below 0 and orange above, both pale enough to be written on."""
    share = signed_shares(values, among)[..., None]
    strongest = np.where(share < 0, _BELOW, _ABOVE)
    return np.asarray(_AT_ZERO + abs(share) * (strongest - _AT_ZERO), np.uint8)


def signed_shares(values: Array, among: Array) -> Array:
    """From -1 to 1, by the largest size in `among`."""
    return np.asarray(np.nan_to_num(values / weight_scale(among).high).clip(-1, 1))


def weight_scale(weights: Array) -> Scale:
    reach = float(np.abs(weights).max(where=np.isfinite(weights), initial=0)) or 1
    return Scale(-reach, reach)
