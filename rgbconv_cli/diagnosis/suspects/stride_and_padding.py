"""The input sizes, strides and paddings that would give a result of the observed size."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect
from rgbconv_cli.errors import InputError
from rgbconv_cli.options.flags import pair_text
from rgbconv_cli.planning.geometry import Padding, Pair, Sides, Sweep, Window

SHIFTED_WINDOW_COST = 1.2  # For an uneven padding that no framework has a name for.
_EVEN_PADDING_COST = 1.1  # A number of pixels is a little rarer than a padding with a name.
_LARGEST_STRIDE = 16  # That of a vision transformer's patches.
# A tiny image fits many strides. Unequal ones are tried only if there are this few in all.
_FEW_STRIDES = 4
_SIZES_PER_PADDING = 4  # With a stride, several input sizes give the same output size.
_MOST_EXTRA_PADDING = 4  # Pixels beyond a window's span on both sides; nobody pads more.


class ConvGeometry(NamedTuple):
    """A window placed on a tensor, with the suspects that lead to its stride and padding."""

    input_size: Pair
    sweep: Sweep
    stride_suspect: Suspect
    padding_suspect: Suspect

    @property
    def suspects(self) -> tuple[Suspect, Suspect]:
        return self.stride_suspect, self.padding_suspect

    @property
    def stride(self) -> Pair:
        return self.sweep.rows.stride, self.sweep.columns.stride

    @property
    def is_padded(self) -> bool:
        return any(self.sweep.sides)

    @property
    def window_positions(self) -> tuple[Pair, Pair, Pair]:
        """What decides where the windows lie. The padding after the input does not."""
        return self.input_size, self.stride, _top_left(self.sweep.sides)


def geometries_for_size(
    window: Window, input_size: Pair, output_size: Pair
) -> Iterator[ConvGeometry]:
    """List each stride and padding that turns this input size into this output size."""

    def paddings(axis: int, stride: int) -> list[Pair]:
        return _paddings_along(window, axis, stride, input_size[axis], output_size[axis])

    def strides_along(axis: int) -> list[int]:
        tried = {*range(1, _LARGEST_STRIDE + 1), window.stride[axis]}
        return [stride for stride in tried if paddings(axis, stride)]

    strides = sorted(product(strides_along(0), strides_along(1)))
    usual = [stride for stride in strides if stride[0] == stride[1] or stride == window.stride]
    if usual and len(strides) > _FEW_STRIDES:
        strides = usual
    for down, across in strides:
        for (top, bottom), (left, right) in product(paddings(0, down), paddings(1, across)):
            sides = Sides(top, left, bottom, right)
            yield _make_geometry(window, (down, across), sides, input_size, output_size)


def geometries_for_any_size(window: Window, stride: Pair, output_size: Pair) -> list[ConvGeometry]:
    """List the usual paddings, each with the input sizes that it allows. Likeliest sizes first."""
    half_height, half_width = _span(window, 0) // 2, _span(window, 1) // 2
    half_padding = Sides(half_height, half_width, half_height, half_width)
    usual_paddings: list[Padding] = [window.padding, half_padding, "same", "valid"]
    geometries = []
    for padding in usual_paddings:
        changed = window._replace(stride=stride, padding=padding)
        heights = _input_lengths(changed, 0, output_size[0])
        widths = _input_lengths(changed, 1, output_size[1])
        is_square = output_size[0] == output_size[1]
        sizes = zip(heights, widths, strict=False) if is_square else product(heights, widths)
        for size in sorted(sizes, key=_roundness, reverse=True)[:_SIZES_PER_PADDING]:
            sides = changed.place(size).sides
            geometries.append(_make_geometry(window, stride, sides, size, output_size))
    return sorted(geometries, key=lambda geometry: _roundness(geometry.input_size), reverse=True)


def _span(window: Window, axis: int) -> int:
    return window.dilation[axis] * (window.size[axis] - 1) + 1


def _input_lengths(window: Window, axis: int, outputs: int) -> list[int]:
    """List the input lengths that give this number of outputs along one axis."""
    stride, span = window.stride[axis], _span(window, axis)
    # One output more or fewer is a stride away, and a usual padding is less than two spans.
    nearby = range(max(outputs * stride - 2 * span, 1), outputs * stride + span + stride)
    return [length for length in nearby if window.along(axis, length).outputs == outputs]


def _roundness(size: Pair) -> int:
    """Rate a size. Models are made for sizes that can be halved many times, such as 224."""
    return sum(map(_largest_power_of_two_in, size))


def _largest_power_of_two_in(number: int) -> int:
    power = 1
    while number % (2 * power) == 0:
        power *= 2
    return power


def _paddings_along(
    window: Window, axis: int, stride: int, length: int, outputs: int
) -> list[Pair]:
    """List the plausible paddings before and after one axis: none, half, full, or a pixel off."""
    span = _span(window, axis)
    needed = (outputs - 1) * stride + span - length

    def gives_the_outputs(total_padding: int) -> bool:
        return needed <= total_padding < needed + stride

    half = needed // 2
    befores = {0, half - 1, half, half + 1, needed, (span - 1) // 2, span // 2, span - 1}
    if isinstance(window.padding, Sides):
        befores.add(_top_left(window.padding)[axis])
    paddings = []
    for before in sorted(befores):
        # Padding that no window reaches makes no difference, so even padding is preferred.
        after = before if gives_the_outputs(2 * before) else max(needed - before, 0)
        is_plausible = before >= 0 and before + after <= 2 * span + _MOST_EXTRA_PADDING
        if is_plausible and gives_the_outputs(before + after):
            paddings.append((before, after))
    return paddings


def _make_geometry(
    window: Window, stride: Pair, sides: Sides, input_size: Pair, output_size: Pair
) -> ConvGeometry:
    stride_suspect = AS_GIVEN
    if stride != window.stride:
        stride_suspect = Suspect(
            changes={"stride": stride},
            finding=f"its stride is {pair_text(stride)}",
            fix=f"Use a stride of {pair_text(window.stride)}.",
        )
    strided = window._replace(stride=stride)
    sweep = strided._replace(padding=sides).place(input_size)
    padding_suspect = _padding_suspect(strided, sides, input_size, output_size)
    return ConvGeometry(input_size, sweep, stride_suspect, padding_suspect)


def _padding_suspect(window: Window, sides: Sides, input_size: Pair, output_size: Pair) -> Suspect:
    """Make the suspect for a padding, with its name if it has one."""
    fix = _padding_fix(window.padding)
    for padding in (window.padding, "valid", "same", "full"):
        try:
            sweep = window._replace(padding=padding).place(input_size)
        except InputError:  # The window is larger than the input.
            continue
        if sweep.output_size != output_size or _top_left(sweep.sides) != _top_left(sides):
            continue
        if padding == window.padding:
            return AS_GIVEN
        finding = "it does not pad" if padding == "valid" else f"its padding is '{padding}'"
        if not _is_even(sweep.sides):
            finding += f", which is uneven here: {_describe_sides(sweep.sides)}"
        return Suspect(changes={"padding": padding}, finding=finding, fix=fix)
    finding = f"it pads {_describe_sides(sides)}"
    cost = _EVEN_PADDING_COST
    if not _is_even(sides):
        finding = f"its window is shifted: {finding}"
        cost = SHIFTED_WINDOW_COST
    return Suspect(changes={"padding": sides}, finding=finding, fix=fix, cost=cost)


def _padding_fix(intended: Padding) -> str:
    if intended in ("valid", Sides(0, 0, 0, 0)):
        return "Do not pad."
    if isinstance(intended, Sides):
        return f"Pad {_describe_sides(intended)} yourself, then convolve without padding."
    return f"Use '{intended}' padding."


def _top_left(sides: Sides) -> Pair:
    return sides.top, sides.left


def _is_even(sides: Sides) -> bool:
    return sides.top == sides.bottom and sides.left == sides.right


def _describe_sides(sides: Sides) -> str:
    if _is_even(sides):
        return f"by {pair_text(_top_left(sides))} on each side"
    return ", ".join(f"{side} {pixels}" for side, pixels in sides._asdict().items())
