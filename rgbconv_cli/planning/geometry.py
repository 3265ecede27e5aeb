"""Where a window lands on an image. Convolution and pooling share this one rule for sizes.

A tap is one position of a window: a 3×3 kernel has nine taps.
"""

from math import ceil, gcd
from typing import Literal, NamedTuple

from rgbconv_cli.errors import InputError
from rgbconv_cli.words import format_shape

Pair = tuple[int, int]
Shape = tuple[int, ...]
Border = Literal["zeros", "replicate", "reflect", "symmetric", "circular"]

# The FFT and the separable passes share their work among neighbouring outputs. They are worth it
# from this many outputs along each side.
LEAST_SIDE_FOR_LARGE_KERNELS = 32


class Sides(NamedTuple):
    """The number of padding pixels on each side."""

    top: int
    left: int
    bottom: int
    right: int


# `same_lower` is ONNX's SAME_LOWER: like `same`, but an odd pixel goes before the image.
Padding = Sides | Literal["valid", "same", "same_lower", "full"]


class Meetings(NamedTuple):
    """The input positions that reach one output along an axis, and the tap that each one meets."""

    inputs: range
    taps: range


class Axis(NamedTuple):
    """How a window moves along the height or the width of an input."""

    length: int  # The size of the input, without padding.
    kernel: int  # The number of taps.
    stride: int
    dilation: int
    before: int  # The padding before the input.
    after: int
    outputs: int

    @property
    def span(self) -> int:
        """The number of pixels from the first tap to the last."""
        return self.dilation * (self.kernel - 1) + 1

    @property
    def padded_length(self) -> int:
        return self.before + self.length + self.after

    def taps(self, output: int) -> range:
        """Find the input positions under one output. Those outside the length are padding."""
        start = output * self.stride - self.before
        return range(start, start + self.span, self.dilation)

    def meetings(self, output: int) -> Meetings:
        """Pair the input positions under one output with the taps. Every tap meets one."""
        return Meetings(self.taps(output), range(self.kernel))

    def reach(self, outputs: range) -> range:
        """Find all input positions from the first tap of `outputs` to their last."""
        return range(self.taps(outputs[0]).start, self.taps(outputs[-1]).stop)

    @property
    def phases(self) -> int:
        """The number of phases into which a dilation divides the outputs.

        With a dilation of 2, the even outputs read only even pixels, and the odd outputs only odd
        pixels. Each of these two phases is a convolution without dilation on half of the pixels.
        """
        return self.dilation // gcd(self.stride, self.dilation)

    @property
    def stride_in_phase(self) -> int:
        """The stride of one phase, counted in the pixels that this phase reads."""
        return self.stride * self.phases // self.dilation

    @property
    def outputs_in_phase(self) -> int:
        return ceil(self.outputs / self.phases)

    def phase_reach(self, outputs: range) -> range:
        """Find the input positions that are read by `outputs`, which are all of one phase."""
        return self.reach(outputs)[:: self.dilation]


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
    """The geometry of a convolution or a pool, for an input of any size."""

    size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Padding = "valid"
    ceil_mode: bool = False  # True if a last window may hang over the end of the padded input.

    def place(self, input_size: Shape) -> Sweep:
        """Place the window on an input of this height and width. Refuse one that is too small.

        >>> Window((3, 3), stride=(2, 2), padding="same").place((5, 6)).sides
        Sides(top=1, left=0, bottom=1, right=1)
        """
        sweep = Sweep(self.along(0, input_size[0]), self.along(1, input_size[1]))
        if min(sweep.output_size) < 1:
            span = format_shape(axis.span for axis in sweep)
            padded = format_shape(axis.padded_length for axis in sweep)
            raise InputError(
                f"the window spans {span} pixels, but its input is only {padded}"
                + (" with the padding" if any(sweep.sides) else ""),
                "Use padding 'same', a smaller window or a larger image.",
            )
        return sweep

    def along(self, axis: int, length: int) -> Axis:
        """Place the window along the height (axis 0) or the width (axis 1)."""
        kernel = self.size[axis]
        stride = self.stride[axis]
        dilation = self.dilation[axis]
        span = dilation * (kernel - 1) + 1
        before, after = self._padding_along(axis, length, span)
        travel = before + length + after - span
        if self.ceil_mode:
            travel += stride - 1  # This makes the division round up.
        outputs = travel // stride + 1
        if self.ceil_mode and (outputs - 1) * stride >= before + length:
            outputs -= 1  # That window would start past the input.
        return Axis(length, kernel, stride, dilation, before, after, outputs)

    def _padding_along(self, axis: int, length: int, span: int) -> Pair:
        if isinstance(self.padding, Sides):
            sides = self.padding
            return (sides.top, sides.bottom) if axis == 0 else (sides.left, sides.right)
        if self.padding == "valid":
            return 0, 0
        if self.padding == "full":
            return span - 1, span - 1
        total = max(span - 1 - (length - 1) % self.stride[axis], 0)
        less = total // 2
        more = total - less
        return (less, more) if self.padding == "same" else (more, less)
