"""Padding that holds another value than 0, such as the zero point of a quantised input.

A convolution is linear. So it can be computed with zeros first. Each output at the edge then gets
the pad value times the weights that lay on the padding.
"""

import numpy as np

from rgbconv_cli.engine.convolution import Motion
from rgbconv_cli.engine.maps import ROUNDING, Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.planning.geometry import Axis, Sweep


def with_pad_value(sums: Maps, weights: Array, motion: Motion, pad_value: float) -> Maps:
    """Change the sums of a convolution with zero padding into those for another value."""
    if not pad_value or not isinstance(motion, Sweep):  # A transposed one adds no padding.
        return sums
    return _WithPadValue(sums, weights, motion, pad_value)


class _WithPadValue(Derived):
    def __init__(self, sums: Maps, weights: Array, sweep: Sweep, pad_value: float) -> None:
        super().__init__(sums)
        self.sweep = sweep
        # What each tap adds when it lies on the padding: filters × height × width.
        self.tap_terms = weights.sum(1) * weights.dtype.type(pad_value)
        self.largest_terms = np.abs(weights).sum((1, 2, 3), dtype=np.float64) * abs(pad_value)
        columns_outside = _taps_outside(sweep.columns, range(sweep.columns.outputs))
        self.edge_columns = np.flatnonzero(columns_outside.any(1))
        self.columns_outside = columns_outside[self.edge_columns]

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        tap_terms = self.tap_terms[as_slice(piece.maps)]
        rows_outside = _taps_outside(self.sweep.rows, piece.rows)
        # A row of the kernel that lies above or below the image is on the padding as a whole.
        edge_rows = np.flatnonzero(rows_outside.any(1))
        out[:, edge_rows] += (tap_terms.sum(2) @ rows_outside[edge_rows].T)[..., np.newaxis]
        # Of the other rows, only the taps to the left or the right of the image are.
        out[:, :, self.edge_columns] += ~rows_outside @ tap_terms @ self.columns_outside.T

    def noise(self) -> Array:
        return np.asarray(self.source.noise() + ROUNDING * self.largest_terms)

    def rounding(self, piece: Piece) -> Array:
        errors = ROUNDING * self.largest_terms[as_slice(piece.maps), None, None]
        return np.asarray(self.source.rounding(piece) + errors)


def _taps_outside(axis: Axis, outputs: range) -> Array:
    """Mark which taps lie on the padding, as outputs × taps."""
    starts = np.arange(outputs.start, outputs.stop) * axis.stride
    positions = np.add.outer(starts, np.array(axis.taps(0)))
    return np.asarray((positions < 0) | (positions >= axis.length))
