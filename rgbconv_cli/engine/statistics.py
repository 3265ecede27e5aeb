"""Means, spreads and percentiles of maps, without their NaN and infinities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.ranges import Bounds, Measured, RangeMeter, ValueRange


class Moments(NamedTuple):
    """For each map, in float64. They are kept about the mean, so a large offset costs no digits."""

    counted: Array
    mean: Array
    squares: Array  # The sum of the squared distances from the mean.
    zeros: Array

    def joined(self, other: "Moments") -> "Moments":
        counted, step = self.counted + other.counted, other.mean - self.mean
        share = other.counted / np.maximum(counted, 1)
        squares = self.squares + other.squares + step**2 * self.counted * share
        return Moments(counted, self.mean + step * share, squares, self.zeros + other.zeros)


def measure_moments(maps: Maps, threads: int) -> tuple[Moments, list[ValueRange]]:
    whole, ranges = Moments(*np.zeros((4, maps.shape[0]))), RangeMeter(maps, threads)

    def measure(piece: Piece, values: Floats) -> tuple[Moments, Measured]:
        measured = ranges.measure(piece, values)
        ends = measured.low.tolist(), measured.high.tolist()
        by_map = list(map(_moments, values, *ends, measured.finite))
        return Moments(*np.array(by_map, np.float64).T), measured

    def add(piece: Piece, outcome: tuple[Moments, Measured]) -> None:
        so_far = Moments(*(column[as_slice(piece.maps)] for column in whole))
        for column, joined in zip(so_far, so_far.joined(outcome[0]), strict=True):
            column[...] = joined
        ranges.add(piece, outcome[1])

    maps.visit(measure, maps.pieces(), threads, add)
    return whole, ranges.extents()


def _moments(plane: Floats, low: float, high: float, is_finite: bool) -> tuple[float, ...]:
    """One map's `Moments`. OpenCV sums the values and their squares in float64."""
    import cv2

    values = plane.ravel() if is_finite else plane[np.isfinite(plane)]
    if not values.size:
        return 0, 0, 0, 0
    # Squares would drown a narrow range far from 0. Within a factor of two, subtracting is exact.
    offset = low if high - low <= min(abs(low), abs(high)) else 0
    mean, std = (one.item() for one in cv2.meanStdDev(values - offset if offset else values))
    zeros = int(np.count_nonzero(values == 0))
    return values.size, offset + mean, values.size * std**2, zeros


def strongest(maps: Maps, most: int, threads: int) -> list[int]:
    """The maps with the largest mean size, strongest first."""
    return list(np.argsort(-total_sizes(maps, threads), kind="stable")[:most].tolist())


def total_sizes(maps: Maps, threads: int) -> Array:
    totals = np.zeros(maps.shape[0])

    def sizes(_: Piece, values: Floats) -> Array:
        sums: Array = np.abs(values).sum(2).sum(1, dtype=np.float64)
        if np.isfinite(sums).all():
            return sums
        return np.asarray(np.abs(values).sum((1, 2), np.float64, where=np.isfinite(values)))

    def add(piece: Piece, sums: Array) -> None:
        totals[as_slice(piece.maps)] += sums

    maps.visit(sizes, maps.pieces(), threads, add)
    return totals


def percentiles(values: Array, percent: float) -> Bounds:
    """That percentile from each end, as NumPy's. Two selections are faster than its one."""
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, 0
    ends: Sequence[float] = (percent / 100, 1 - percent / 100)
    low, high = (_at_rank(values, share * (values.size - 1)) for share in ends)
    return low, high


def _at_rank(values: Array, rank: float) -> float:
    below = int(rank)
    values.partition(below)
    lower = float(values[below])
    upper = float(values[below + 1 :].min()) if below + 1 < values.size else lower
    return lower + (upper - lower) * (rank - below)
