"""The picture of the evidence: expected, observed and their difference, side by side."""

from collections.abc import Sequence

import cv2
import numpy as np

from rgbconv_cli.diagnosis.evidence import Evidence
from rgbconv_cli.drawing import sheets
from rgbconv_cli.drawing.paper import FAINT, INK, RULE, Paper
from rgbconv_cli.drawing.reduce import size_in_box
from rgbconv_cli.drawing.scales import Scale
from rgbconv_cli.drawing.tiles import Tile, colour_pixels, map_tile, span, weight_scale
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.ranges import ValueRange
from rgbconv_cli.errors import UsageError
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number, format_shape

_BOX = (340, 460)
_MOST_MAPS = 3
_MOST_RANGE_RATIO = 4  # If one side's range is so much wider, each side gets its own scale.
_LARGEST_DRAWN = 1e30
# A differing value is drawn at least this strongly, so that one wrong value hides no others.
_FAINTEST_DIFFERENCE = 0.15
_NOT_FINITE_COLOUR = (255, 0, 255)
_PLOT_SIZE = (260, 460)
_PLOT_MARGIN = 22


def draw_evidence(title: str, subtitle: str, comparisons: dict[str, Evidence]) -> Array:
    """Draw some rows for each comparison. Its key is the title of rgbconv's side."""
    if not comparisons:
        raise UsageError(
            "this diagnosis has no evidence to draw",
            f"For a very large match, ask for it with {spell('output', 'difference.png')}. "
            "Otherwise, give flags with which the weights suit the image.",
        )
    # A comparison of two shapes has no difference to draw, so any other one is preferred.
    compared = {name: found for name, found in comparisons.items() if found.differs is not None}
    shown = compared or comparisons
    tiles = [tile for name, evidence in shown.items() for tile in _tiles(name, evidence)]
    return sheets.contact_sheet(title, subtitle, tiles, _BOX, columns=3 if compared else 2)


def _tiles(name: str, evidence: Evidence) -> list[Tile]:
    expected, observed = evidence.expected, evidence.observed
    if evidence.map_names and len(expected) == len(observed) == len(evidence.map_names):
        return _row(name, evidence, slice(None), "")
    maps = min(len(expected), len(observed))
    tiles = []
    for index in _maps_to_show(evidence, maps):
        which = f", map {index}" if maps > 1 else ""
        tiles += _row(name, evidence, slice(index, index + 1), which)
    return tiles


def _maps_to_show(evidence: Evidence, maps: int) -> Sequence[int]:
    """Choose the map with the worst value, and those with the most differing values."""
    if evidence.differs is None or not evidence.worst or maps <= _MOST_MAPS:
        return range(min(maps, _MOST_MAPS))
    counts = evidence.differs.sum(axis=(1, 2))
    counts[evidence.worst.position[0]] = evidence.values
    return sorted(np.argsort(-counts, kind="stable")[:_MOST_MAPS].tolist())


def _row(name: str, evidence: Evidence, maps: slice, which: str) -> list[Tile]:
    """Make the tiles of one map, or of three channels in colour."""
    expected, observed = _drawable(evidence.expected[maps]), _drawable(evidence.observed[maps])
    if evidence.map_names and evidence.map_names[0] == "blue":
        expected, observed = expected[::-1], observed[::-1]
    expected_scale, observed_scale = _scales(_range_of(expected), _range_of(observed))
    tiles = [
        _values_tile(f"{name}{which}", expected, expected_scale),
        _values_tile(f"Observed{which}", observed, observed_scale),
    ]
    if evidence.differs is None:
        shapes = evidence.expected_shape, evidence.observed_shape
        return [
            tile._replace(caption=f"{format_shape(shape)}, {tile.caption}")
            for tile, shape in zip(tiles, shapes, strict=True)
        ]
    differs = evidence.differs[maps]
    with np.errstate(invalid="ignore"):
        differences = _drawable(evidence.observed[maps]) - _drawable(evidence.expected[maps])
    return [*tiles, _difference_tile(np.where(differs, differences, 0), differs)]


def _drawable(values: Array) -> Array:
    """Make float32 values, with NaN for any that has no colour."""
    with np.errstate(all="ignore"):
        floats = values.astype(np.float32)
        return np.where(np.abs(floats) < _LARGEST_DRAWN, floats, np.nan)


def _range_of(values: Array) -> ValueRange:
    finite = values[np.isfinite(values)]
    return ValueRange(float(finite.min()), float(finite.max())) if finite.size else ValueRange(0, 0)


def _scales(first: ValueRange, second: ValueRange) -> tuple[Scale, Scale]:
    """Choose one scale for both sides, unless one of them would look flat on it."""
    shared = _scale_from(min(first.low, second.low), max(first.high, second.high))
    narrowest = min(first.high - first.low, second.high - second.low)
    if narrowest and shared.high - shared.low > _MOST_RANGE_RATIO * narrowest:
        return _scale_from(first.low, first.high), _scale_from(second.low, second.high)
    return shared, shared


def _scale_from(low: float, high: float) -> Scale:
    return Scale(low, high if high > low else low + max(abs(low), 1))


def _values_tile(title: str, values: Array, scale: Scale) -> Tile:
    value_range = _range_of(values)
    if values.shape[:2] == (1, 1):
        return Tile(title, _plot(values.ravel(), scale), span(value_range))
    small = np.array([_shrunk(plane) for plane in values])
    if len(small) == 1:
        tile = map_tile(title, small[0], value_range, scale, "gray")
    else:
        tile = Tile(title, colour_pixels(small, scale), span(value_range))
    tile.pixels[np.isnan(small).any(axis=0)] = _NOT_FINITE_COLOUR
    return tile


def _difference_tile(differences: Array, differs: Array) -> Tile:
    """Draw the largest difference among the channels: blue below 0, and red above."""
    title = "Observed minus expected"
    caption = f"{np.count_nonzero(differs):,} of {differs.size:,} differ"
    scale = weight_scale(differences)
    if differences.shape[:2] == (1, 1):
        return Tile(title, _plot(differences.ravel(), scale), caption)
    small = _shrunk_keeping_peaks(_furthest_from_zero(differences, axis=0))
    visible = np.sign(small) * np.maximum(np.abs(small), _FAINTEST_DIFFERENCE * scale.high)
    tile = map_tile(title, visible, _range_of(small), scale, "bwr")
    tile.pixels[np.isnan(small)] = _NOT_FINITE_COLOUR
    return tile._replace(caption=caption, numbers=small)


def _shrunk(plane: Array) -> Array:
    height, width = size_in_box(plane.shape, _BOX)
    return np.asarray(cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA))


def _shrunk_keeping_peaks(plane: Array) -> Array:
    """Shrink to the box. Each pixel is the largest of those that it stands for, not their mean."""
    lowest = highest = plane
    for axis, length in enumerate(size_in_box(plane.shape, _BOX)):
        starts = np.arange(length) * plane.shape[axis] // length
        lowest = np.minimum.reduceat(lowest, starts, axis)
        highest = np.maximum.reduceat(highest, starts, axis)
    return _furthest_from_zero(np.array([lowest, highest]), axis=0)


def _furthest_from_zero(values: Array, axis: int) -> Array:
    lowest, highest = values.min(axis), values.max(axis)
    return np.asarray(np.where(highest > -lowest, highest, lowest))


def _plot(vector: Array, scale: Scale) -> Array:
    """Draw a vector as bars. Where several values share a column, it spans all of them."""
    height, width = _PLOT_SIZE
    paper = Paper(height, width)

    def row_of(value: float) -> float:
        share = (min(max(value, scale.low), scale.high) - scale.low) / (scale.high - scale.low)
        return height - _PLOT_MARGIN - share * (height - 2 * _PLOT_MARGIN)

    paper.draw.line((0, row_of(0), width, row_of(0)), RULE)
    groups = np.array_split(vector, min(len(vector), width))
    bar_width = width / len(groups)
    for index, group in enumerate(groups):
        left = index * bar_width
        right = left + max(0.7 * bar_width - 1, 0)
        if np.isnan(group).any():
            paper.draw.rectangle((left, 0, right, height), _NOT_FINITE_COLOUR)
        elif group.any():
            top, bottom = row_of(max(group.max(), 0)), row_of(min(group.min(), 0))
            paper.draw.rectangle((left, top, right, bottom), INK)
    paper.text(4, 3, format_number(scale.high), 12, FAINT)
    paper.text(4, height - 18, format_number(scale.low), 12, FAINT)
    paper.text(width - 4, height - 18, f"index 0 to {len(vector) - 1}", 12, FAINT, anchor="ra")
    return paper.pixels()
