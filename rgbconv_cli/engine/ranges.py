"""Measuring the smallest and the largest value of each map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.tensor import is_interleaved

# A filter this much weaker than the strongest of its bank has died in training,
DEAD_SHARE = 1e-8
_DEAD_SPREAD = 1e-3  # unless its map varies by more than this all the same.
_DEAD_LEVEL = 1e-6  # A dead map that is nearer to 0 than this is reported as 0.
_CLIPPING_MARGIN = 1e-5  # White that rounding has made 1.0000001 does not count as clipped.


class ValueRange(NamedTuple):
    """The range of one map's finite values."""

    low: float
    high: float
    constant: bool = False  # True if the values differ only by rounding.
    noise: float = 0.0  # How far rounding could have moved the values.
    finite: bool = True  # False if the map also holds NaN or infinity.
    dead: bool = False
    clipped: float = 0.0  # The share of the values that lie beyond the scale of the picture.

    @property
    def level(self) -> float:
        """The value of a constant map."""
        middle = (self.low + self.high) / 2
        negligible = _DEAD_LEVEL if self.dead else self.noise
        return 0.0 if abs(middle) <= negligible else middle

    @property
    def remark(self) -> str:
        if not self.finite:
            return "has NaN or inf"
        if self.dead:
            return "dead"
        return "constant" if self.constant else ""


class PieceRanges(NamedTuple):
    """What was measured in one piece. Each array has an entry for each of its maps."""

    low: Array
    high: Array
    finite: Array
    clipped_values: Array


class RangeMeter:
    """Finds the maps' ranges from their pieces, as these pass on their way to somewhere else."""

    def __init__(
        self, maps: Maps, threads: int, limits: Sequence[tuple[float, float]] | None = None
    ) -> None:
        """With `limits`, each map's lowest and highest drawn value, clipped values are counted."""
        self._maps, self._threads = maps, threads
        self._limits: Array | None = None
        if limits:
            black, white = np.array(limits).T
            margin = _CLIPPING_MARGIN * (white - black)
            self._limits = np.array([black - margin, white + margin])
        count = maps.shape[0]
        self._low, self._high = np.full(count, np.inf), np.full(count, -np.inf)
        self._finite = np.ones(count, bool)
        self._clipped_values = np.zeros(count, np.int64)

    def measure(self, piece: Piece, values: Floats) -> PieceRanges:
        """Measure one piece, on any thread. Transparent pixels are left out."""
        visible: Array | bool = True
        if opacity := self._maps.opacity:
            visible = opacity.read(Piece(range(1), piece.rows))[0] > 0
        low, high = _lowest_and_highest(values, visible)
        finite = (low > -np.inf) & (high < np.inf)
        if not finite.all():
            low, high = _lowest_and_highest(values, np.isfinite(values) & visible)
        clipped = np.zeros(len(values), np.int64)
        if self._limits is not None:
            black, white = self._limits[:, as_slice(piece.maps)]
            if (low < black).any() or not finite.all():
                clipped += _count_beyond(np.less, values, black, visible)
            if (high > white).any() or not finite.all():
                clipped += _count_beyond(np.greater, values, white, visible)
        return PieceRanges(low, high, finite, clipped)

    def add(self, piece: Piece, measured: PieceRanges) -> None:
        """Take in what `measure` found. Only one thread at a time may call this."""
        maps = as_slice(piece.maps)
        np.minimum(self._low[maps], measured.low, out=self._low[maps])
        np.maximum(self._high[maps], measured.high, out=self._high[maps])
        self._finite[maps] &= measured.finite
        self._clipped_values[maps] += measured.clipped_values

    def value_ranges(self, which: range | None = None) -> list[ValueRange]:
        """Return the ranges of these maps, or of all, once their pieces have been added."""
        which = range(self._maps.shape[0]) if which is None else which
        noises, strengths = self._maps.noise().tolist(), self._maps.strengths().tolist()
        return [self._range_of(index, noises[index], strengths[index]) for index in which]

    def _range_of(self, index: int, noise: float, strength: float) -> ValueRange:
        low, high = float(self._low[index]), float(self._high[index])
        if low > high:  # The map has no finite value at all.
            low = high = 0.0
        finite = bool(self._finite[index])
        dead = strength < DEAD_SHARE and high - low < _DEAD_SPREAD
        last_digit = ROUNDING / 2 * max(-low, high)
        noise = max(noise, last_digit)
        constant = finite and (dead or high - low <= noise)
        if not constant:
            noise = min(noise, (high - low) / 2)
        elif not dead and (low != 0 or high != 0):
            constant, noise = self._look_closely(index, last_digit)
        _, height, width = self._maps.shape
        clipped = int(self._clipped_values[index]) / (height * width)
        return ValueRange(low, high, constant, noise, finite, dead, clipped)

    def _look_closely(self, index: int, last_digit: float) -> tuple[bool, float]:
        """Tell whether one number lies within the rounding of every value, and what noise to allow.

        The quick bound on the noise goes by the input's largest value, so it may be far too large.
        """
        floors, ceilings, errors = [], [], []

        def bound(piece: Piece, values: Floats) -> None:
            error = self._maps.rounding(piece) + last_digit
            floors.append((values - error).max())
            ceilings.append((values + error).min())
            errors.append(error.max())

        self._maps.visit(bound, self._maps.pieces(range(index, index + 1)), self._threads)
        if max(floors) <= min(ceilings):
            return True, float(max(errors))
        return False, last_digit


def measure_ranges(
    maps: Maps,
    threads: int,
    which: range | None = None,
    limits: Sequence[tuple[float, float]] | None = None,
) -> list[ValueRange]:
    """Compute some maps, or all, only to find their ranges."""
    meter = RangeMeter(maps, threads, limits)
    maps.visit(meter.measure, maps.pieces(which), threads, meter.add)
    return meter.value_ranges(which)


class ComputedOnce(Derived):
    """Some of a result's maps, computed once into `buffer` and measured while still in cache."""

    def __init__(self, source: Maps, which: range, buffer: Floats, threads: int) -> None:
        super().__init__(source)
        self.first_map, self.values = which.start, buffer
        self.least_rows = self.least_maps = self.mult_adds_per_value = 1
        self.overlap = 0
        meter = RangeMeter(source, threads)

        def compute(piece: Piece) -> PieceRanges:
            with np.errstate(all="ignore"):
                source.fill(piece, self.read(piece))
            return meter.measure(piece, self.read(piece))

        source.for_each_piece(compute, source.pieces(which), threads, meter.add)
        self.value_ranges = meter.value_ranges(which)

    def read(self, piece: Piece) -> Floats:
        maps = slice(piece.maps.start - self.first_map, piece.maps.stop - self.first_map)
        return self.values[maps, as_slice(piece.rows)]

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.read(piece)


def _lowest_and_highest(values: Floats, where: Array | bool) -> tuple[Array, Array]:
    if where is not True:
        return (
            values.min((1, 2), where=where, initial=np.inf),
            values.max((1, 2), where=where, initial=-np.inf),
        )
    if is_interleaved(values):
        # NumPy is slow to step over the other channels, so whole rows are reduced first.
        rows = values.transpose(1, 2, 0).reshape(values.shape[1], -1)
        extremes = np.concatenate([rows.min(0), rows.max(0)])
        values = extremes.reshape(1, -1, len(values)).T.copy()
    return values.min((1, 2)), values.max((1, 2))


def _count_beyond(
    compare: np.ufunc, values: Floats, limits: Array, visible: Array | bool
) -> list[int]:
    """Count for each map the visible values that lie beyond its limit."""
    limits = limits.astype(values.dtype)
    if visible is True and is_interleaved(values) and (limits == limits[0]).all():
        import cv2

        is_beyond = compare(values.transpose(1, 2, 0), limits[0])
        return list(map(int, cv2.sumElems(is_beyond.view(np.uint8))[: len(values)]))
    counts = []
    for plane, limit in zip(values, limits, strict=True):
        is_beyond = compare(plane, limit)
        counts.append(int(np.count_nonzero(is_beyond if visible is True else is_beyond & visible)))
    return counts
