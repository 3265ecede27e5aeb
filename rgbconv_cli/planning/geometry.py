"""Where a window lands on an image: the one shape rule under convolution and pooling."""

from typing import Literal, NamedTuple

from rgbconv_cli.errors import InputError
from rgbconv_cli.words import format_shape

Pair = tuple[int, int]
Shape = tuple[int, ...]
Border = Literal["zeros", "replicate", "reflect", "symmetric", "circular"]


class Sides(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


# `same_lower` is ONNX's SAME_LOWER: the odd pixel goes in front.
Padding = Sides | Literal["valid", "same", "same_lower", "full"]


class Axis(NamedTuple):
    """A window's travel along the height or the width."""

    length: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    outputs: int

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def taps(self, output: int) -> range:
        """The input positions under one output. Those outside the length are padding."""
        start = output * self.stride - self.before
        return range(start, start + self.span, self.dilation)

    def reach(self, outputs: range) -> range:
        """All input positions from the first tap of `outputs` to the last."""
        return range(self.taps(outputs[0]).start, self.taps(outputs[-1]).stop)


class Sweep(NamedTuple):
    """A window placed on an input of known size."""

    rows: Axis
    columns: Axis

    @property
    def output_size(self) -> Pair:
        return self.rows.outputs, self.columns.outputs

    @property
    def sides(self) -> Sides:
        return Sides(self.rows.before, self.columns.before, self.rows.after, self.columns.after)


class Window(NamedTuple):
    size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = "valid"
    ceil_mode: bool = False

    def place(self, input_size: Shape) -> Sweep:
        """
        >>> Window((3, 3), stride=(2, 2), padding="same").place((5, 6)).sides
        Sides(top=1, left=0, bottom=1, right=1)
        """
        sweep = Sweep(self.along(0, input_size[0]), self.along(1, input_size[1]))
        if min(sweep.output_size) < 1:
            span = format_shape(axis.span for axis in sweep)
            padded = format_shape(axis.before + axis.length + axis.after for axis in sweep)
            raise InputError(
                f"the window spans {span} pixels, but its input is only {padded}"
                + (" with the padding" if any(sweep.sides) else ""),
                "Use padding 'same', a smaller window or a larger image.",
            )
        return sweep

    def along(self, axis: int, length: int) -> Axis:
        kernel, stride, dilation = self.size[axis], self.stride[axis], self.dilation[axis]
        span = dilation * (kernel - 1) + 1
        before, after = self._padding_along(axis, length, span)
        travel = before + length + after - span
        outputs = (travel + (stride - 1 if self.ceil_mode else 0)) // stride + 1
        if self.ceil_mode and (outputs - 1) * stride >= before + length:
            outputs -= 1  # That window would start past the input.
        return Axis(length, kernel, stride, dilation, before, after, outputs)

    def _padding_along(self, axis: int, length: int, span: int) -> Pair:
        if isinstance(self.padding, Sides):
            return self.padding[axis], self.padding[axis + 2]
        if self.padding == "valid":
            return 0, 0
        if self.padding == "full":
            return span - 1, span - 1
        total = max(span - 1 - (length - 1) % self.stride[axis], 0)
        less, more = total // 2, total - total // 2
        return (less, more) if self.padding == "same" else (more, less)
