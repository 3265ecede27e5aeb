"""Which pixels of the image a layer's values depend on, along the height or the width."""

from collections.abc import Sequence
from math import floor, gcd, lcm
from typing import NamedTuple

from rgbconv_cli.planning.geometry import Axis
from rgbconv_cli.planning.placement import AxisLinks, GridAxis

# Only resizing by an odd ratio makes long patterns. Past this length, the field is left unknown.
_LONGEST_PATTERN = 10_000


class PixelSpan(NamedTuple):
    """The image's pixels from the first to the last. Those outside the image are padding."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1


class AxisField(NamedTuple):
    """The receptive fields of a layer's values along one axis, and where those values lie.

    After convolutions and pools, every value sees the same span, each `shift` pixels further on.
    After a layer that enlarges its input, neighbours see spans of different sizes. Then `pattern`
    holds the spans of the first few values, and it is this pattern that repeats. It has None
    for a value that sees no pixel, as between the windows of a transposed convolution.
    """

    grid: GridAxis
    pattern: tuple[PixelSpan | None, ...]
    shift: int

    @classmethod
    def of_image(cls, length: int) -> "AxisField":
        """Return the field of the image itself, where each pixel sees only itself."""
        return cls(GridAxis(0, 1, length), (PixelSpan(0, 0),), 1)

    @property
    def size(self) -> int:
        """Return the size of the largest receptive field."""
        return max((span.size for span in self.pattern if span), default=0)

    def span(self, position: int) -> PixelSpan | None:
        """Return the pixels that the value at this position sees."""
        repeats, index = divmod(position, len(self.pattern))
        span = self.pattern[index]
        if not span:
            return None
        return PixelSpan(span.first + repeats * self.shift, span.last + repeats * self.shift)

    def through(self, links: AxisLinks) -> "AxisField | None":
        """Return the field of a layer that reads these values, or None if it is not known."""
        step = self.grid.step * links.input_step / links.output_step
        grid = GridAxis(self.grid.middle(links.first_centre) - step / 2, step, links.outputs)
        # The new pattern ends where the old pattern and that of the links both start again.
        period = len(self.pattern)
        length = period // gcd(period, links.input_step) * links.output_step
        length = max(min(length, links.outputs), 1)
        if length > _LONGEST_PATTERN:
            return None
        pattern = []
        for output in range(length):
            inputs = links.inputs_of(output)
            # The spans repeat, so the outermost ones lie within a period of either end.
            outer_inputs = (*inputs[:period], *inputs[-period:])
            pattern.append(_covering([self.span(position) for position in outer_inputs]))
        return AxisField(grid, tuple(pattern), round(length * step))


def window_links(axis: Axis, outputs: int) -> AxisLinks:
    """Describe a convolution or a pool."""
    return AxisLinks(axis.taps, outputs, (axis.span - 1) / 2 - axis.before, axis.stride)


def whole_map_links(inputs: int) -> AxisLinks:
    """Describe a layer whose values each read all of its input."""
    return AxisLinks(lambda _: range(inputs), 1, (inputs - 1) / 2)


def join_fields(fields: Sequence[AxisField]) -> AxisField:
    """Return the field of a layer that combines several inputs, place by place."""
    # The input with the most values says where they lie.
    joined = max(fields, key=lambda field: (field.grid.cells, field.size))
    for field in fields:
        if field is joined:
            continue
        if (field.grid.cells, field.grid.step) == (joined.grid.cells, joined.grid.step):
            joined = _union(joined, field)
        else:  # Such as a pooled value that scales a whole map.
            joined = _widened(joined, field.size)
    return joined


def _union(field: AxisField, other: AxisField) -> AxisField:
    length = min(lcm(len(field.pattern), len(other.pattern)), field.grid.cells)
    pattern = (_covering([field.span(index), other.span(index)]) for index in range(length))
    return AxisField(field.grid, tuple(pattern), round(length * field.grid.step))


def _widened(field: AxisField, size: int) -> AxisField:
    """Widen each span about its middle, so that it has at least this size."""
    pattern = []
    for position, span in enumerate(field.pattern):
        if not span:
            middle = floor(field.grid.middle(position))
            span = PixelSpan(middle, middle)
        missing = max(size - span.size, 0)
        pattern.append(PixelSpan(span.first - missing // 2, span.last + (missing + 1) // 2))
    return field._replace(pattern=tuple(pattern))


def _covering(spans: Sequence[PixelSpan | None]) -> PixelSpan | None:
    seen = [span for span in spans if span]
    if not seen:
        return None
    return PixelSpan(min(span.first for span in seen), max(span.last for span in seen))
