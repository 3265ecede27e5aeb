"""A kernel's weights as a picture."""

from collections.abc import Sequence

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.tiles import Tile, filter_pixels, map_tile, span, weight_scale
from rgbconv_cli.engine.convolution import relative_strengths
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.ranges import DEAD_SHARE, ValueRange
from rgbconv_cli.words import format_number, format_shape

_MOST_SLICED = 3


def kernel_picture(
    name: str,
    description: str,
    weights: Array,
    labels: Sequence[str],
    slice_names: Sequence[str],
    order: str,
) -> Array:
    """A few filters slice by slice, with their numbers; a larger bank, one tile to a filter."""
    title = f"{name}: {format_shape(weights.shape)}"
    names = [f"{index} {labels[index] if labels else ''}".strip() for index in range(len(weights))]
    if len(weights) <= _MOST_SLICED and weights.shape[1] <= 4:
        tiles = [
            map_tile(
                f"{names[index]}: {channel}" if len(weights) > 1 else channel,
                plane,
                _extent(plane),
                weight_scale(weights),
                "coolwarm",
            )._replace(caption=f"sum {format_number(round(float(plane.sum()), 6))}")
            for index, slices in enumerate(weights)
            for channel, plane in zip(slice_names, slices, strict=True)
        ]
        return sheets.contact_sheet(title, description, tiles, (270, 270), len(slice_names))
    dead = relative_strengths(weights) < DEAD_SHARE
    tiles = []
    for label, slices, is_dead in zip(names[: sheets.MOST_TILES], weights, dead, strict=False):
        pixels = filter_pixels(np.zeros_like(slices) if is_dead else slices, order)
        tiles.append(Tile(label, pixels, span(_extent(slices)), "dead" if is_dead else ""))
    if len(weights) > sheets.MOST_TILES:
        title += f", first {sheets.MOST_TILES} filters"
    return sheets.contact_sheet(title, description, tiles, (160, 160))


def _extent(weights: Array) -> ValueRange:
    return ValueRange(float(weights.min()), float(weights.max()))
