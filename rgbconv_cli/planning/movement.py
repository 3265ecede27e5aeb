"""Layers that change the size of their maps without sliding a window over their input.

Each says which inputs an output reads. The receptive field and the overlays follow from that.
In every `links`, the axis is 0 for the height and 1 for the width, and the other two numbers are
the lengths of the input and the output along it.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor
from typing import Literal

from rgbconv_cli.planning.geometry import Pair, Sides, Window
from rgbconv_cli.planning.placement import AxisLinks
from rgbconv_cli.planning.spread import SpreadAxis

_HALF = Fraction(1, 2)
# A scale is stored as a float. It stands for the nearest fraction with at most this denominator.
_LARGEST_DENOMINATOR = 1000


@dataclass(frozen=True)
class TransposedConvolution:
    """Each input is spread over a window of outputs. The padding is cut off the output."""

    window: Window

    def links(self, axis: int, inputs: int, outputs: int) -> AxisLinks:
        """Find the inputs whose windows cover each output."""
        window = self.window
        uncut = SpreadAxis(
            inputs, window.size[axis], window.stride[axis], window.dilation[axis], before=0, after=0
        )
        before = self._cut_in_front(axis, max(uncut.outputs - outputs, 0))
        return uncut._replace(before=before, after=uncut.outputs - outputs - before).links()

    def _cut_in_front(self, axis: int, cut_in_total: int) -> int:
        padding = self.window.padding
        if isinstance(padding, Sides):
            return padding.top if axis == 0 else padding.left
        if padding == "same_lower":
            return cut_in_total - cut_in_total // 2
        return cut_in_total // 2


@dataclass(frozen=True)
class Interpolation:
    """Resizing. The words are those of ONNX's Resize, which cover PyTorch's and TensorFlow's."""

    mode: Literal["nearest", "linear", "cubic"] = "nearest"
    coordinates: Literal["half_pixel", "asymmetric", "align_corners"] = "asymmetric"
    rounding: Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"] = "floor"
    scales: tuple[float, float] | None = None  # Without them, the two lengths give the scale.

    def links(self, axis: int, inputs: int, outputs: int) -> AxisLinks:
        """Find the inputs between which each output lies."""
        step = Fraction(max(inputs, 1), max(outputs, 1))  # In inputs, from one output to the next.
        if self.coordinates == "align_corners" and min(inputs, outputs) > 1:
            step = Fraction(inputs - 1, outputs - 1)
        elif self.scales:
            step = Fraction(1 / self.scales[axis]).limit_denominator(_LARGEST_DENOMINATOR) or step
        centred_start = step / 2 - _HALF
        start = centred_start if self.coordinates == "half_pixel" else Fraction(0)

        def inputs_of(output: int) -> range:
            # A single input has no neighbours to be mixed with.
            return self._inputs_around(start + output * step) if inputs > 1 else range(1)

        # Rounding down repeats each input in place, so the copies are centred on it.
        repeats_in_place = self.mode == "nearest" and self.rounding == "floor" and step < 1
        first_centre = centred_start if repeats_in_place and start == 0 else start
        return AxisLinks(inputs_of, outputs, float(first_centre), step.numerator, step.denominator)

    def _inputs_around(self, position: Fraction) -> range:
        if self.mode == "nearest" or position.denominator == 1:
            nearest = {
                "floor": floor(position),
                "ceil": ceil(position),
                "round_prefer_floor": ceil(position - _HALF),
                "round_prefer_ceil": floor(position + _HALF),
            }[self.rounding]
            return range(nearest, nearest + 1)
        on_each_side = 1 if self.mode == "linear" else 2
        return range(ceil(position) - on_each_side, ceil(position) + on_each_side)


@dataclass(frozen=True)
class AddedBorder:
    """Padding as a layer of its own."""

    # The rows above and the columns on the left. None if the model works them out from the
    # image's size, as it does for `same` padding.
    before: Pair | None

    def links(self, axis: int, inputs: int, outputs: int) -> AxisLinks:
        """Find the input that each output is a copy of."""
        before = self.before[axis] if self.before else (outputs - inputs) // 2
        return AxisLinks(lambda output: [output - before], outputs, -before)


Movement = TransposedConvolution | Interpolation | AddedBorder
