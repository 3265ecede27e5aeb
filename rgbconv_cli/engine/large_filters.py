"""Large and separable filters, handed to OpenCV a tile at a time."""

import cv2
import numpy as np

from rgbconv_cli.engine.maps import Floats, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.model.geometry import Border, Sweep

_TILE_SIDE = 1024


def factors(kernel: Floats) -> tuple[Floats, Floats] | None:
    """The row and the column whose product is `kernel` to within rounding, if there are any."""
    top, left = np.unravel_index(np.abs(kernel).argmax(), kernel.shape)
    row, column = kernel[top], kernel[:, left] / (kernel[top, left] or np.float32(1))
    error = np.abs(np.outer(column, row) - kernel).sum()
    return (row, column) if error <= 2e-7 * np.abs(kernel).sum() else None


class LargeFilters:
    """The counterpart of `Im2col`, for stride and dilation 1."""

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.weights, self.sweep, self.border = x, weights, sweep, border
        self.factors = {index: factors(weights[index]) for index in np.ndindex(weights.shape[:3])}
        self.side = max(_TILE_SIDE, 2 * max(weights.shape[3:]))
        self.least_rows = min(16 * sweep.rows.kernel, self.side)

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        depth = self.weights.shape[2]
        channels = slice(groups.start * depth, groups.stop * depth)
        down, across = self.sweep
        for strip in split(range(len(rows)), self.side - down.kernel + 1):
            for columns in split(range(out.shape[3]), self.side - across.kernel + 1):
                from_rows = down.reach(rows[strip.start : strip.stop])
                from_columns = across.reach(columns)
                planes = scratch("planes", (len(out) * depth, len(from_rows), len(from_columns)))
                read_padded(self.x, channels, from_rows, from_columns, self.border, planes)
                tile = out[:, :, strip.start : strip.stop, columns.start : columns.stop]
                for group, index, channel in np.ndindex(*out.shape[:2], depth):
                    which = (groups.start + group, filters.start + index, channel)
                    filtered = self._filter(planes[group * depth + channel], which)
                    if channel:
                        tile[group, index] += filtered[: len(strip), : len(columns)]
                    else:
                        tile[group, index] = filtered[: len(strip), : len(columns)]

    def _filter(self, plane: Floats, which: tuple[int, int, int]) -> Floats:
        """Anchored at the top left, so that OpenCV's own border falls outside the part we keep."""
        out = scratch("product", plane.shape)
        if pair := self.factors[which]:
            cv2.sepFilter2D(plane, -1, *pair, out, (0, 0), 0, cv2.BORDER_CONSTANT)
        else:
            cv2.filter2D(plane, -1, self.weights[which], out, (0, 0), 0, cv2.BORDER_CONSTANT)
        return out
