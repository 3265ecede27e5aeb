"""Padding as a layer of its own. A negative amount crops."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from rgbconv_cli.engine.maps import Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.padding import fold
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import (
    Calls,
    DataFormat,
    Entry,
    Number,
)
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Parsed
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Border, Shape, Sides
from rgbconv_cli.planning.layers import Effect, Layer
from rgbconv_cli.planning.movement import AddedBorder
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import format_shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pad(Layer):
    """Rows and columns around the maps."""

    sides: Sides
    border: Border = "zeros"
    value: float = 0  # What a border of `zeros` holds.

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        channels, height, width = shape
        top, left, bottom, right = self.sides
        size = (top + height + bottom, left + width + right)
        if min(size) < 1:
            raise UsageError(f"it crops all of its input of {format_shape(shape)}", "Crop less.")
        added = AddedBorder((top, left))
        return Effect(
            (channels, *size),
            links=(added.links(0, height, size[0]), added.links(1, width, size[1])),
        )

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        return _WithBorder(inputs[0].compute(1), self, step.output_shape)


class _WithBorder(Maps):
    """Maps with their border, which is added piece by piece."""

    def __init__(self, values: Floats, layer: Pad, shape: Shape) -> None:
        self.values = values
        self.layer = layer
        channels, height, width = shape
        self.shape = (channels, height, width)

    def fill(self, piece: Piece, out: Floats) -> None:
        _, height, width = self.values.shape
        rows = np.array(piece.rows) - self.layer.sides.top
        columns = np.arange(self.shape[2]) - self.layer.sides.left
        shown_rows = fold(rows, height, self.layer.border)
        shown_columns = fold(columns, width, self.layer.border)
        out[...] = self.values[as_slice(piece.maps), shown_rows[:, None], shown_columns]
        if self.layer.border == "zeros":
            out[:, shown_rows != rows] = self.layer.value
            out[:, :, shown_columns != columns] = self.layer.value


def _amounts(value: object) -> tuple[int, ...]:
    """Read one, two or four whole numbers of either sign."""
    amounts = kinds.wholes(value, -limits.MAP_PIXELS)
    if len(amounts) not in (1, 2, 4):
        raise ValueError
    return amounts


_AMOUNTS = Kind(_amounts, "1, 2 or 4 whole numbers", {"type": ["integer", "array", "string"]})


def _pad(keys: Parsed) -> Layer:
    amounts = keys.get("padding", (1,))
    sides = Sides(*amounts * (4 // len(amounts)))
    border = keys.get("border", "zeros")
    if border != "zeros" and (min(sides) < 0 or "value" in keys):
        raise UsageError(f"a {border} border takes no value and no negative padding")
    return Pad(sides=sides, border=border, value=keys.get("value", 0))


TYPES = {
    "pad": LayerType(
        _pad,
        {
            "padding": Option(_AMOUNTS, "N, [H, W] or [top, left, bottom, right]; 1 by default."),
            "border": Option(kinds.BORDER, "As for a conv; zeros by default."),
            "value": Option(kinds.NUMBER, "What fills the border instead of zeros."),
        },
    )
}


def _torch_pad(border: str, padding: Annotated[Shape, _AMOUNTS]) -> list[Entry]:
    if len(padding) == 2:  # PyTorch then pads only the last axis.
        padding = (*padding, 0, 0)
    left, right, top, bottom = padding * (4 // len(padding))
    return [{"type": "pad", "padding": (top, left, bottom, right), "border": border}]


def _torch_constant_pad(padding: Annotated[Shape, _AMOUNTS], value: Number) -> list[Entry]:
    (pad,) = _torch_pad("zeros", padding)
    return [pad | {"value": value}]


PYTORCH: Calls = {
    "ZeroPad2d": partial(_torch_pad, "zeros"),
    "ReflectionPad2d": partial(_torch_pad, "reflect"),
    "ReplicationPad2d": partial(_torch_pad, "replicate"),
    "CircularPad2d": partial(_torch_pad, "circular"),
    "ConstantPad2d": _torch_constant_pad,
}


def _keras_sides(value: object) -> Sides:
    vertical, horizontal = value if isinstance(value, tuple) else (value, value)
    top, bottom = kinds.POSITION.parse(vertical)
    left, right = kinds.POSITION.parse(horizontal)
    return Sides(top, left, bottom, right)


_KerasSides = Annotated[
    Shape, Kind(_keras_sides, "N, (H, W) or ((top, bottom), (left, right))", {})
]


def _keras_pad(padding: _KerasSides = (1, 1, 1, 1), data_format: DataFormat = None) -> list[Entry]:
    return [{"type": "pad", "padding": padding}]


def _keras_crop(
    cropping: _KerasSides = (0, 0, 0, 0), data_format: DataFormat = None
) -> list[Entry]:
    return [{"type": "pad", "padding": tuple(-amount for amount in cropping)}]


KERAS: Calls = {"ZeroPadding2D": _keras_pad, "Cropping2D": _keras_crop}
