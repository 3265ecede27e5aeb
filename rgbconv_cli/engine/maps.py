"""Feature maps that are computed a piece at a time, so that no result needs to fit in memory.

A `Maps` object holds no values. It knows how to compute any `Piece`: some rows of some maps.
Whoever needs the values reads them piece by piece, each small enough to stay in the cache.
"""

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

# The rounding error of a float32 sum, as a share of the sum of its terms' absolute values.
ROUNDING = 8 * float(np.finfo(np.float32).eps)
LAST_WHOLE_FLOAT32 = 2**24  # Up to here, float32 holds every whole number.

# A piece of this many values (2 MB) stays in the processor's cache while it is worked on.
_PIECE_VALUES = 1 << 19
# A piece may grow to this many values where smaller ones would repeat work.
_LARGEST_PIECE = 1 << 23
# More maps than this in one piece leave too few rows for each.
MAPS_AT_ONCE = 64

# Storing a value takes about as long as this many multiply-adds.
_COST_OF_STORING = 64
# A task of fewer multiply-adds than this is over before another thread could have taken it.
LEAST_WORK_FOR_A_THREAD = 4_000_000
# Each thread gets several tasks, so that all finish together, but only if the tasks stay large.
_MOST_TASKS_PER_THREAD = 8
_LARGE_TASK_IN_PIECES = 4


def as_slice(span: range) -> slice:
    """Turn a range into the slice that selects the same positions."""
    return slice(span.start, span.stop, span.step)


def split(span: range, most: int) -> list[range]:
    """Split a range into nearly equal parts, none longer than `most`.

    >>> split(range(10), 4)
    [range(0, 3), range(3, 6), range(6, 10)]
    """
    length = len(span)
    if 0 < length <= most:
        return [span]
    parts = ceil(length / max(most, 1))
    return [span[length * part // parts : length * (part + 1) // parts] for part in range(parts)]


def split_rows(height: int, most: int, step: int = 1) -> list[range]:
    """Split rows into nearly equal parts that start at multiples of `step`.

    >>> split_rows(21, 17, 8)
    [range(0, 8), range(8, 21)]
    """
    parts = split(range(0, height, step), most // step)
    return [range(starts[0], min(starts[-1] + step, height)) for starts in parts]


class Piece(NamedTuple):
    """Some rows of some maps, in their whole width."""

    maps: range
    rows: range


class Maps(ABC):
    """Float32 maps × height × width. Any thread may ask for any piece of them.

    A subclass sets `shape` and defines `fill`. The other attributes are hints for cutting pieces.
    """

    shape: tuple[int, int, int]
    dtype: np.dtype[Any] = np.dtype(np.float32)  # Only results in another type change this.
    opacity: "Maps | None" = None  # One map, for a picture that has kept its transparency.

    # A piece with fewer rows or maps than these would repeat much of its neighbours' work.
    least_rows = 1
    least_maps = 1
    # No more maps than these can share their work.
    most_maps = sys.maxsize
    # How many rows of work are done twice where two pieces touch.
    overlap = 0.0
    mult_adds_per_value = 1

    @abstractmethod
    def fill(self, piece: Piece, out: Floats) -> None:
        """Compute a piece into `out`, on this thread."""

    def read(self, piece: Piece) -> Floats:
        """Return the values of a piece. The caller must not change them."""
        out = aligned((len(piece.maps), len(piece.rows), self.shape[2]), self.dtype)
        self.fill(piece, out)
        return out

    def noise(self) -> Array:
        """Give a quick bound, for each map, on how much rounding alone could make it vary."""
        return np.zeros(self.shape[0])

    def rounding(self, piece: Piece) -> Array:
        """Bound the rounding error of each value. This is slower than `noise`, but tighter."""
        return np.zeros((len(piece.maps), len(piece.rows), self.shape[2]), np.float32)

    def strengths(self) -> Array:
        """Tell how strong each map's filter is, as a share of the strongest in its bank."""
        return np.ones(self.shape[0])

    def pieces(
        self, maps: range | None = None, *, together: int = 1, per_map: int = 1, step: int = 1
    ) -> list[Piece]:
        """Cut `maps` (by default, all) into pieces that fit in the cache.

        There is room in a piece for at least `together` maps and `per_map` pixels of each.
        Its first row is a multiple of `step`.
        """
        count, height, width = self.shape
        if maps is None:
            maps = range(count)
        maps_in_largest_piece = _LARGEST_PIECE // (min(self.least_rows, height) * width)
        maps_that_share_work = min(self.least_maps, MAPS_AT_ONCE, maps_in_largest_piece)
        whole_maps_that_fit = _PIECE_VALUES // (height * width)
        pieces = []
        for batch in split(maps, max(together, maps_that_share_work, whole_maps_that_fit)):
            pixels = max(_PIECE_VALUES // len(batch), per_map)
            most_rows = max(self.least_rows, pixels // width)
            pieces += [Piece(batch, rows) for rows in split_rows(height, most_rows, step)]
        return pieces

    def visit(
        self,
        work: Callable[[Piece, Floats], Any],
        pieces: list[Piece],
        threads: int,
        then: Callable[[Piece, Any], object] | None = None,
    ) -> None:
        """Call `work` with each piece and its values. `then` gets the outcomes in order."""

        def read_and_work(piece: Piece) -> Any:
            with np.errstate(all="ignore"):  # Infinities are reported with the range.
                return work(piece, self.read(piece))

        self.for_each_piece(read_and_work, pieces, threads, then)

    def compute(self, threads: int, maps: range | None = None, out: Floats | None = None) -> Floats:
        """Compute whole maps (by default, all) as one array."""
        if maps is None:
            maps = range(self.shape[0])
        first_map = maps.start
        result = aligned((len(maps), *self.shape[1:]), self.dtype) if out is None else out

        def fill(piece: Piece) -> None:
            start = piece.maps.start - first_map
            with np.errstate(all="ignore"):
                self.fill(piece, result[start : start + len(piece.maps), as_slice(piece.rows)])

        batches = split(maps, self.most_maps)
        tasks = [task for batch in batches for task in self._tasks(batch, threads)]
        self.for_each_piece(fill, tasks, threads)
        return result

    def for_each_piece(
        self,
        work: Callable[[Piece], Any],
        pieces: list[Piece],
        threads: int,
        then: Callable[[Piece, Any], object] | None = None,
    ) -> None:
        """Run `for_each` on pieces of these maps. A small job needs no threads or limits."""
        if len(pieces) == 1 and self._work(self.shape[0]) < LEAST_WORK_FOR_A_THREAD:
            outcome = work(pieces[0])
            if then:
                then(pieces[0], outcome)
        else:
            for_each(work, pieces, threads, then)

    def _work(self, map_count: int) -> int:
        """Estimate the work of computing this many whole maps, in multiply-adds."""
        _, height, width = self.shape
        return map_count * height * width * (self.mult_adds_per_value + _COST_OF_STORING)

    def _tasks(self, maps: range, threads: int) -> list[Piece]:
        """Cut maps into the largest pieces that keep every thread busy."""
        _, height, width = self.shape
        large_tasks = len(maps) * height * width // (_LARGE_TASK_IN_PIECES * _PIECE_VALUES)
        tasks_per_thread = max(1, min(_MOST_TASKS_PER_THREAD, large_tasks))
        count = min(threads * tasks_per_thread, self._work(len(maps)) // LEAST_WORK_FOR_A_THREAD)
        if threads == 1 or count < 2:
            return [Piece(maps, range(height))]

        # Deep in a network the maps are small, and most of the work is to read the weights.
        is_deep = len(maps) > prod(self.shape[1:])
        if is_deep or (self.overlap and len(maps) >= threads * self.least_maps):
            most_maps = max(ceil(len(maps) / count), 1 if is_deep else self.least_maps)
            return [Piece(batch, range(height)) for batch in split(maps, most_maps)]

        if height >= threads * self.least_rows:
            most_rows = ceil(height / count / self.least_rows) * self.least_rows
        else:  # Every cut repeats work, so each thread gets only one task.
            most_rows = ceil(height / threads)
        return [Piece(maps, rows) for rows in split(range(height), most_rows)]


class Derived(Maps):
    """Maps that are each made from the same map of a `source`. They start with its properties."""

    def __init__(self, source: Maps) -> None:
        self.source = source
        self.shape = source.shape
        self.dtype = source.dtype
        self.opacity = source.opacity
        self.least_rows = source.least_rows
        self.least_maps = source.least_maps
        self.most_maps = source.most_maps
        self.overlap = source.overlap
        self.mult_adds_per_value = source.mult_adds_per_value

    def noise(self) -> Array:
        return self.source.noise()

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece)

    def strengths(self) -> Array:
        return self.source.strengths()


class Selected(Derived):
    """Some maps of a result, in any order."""

    # Neighbouring filters share so much work that it is faster to compute the unwanted maps between
    # the chosen ones too, up to this many maps for each chosen one.
    _MOST_COMPUTED_PER_CHOSEN = 4

    def __init__(self, source: Maps, chosen: Sequence[int]) -> None:
        super().__init__(source)
        self.chosen = list(chosen)
        self.shape = (len(chosen), *source.shape[1:])
        self.least_maps = len(chosen)

    def fill(self, piece: Piece, out: Floats) -> None:
        chosen = self.chosen[as_slice(piece.maps)]
        span = range(min(chosen), max(chosen) + 1)
        if len(span) > min(self._MOST_COMPUTED_PER_CHOSEN * len(chosen), MAPS_AT_ONCE):
            for position, source_piece in enumerate(self._source_pieces(piece)):
                self.source.fill(source_piece, out[position : position + 1])
            return
        most_rows = max(self.least_rows, _PIECE_VALUES // len(span) // self.shape[2])
        for strip in split(range(len(piece.rows)), most_rows):
            values = self.source.read(Piece(span, piece.rows[as_slice(strip)]))
            out[:, as_slice(strip)] = values[[index - span.start for index in chosen]]

    def noise(self) -> Array:
        return self.source.noise()[self.chosen]

    def rounding(self, piece: Piece) -> Array:
        return np.concatenate(list(map(self.source.rounding, self._source_pieces(piece))))

    def strengths(self) -> Array:
        return self.source.strengths()[self.chosen]

    def _source_pieces(self, piece: Piece) -> list[Piece]:
        """Find each map of a piece in the source."""
        chosen = self.chosen[as_slice(piece.maps)]
        return [Piece(range(index, index + 1), piece.rows) for index in chosen]
