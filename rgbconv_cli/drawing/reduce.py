"""Small copies of maps, made in one pass so that the full maps never exist."""

from collections.abc import Sequence
from itertools import pairwise
from math import log2
from typing import Any

import cv2
import numpy as np

from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.ranges import Bounds, RangeMeter, ValueRange
from rgbconv_cli.planning.geometry import Pair


def size_in_box(size: Pair, box: Pair) -> Pair:
    """The size, reduced if it must be to fit in a box."""
    factor = min(box[0] / size[0], box[1] / size[1], 1)
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def shrink_maps(
    maps: Maps, count: int, box: Pair, threads: int, bounds: Sequence[Bounds] | None = None
) -> tuple[Floats, list[ValueRange]]:
    """The first `count` maps averaged down to fit in `box`, and their true extents.

    The values of a transparent picture are multiplied by their opacity first.
    """
    _, height, width = maps.shape
    small_height, small_width = size_in_box((height, width), box)
    # Each small row is the mean of the rows from one edge to the next.
    edges = np.arange(small_height + 1) * height // small_height
    small = np.zeros((count, small_height, small_width), np.float32)
    ranges = RangeMeter(maps, threads, bounds)

    def shrink(piece: Piece, values: Floats) -> tuple[int, Array, Any]:
        measured = ranges.measure(piece, values)
        if maps.opacity or not measured.finite.all():
            values = np.nan_to_num(values, posinf=0, neginf=0)
        if bounds and (small_height, small_width) != (height, width):  # As the full picture is.
            black, white = np.array(bounds[as_slice(piece.maps)], np.float32).T[..., None, None]
            values = values.clip(black, white)
        if maps.opacity:
            values = values * maps.opacity.read(Piece(range(1), piece.rows))
        first, last = np.searchsorted(edges, [piece.rows[0], piece.rows[-1]], "right") - 1
        cuts = edges[first : last + 2].clip(piece.rows.start, piece.rows.stop) - piece.rows.start
        if small_height < height:
            values = np.stack([values[:, top:end].sum(1) for top, end in pairwise(cuts)], 1)
            values /= np.diff(edges[first : last + 2])[:, None]
        rows = values.reshape(-1, width)
        rows = np.asarray(cv2.resize(rows, (small_width, len(rows)), interpolation=cv2.INTER_AREA))
        return first, rows.reshape(len(values), -1, small_width), measured

    def add(piece: Piece, outcome: tuple[int, Array, Any]) -> None:
        first, rows, measured = outcome
        small[as_slice(piece.maps), first : first + rows.shape[1]] += rows
        ranges.add(piece, measured)

    maps.visit(shrink, maps.pieces(range(count)), threads, add)
    return small, ranges.extents(range(count))


def reduce_to_levels(maps: Maps, scales: Sequence[Scale], box: Pair, threads: int) -> list[Array]:
    """Each map in 8 bits, averaged down to fit in `box`. Quicker than `reduce`, given the scales.

    OpenCV halves far faster than it reduces otherwise, so each piece is halved while it can be.
    What is left over at the edges, less than a pixel of the result, is dropped.
    """
    count, height, width = maps.shape
    size = size_in_box((height, width), box)
    halvings = int(log2(min(height / size[0], width / size[1])))
    halved = np.empty((count, height >> halvings, width >> halvings), np.uint8)

    def shrink(piece: Piece, values: Floats) -> None:
        rows = slice(piece.rows.start >> halvings, piece.rows.stop >> halvings)
        for index, plane in enumerate(values[..., : halved.shape[2] << halvings]):
            levels = quantize(plane, scales[index])
            for _ in range(halvings):
                levels = _averaged(levels, (levels.shape[0] // 2, levels.shape[1] // 2))
            halved[index, rows] = levels

    at_once = len(maps.pieces(together=count)[0].rows) >> halvings
    pieces = [
        Piece(range(count), range(rows.start << halvings, rows.stop << halvings))
        for rows in split(range(halved.shape[1]), at_once)
    ]
    maps.visit(shrink, pieces, threads)
    return [_averaged(plane, size) for plane in halved]


def _averaged(plane: Array, size: Pair) -> Array:
    return np.asarray(cv2.resize(plane, size[::-1], interpolation=cv2.INTER_AREA))


def as_reduced(values: Array, extent: ValueRange) -> ValueRange:
    """Averaging narrows a range; stretching the narrower one keeps fine edges visible."""
    if extent.constant or values.max() - values.min() <= extent.noise:
        return extent
    return extent._replace(low=float(values.min()), high=float(values.max()))
