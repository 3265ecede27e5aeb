"""Reading from a node's attributes how it moves over its input."""

from typing import Any, get_args, get_type_hints

from onnx import NodeProto

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.networks.external.layer import TensorAxes
from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.networks.onnx.nodes import attributes_of, input_at, operator_of
from rgbconv_cli.planning.geometry import Padding, Shape, Sides, Window
from rgbconv_cli.planning.movement import (
    AddedBorder,
    Interpolation,
    Movement,
    TransposedConvolution,
)

_AUTO_PADS: dict[str, Padding] = {
    "VALID": "valid",
    "SAME_UPPER": "same",
    "SAME_LOWER": "same_lower",
}
# Other names for the same settings of a Resize, for any output of more than one pixel.
_SYNONYMS = {"bilinear": "linear", "pytorch_half_pixel": "half_pixel"}
_RESIZE_SETTINGS = {name: get_args(hint) for name, hint in get_type_hints(Interpolation).items()}


def window_of(node: NodeProto, weight_shape: Shape) -> Window | None:
    """Return the window of a convolution or a pool, if it is 2-D."""
    attributes = attributes_of(node)
    size = tuple(attributes.get("kernel_shape", weight_shape[2:]))
    stride = tuple(attributes.get("strides", (1, 1)))
    dilation = tuple(attributes.get("dilations", (1, 1)))
    pads = attributes.get("pads", (0, 0, 0, 0))
    is_2d = len(size) == len(stride) == len(dilation) == 2 and len(pads) == 4
    if not is_2d or min(*size, *stride, *dilation) < 1:
        return None
    if auto_pad := _AUTO_PADS.get(attributes.get("auto_pad", "")):
        return Window(size, stride, dilation, auto_pad)
    return Window(size, stride, dilation, Sides(*pads), bool(attributes.get("ceil_mode")))


def movement_of(
    node: NodeProto, graph: Graph, axes: TensorAxes, weight_shape: Shape
) -> Movement | None:
    """Describe a node that changes the size of maps with these axes, if rgbconv can follow it."""
    operator = operator_of(node)
    if not axes.order:
        return None
    if operator == "ConvTranspose":
        return _transposed_convolution(node, weight_shape)
    if operator in ("DepthToSpace", "Expand"):  # Each input becomes a block of outputs.
        return Interpolation()
    if operator in ("Resize", "Upsample"):
        return _interpolation(node, graph, axes)
    if operator == "Pad":
        return _added_border(node, graph, axes)
    return None


def _transposed_convolution(node: NodeProto, weight_shape: Shape) -> Movement | None:
    window = window_of(node, weight_shape)
    if not window:
        return None
    if "output_shape" in attributes_of(node) and window.padding != "same":
        window = window._replace(padding="same_lower")  # The size then decides the padding.
    return TransposedConvolution(window)


def _interpolation(node: NodeProto, graph: Graph, axes: TensorAxes) -> Movement | None:
    attributes = attributes_of(node)
    if attributes.get("antialias"):
        return None
    # Before opset 11, the scales were the second input, and there was no choice of coordinates.
    is_old = len(node.input) < 3
    settings: dict[str, Any] = {"mode": attributes.get("mode", "nearest")}
    if not is_old:
        settings["coordinates"] = attributes.get("coordinate_transformation_mode", "half_pixel")
        settings["rounding"] = attributes.get("nearest_mode", "round_prefer_floor")
    settings = {name: _SYNONYMS.get(value, value) for name, value in settings.items()}
    if any(value not in _RESIZE_SETTINGS[name] for name, value in settings.items()):
        return None
    all_scales = attributes.get("scales") or _numbers(graph, input_at(node, 1 if is_old else 2))
    scales = _height_and_width(all_scales, attributes.get("axes"), axes, default=1)
    return Interpolation(**settings, scales=scales if scales and min(scales) > 0 else None)


def _added_border(node: NodeProto, graph: Graph, axes: TensorAxes) -> Movement:
    pads = attributes_of(node).get("pads") or _numbers(graph, input_at(node, 1))
    in_front = pads[: len(pads) // 2]
    padded_axes = _numbers(graph, input_at(node, 3))
    return AddedBorder(_height_and_width(in_front, padded_axes, axes, default=0))


def _numbers(graph: Graph, value: str) -> list[Any]:
    """Return a constant input as a list. It is empty if that is left out or is no constant."""
    try:
        array = graph.constant(value) if value else None
    except LimitError:
        raise
    except UsageError:  # The fault is reported if the node is run.
        return []
    return [] if array is None else array.ravel().tolist()


def _height_and_width(
    numbers: list[Any], listed_axes: list[int] | None, axes: TensorAxes, default: int
) -> tuple[Any, Any] | None:
    """Pick those of the height and the width from numbers for the listed axes, or for all."""
    batch_axes = 1 if axes.has_batch else 0
    rank = batch_axes + len(axes.order)
    positions = [axis % rank for axis in listed_axes or range(rank)]
    if len(numbers) != len(positions):
        return None
    by_position = dict(zip(positions, numbers, strict=True))
    _, height, width = (by_position.get(batch_axes + axis, default) for axis in axes.order)
    return height, width
