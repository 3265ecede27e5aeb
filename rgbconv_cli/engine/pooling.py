"""Max and average pooling."""

from math import ceil

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, Rounding, as_slice, split
from rgbconv_cli.engine.padding import inside
from rgbconv_cli.planning.geometry import Axis, Sweep
from rgbconv_cli.planning.layers import Pool

_STRIP_VALUES = 1 << 20


class Pooled(Derived):
    def __init__(self, source: Maps, layer: Pool, sweep: Sweep) -> None:
        super().__init__(source)
        self.layer, self.sweep, self.opacity = layer, sweep, None
        self.shape = (source.shape[0], *sweep.output_size)
        down = sweep.rows
        # Down a chain of pools the overlaps add up, and pieces must grow to outweigh them.
        self.overlap = (source.overlap + max(down.span - down.stride, 0)) / down.stride
        least = max(source.least_rows, 2 * down.span) / down.stride
        self.least_rows = ceil(max(least, 4 * self.overlap))
        self.mult_adds_per_value *= sweep.rows.stride * sweep.columns.stride

    def fill(self, piece: Piece, out: Floats) -> None:
        per_map = min(2 * self.least_rows, len(piece.rows)) * self.sweep.rows.stride
        fitting = _STRIP_VALUES // (per_map * self.sweep.columns.length)
        for some in split(range(len(piece.maps)), max(fitting, self.least_maps)):
            self._fill_strips(Piece(piece.maps[as_slice(some)], piece.rows), out[as_slice(some)])

    def _fill_strips(self, piece: Piece, out: Floats) -> None:
        down, across = self.sweep
        per_row = len(piece.maps) * across.length * down.stride
        for rows in split(piece.rows, max(2 * self.least_rows, _STRIP_VALUES // per_row)):
            reach = down.reach(rows)
            needed = reach[inside(reach, down.length)]
            values = self.source.read(Piece(piece.maps, needed))
            values = self._along(values.swapaxes(1, 2), down, rows, needed.start).swapaxes(1, 2)
            values = self._along(values, across, range(across.outputs), 0)
            if self.layer.kind == "avg":
                values /= np.outer(self._counts(down, rows), self._counts(across, None))
            out[:, rows.start - piece.rows.start : rows.stop - piece.rows.start] = values

    def rounding(self, piece: Piece) -> Array:
        return Pooled(Rounding(self.source), self.layer, self.sweep).read(piece)

    def _along(self, values: Floats, axis: Axis, outputs: range, first: int) -> Floats:
        """Pool the last axis, which starts at position `first`. Padding is left out, not made."""
        is_max = self.layer.kind == "max"
        combine = np.maximum if is_max else np.add
        shape = (*values.shape[:2], len(outputs))
        pooled = np.full_like(values, -np.inf if is_max else 0, shape=shape)
        for tap in axis.taps(outputs.start):
            positions = range(tap, tap + len(outputs) * axis.stride, axis.stride)
            within = inside(positions, axis.length)
            if used := positions[within]:
                taken = values[..., used.start - first : used.stop - first : used.step]
                combine(pooled[..., within], taken, out=pooled[..., within])
        return pooled

    def _counts(self, axis: Axis, outputs: range | None) -> Array:
        """How many cells each average is over. Ceil mode's overhang never counts."""
        low, high = 0, axis.length
        if self.layer.count_include_pad:
            low, high = -axis.before, axis.length + axis.after
        starts = np.array(outputs or range(axis.outputs)) * axis.stride
        counts = np.zeros(len(starts), np.float32)
        for tap in axis.taps(0):
            counts += (low <= starts + tap) & (starts + tap < high)
        return counts
