"""One small filter on every channel alike. OpenCV does that without pulling the pixels apart."""

import numpy as np

from rgbconv_cli.engine.maps import Floats, as_slice, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.separable import factors
from rgbconv_cli.engine.tensor import Tensor, is_interleaved
from rgbconv_cli.planning.geometry import Border, Sweep

# From 50 taps OpenCV may turn to its FFT, and from 21 a side the banded products are faster.
_MOST_TAPS, _LONGEST_SEPARABLE = 49, 19
_TILE_VALUES = 1 << 19
_WIDEST = 1 << 16


def suits_channel_filter(x: Tensor, weights: Floats, sweep: Sweep) -> bool:
    """`weights` are groups × filters in a group × channels in a group × height × width."""
    kernel = weights[0, 0, 0]
    return bool(
        weights.shape[1:3] == (1, 1)
        and (len(weights) == 1 or (len(weights) == 3 and is_interleaved(x.stored)))
        and all(axis.stride == axis.dilation == 1 for axis in sweep)
        and sweep.columns.outputs <= _WIDEST
        and (weights == kernel).all()
        and (
            kernel.size <= _MOST_TAPS
            or (max(kernel.shape) <= _LONGEST_SEPARABLE and factors(kernel))
        )
        and x.is_finite  # It passes over weights of 0, where a NaN would spread.
    )


class ChannelFilter:
    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.sweep, self.border = x, sweep, border
        self.kernel = np.ascontiguousarray(weights[0, 0, 0])
        self.factors = factors(self.kernel) if self.kernel.size > 9 else None
        self.least_rows, self.most_filters = 8 * sweep.rows.kernel, len(weights)

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        import cv2

        most = max(self.least_rows, _TILE_VALUES // out[:, 0, 0].size)
        for strip in split(range(len(rows)), most):
            pixels, planes = self.pixels(groups, rows[as_slice(strip)]), out[:, 0, as_slice(strip)]
            if len(planes) == 1 or not planes[0].flags.c_contiguous:
                planes[...] = pixels.transpose(2, 0, 1)
            else:
                cv2.split(pixels, list(planes))

    def pixels(self, channels: slice, rows: range) -> Floats:
        """Rows × width × channels, in memory of its own."""
        import cv2

        down, across = self.sweep
        from_rows, from_columns = down.reach(rows), across.reach(range(across.outputs))
        tile = scratch("tile", (len(from_rows), len(from_columns), channels.stop - channels.start))
        read_padded(self.x, channels, from_rows, from_columns, self.border, tile.transpose(2, 0, 1))
        if self.factors:
            sums = cv2.sepFilter2D(tile, -1, *self.factors)
        else:
            sums = cv2.filter2D(tile, -1, self.kernel)
        # OpenCV anchors a kernel in its middle, and only there makes use of its symmetry.
        top, left = down.kernel // 2, across.kernel // 2
        whole = np.asarray(sums, np.float32).reshape(tile.shape)
        return whole[top : top + len(rows), left : left + across.outputs]
