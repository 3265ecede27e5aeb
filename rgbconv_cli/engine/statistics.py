"""Means, spreads and percentiles of maps. NaN and infinities are left out."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.ranges import PieceRanges, RangeMeter, ValueRange


class Moments(NamedTuple):
    """An entry for each map. They are kept about the mean, so a large offset costs no digits."""

    counted: Array
    mean: Array
    squares: Array  # The sum of the squared distances from the mean.
    zeros: Array

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of values together."""
        counted = self.counted + other.counted
        difference = other.mean - self.mean
        share = other.counted / np.maximum(counted, 1)
        squares = self.squares + other.squares + difference**2 * self.counted * share
        return Moments(counted, self.mean + difference * share, squares, self.zeros + other.zeros)


def measure_moments(maps: Maps, threads: int) -> tuple[Moments, list[ValueRange]]:
    """Find each map's moments and its range, in one pass."""
    totals = Moments(*np.zeros((4, maps.shape[0])))
    meter = RangeMeter(maps, threads)

    def measure(piece: Piece, values: Floats) -> tuple[Moments, PieceRanges]:
        ranges = meter.measure(piece, values)
        lows, highs = ranges.low.tolist(), ranges.high.tolist()
        by_map = list(map(_moments_of_map, values, lows, highs, ranges.finite))
        return Moments(*np.array(by_map, np.float64).T), ranges

    def add(piece: Piece, outcome: tuple[Moments, PieceRanges]) -> None:
        moments, ranges = outcome
        so_far = Moments(*(column[as_slice(piece.maps)] for column in totals))
        for column, joined in zip(so_far, so_far.joined(moments), strict=True):
            column[...] = joined
        meter.add(piece, ranges)

    maps.visit(measure, maps.pieces(), threads, add)
    return totals, meter.value_ranges()


def _moments_of_map(plane: Floats, low: float, high: float, is_finite: bool) -> tuple[float, ...]:
    """Return the four moments of one map. OpenCV sums the values and their squares in float64."""
    import cv2

    values = plane.ravel() if is_finite else plane[np.isfinite(plane)]
    if not values.size:
        return 0, 0, 0, 0
    # Squares would drown a narrow range far from 0. Within a factor of two, subtracting is exact.
    offset = low if high - low <= min(abs(low), abs(high)) else 0
    mean, std = cv2.meanStdDev(values - offset if offset else values)
    zeros = int(np.count_nonzero(values == 0))
    return values.size, offset + mean.item(), values.size * std.item() ** 2, zeros


def strongest(maps: Maps, count: int, threads: int) -> list[int]:
    """List the maps with the largest mean size, the strongest first."""
    return list(np.argsort(-total_sizes(maps, threads), kind="stable")[:count].tolist())


def total_sizes(maps: Maps, threads: int) -> Array:
    """Add up the absolute values of each map."""
    totals = np.zeros(maps.shape[0])

    def sum_sizes(_: Piece, values: Floats) -> Array:
        sums: Array = np.abs(values).sum(2).sum(1, dtype=np.float64)
        if np.isfinite(sums).all():
            return sums
        return np.asarray(np.abs(values).sum((1, 2), np.float64, where=np.isfinite(values)))

    def add(piece: Piece, sums: Array) -> None:
        totals[as_slice(piece.maps)] += sums

    maps.visit(sum_sizes, maps.pieces(), threads, add)
    return totals


def percentiles(values: Array, percent: float) -> tuple[float, float]:
    """Return that percentile from each end. This equals `np.percentile`, and is faster."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, 0
    last_rank = values.size - 1
    low = _value_at_rank(values, percent / 100 * last_rank)
    high = _value_at_rank(values, (1 - percent / 100) * last_rank)
    return low, high


def _value_at_rank(values: Array, rank: float) -> float:
    """Find the value at a rank in sorted order, between two neighbours. It reorders `values`."""
    below = int(rank)
    values.partition(below)
    lower = float(values[below])
    upper = float(values[below + 1 :].min()) if below + 1 < values.size else lower
    return lower + (upper - lower) * (rank - below)
