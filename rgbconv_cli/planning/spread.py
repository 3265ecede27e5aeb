"""Where a transposed convolution puts each input. The rules are PyTorch's.

A convolution sweeps a window over its input. A transposed convolution spreads each input over a
window of the output: the input times the kernel. The stride is the distance between those windows,
and where they overlap, they are added. The padding is cut off the result.
"""

from math import gcd
from typing import NamedTuple

from rgbconv_cli.errors import InputError
from rgbconv_cli.planning.geometry import Meetings, Pair, Shape, Sides, Window
from rgbconv_cli.planning.placement import AxisLinks
from rgbconv_cli.words import format_shape


class SpreadAxis(NamedTuple):
    """How the inputs are spread along the height or the width."""

    length: int  # The size of the input.
    kernel: int  # The number of taps.
    stride: int
    dilation: int
    before: int  # The padding, which is cut off the start of the output.
    after: int
    output_padding: int = 0  # So many outputs are added at the end.

    @property
    def span(self) -> int:
        """The number of outputs from the first tap to the last."""
        return self.dilation * (self.kernel - 1) + 1

    @property
    def uncut_length(self) -> int:
        """The number of outputs before the padding is cut off."""
        return (self.length - 1) * self.stride + self.span + self.output_padding

    @property
    def outputs(self) -> int:
        return self.uncut_length - self.before - self.after

    def landing(self, position: int, tap: int) -> int:
        """Find the output to which one tap carries the input at this position."""
        return position * self.stride + tap * self.dilation - self.before

    @property
    def tap_step(self) -> int:
        """The distance between the taps that reach the same output.

        With a stride of 2, the even taps reach only the even outputs, and the odd taps only the
        odd ones. Each of these two sets of taps is a phase.
        """
        return self.stride // gcd(self.stride, self.dilation)

    @property
    def input_step(self) -> int:
        """The distance between the inputs that reach the same output."""
        return self.dilation // gcd(self.stride, self.dilation)

    def phases(self) -> list[range]:
        """List the taps of each phase that has any.

        >>> SpreadAxis(length=9, kernel=3, stride=2, dilation=1, before=0, after=0).phases()
        [range(0, 3, 2), range(1, 3, 2)]
        """
        taps = range(self.kernel)
        return [taps[first :: self.tap_step] for first in taps[: self.tap_step]]

    def meetings(self, output: int) -> Meetings:
        """Find the inputs that reach one output. There may be none.

        The inputs rise and their taps fall, since a later input must reach back further.

        >>> axis = SpreadAxis(length=9, kernel=3, stride=2, dilation=1, before=0, after=0)
        >>> [list(positions) for positions in axis.meetings(4)]
        [[1, 2], [2, 0]]
        """
        inputs, taps = self._meetings_without_edges(output)
        before_start = len(range(inputs.start, 0, inputs.step))
        before_end = len(range(inputs.start, self.length, inputs.step))
        return Meetings(inputs[before_start:before_end], taps[before_start:before_end])

    def _meetings_without_edges(self, output: int) -> Meetings:
        """Find the inputs that would reach one output if the input went on for ever."""
        common_step = gcd(self.stride, self.dilation)
        steps, remainder = divmod(output + self.before, common_step)
        # Solve steps = input × tap_step + tap × input_step for the smallest tap.
        first_tap = steps * pow(self.input_step, -1, self.tap_step) % self.tap_step
        taps = range(first_tap, self.kernel, self.tap_step)[::-1]
        if remainder or not taps:
            return Meetings(range(0), range(0))
        first_input = (output - self.landing(0, taps[0])) // self.stride
        inputs = range(first_input, first_input + len(taps) * self.input_step, self.input_step)
        return Meetings(inputs, taps)

    def inputs_near(self, outputs: range) -> range:
        """Find the inputs whose windows overlap these outputs, or else the input before them."""
        last = min((outputs[-1] + self.before) // self.stride, self.length - 1)
        first = (outputs[0] + self.before - self.span) // self.stride + 1
        return range(min(max(first, 0), last), last + 1)

    def links(self) -> AxisLinks:
        """Describe the axis for the receptive field. Each input lies under its window's middle."""
        return AxisLinks(
            lambda output: self._meetings_without_edges(output).inputs,
            self.outputs,
            first_centre=(self.before - (self.span - 1) / 2) / self.stride,
            output_step=self.stride,
        )


class Spread(NamedTuple):
    """A transposed convolution's window, placed on an input of known size."""

    rows: SpreadAxis
    columns: SpreadAxis

    @property
    def output_size(self) -> Pair:
        return self.rows.outputs, self.columns.outputs

    @property
    def sides(self) -> Sides:
        return Sides(self.rows.before, self.columns.before, self.rows.after, self.columns.after)


def place_transposed(window: Window, output_padding: Pair, input_size: Shape) -> Spread:
    """Spread an input of this height and width. Refuse padding that leaves no output.

    >>> place_transposed(Window((3, 3), stride=(2, 2), padding="same"), (0, 0), (5, 6)).output_size
    (10, 12)
    """
    spread = Spread(
        _along(window, 0, input_size[0], output_padding[0]),
        _along(window, 1, input_size[1], output_padding[1]),
    )
    if min(spread.output_size) < 1:
        uncut_size = format_shape(axis.uncut_length for axis in spread)
        raise InputError(
            "a transposed convolution cuts its padding off the output, "
            f"and that leaves nothing of {uncut_size} pixels",
            "Use less padding or a larger image.",
        )
    return spread


def _along(window: Window, axis: int, length: int, output_padding: int) -> SpreadAxis:
    """Spread the input along the height (axis 0) or the width (axis 1)."""
    stride = window.stride[axis]
    # This undoes the change of size of a convolution with the same window, so it has that one's
    # padding. Only `same` depends on the size, and there the convolution starts at size × stride.
    forwards = window.along(axis, length * stride)
    if window.padding == "same":
        output_padding = max(stride - forwards.span, 0)
    return SpreadAxis(
        length=length,
        kernel=forwards.kernel,
        stride=stride,
        dilation=forwards.dilation,
        before=forwards.before,
        after=forwards.after,
        output_padding=output_padding,
    )
