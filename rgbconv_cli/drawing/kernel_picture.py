"""A kernel's weights as a picture."""

from collections.abc import Sequence

import numpy as np

from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.tiles import Tile, filter_pixels, map_tile, span, weight_scale
from rgbconv_cli.engine.convolution import relative_strengths
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.ranges import DEAD_SHARE, ValueRange
from rgbconv_cli.words import format_number, format_shape

# A larger kernel would not fit on a slide with a tile for each slice.
_MOST_SLICED_FILTERS = 3
_MOST_SLICES = 4
_SLICE_BOX = (270, 270)
_FILTER_BOX = (160, 160)
_SUM_DECIMALS = 6  # Beyond these, a sum of float32 weights shows only their rounding.


def kernel_picture(
    name: str,
    description: str,
    weights: Array,
    labels: Sequence[str],
    slice_names: Sequence[str],
    order: str,
) -> Array:
    """Draw a few filters slice by slice with their numbers, or a larger bank filter by filter."""
    filter_count, slice_count = weights.shape[:2]
    title = f"{name}: {format_shape(weights.shape)}"
    filter_names = [str(index) for index in range(filter_count)]
    if labels:
        filter_names = [f"{index} {label}".strip() for index, label in enumerate(labels)]
    if filter_count <= _MOST_SLICED_FILTERS and slice_count <= _MOST_SLICES:
        tiles = _slice_tiles(weights, filter_names, slice_names)
        return sheets.contact_sheet(title, description, tiles, _SLICE_BOX, columns=slice_count)
    if filter_count > sheets.MOST_TILES:
        title += f", first {sheets.MOST_TILES} filters"
    tiles = _filter_tiles(weights, filter_names[: sheets.MOST_TILES], order)
    return sheets.contact_sheet(title, description, tiles, _FILTER_BOX)


def _slice_tiles(
    weights: Array, filter_names: Sequence[str], slice_names: Sequence[str]
) -> list[Tile]:
    scale = weight_scale(weights)
    tiles = []
    for filter_name, slices in zip(filter_names, weights, strict=True):
        for slice_name, plane in zip(slice_names, slices, strict=True):
            title = f"{filter_name}: {slice_name}" if len(weights) > 1 else slice_name
            tile = map_tile(title, plane, _range_of(plane), scale, "coolwarm")
            total = round(float(plane.sum()), _SUM_DECIMALS)
            tiles.append(tile._replace(caption=f"sum {format_number(total)}"))
    return tiles


def _filter_tiles(weights: Array, filter_names: Sequence[str], order: str) -> list[Tile]:
    """Make a tile for each named filter. A dead one is drawn flat, since it holds only noise."""
    strengths = relative_strengths(weights)
    tiles = []
    for name, slices, strength in zip(filter_names, weights, strengths, strict=False):
        is_dead = strength < DEAD_SHARE
        pixels = filter_pixels(np.zeros_like(slices) if is_dead else slices, order)
        tiles.append(Tile(name, pixels, span(_range_of(slices)), "dead" if is_dead else ""))
    return tiles


def _range_of(weights: Array) -> ValueRange:
    return ValueRange(float(weights.min()), float(weights.max()))
