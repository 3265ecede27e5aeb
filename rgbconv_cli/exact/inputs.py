"""The input of a convolution, with none of its digits lost to float32."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, Array, as_slice
from rgbconv_cli.engine.tensor import Tensor, extreme_pixels
from rgbconv_cli.exact.filters import is_whole
from rgbconv_cli.images.prepare import to_tensor
from rgbconv_cli.pipeline.run import Run

_WIDEST_PIXEL_BYTES = 2


class WholeRange(NamedTuple):
    """The smallest and the largest of some whole numbers."""

    low: int
    high: int

    @property
    def largest(self) -> int:
        """The largest absolute value."""
        return max(-self.low, self.high)

    def including(self, other: "WholeRange") -> "WholeRange":
        """Widen the range so that it also covers another."""
        return WholeRange(min(self.low, other.low), max(self.high, other.high))


def wide_tensor(run: Run) -> Tensor:
    """Prepare the picture as the run does, but with float64 where that uses float32."""
    channels = run.plan.input_shape[0]
    return to_tensor(run.picture, run.recipe.preparation, channels, float_type=np.float64)


def whole_range(x: Tensor) -> WholeRange | None:
    """Find bounds on the values of an input, if they are all whole numbers."""
    if not comes_as_floats(x):
        if x.stored.dtype == np.uint8:
            return WholeRange(0, 255)  # This saves a pass over the photo.
        return _range_of(x.stored)
    bounds: list[int] = []
    for piece in x.pieces(together=x.shape[0]):
        values = scaled_block(x, piece.rows)
        if not is_whole(values):
            return None
        bounds += _range_of(values)
    return WholeRange(min(bounds), max(bounds))


def possible_range(x: Tensor, found: WholeRange) -> WholeRange:
    """Find the values that another input of this kind could have.

    That is known for pixels of 8 or 16 bits. For other numbers, only their own range is.
    """
    if not _holds_pixels(x):
        return found
    stored = x.stored
    limits = np.iinfo(stored.dtype)
    extremes = x.convert(extreme_pixels(len(stored), limits.min, limits.max)) * x.scale
    return found.including(_range_of(np.rint(extremes)))


def _holds_pixels(x: Tensor) -> bool:
    """Tell whether the input is stored as integers of 8 or 16 bits."""
    return x.stored.dtype.kind != "f" and x.stored.itemsize <= _WIDEST_PIXEL_BYTES


def comes_as_floats(x: Tensor) -> bool:
    """Tell whether the input is stored as floats, or becomes floats when it is prepared."""
    return x.scale != 1 or x.convert(x.stored[:, :1, :1]).dtype.kind == "f"


def scaled_block(x: Tensor, rows: range) -> Array:
    """Read some rows of all channels, with the values that the convolution sees."""
    block = x.block(as_slice(rows), slice(None))
    return block if x.scale == 1 else block / np.float64(1 / x.scale)


def with_scale_applied(x: Tensor) -> Tensor:
    """Make the scale a conversion, so that it cannot be multiplied into whole weights."""
    if x.scale == 1:
        return x
    divisor = np.float64(1 / x.scale)
    return Tensor(x.stored, (*x.conversions, lambda block: block / divisor))


def has_lost_digits(run: Run) -> bool:
    """Tell whether large numbers have passed through float32, as they do in resizing."""
    before, after = run.original.pixels, run.picture.pixels
    was_copied_to_float32 = after.dtype == np.float32 and before.dtype != np.float32
    if not (was_copied_to_float32 or run.recipe.preparation.axes):
        return False
    return max(-float(before.min()), float(before.max())) > LAST_WHOLE_FLOAT32


def _range_of(values: Array) -> WholeRange:
    return WholeRange(int(values.min()), int(values.max()))
