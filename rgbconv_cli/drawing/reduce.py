"""Small copies of maps. They are made in one pass, so the full maps never have to exist."""

from collections.abc import Sequence
from itertools import pairwise
from math import log2

import cv2
import numpy as np

from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.ranges import PieceRanges, RangeMeter, ValueRange
from rgbconv_cli.planning.geometry import Pair


def size_in_box(size: Pair, box: Pair) -> Pair:
    """Shrink a size until it fits in a box. It keeps its proportions, and never grows."""
    factor = min(box[0] / size[0], box[1] / size[1], 1)
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def shrink_maps(
    maps: Maps, count: int, box: Pair, threads: int, bounds: Sequence[tuple[float, float]] = ()
) -> tuple[Floats, list[ValueRange]]:
    """Average the first `count` maps down to fit in `box`, and measure them at their full size.

    The values are first clipped to each map's `bounds`, as in the full picture. Those of a
    transparent picture are multiplied by their opacity.
    """
    _, height, width = maps.shape
    small_height, small_width = size_in_box((height, width), box)
    # Each small row is the mean of the rows from one of these edges to the next.
    edges = np.arange(small_height + 1) * height // small_height
    small = np.zeros((count, small_height, small_width), np.float32)
    meter = RangeMeter(maps, threads, bounds)

    def shrink(piece: Piece, values: Floats) -> tuple[int, Array, PieceRanges]:
        piece_ranges = meter.measure(piece, values)
        if maps.opacity or not piece_ranges.finite.all():
            values = np.nan_to_num(values, posinf=0, neginf=0)
        if bounds and (small_height, small_width) != (height, width):
            black, white = np.array(bounds[as_slice(piece.maps)], np.float32).T[..., None, None]
            values = values.clip(black, white)
        if maps.opacity:
            values = values * maps.opacity.read(Piece(range(1), piece.rows))
        first_row, last_row = np.searchsorted(edges, [piece.rows[0], piece.rows[-1]], "right") - 1
        if small_height < height:
            values = _shares_of_means(values, piece.rows, edges[first_row : last_row + 2])
        rows = values.reshape(-1, width)
        narrow = _averaged(rows, (len(rows), small_width))
        return first_row, narrow.reshape(len(values), -1, small_width), piece_ranges

    def add(piece: Piece, outcome: tuple[int, Array, PieceRanges]) -> None:
        first_row, rows, piece_ranges = outcome
        small[as_slice(piece.maps), first_row : first_row + rows.shape[1]] += rows
        meter.add(piece, piece_ranges)

    maps.visit(shrink, maps.pieces(range(count)), threads, add)
    return small, meter.value_ranges(range(count))


def reduce_to_levels(maps: Maps, scales: Sequence[Scale], box: Pair, threads: int) -> list[Array]:
    """Draw each map in 8 bits, averaged down to fit in `box`. This is faster than `shrink_maps`.

    OpenCV halves a picture far faster than it shrinks it by other factors, so each piece is halved
    as often as it can be. What is left over at the edges, less than a small pixel, is dropped.
    """
    count, height, width = maps.shape
    size = size_in_box((height, width), box)
    halvings = int(log2(min(height / size[0], width / size[1])))
    factor = 2**halvings
    halved = np.empty((count, height // factor, width // factor), np.uint8)

    def shrink(piece: Piece, values: Floats) -> None:
        rows = slice(piece.rows.start // factor, piece.rows.stop // factor)
        for index, plane in enumerate(values[..., : halved.shape[2] * factor]):
            levels = quantize(plane, scales[index])
            for _ in range(halvings):
                levels = _averaged(levels, (levels.shape[0] // 2, levels.shape[1] // 2))
            halved[index, rows] = levels

    small_rows_per_piece = len(maps.pieces(together=count)[0].rows) // factor
    pieces = [
        Piece(range(count), range(rows.start * factor, rows.stop * factor))
        for rows in split(range(halved.shape[1]), small_rows_per_piece)
    ]
    maps.visit(shrink, pieces, threads)
    return [_averaged(plane, size) for plane in halved]


def range_after_shrinking(small: Array, full_range: ValueRange) -> ValueRange:
    """Averaging narrows a map's range. Stretching the narrower one keeps fine edges visible."""
    if full_range.constant or small.max() - small.min() <= full_range.noise:
        return full_range
    return full_range._replace(low=float(small.min()), high=float(small.max()))


def _shares_of_means(values: Floats, rows: range, edges: Array) -> Floats:
    """Work out what a piece's rows add to the mean between each edge and the next."""
    cuts = edges.clip(rows.start, rows.stop) - rows.start
    sums: Floats = np.stack([values[:, top:end].sum(1) for top, end in pairwise(cuts)], 1)
    sums /= np.diff(edges)[:, None]
    return sums


def _averaged(plane: Array, size: Pair) -> Array:
    return np.asarray(cv2.resize(plane, size[::-1], interpolation=cv2.INTER_AREA))
