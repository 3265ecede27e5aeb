"""The smallest and largest value of each map."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Derived, Floats, Maps, Piece, part
from rgbconv_cli.engine.threads import for_each


class Extent(NamedTuple):
    """One map's range, over its finite values."""

    low: float
    high: float
    constant: bool = False  # But for rounding.
    noise: float = 0.0  # What rounding could account for; infinite for a dead filter.
    finite: bool = True

    @property
    def level(self) -> float:
        """A constant map's value."""
        middle = (self.low + self.high) / 2
        return 0.0 if abs(middle) <= (1e-6 if self.noise == np.inf else self.noise) else middle

    @property
    def remark(self) -> str:
        if not self.finite:
            return "has NaN or inf"
        return "dead" if self.noise == np.inf else "constant" if self.constant else ""


class Ranges:
    """Collects the extents from pieces as they pass."""

    def __init__(self, maps: Maps) -> None:
        self._noise = maps.noise()
        self._low = np.full(maps.shape[0], np.inf)
        self._high = np.full(maps.shape[0], -np.inf)
        self._finite = np.ones(maps.shape[0], bool)

    @staticmethod
    def measure(_: Piece, values: Floats) -> tuple[Array, Array, Array]:
        low, high = values.min((1, 2)), values.max((1, 2))
        finite = np.isfinite(low) & np.isfinite(high)
        if not finite.all():
            usable = np.isfinite(values)
            low = values.min((1, 2), where=usable, initial=np.inf)
            high = values.max((1, 2), where=usable, initial=-np.inf)
        return low, high, finite

    def add(self, piece: Piece, measured: tuple[Array, Array, Array]) -> None:
        some = part(piece.maps)
        np.minimum(self._low[some], measured[0], out=self._low[some])
        np.maximum(self._high[some], measured[1], out=self._high[some])
        self._finite[some] &= measured[2]

    def extents(self, maps: range | None = None) -> list[Extent]:
        some = slice(None) if maps is None else part(maps)
        extents = []
        columns = (self._low[some], self._high[some], self._noise[some], self._finite[some])
        for low, high, noise, finite in zip(*(column.tolist() for column in columns), strict=True):
            if low > high:
                low = high = 0.0
            noise = max(noise, ROUNDING / 2 * max(-low, high))
            extents.append(Extent(low, high, finite and high - low <= noise, noise, finite))
        return extents


def measure(maps: Maps, threads: int, which: range | None = None) -> list[Extent]:
    ranges = Ranges(maps)
    maps.visit(ranges.measure, maps.pieces(which), threads, ranges.add)
    return ranges.extents(which)


class Held(Derived):
    """Some of a result's maps, computed once into `buffer` and measured while still in cache."""

    def __init__(self, source: Maps, which: range, buffer: Floats, threads: int) -> None:
        super().__init__(source)
        self.first, self.values = which.start, buffer
        self.least_rows = self.least_maps = 1
        ranges = Ranges(source)

        def compute(piece: Piece) -> tuple[Array, Array, Array]:
            with np.errstate(all="ignore"):
                source.fill(piece, self.read(piece))
            return ranges.measure(piece, self.read(piece))

        for_each(compute, source.pieces(which), threads, ranges.add)
        self.extents = ranges.extents(which)

    def read(self, piece: Piece) -> Floats:
        maps = slice(piece.maps.start - self.first, piece.maps.stop - self.first)
        return self.values[maps, part(piece.rows)]

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.read(piece)
