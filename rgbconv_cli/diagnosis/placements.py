"""The sizes, strides and paddings that would give a result of the observed size."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from rgbconv_cli.diagnosis.suspects import AS_GIVEN, Suspect
from rgbconv_cli.errors import InputError
from rgbconv_cli.planning.geometry import Padding, Pair, Sides, Sweep, Window

SHIFTED = 1.2  # The cost of a padding that no framework has a name for.


class Placement(NamedTuple):
    size: Pair  # Of the tensor.
    sweep: Sweep
    stride: Suspect
    padding: Suspect

    @property
    def suspects(self) -> tuple[Suspect, Suspect]:
        return self.stride, self.padding

    @property
    def step(self) -> Pair:
        return self.sweep.rows.stride, self.sweep.columns.stride

    @property
    def key(self) -> object:
        """Padding that no window reaches makes no difference."""
        return self.size, self.step, self.sweep.sides[:2]


def on_size(window: Window, size: Pair, wanted: Pair) -> Iterator[Placement]:
    """Each stride and padding that turns an input of `size` into an output of size `wanted`."""
    strides = [
        [s for s in {*range(1, 17), window.stride[axis]} if _befores(window, axis, s, size, wanted)]
        for axis in (0, 1)
    ]
    pairs = sorted(product(strides[0], strides[1]))
    # Tiny images fit many strides; unequal ones are tried only where they are few.
    usual = [pair for pair in pairs if pair[0] == pair[1] or pair == window.stride]
    for stride in pairs if len(pairs) <= 4 or not usual else usual:
        rows, columns = (_befores(window, axis, stride[axis], size, wanted) for axis in (0, 1))
        for (top, bottom), (left, right) in product(rows, columns):
            yield _placed(window, stride, Sides(top, left, bottom, right), size, wanted)


def on_any_size(window: Window, stride: Pair, wanted: Pair) -> list[Placement]:
    """The usual paddings, each with the sizes that a resized image could then have."""
    spans = [window.dilation[axis] * (window.size[axis] - 1) + 1 for axis in (0, 1)]
    paddings: list[Padding] = [window.padding, Sides(*[span // 2 for span in spans] * 2)]
    paddings += ["same", "valid"]
    found: list[Placement] = []
    for padding in paddings:
        # A result one larger or smaller is a stride away, and padding is less than two spans.
        near = [
            range(max(n * s - 2 * k, 1), n * s + k + s)
            for n, s, k in zip(wanted, stride, spans, strict=True)
        ]
        moved = window._replace(stride=stride, padding=padding)
        heights, widths = (
            [length for length in near[axis] if moved.along(axis, length).outputs == wanted[axis]]
            for axis in (0, 1)
        )
        is_square = wanted[0] == wanted[1]
        sizes = zip(heights, widths, strict=False) if is_square else product(heights, widths)
        for size in sorted(sizes, key=_roundness)[:4]:
            found.append(_placed(window, stride, moved.place(size).sides, size, wanted))
    return sorted(found, key=lambda one: _roundness(one.size))


def _roundness(size: Pair) -> int:
    """Models are made for sizes that halve many times."""
    return -sum(length & -length for length in size)


def _befores(window: Window, axis: int, stride: int, size: Pair, wanted: Pair) -> list[Pair]:
    """Plausible padding before and after, along one axis: none, half, full, or a pixel off."""
    span = window.dilation[axis] * (window.size[axis] - 1) + 1
    needed = (wanted[axis] - 1) * stride + span - size[axis]
    half = needed // 2
    befores = {0, half - 1, half, half + 1, needed, (span - 1) // 2, span // 2, span - 1}
    if isinstance(window.padding, Sides):
        befores.add(window.padding[axis])
    pairs = []
    for before in sorted(befores):
        # Padding that no window reaches makes no difference, so even padding is preferred.
        after = before if 0 <= 2 * before - needed < stride else max(needed - before, 0)
        if before >= 0 and 0 <= before + after - needed < stride and before + after <= 2 * span + 4:
            pairs.append((before, after))
    return pairs


def _placed(window: Window, stride: Pair, sides: Sides, size: Pair, wanted: Pair) -> Placement:
    strided = window._replace(stride=stride)
    changed = Suspect(
        flags={"stride": _text(stride)},
        words=f"its stride is {_text(stride)}",
        fix=f"Use a stride of {_text(window.stride)}.",
    )
    sweep = strided._replace(padding=sides).place(size)
    padding = _padding(strided, size, wanted, sides)
    return Placement(size, sweep, AS_GIVEN if strided == window else changed, padding)


def _padding(window: Window, size: Pair, wanted: Pair, sides: Sides) -> Suspect:
    def suspect(text: str, words: str, cost: float) -> Suspect:
        own = window.padding
        fix = "Do not pad." if own == "valid" else f"Use '{own}' padding."
        if isinstance(own, Sides):
            fix = f"Pad {_listed(own)} yourself, then convolve without padding."
        return Suspect(flags={"padding": text}, words=words, fix=fix, cost=cost)

    for padding in (window.padding, "valid", "same", "full"):
        try:
            sweep = window._replace(padding=padding).place(size)
        except InputError:
            continue
        if sweep.output_size == wanted and sweep.sides[:2] == sides[:2]:
            if padding is window.padding:
                return AS_GIVEN
            words = "it does not pad" if padding == "valid" else f"its padding is '{padding}'"
            if sweep.sides[:2] != sweep.sides[2:]:
                words += f", which is uneven here: {_listed(sweep.sides)}"
            return suspect(str(padding), words, 1)
    if sides[:2] == sides[2:]:
        return suspect(_text(sides[:2]), f"it pads {_listed(sides)}", 1.1)
    return suspect(
        ",".join(map(str, sides)), f"its window is shifted: it pads {_listed(sides)}", SHIFTED
    )


def _listed(sides: Sides) -> str:
    if sides[:2] == sides[2:]:
        return f"by {_text(sides[:2])} on each side"
    return ", ".join(f"{name} {amount}" for name, amount in sides._asdict().items())


def _text(pair: Pair) -> str:
    return str(pair[0]) if pair[0] == pair[1] else f"{pair[0]},{pair[1]}"
