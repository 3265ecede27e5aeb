"""One small kernel on every channel alike, such as a sharpen on a colour photo.

OpenCV does that on the pixels as they lie in memory, without pulling their channels apart.
"""

from typing import Any

import cv2
import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Piece, as_slice, split
from rgbconv_cli.engine.method import Method, Region
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Border, Sweep

# A strip of this many values stays in the cache.
_STRIP_VALUES = 1 << 19
# Neighbouring strips both filter the rows where they meet. This height keeps that share small.
_STRIP_HEIGHT_IN_KERNELS = 8
# Up to this many taps, one pass is faster than two.
_MOST_TAPS_IN_ONE_PASS = 9
_OPENCV_DEPTHS = {
    np.dtype(np.uint8): cv2.CV_8U,
    np.dtype(np.int16): cv2.CV_16S,
    np.dtype(np.float32): cv2.CV_32F,
}


class ChannelFilter(Method):
    """Filter strips of whole pixels with OpenCV's `filter2D` or `sepFilter2D`."""

    def __init__(self, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.sweep = sweep
        self.border = border
        self.kernel = np.ascontiguousarray(weights[0, 0, 0])
        self.factors = None
        if self.kernel.size > _MOST_TAPS_IN_ONE_PASS:
            from rgbconv_cli.engine.separable import factors

            self.factors = factors(self.kernel)
        self.least_rows = _STRIP_HEIGHT_IN_KERNELS * sweep.rows.kernel
        self.most_filters = len(weights)

    def can_take(self, x: Tensor) -> bool:
        # OpenCV skips weights of 0, but 0 × NaN must be NaN.
        return x.is_finite

    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        values_in_row = out[:, 0, 0].size
        most_rows = max(self.least_rows, _STRIP_VALUES // values_in_row)
        for strip in map(as_slice, split(range(len(region.rows)), most_rows)):
            pixels = self._compute(x, region.groups, region.rows[strip], region.columns)
            planes = out[:, 0, strip]
            if len(planes) == 1 or not planes[0].flags.c_contiguous:
                planes[...] = pixels.transpose(2, 0, 1)
            else:
                cv2.split(pixels, list(planes))

    def read(self, x: Tensor, piece: Piece) -> Floats:
        # The channels stay interleaved, which is how an encoder wants them.
        columns = range(self.sweep.columns.outputs)
        return self._compute(x, as_slice(piece.maps), piece.rows, columns).transpose(2, 0, 1)

    def filter(
        self, pixels: Array, dtype: np.dtype[Any], opencv_border: int = cv2.BORDER_REPLICATE
    ) -> Array:
        """Filter rows × columns × channels, into an array of the same shape and of this type."""
        depth = _OPENCV_DEPTHS[dtype]
        if self.factors:
            row, column = self.factors
            sums = cv2.sepFilter2D(pixels, depth, row, column, borderType=opencv_border)
        else:
            sums = cv2.filter2D(pixels, depth, self.kernel, borderType=opencv_border)
        return sums.reshape(pixels.shape)

    def _compute(self, x: Tensor, channels: slice, rows: range, columns: range) -> Floats:
        """Compute rows × columns × channels, in new memory."""
        down, across = self.sweep
        input_rows = down.reach(rows)
        input_columns = across.reach(columns)
        channel_count = channels.stop - channels.start
        tile = scratch("tile", (len(input_rows), len(input_columns), channel_count))
        read_padded(x, channels, input_rows, input_columns, self.border, tile.transpose(2, 0, 1))
        sums = self.filter(tile, tile.dtype)
        # OpenCV puts each sum under the middle of the kernel. It could put it elsewhere, but then
        # it would not make use of a kernel's symmetry.
        top = down.kernel // 2
        left = across.kernel // 2
        return sums[top : top + len(rows), left : left + len(columns)]
