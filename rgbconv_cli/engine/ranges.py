"""The smallest and largest value of each map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.tensor import is_interleaved
from rgbconv_cli.parallel.threads import for_each

# A filter this much weaker than the strongest of its bank has died in training.
DEAD_SHARE = 1e-8
_DEAD_SPREAD = 1e-3  # Unless its map varies by more than this all the same.
_CLIPPING_MARGIN = 1e-5  # White that rounding has made 1.0000001 is not clipped.


Bounds = tuple[float, float]


class ValueRange(NamedTuple):
    """One map's range, over its finite values."""

    low: float
    high: float
    constant: bool = False  # But for rounding.
    noise: float = 0.0  # What rounding could account for.
    finite: bool = True
    dead: bool = False
    clipped: float = 0.0  # The share of its values beyond the bounds that it is drawn between.

    @property
    def level(self) -> float:
        """A constant map's value."""
        middle = (self.low + self.high) / 2
        return 0.0 if abs(middle) <= (1e-6 if self.dead else self.noise) else middle

    @property
    def remark(self) -> str:
        if not self.finite:
            return "has NaN or inf"
        return "dead" if self.dead else "constant" if self.constant else ""


class Measured(NamedTuple):
    """One piece, map by map."""

    low: Array
    high: Array
    finite: Array
    beyond: Array


class RangeMeter:
    """Collects the extents from pieces as they pass."""

    def __init__(self, maps: Maps, threads: int, bounds: Sequence[Bounds] | None = None) -> None:
        self._maps, self._threads = maps, threads
        self._limits: Array | None = None
        if bounds:
            black, white = np.array(bounds).T
            margin = _CLIPPING_MARGIN * (white - black)
            self._limits = np.array([black - margin, white + margin])
        self._beyond = np.zeros(maps.shape[0], np.int64)
        self._low = np.full(maps.shape[0], np.inf)
        self._high = np.full(maps.shape[0], -np.inf)
        self._finite = np.ones(maps.shape[0], bool)

    def measure(self, piece: Piece, values: Floats) -> Measured:
        """What cannot be seen in a transparent picture does not count."""
        seen: Array | bool = True
        if opacity := self._maps.opacity:
            seen = opacity.read(Piece(range(1), piece.rows))[0] > 0
        low, high = _ends(values, seen)
        finite = (low > -np.inf) & (high < np.inf)
        if not finite.all():
            low, high = _ends(values, np.isfinite(values) & seen)
        beyond = np.zeros(len(values), np.int64)
        if self._limits is not None:
            black, white = self._limits[:, as_slice(piece.maps)]
            if (low < black).any() or not finite.all():
                beyond += _count(np.less, values, black, seen)
            if (high > white).any() or not finite.all():
                beyond += _count(np.greater, values, white, seen)
        return Measured(low, high, finite, beyond)

    def add(self, piece: Piece, measured: Measured) -> None:
        some = as_slice(piece.maps)
        np.minimum(self._low[some], measured.low, out=self._low[some])
        np.maximum(self._high[some], measured.high, out=self._high[some])
        self._finite[some] &= measured.finite
        self._beyond[some] += measured.beyond

    def extents(self, which: range | None = None) -> list[ValueRange]:
        which = range(self._maps.shape[0]) if which is None else which
        noises, strengths = self._maps.noise().tolist(), self._maps.strengths().tolist()
        extents = []
        for index in which:
            low, high = float(self._low[index]), float(self._high[index])
            if low > high:
                low = high = 0.0
            finite = bool(self._finite[index])
            dead = strengths[index] < DEAD_SHARE and high - low < _DEAD_SPREAD
            last_digit = ROUNDING / 2 * max(-low, high)
            noise = max(noises[index], last_digit)
            constant = finite and (dead or high - low <= noise)
            if constant and not dead and (low or high):
                constant, noise = self._look_closely(index, last_digit)
            elif not constant:
                noise = min(noise, (high - low) / 2)
            clipped = int(self._beyond[index]) / (self._maps.shape[1] * self._maps.shape[2])
            extents.append(ValueRange(low, high, constant, noise, finite, dead, clipped))
        return extents

    def _look_closely(self, index: int, last_digit: float) -> tuple[bool, float]:
        """Whether one number lies within the rounding of every value; and the noise to allow.

        The quick bound goes by the input's largest value, and knows nothing of activations.
        """
        bounds: list[tuple[float, float, float]] = []

        def bound(piece: Piece, values: Floats) -> None:
            slack = self._maps.rounding(piece) + last_digit
            bounds.append(((values - slack).max(), (values + slack).min(), slack.max()))

        self._maps.visit(bound, self._maps.pieces(range(index, index + 1)), self._threads)
        floors, ceilings, slacks = zip(*bounds, strict=True)
        return (True, float(max(slacks))) if max(floors) <= min(ceilings) else (False, last_digit)


def _ends(values: Floats, where: Array | bool) -> tuple[Array, Array]:
    if where is True and is_interleaved(values):
        # Down the columns first: NumPy is slow to step over the other channels.
        rows = values.transpose(1, 2, 0).reshape(values.shape[1], -1)
        columns = np.concatenate([rows.min(0), rows.max(0)])
        values = columns.reshape(1, -1, len(values)).T.copy()
    return (
        values.min((1, 2), where=where, initial=np.inf),
        values.max((1, 2), where=where, initial=-np.inf),
    )


def _count(compare: np.ufunc, values: Floats, limits: Array, seen: Array | bool) -> Sequence[int]:
    """For each map, the values that lie beyond its limit."""
    if seen is True and is_interleaved(values) and (limits == limits[0]).all():
        import cv2

        is_beyond = compare(values.transpose(1, 2, 0), float(limits[0]))
        return list(map(int, cv2.sumElems(is_beyond.view(np.uint8))[: len(values)]))
    beyond = (compare(plane, limit) for plane, limit in zip(values, limits.tolist(), strict=True))
    return [int(np.count_nonzero(one if seen is True else one & seen)) for one in beyond]


def measure_ranges(
    maps: Maps, threads: int, which: range | None = None, bounds: Sequence[Bounds] | None = None
) -> list[ValueRange]:
    ranges = RangeMeter(maps, threads, bounds)
    maps.visit(ranges.measure, maps.pieces(which), threads, ranges.add)
    return ranges.extents(which)


class Held(Derived):
    """Some of a result's maps, computed once into `buffer` and measured while still in cache."""

    def __init__(
        self,
        source: Maps,
        which: range,
        buffer: Floats,
        threads: int,
        bounds: Sequence[Bounds] | None = None,
    ) -> None:
        super().__init__(source)
        self.first, self.values = which.start, buffer
        self.least_rows = self.least_maps = self.mult_adds_per_value = 1
        self.overlap = 0
        ranges = RangeMeter(source, threads, bounds)

        def compute(piece: Piece) -> Measured:
            with np.errstate(all="ignore"):
                source.fill(piece, self.read(piece))
            return ranges.measure(piece, self.read(piece))

        for_each(compute, source.pieces(which), threads, ranges.add)
        self.extents = ranges.extents(which)

    def read(self, piece: Piece) -> Floats:
        maps = slice(piece.maps.start - self.first, piece.maps.stop - self.first)
        return self.values[maps, as_slice(piece.rows)]

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.read(piece)
