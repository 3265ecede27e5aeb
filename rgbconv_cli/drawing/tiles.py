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

# Blue, light grey and orange. All are pale enough to be written on.
_MOST_NEGATIVE_COLOUR = (116, 169, 245)
_ZERO_GREY = 245
_MOST_POSITIVE_COLOUR = (245, 166, 96)


class Tile(NamedTuple):
    """A small picture with its words."""

    title: str
    pixels: Array  # Height × width × 3, uint8.
    caption: str = ""
    remark: str = ""  # A warning, such as "dead".
    scale: Scale | None = None  # With `colours`, for a colour bar.
    colours: Array | None = None
    thumbnail: Array | None = None  # The filter that made the map.
    numbers: Array | None = None  # Written into the cells, if they turn out large enough.
    sign: str = ""  # Between it and the tile before.


def span(value_range: ValueRange) -> str:
    """Write a range of values, such as "-1 to 2.5", or the one value of a constant map."""
    if value_range.constant:
        return format_number(value_range.level)
    return f"{format_number(value_range.low)} to {format_number(value_range.high)}"


def map_tile(
    title: str, values: Array, value_range: ValueRange, scale: Scale, colours: str
) -> Tile:
    """Draw one map as a tile. `colours` names the colour map."""
    table = colormap(colours).colours
    pixels = table[quantize(np.ascontiguousarray(values, np.float32), scale)]
    return Tile(title, pixels, span(value_range), value_range.remark, scale, table, numbers=values)


def colour_pixels(channels: Sequence[Array] | Array, *scales: Scale) -> Array:
    """Draw one channel, or three with red first. Give one scale for all, or one for each."""
    planes = [
        quantize(np.ascontiguousarray(plane, np.float32), scale)
        for plane, scale in zip(channels, cycle(scales))
    ]
    return np.dstack(planes if len(planes) == 3 else planes[:1] * 3)


def filter_pixels(weights: Array, order: str | None) -> Array:
    """Draw one filter: in colour if it reads the image in `order`, and else as its mean slice."""
    slices_differ = (weights != weights[0]).any()
    if order and len(weights) == 3 and slices_differ:
        return colour_pixels(weights[::-1] if order == "bgr" else weights, weight_scale(weights))
    mean = weights.mean(0)
    return colormap("gray").colours[quantize(mean.astype(np.float32), weight_scale(mean))]


def signed_pixels(values: Array, among: Array) -> Array:
    """Draw values blue below 0 and orange above. The largest size in `among` is strongest."""
    share = signed_shares(values, among)[..., None]
    strongest = np.where(share < 0, _MOST_NEGATIVE_COLOUR, _MOST_POSITIVE_COLOUR)
    return np.asarray(_ZERO_GREY + abs(share) * (strongest - _ZERO_GREY), np.uint8)


def signed_shares(values: Array, among: Array) -> Array:
    """Divide values by the largest size in `among`, which gives -1 to 1."""
    return np.asarray(np.nan_to_num(values / weight_scale(among).high).clip(-1, 1))


def weight_scale(weights: Array) -> Scale:
    """Return a scale with 0 in its middle that holds all the finite weights."""
    largest = float(np.abs(weights).max(where=np.isfinite(weights), initial=0)) or 1
    return Scale(-largest, largest)
