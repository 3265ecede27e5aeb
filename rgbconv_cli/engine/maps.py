"""Results that are computed a piece at a time, so that none needs to fit in memory."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.parallel.threads import for_each

Floats = NDArray[np.float32]
Array = NDArray[Any]

# How far float32 sums wander, as a share of the sum of their terms' sizes.
ROUNDING = 8 * float(np.finfo(np.float32).eps)

_PIECE_VALUES = 1 << 19
_LARGEST_PIECE = 1 << 23
_SHARES_PER_THREAD = 8
MAPS_AT_ONCE = 64


def as_slice(span: range) -> slice:
    return slice(span.start, span.stop, span.step)


def split_rows(height: int, most: int, step: int = 1) -> list[range]:
    """Rows in nearly equal parts that start at multiples of `step`.

    >>> split_rows(21, 17, 8)
    [range(0, 8), range(8, 21)]
    """
    starts = split(range(0, height, step), most // step)
    return [range(some[0], min(some[-1] + step, height)) for some in starts]


def split(span: range, most: int) -> list[range]:
    """Nearly equal parts, none longer than `most`.

    >>> split(range(10), 4)
    [range(0, 3), range(3, 6), range(6, 10)]
    """
    parts = ceil(len(span) / max(most, 1))
    return [span[len(span) * i // parts : len(span) * (i + 1) // parts] for i in range(parts)]


class Piece(NamedTuple):
    maps: range
    rows: range


class Maps(ABC):
    """Float32 maps × height × width, of which any piece can be asked for from any thread."""

    shape: tuple[int, int, int]
    opacity: "Maps | None" = None  # One map, for a picture that has kept its transparency.
    # Fewer rows or maps than these in a piece would repeat much of its work.
    least_rows = 1
    least_maps = 1
    overlap = 0.0  # How many rows' worth of work two pieces that touch would both do.
    most_maps = sys.maxsize  # More in a piece would not share their work.
    mult_adds_per_value = 1

    @abstractmethod
    def fill(self, piece: Piece, out: Floats) -> None:
        """Compute a piece into `out`, on this thread."""

    def noise(self) -> Array:
        """For each map, a quick bound on the spread that rounding alone could give it."""
        return np.zeros(self.shape[0])

    def rounding(self, piece: Piece) -> Array:
        """For each value, how far rounding could have moved it. Slower than `noise`, and tight."""
        return np.zeros((len(piece.maps), len(piece.rows), self.shape[2]), np.float32)

    def strengths(self) -> Array:
        """For each map, how strong its filter is beside the strongest of the bank."""
        return np.ones(self.shape[0])

    def read(self, piece: Piece) -> Floats:
        """A piece's values. The caller must not change them."""
        out = aligned((len(piece.maps), len(piece.rows), self.shape[2]))
        self.fill(piece, out)
        return out

    def pieces(
        self, maps: range | None = None, *, together: int = 1, per_map: int = 1, step: int = 1
    ) -> list[Piece]:
        """Cache-sized pieces of `maps`, each with at least `together` maps of `per_map` pixels.

        They start at multiples of `step` rows.
        """
        count, height, width = self.shape
        affordable = _LARGEST_PIECE // (min(self.least_rows, height) * width)
        at_once = min(self.least_maps, MAPS_AT_ONCE, affordable)
        at_once = max(together, at_once, _PIECE_VALUES // height // width)
        return [
            Piece(some, rows)
            for some in split(range(count) if maps is None else maps, at_once)
            for rows in split_rows(
                height,
                max(self.least_rows, max(_PIECE_VALUES // len(some), per_map) // width),
                step,
            )
        ]

    def visit(
        self,
        work: Callable[[Piece, Floats], Any],
        pieces: list[Piece],
        threads: int,
        then: Callable[[Piece, Any], object] | None = None,
    ) -> None:
        """Hand each piece's values to `work`; `then` gets its outcomes in order."""

        def read_and_work(piece: Piece) -> Any:
            with np.errstate(all="ignore"):  # Infinities are reported with the range.
                return work(piece, self.read(piece))

        for_each(read_and_work, pieces, threads, then)

    def compute(
        self,
        threads: int,
        maps: range | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Whole maps as one array."""
        maps = range(self.shape[0]) if maps is None else maps
        whole = aligned((len(maps), *self.shape[1:])) if out is None else out

        def fill(piece: Piece) -> None:
            first = piece.maps.start - maps.start
            with np.errstate(all="ignore"):
                self.fill(piece, whole[first : first + len(piece.maps), as_slice(piece.rows)])

        batches = split(maps, self.most_maps)
        for_each(
            fill, [share for some in batches for share in self._shares(some, threads)], threads
        )
        return whole

    def _shares(self, maps: range, threads: int) -> list[Piece]:
        """Pieces to compute in place: as large as keeps every thread busy."""
        _, height, width = self.shape
        values = len(maps) * height * width
        worthwhile = values * (self.mult_adds_per_value + 64) // 4_000_000
        shares = min(
            threads * max(1, min(_SHARES_PER_THREAD, values // _PIECE_VALUES // 4)), worthwhile
        )
        if threads == 1 or shares < 2:
            return [Piece(maps, range(height))]
        is_deep = len(maps) > prod(self.shape[1:])  # Then reading the weights is the work.
        if is_deep or (self.overlap and len(maps) >= threads * self.least_maps):
            most = max(ceil(len(maps) / shares), 1 if is_deep else self.least_maps)
            return [Piece(some, range(height)) for some in split(maps, most)]
        most = ceil(height / shares)
        if height >= threads * self.least_rows:
            most = ceil(most / self.least_rows) * self.least_rows
        elif self.overlap:
            most = ceil(height / threads)
        return [Piece(maps, rows) for rows in split(range(height), most)]


class Derived(Maps):
    """Maps made from the same maps of another result."""

    def __init__(self, source: Maps) -> None:
        self.source = source
        self.shape = source.shape
        self.opacity = source.opacity
        self.least_rows = source.least_rows
        self.least_maps = source.least_maps
        self.overlap = source.overlap
        self.most_maps = source.most_maps
        self.mult_adds_per_value = source.mult_adds_per_value

    def noise(self) -> Array:
        return self.source.noise()

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece)

    def strengths(self) -> Array:
        return self.source.strengths()


class Rounding(Derived):
    """A result's `rounding`, as maps that another layer can run on."""

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.source.rounding(piece)


class Selected(Derived):
    """Some of a result's maps, in any order."""

    def __init__(self, source: Maps, chosen: Sequence[int]) -> None:
        super().__init__(source)
        self.chosen = list(chosen)
        self.shape = (len(chosen), *source.shape[1:])
        self.least_maps = len(chosen)

    def fill(self, piece: Piece, out: Floats) -> None:
        chosen = self.chosen[as_slice(piece.maps)]
        span = range(min(chosen), max(chosen) + 1)
        if len(span) > min(4 * len(chosen), MAPS_AT_ONCE):
            for position, one in enumerate(self._sources(piece)):
                self.source.fill(one, out[position : position + 1])
            return
        # Neighbouring filters share so much work that those in between come cheap.
        fitting = max(self.least_rows, _PIECE_VALUES // len(span) // self.shape[2])
        for strip in split(range(len(piece.rows)), fitting):
            values = self.source.read(Piece(span, piece.rows[as_slice(strip)]))
            out[:, as_slice(strip)] = values[[at - span.start for at in chosen]]

    def noise(self) -> Array:
        return self.source.noise()[self.chosen]

    def rounding(self, piece: Piece) -> Array:
        return np.concatenate([self.source.rounding(one) for one in self._sources(piece)])

    def strengths(self) -> Array:
        return self.source.strengths()[self.chosen]

    def _sources(self, piece: Piece) -> list[Piece]:
        return [Piece(range(at, at + 1), piece.rows) for at in self.chosen[as_slice(piece.maps)]]
