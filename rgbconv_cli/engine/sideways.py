"""Convolving a tall, narrow image while it lies on its side."""

from rgbconv_cli.engine.maps import Floats, as_slice, split
from rgbconv_cli.engine.method import Method, Region
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor

# The rows of a strip become the length of the rows that the other method works along.
_LEAST_STRIP_ROWS = 4096
# A strip of this many values stays in the cache until it has been turned back.
_STRIP_VALUES = 1 << 20


class Sideways(Method):
    """Swap the rows with the columns, convolve by another method, and swap them back.

    Every other method works along the rows, and is slow if a row holds only a few values.
    """

    def __init__(self, method: Method) -> None:
        """`method` is prepared for the kernel and the input on their sides."""
        self.method = method
        self.least_rows = _LEAST_STRIP_ROWS
        self.most_filters = method.most_filters
        self.spreads_rounding = method.spreads_rounding

    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        turned_x = Tensor(x.stored.swapaxes(1, 2), x.conversions, x.scale)
        values_in_row = out[:, :, 0].size
        most_rows = max(_LEAST_STRIP_ROWS, _STRIP_VALUES // values_in_row)
        for strip in split(range(len(region.rows)), most_rows):
            destination = out[:, :, as_slice(strip)].swapaxes(2, 3)
            turned = region._replace(rows=region.columns, columns=region.rows[as_slice(strip)])
            sums = scratch("sideways", destination.shape)
            self.method.fill(turned_x, turned, sums)
            destination[...] = sums

    def can_take(self, x: Tensor) -> bool:
        return self.method.can_take(x)

    def for_one_image(self) -> Method:
        return Sideways(self.method.for_one_image())
