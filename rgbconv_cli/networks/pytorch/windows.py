"""Reading from a function's arguments how it moves over its maps."""

from dataclasses import replace
from typing import Any

from rgbconv_cli.networks.pytorch import operations
from rgbconv_cli.networks.pytorch.tracing import Node, Operand
from rgbconv_cli.planning.geometry import Padding, Pair, Sides, Window
from rgbconv_cli.planning.movement import (
    AddedBorder,
    Interpolation,
    Movement,
    TransposedConvolution,
)

_INTERPOLATIONS = {
    "nearest": Interpolation(),
    "nearest-exact": Interpolation("nearest", "half_pixel", "round_prefer_ceil"),
    "bilinear": Interpolation("linear", "half_pixel"),
    "bicubic": Interpolation("cubic", "half_pixel"),
}


def pair(value: Any) -> Pair:
    """Read one number for both the height and the width, or a number for each."""
    numbers = value if isinstance(value, list | tuple) else [value]
    return int(numbers[0]), int(numbers[-1])


def padding_of(value: Any) -> Padding:
    """Read PyTorch's `padding`."""
    if isinstance(value, str):
        return "same" if value == "same" else "valid"
    rows, columns = pair(value)
    return Sides(rows, columns, rows, columns)


def window_of(node: Node) -> Window | None:
    """Return the window of a 2-D convolution or a pool."""
    if node.operation == "conv2d" and isinstance(weight := node.argument(1, "weight"), Operand):
        return Window(
            size=pair(weight.shape[2:]),
            stride=pair(node.argument(3, "stride", 1)),
            dilation=pair(node.argument(5, "dilation", 1)),
            padding=padding_of(node.argument(4, "padding", 0)),
        )
    if node.operation in operations.POOLS:
        is_average = node.operation == "avg_pool2d"
        size = node.argument(1, "kernel_size")
        return Window(
            size=pair(size),
            stride=pair(node.argument(2, "stride") or size),
            dilation=(1, 1) if is_average else pair(node.argument(4, "dilation", 1)),
            padding=padding_of(node.argument(3, "padding", 0)),
            ceil_mode=bool(node.argument(4 if is_average else 5, "ceil_mode")),
        )
    if node.operation in operations.ADAPTIVE_POOLS:
        height, width = node.operands[0].shape[-2:]
        rows, columns = node.shape[-2:]
        if height % rows == width % columns == 0:  # Otherwise its windows differ in size.
            block = (height // rows, width // columns)
            return Window(size=block, stride=block)
    return None


def movement_of(node: Node) -> Movement | None:
    """Describe a node that resizes, pads or crops channels-first maps, if rgbconv can follow it."""
    if node.operation == "conv_transpose2d":
        return _transposed_convolution(node)
    if node.operation == "pixel_shuffle":  # Each input becomes a block of outputs.
        return Interpolation()
    if node.operation == "interpolate":
        return _interpolation(node)
    if node.operation == "pad" and node.argument(2, "mode") != "circular":
        amounts = [*node.argument(1, "pad"), 0, 0]  # Left, right, top, bottom.
        left, _, top = amounts[:3]
        return AddedBorder((top, left)) if isinstance(top, int) and isinstance(left, int) else None
    if node.operation == "getitem":
        return _crop(node)
    return None


def _transposed_convolution(node: Node) -> Movement | None:
    weight = node.argument(1, "weight")
    if not isinstance(weight, Operand):
        return None
    window = Window(
        size=pair(weight.shape[2:]),
        stride=pair(node.argument(3, "stride", 1)),
        dilation=pair(node.argument(7, "dilation", 1)),
        padding=padding_of(node.argument(4, "padding", 0)),
    )
    return TransposedConvolution(window)


def _interpolation(node: Node) -> Movement | None:
    interpolation = _INTERPOLATIONS.get(node.argument(3, "mode", "nearest"))
    if not interpolation or node.argument(6, "antialias"):
        return None
    if node.argument(4, "align_corners"):
        return replace(interpolation, coordinates="align_corners")
    factor = node.argument(2, "scale_factor")
    if factor and not node.argument(5, "recompute_scale_factor"):
        scales = factor if isinstance(factor, tuple) else (factor, factor)
        return replace(interpolation, scales=(scales[0], scales[-1]))
    return interpolation


def _crop(node: Node) -> Movement | None:
    """Describe slicing without a step as a border of negative width."""
    source_shape = node.operands[0].shape
    index = node.args[1] if type(node.args[1]) is tuple else (node.args[1],)
    slices: list[Any] = []
    for part in index:
        left_out = len(source_shape) - len(index) + 1
        slices += [slice(None)] * left_out if part is Ellipsis else [part]
    slices += [slice(None)] * (len(source_shape) - len(slices))
    if not all(isinstance(part, slice) for part in slices):
        return None
    rows = range(source_shape[-2])[slices[-2]]
    columns = range(source_shape[-1])[slices[-1]]
    return AddedBorder((-rows.start, -columns.start)) if rows.step == columns.step == 1 else None
