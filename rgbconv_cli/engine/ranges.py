"""The smallest and largest value of each map."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Maps, Piece, part


class Extent(NamedTuple):
    """One map's range, over its finite values."""

    low: float
    high: float
    constant: bool = False  # But for rounding.
    dead: bool = False  # Its filter's weights are as good as zero.
    finite: bool = True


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
            constant = finite and high - low <= max(noise, ROUNDING / 2 * max(-low, high))
            extents.append(Extent(low, high, constant, noise == np.inf, finite))
        return extents


def measure(maps: Maps, threads: int, which: range | None = None) -> list[Extent]:
    ranges = Ranges(maps)
    maps.visit(ranges.measure, maps.pieces(which), threads, ranges.add)
    return ranges.extents(which)
