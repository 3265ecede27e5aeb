"""Max and average pooling.

The maximum of a window is the maximum of its columns' maxima, and the same holds for a sum. So a
pool runs down the columns first, and then along the rows.
"""

from math import ceil

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.padding import inside
from rgbconv_cli.planning.geometry import Axis, Sweep
from rgbconv_cli.planning.layers import Pool

# A strip of this many input values stays in the cache.
_STRIP_VALUES = 1 << 20
# Neighbouring pieces both read the rows where they meet. A piece is made this many times as high
# as that overlap, so that it wastes little.
_HEIGHT_IN_OVERLAPS = 4


class Pooled(Derived):
    """A result after max or average pooling."""

    def __init__(self, source: Maps, layer: Pool, sweep: Sweep) -> None:
        super().__init__(source)
        self.layer = layer
        self.sweep = sweep
        self.opacity = None
        self.shape = (source.shape[0], *sweep.output_size)
        down, across = sweep
        # Down a chain of pools, the overlaps add up.
        self.overlap = (source.overlap + max(down.span - down.stride, 0)) / down.stride
        least_input_rows = max(source.least_rows, 2 * down.span)
        self.least_rows = ceil(
            max(least_input_rows / down.stride, _HEIGHT_IN_OVERLAPS * self.overlap)
        )
        self.mult_adds_per_value *= down.stride * across.stride

    def fill(self, piece: Piece, out: Floats) -> None:
        down, across = self.sweep
        # Splitting into equal parts can halve them, so this keeps each at `least_rows` or more.
        strip_rows = 2 * self.least_rows
        values_per_row = down.stride * across.length  # The input behind one output row of a map.
        maps_that_fit = _STRIP_VALUES // (min(strip_rows, len(piece.rows)) * values_per_row)
        for batch in split(range(len(piece.maps)), max(maps_that_fit, self.least_maps)):
            rows_that_fit = _STRIP_VALUES // (len(batch) * values_per_row)
            for strip in split(range(len(piece.rows)), max(strip_rows, rows_that_fit)):
                part = Piece(piece.maps[as_slice(batch)], piece.rows[as_slice(strip)])
                out[as_slice(batch), as_slice(strip)] = self._pool(part)

    def rounding(self, piece: Piece) -> Array:
        return Pooled(_RoundingErrors(self.source), self.layer, self.sweep).read(piece)

    def _pool(self, piece: Piece) -> Floats:
        """Read the input under a piece, and pool it."""
        input_rows = rows_under(self.sweep.rows, piece.rows)
        values = self.source.read(Piece(piece.maps, input_rows))
        values = pool_windows(values, self.layer, self.sweep, piece.rows, input_rows.start)
        if self.layer.kind == "avg":
            values /= window_sizes(self.layer, self.sweep, piece.rows)
        return values


def rows_under(down: Axis, rows: range) -> range:
    """Find the rows of the input that these rows of a pool's result read."""
    reach = down.reach(rows)
    return reach[inside(reach, down.length)]


def pool_windows(values: Array, layer: Pool, sweep: Sweep, rows: range, first_row: int) -> Array:
    """Take the maximum or the sum of each window, for some rows of the result.

    `values` is maps × height × width in any type, and begins at the input's row `first_row`.
    """
    down, across = sweep
    values = _pool_last_axis(values.swapaxes(1, 2), layer, down, rows, first_row)
    return _pool_last_axis(values.swapaxes(1, 2), layer, across, range(across.outputs), 0)


def window_sizes(layer: Pool, sweep: Sweep, rows: range) -> Array:
    """Count the cells of each average, for some rows of the result."""
    down, across = sweep
    return np.outer(_counts(layer, down, rows), _counts(layer, across, range(across.outputs)))


def _pool_last_axis(values: Array, layer: Pool, axis: Axis, outputs: range, start: int) -> Array:
    """Take the maximum or the sum along the last axis, which begins at input position `start`.

    No padding is made. A tap that falls outside the input is simply left out.
    """
    is_max = layer.kind == "max"
    combine = np.maximum if is_max else np.add
    lowest = np.iinfo(values.dtype).min if values.dtype.kind == "i" else -np.inf
    shape = (*values.shape[:2], len(outputs))
    pooled = np.full_like(values, lowest if is_max else 0, shape=shape)
    for tap in axis.taps(outputs.start):
        # Where this tap lies for each of the outputs.
        positions = range(tap, tap + len(outputs) * axis.stride, axis.stride)
        in_input = inside(positions, axis.length)
        if used := positions[in_input]:
            taken = values[..., used.start - start : used.stop - start : used.step]
            combine(pooled[..., in_input], taken, out=pooled[..., in_input])
    return pooled


def _counts(layer: Pool, axis: Axis, outputs: range) -> Array:
    """Count the cells along one axis. What hangs over the end in ceil mode never counts."""
    counted = range(axis.length)
    if layer.count_include_pad:
        counted = range(-axis.before, axis.length + axis.after)
    offsets = np.arange(outputs.start, outputs.stop) * axis.stride
    counts = np.zeros(len(outputs), np.float32)
    for tap in axis.taps(0):
        positions = offsets + tap
        counts += (counted.start <= positions) & (positions < counted.stop)
    return counts


class _RoundingErrors(Derived):
    """The bounds on a result's rounding errors, as maps that can be pooled like its values."""

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.source.rounding(piece)
